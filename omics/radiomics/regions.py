"""The part of a scan that holds a region, read and made ready for features."""

from dataclasses import dataclass, replace

import numpy as np

from omics.errors import InputError
from omics.radiomics.filters import filter_reach
from omics.radiomics.geometry import Grid, bounding_box, check_box, sitk
from omics.radiomics.masks import Mask, Segment
from omics.radiomics.settings import Settings
from omics.radiomics.volumes import Volume

_TOLERANCE = 0.02
"""Voxel centres closer than this share of a voxel are the same."""
_SPLINE_MARGIN = {"plain": 12, "ibsi": 12, "pyradiomics": 40}  # Cutting values down to integers shows the least error.
_MANY_LABELS = 100
_PAPER_WINDOW = (-200.0, 300.0)


@dataclass(frozen=True, eq=False)
class Region:
    """A box of a scan. ``outline`` is the region as it was drawn, and ``mask`` those of its voxels that count."""

    image: np.ndarray
    mask: np.ndarray
    outline: np.ndarray
    grid: Grid

    @property
    def voxel_volume(self) -> float:
        """In cubic millimetres."""
        return float(self.grid.spacing.prod())


def load_region(
    scan: Volume,
    mask: Mask,
    segments: list[Segment],
    settings: Settings,
    *,
    align_mask: bool = False,
    margin: float = 0.0,
) -> Region:
    """Read and preprocess the part of a scan that holds a union of segments, with ``margin`` millimetres around it."""
    inside, start = _placed(scan, mask, segments, align_mask or settings.align_mask)
    first, last = start, start + inside.shape
    target, reach = _target(scan.grid, first, last, settings, margin)
    start, stop = (first - reach).clip(0).astype(int), (last + reach).clip(0, scan.grid.shape).astype(int)
    check_box(stop - start, f"The region of {mask.path}, with what the filters need around it,")
    image, inside = scan.read(start, stop), np.pad(inside, np.column_stack([first - start, stop - last]))
    if len(mask.segments) > _MANY_LABELS and len(mask.segments) > len(np.unique(image)):
        raise InputError(f"{mask.path} looks like a scan, and {scan.path} like a mask. Name the scan first.")
    if image.dtype.kind == "f" and not (is_finite := np.isfinite(image)).all():
        if wrong := np.count_nonzero(~is_finite[inside]):
            raise InputError(f"{wrong:,} of the region's voxels in {scan.path} are not finite. Mend them, or the mask.")
        image[~is_finite] = image[inside].mean()  # A spline or filter would carry them into the region.
    if settings.normalize:
        limit = settings.outliers or np.inf
        image = _standard_scores(image, scan).clip(-limit, limit) * settings.normalize
    region = Region(image, inside, inside, scan.grid.part(start, stop))
    return _resegmented(_resampled(region, scan.grid, start, target, settings) if target else region, settings, scan)


