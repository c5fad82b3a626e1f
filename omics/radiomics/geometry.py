"""Where a scan's voxels lie in the patient."""

from dataclasses import dataclass

import numpy as np

from omics.core.extras import require

sitk = require("SimpleITK", "radiomics")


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

    def resample(self, voxels: np.ndarray, onto: "Grid", interpolator: int) -> np.ndarray:
        """Return an array on this grid as one on another."""
        image = sitk.GetImageFromArray(voxels)
        origin, spacing, direction = self._placement()
        image.SetOrigin(origin), image.SetSpacing(spacing), image.SetDirection(direction)
        size = onto.shape[::-1].tolist()
        return sitk.GetArrayFromImage(sitk.Resample(image, size, sitk.Transform(), interpolator, *onto._placement()))

    def _placement(self) -> tuple[list[float], ...]:
        return self.origin.tolist(), self.spacing[::-1].tolist(), (self.axes / self.spacing)[:, ::-1].ravel().tolist()
