"""Where a scan's voxels lie in the patient."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from omics.core.extras import require
from omics.errors import InputError

sitk = require("SimpleITK", "radiomics")
MAX_BOX_VOXELS = 200_000_000
"""The limit on the box around a region, before and after resampling."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Where an array's voxels lie. Indices run (plane, row, column); positions are DICOM's, in millimetres.

    Attributes
    ----------
    shape
        The number of voxels along each axis.
    origin, axes
        The voxel at ``index`` is centred on ``origin + axes @ index``.
    """

    shape: np.ndarray
    origin: np.ndarray
    axes: np.ndarray

    def __str__(self) -> str:
        shape, spacing = (" x ".join(f"{value:.4g}" for value in values[::-1]) for values in (self.shape, self.spacing))
        return f"{shape} voxels of {spacing} mm, origin {', '.join(f'{value:.1f}' for value in self.origin)}"

    @property
    def spacing(self) -> np.ndarray:
        """Millimetres between voxels along each axis."""
        return np.linalg.norm(self.axes, axis=0)

    def part(self, start: np.ndarray, stop: np.ndarray) -> "Grid":
        """Return the grid of a box of these voxels."""
        return Grid(stop - start, self.origin + self.axes @ start, self.axes)

    def corners_in(self, other: "Grid") -> np.ndarray:
        """Return the indices in another grid of this one's eight corner voxels, shape (8, 3)."""
        corners = np.indices((2, 2, 2)).reshape(3, -1).T * (self.shape - 1)
        return np.linalg.solve(other.axes, (corners @ self.axes.T + self.origin - other.origin).T).T

    def image(self, voxels: np.ndarray) -> Any:
        """Return an array that starts at this grid's origin as an image of SimpleITK."""
        image = sitk.GetImageFromArray(voxels)
        origin, spacing, direction = self._placement()
        image.SetOrigin(origin), image.SetSpacing(spacing), image.SetDirection(direction)
        return image

    def resample(self, voxels: np.ndarray, onto: "Grid", interpolator: int) -> np.ndarray:
        """Return an array on this grid as one on another."""
        image, size = self.image(voxels), onto.shape[::-1].tolist()
        return sitk.GetArrayFromImage(sitk.Resample(image, size, sitk.Transform(), interpolator, *onto._placement()))

    def _placement(self) -> tuple[list[float], ...]:
        return self.origin.tolist(), self.spacing[::-1].tolist(), (self.axes / self.spacing)[:, ::-1].ravel().tolist()


def bounding_box(mask: np.ndarray, margin: ArrayLike = 0) -> tuple[slice, ...]:
    """Return the smallest box that holds the true voxels of a three-dimensional mask, widened by ``margin`` voxels."""
    shadow = mask.any(axis=0)
    spans = [np.flatnonzero(line) for line in (mask.any(axis=(1, 2)), shadow.any(axis=1), shadow.any(axis=0))]
    if not len(spans[0]):
        raise InputError("The mask is empty.")
    margins = np.broadcast_to(margin, 3)
    return tuple(slice(int(max(at[0] - by, 0)), int(at[-1] + by) + 1) for at, by in zip(spans, margins, strict=True))


def check_box(shape: np.ndarray, subject: str, remedy: str = "Check the mask and `label`.") -> None:
    """Refuse a box that is too large to hold."""
    if (voxels := shape.prod(dtype=float)) > MAX_BOX_VOXELS:
        raise InputError(f"{subject} spans {voxels:,.0f} voxels, and the limit is {MAX_BOX_VOXELS:,}. {remedy}")
