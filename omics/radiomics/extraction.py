"""From a scan and a mask on disk to one row of features."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from omics.core.presets import check_preset
from omics.errors import InputError
from omics.radiomics.features import region_features
from omics.radiomics.geometry import Grid, sitk
from omics.radiomics.volumes import Volume, open_volume

logger = logging.getLogger(__name__)
MAX_BOX_VOXELS = 200_000_000
"""The limit on the box around a region, before and after resampling."""
_TOLERANCE = 0.02
"""Voxel centres closer than this share of a voxel are the same."""
_SPLINE_MARGIN = 12
_MANY_LABELS = 100
_PAPER_WINDOW = (-200.0, 300.0)


@dataclass(frozen=True)
class Settings:
    """How features are extracted. Features are comparable only under equal settings.

    Attributes
    ----------
    preset
        "paper" drops voxels under 0 HU from the region, and maps the window of level 50 and width 500 onto 0 to 255.
    bin_width
        The width of a grey level, after any window.
    resample
        The voxel size in millimetres (x, y, z) to resample to, or None to keep the scan's.
    """

    preset: str = "default"
    bin_width: float = 25.0
    resample: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        check_preset(self.preset)
        if not 0 < self.bin_width < np.inf:
            raise InputError(f"`bin_width` is {self.bin_width:g}. Give a positive number.")
        if self.resample and (len(self.resample) != 3 or not all(0.001 <= size <= 100 for size in self.resample)):
            raise InputError("`resample` takes one or three sizes from 0.001 to 100 mm, as in 1 or 1,1,3.")

    def __str__(self) -> str:
        resample = "x".join(f"{size:.12g}" for size in self.resample) if self.resample else "none"
        return f"preset={self.preset} bin_width={self.bin_width:.12g} resample={resample}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the text that ``str`` gives, as it stands in a feature table's ``extraction`` column."""
        try:
            preset, bin_width, resample = (part.partition("=")[2] for part in text.split())
            return cls(preset, float(bin_width), parse_spacing(resample))
        except ValueError as error:
            raise InputError(f"'{text}' is not a record of extraction settings, such as '{cls()}'.") from error


def parse_spacing(text: str | None) -> tuple[float, ...] | None:
    """Read a voxel size: "1", "1,1,3" or "1x1x3"."""
    if text is None or text == "none":
        return None
    try:
        sizes = tuple(float(size) for size in text.replace("x", ",").split(","))
    except ValueError as error:
        raise InputError(f"`resample` is '{text}'. Give millimetres, as in 1 or 1,1,3.") from error
    return sizes * 3 if len(sizes) == 1 else sizes


@dataclass(frozen=True, eq=False)
class Region:
    """A box of a scan, ready for features: its voxels, which of them are in the region, and where they lie."""

    image: np.ndarray
    mask: np.ndarray
    grid: Grid

    @property
    def voxel_volume(self) -> float:
        """In cubic millimetres."""
        return float(self.grid.spacing.prod())


def extract(
    image: str | Path, mask: str | Path, settings: Settings | None = None, *, label: int = 1, align_mask: bool = False
) -> dict[str, Any]:
    """Return a case's volume, slice thickness, vendor, settings and 88 features.

    Parameters
    ----------
    image, mask
        Each a NIfTI or NRRD file, or a DICOM series.
    label
        The mask's value within the region.
    align_mask
        Resample a mask whose voxels do not coincide with the scan's. A flipped or cropped mask needs no such leave.
    """
    settings, scan = settings or Settings(), open_volume(image)
    region = load_region(scan, open_volume(mask), settings, label=label, align_mask=align_mask)
    try:
        features = region_features(
            region.image, region.mask, bin_width=settings.bin_width, voxel_volume=region.voxel_volume
        )
    except InputError as error:
        raise InputError(f"{image} with {mask}: {error}") from error
    if 0 < (span := features["original_firstorder_Range"]) < settings.bin_width:
        logger.warning("The region of %s spans only %.3g, so its texture says little. Lower `bin_width`.", image, span)
    voxels = int(np.count_nonzero(region.mask))
    size = {"voxels": voxels, "volume_ml": voxels * region.voxel_volume / 1000}
    acquisition = {"slice_thickness": scan.slice_thickness, "vendor": scan.vendor, "extraction": str(settings)}
    return size | acquisition | features


def load_region(
    scan: Volume, mask: Volume, settings: Settings, *, label: int = 1, align_mask: bool = False, margin: float = 0.0
) -> Region:
    """Read and preprocess the part of a scan that holds the region, with ``margin`` millimetres around it."""
    inside, grid, labels = _labelled(mask, label)
    corners = grid.corners_in(scan.grid)
    if not (align_mask or _coincides(mask.grid, scan.grid)):
        raise InputError(
            f"{mask.path} ({_describe(mask.grid)}) is on another grid than {scan.path} ({_describe(scan.grid)}). "
            "Check that they belong together; `align_mask` then resamples the mask onto the scan."
        )
    if (corners < -1).any() or (corners > scan.grid.shape).any():
        raise InputError(f"The region in {mask.path} reaches outside {scan.path}. Check that they belong together.")
    reach = np.ceil((margin + grid.spacing.max() * align_mask) / scan.grid.spacing)
    reach += _SPLINE_MARGIN * bool(settings.resample)
    start = np.maximum(np.rint(corners.min(axis=0)) - reach, 0).astype(int)
    stop = np.minimum(np.rint(corners.max(axis=0)) + reach + 1, scan.grid.shape).astype(int)
    _check_box(stop - start, f"The region of {mask.path}")
    box = scan.grid.part(start, stop)
    if not np.allclose(grid.corners_in(box), box.corners_in(box), atol=_TOLERANCE):
        inside = grid.resample(inside.view(np.uint8), box, sitk.sitkNearestNeighbor).view(bool)
    region = Region(scan.read(start, stop), inside, box)
    if labels > _MANY_LABELS and labels > len(np.unique(region.image)):
        raise InputError(f"{mask.path} looks like a scan, and {scan.path} like a mask. Name the scan first.")
    if settings.resample:
        region = _resampled(region, scan.grid, np.array(settings.resample[::-1]))
    return _windowed(region, scan.path) if settings.preset == "paper" else region