def _placed(scan: Volume, mask: Mask, segments: list[Segment], align_mask: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the region on the scan's voxels, in its smallest box, and the index at which that starts."""
    inside, grid = mask.outline(segments)
    remedy = "Check that they belong together; `align_mask` then resamples the mask onto the scan."
    if not align_mask and mask.uids and scan.uids and mask.uids.isdisjoint(scan.uids):
        raise InputError(f"{mask.path} was drawn on another series than {scan.path}, in another frame. {remedy}")
    if not (align_mask or _coincides(mask.grid, scan.grid)):
        raise InputError(f"{mask.path} ({mask.grid}) is on another grid than {scan.path} ({scan.grid}). {remedy}")
    corners = grid.corners_in(scan.grid)
    if (corners < -1).any() or (corners > scan.grid.shape).any():
        raise InputError(f"The region in {mask.path} reaches outside {scan.path}. Check that they belong together.")
    reach = np.ceil(grid.spacing.max() * align_mask / scan.grid.spacing)
    start = np.maximum(np.rint(corners.min(axis=0)) - reach, 0).astype(int)
    stop = np.minimum(np.rint(corners.max(axis=0)) + reach + 1, scan.grid.shape).astype(int)
    check_box(stop - start, f"The region of {mask.path}")
    box = scan.grid.part(start, stop)
    if not np.allclose(grid.corners_in(box), box.corners_in(box), atol=_TOLERANCE):
        inside = grid.resample(inside.view(np.uint8), box, sitk.sitkNearestNeighbor).view(bool)
    spans = bounding_box(inside)
    return inside[spans], start + [span.start for span in spans]


def _coincides(mask: Grid, scan: Grid) -> bool:
    """Tell whether each of the mask's voxels is one of the scan's, whatever the order and direction of its axes."""
    corners, steps = mask.corners_in(scan), np.abs(np.linalg.solve(scan.axes, mask.axes))[:, mask.shape > 1]
    nearest = np.rint(corners)
    is_within = (nearest >= 0).all() and (nearest < scan.shape).all()
    is_unit_step = np.allclose(np.sort(steps, axis=0).T, [0, 0, 1], atol=_TOLERANCE)
    return bool(is_within and is_unit_step and np.abs(corners - nearest).max() < _TOLERANCE)


def _target(
    scan: Grid, first: np.ndarray, last: np.ndarray, settings: Settings, margin: float
) -> tuple[Grid | None, np.ndarray]:
    """Return the grid to resample a region's box to, if any, and how many of the scan's voxels around it are needed."""
    sizes, depth = np.array(settings.resample or (0, 0, 0))[::-1], scan.shape if settings.pad is None else last - first
    sizes = np.where((sizes > 0) & (depth > 1), sizes, scan.spacing)
    ratio = sizes / scan.spacing

    def reach(room: np.ndarray) -> np.ndarray:
        needed = filter_reach(settings, sizes, room) if settings.pad is None else settings.pad
        return np.maximum(needed, np.ceil(margin / sizes))

    if np.allclose(ratio, 1):
        return None, reach(np.minimum(first, scan.shape - last))
    shape, start, stop = np.ceil(scan.shape / ratio), (first - 0.5) / ratio, (last - 0.5) / ratio
    if not settings.pad:
        start, stop = start - 0.5, stop + 1 / ratio - 0.5
    start, stop = np.floor(start), np.ceil(stop) + 1
    around = reach(np.minimum(start, shape - stop))
    start, stop = np.maximum(start - around, 0), np.minimum(stop + around, shape)
    check_box(stop - start, "The resampled region", "Raise `resample`.")
    offset = (scan.shape - 1 - (shape - 1) * ratio) / 2 if settings.convention == "ibsi" else (ratio - 1) / 2
    target = Grid(shape, scan.origin + scan.axes @ offset, scan.axes * ratio).part(start.astype(int), stop.astype(int))
    if settings.convention == "pyradiomics":  # The same grid, rounded as theirs is. That settles the mask's ties.
        index = (sizes - scan.spacing) / 2 / scan.spacing + start / (scan.spacing / sizes)
        target = Grid(target.shape, scan.origin + scan.axes @ index, scan.axes / scan.spacing * sizes)
    return target, np.ceil((around + (around > 0)) * ratio) + _SPLINE_MARGIN[settings.convention]


def _standard_scores(image: np.ndarray, scan: Volume) -> np.ndarray:
    """Return a box's distances from the mean of the whole scan, in the scan's standard deviations."""
    centre, sums = float(image.mean()), np.zeros(3)
    for plane in scan.planes(0, scan.grid.shape[0]):
        values = plane[np.isfinite(plane)].astype(float) - centre
        sums += len(values), values.sum(), values @ values
    count, total, squares = sums
    return (image.astype(float) - centre - total / count) / (np.sqrt((squares - total**2 / count) / (count - 1)) or 1)


def _resampled(region: Region, scan: Grid, start: np.ndarray, target: Grid, settings: Settings) -> Region:
    image = region.image if settings.convention == "pyradiomics" else region.image.astype(float)
    image = region.grid.resample(image, target, getattr(sitk, f"sitk{settings.interpolator}"))
    if settings.convention == "ibsi":
        image = np.rint(image) if (region.image == np.rint(region.image)).all() else image
        inside = region.grid.resample(region.mask.astype(np.float32), target, sitk.sitkLinear) >= 0.5
    else:
        grid, before = (scan, start) if settings.convention == "pyradiomics" else (region.grid, 0 * start)
        outline = np.pad(region.mask, np.column_stack([before, 0 * before])).view(np.uint8)
        inside = grid.resample(outline, target, sitk.sitkNearestNeighbor) > 0
    return Region(image, inside, inside, target)


def _resegmented(region: Region, settings: Settings, scan: Volume) -> Region:
    image, mask = region.image, region.mask.copy()
    if settings.preset == "paper":
        low, high = _PAPER_WINDOW
        mask &= image >= 0
        if region.mask.any() and not mask.any():
            raise InputError(
                f"The region of {scan.path} is under 0 HU, which the paper's preset drops. Check the mask."
            )
        image = (np.clip(image.astype(float), low, high) - low) / (high - low) * 255
    for ends, thresholds in (
        (settings.resegment, lambda ends, values: ends),
        (settings.resegment_relative, lambda ends, values: ends * values.max()),
        (settings.resegment_sigma, lambda ends, values: values.mean() + ends * values.std()),
    ):
        if ends and len(values := image[mask].astype(float)):
            low, high = np.append(thresholds(np.sort(ends), values), np.inf)[:2]
            mask[mask.copy()] = (low <= values) & (values <= high)
    if not mask.any():
        raise InputError(f"No voxel of the region of {scan.path} is left after `resample` or `resegment`.")
    return replace(region, image=image, mask=mask)