def _labelled(mask: Volume, label: int) -> tuple[np.ndarray, Grid, int]:
    """Return the label's voxels in the smallest box that holds them, its grid, and its first plane's label count."""
    if label < 1:
        raise InputError(f"The label is {label}, which is a mask's background. Give the region's value.")
    pieces, labels, depth = {}, 0, mask.grid.shape[0]
    for index, plane in enumerate(mask.planes(0, depth)):
        # A writer that scales a mask into its data type leaves labels such as 1.00000006.
        if (hits := np.abs(plane - label) < 1e-4 if plane.dtype.kind == "f" else plane == label).any():
            labels = labels or len(np.unique(plane[plane != 0]))
            rows, columns = np.flatnonzero(hits.any(axis=1)), np.flatnonzero(hits.any(axis=0))
            pieces[index, rows[0], columns[0]] = hits[None, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
    if not pieces:
        found = np.unique(np.concatenate([np.unique(plane[plane != 0])[:10] for plane in mask.planes(0, depth)]))
        if not len(found):
            raise InputError(f"{mask.path} is empty: every voxel is 0.")
        listed = ", ".join(f"{value:g}" for value in found[:10])
        raise InputError(f"{mask.path} has no label {label}. Its values include {listed}: choose one with `label`.")
    starts = np.array(list(pieces))
    stops = starts + [piece.shape for piece in pieces.values()]
    start, stop = starts.min(axis=0), stops.max(axis=0)
    _check_box(stop - start, f"The region of {mask.path}")
    inside = np.zeros(stop - start, dtype=bool)
    for first, last, piece in zip(starts - start, stops - start, pieces.values(), strict=True):
        inside[tuple(map(slice, first, last))] = piece
    return inside, mask.grid.part(start, stop), labels


def _check_box(shape: np.ndarray, subject: str, remedy: str = "Check the mask and `label`.") -> None:
    if (voxels := shape.prod(dtype=float)) > MAX_BOX_VOXELS:
        raise InputError(f"{subject} spans {voxels:,.0f} voxels, and the limit is {MAX_BOX_VOXELS:,}. {remedy}")


def _coincides(mask: Grid, scan: Grid) -> bool:
    """Tell whether each of the mask's voxels is one of the scan's, whatever the order and direction of its axes."""
    corners, steps = mask.corners_in(scan), np.abs(np.linalg.solve(scan.axes, mask.axes))
    nearest = np.rint(corners)
    is_within = (nearest >= 0).all() and (nearest < scan.shape).all()
    is_unit_step = np.allclose(np.sort(steps, axis=0).T, [0, 0, 1], atol=_TOLERANCE)
    return bool(is_within and is_unit_step and np.abs(corners - nearest).max() < _TOLERANCE)


def _describe(grid: Grid) -> str:
    shape, spacing = (" x ".join(f"{value:.4g}" for value in values[::-1]) for values in (grid.shape, grid.spacing))
    return f"{shape} voxels of {spacing} mm, origin {', '.join(f'{value:.1f}' for value in grid.origin)}"


def _resampled(region: Region, scan: Grid, spacing: np.ndarray) -> Region:
    """Resample by B-spline, and the mask by nearest neighbour, on a grid that starts at the scan's outer corner."""
    ratio = np.where(scan.shape > 1, spacing / scan.spacing, 1)
    whole = Grid(np.ceil(scan.shape / ratio), scan.origin + scan.axes @ (ratio - 1) / 2, scan.axes * ratio)
    found, is_finite = np.argwhere(region.mask), np.isfinite(region.image)
    if not len(found) or not is_finite[region.mask].all():
        return region  # To be refused as it is.
    corners = region.grid.part(found.min(axis=0) - 1, found.max(axis=0) + 2).corners_in(whole)
    start, stop = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0)) + 1
    _check_box(stop - start, "The resampled region", "Raise `resample`.")
    grid = whole.part(start.astype(int), stop.astype(int))
    # A spline would carry a non-finite voxel from outside the region into it.
    filled = np.where(is_finite, region.image, region.image[region.mask].mean())
    image = region.grid.resample(filled, grid, sitk.sitkBSpline)
    return Region(image, region.grid.resample(region.mask.view(np.uint8), grid, sitk.sitkNearestNeighbor) > 0, grid)


def _windowed(region: Region, source: Path) -> Region:
    low, high = _PAPER_WINDOW
    is_finite = np.isfinite(region.image)  # The others stay as they are, to be refused rather than clipped.
    tissue = region.mask & ~(is_finite & (region.image < 0))
    if region.mask.any() and not tissue.any():
        raise InputError(f"The whole region of {source} is under 0 HU, which the paper's preset drops. Check the mask.")
    scaled = (np.clip(region.image, low, high) - low) / (high - low) * 255
    return replace(region, image=np.where(is_finite, scaled, region.image), mask=tissue)
