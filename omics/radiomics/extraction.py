"""From a scan and a mask on disk to rows of features."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from omics.core.parallel import in_threads
from omics.errors import InputError
from omics.radiomics.features import Texture, chosen, grey_levels
from omics.radiomics.filters import filtered
from omics.radiomics.geometry import bounding_box
from omics.radiomics.masks import Mask, Segment, open_mask
from omics.radiomics.regions import Region, load_region
from omics.radiomics.settings import Settings
from omics.radiomics.shape import flat_shape_features, shape_features
from omics.radiomics.volumes import Volume, open_volume

logger = logging.getLogger(__name__)
Label = int | str | None
_MOST_IN_THREADS = 1_000_000  # An image in work takes over 100 bytes for each voxel of the region.
_BLAS = ThreadpoolController().select(user_api="blas")


def extract(
    image: str | Path,
    mask: str | Path,
    settings: Settings | None = None,
    *,
    label: Label = None,
    align_mask: bool = False,
) -> dict[str, Any]:
    """Return the features of one region of a scan.

    Parameters
    ----------
    image
        A NIfTI or NRRD file, or a DICOM series.
    mask
        A label map in one of those formats, a segmentation of 3D Slicer, a DICOM-SEG or an RTSTRUCT.
    settings
        How features are extracted.
    label
        The region's value or name, or a union such as "5+6". A mask with one label needs none.
    align_mask
        Resample a mask whose voxels do not coincide with the scan's. A flipped or cropped mask needs no such leave.

    Returns
    -------
    dict
        The region's label and size, the scan's slice thickness and vendor, the settings, and by default 107 features.

    Examples
    --------
    >>> import SimpleITK as sitk, tempfile
    >>> folder, voxels = Path(tempfile.mkdtemp()), np.arange(64, dtype=np.int16).reshape(4, 4, 4)
    >>> sitk.WriteImage(sitk.GetImageFromArray(voxels), folder / "ct.nii")
    >>> sitk.WriteImage(sitk.GetImageFromArray(voxels // 32), folder / "mask.nii")
    >>> extract(folder / "ct.nii", folder / "mask.nii")["original_firstorder_Mean"]
    47.5
    """
    settings = settings or Settings()
    scan, outlines, segments = open_region(image, mask, settings.label if label is None else label)
    return _row(scan, outlines, segments, settings, align_mask)


def extract_regions(
    image: str | Path,
    mask: str | Path,
    settings: Settings | None = None,
    *,
    label: Label = None,
    align_mask: bool = False,
) -> list[dict[str, Any]]:
    """Return a row as `extract` does for each region of a ``label`` such as "liver,spleen" or "all".

    Of all, those that cannot be measured, such as a single voxel, are left out with a warning.
    """
    settings, scan = settings or Settings(), open_volume(image)
    outlines = open_mask(mask, scan)
    regions = outlines.choose(settings.label if label is None else label)
    if len(regions) > 1:
        planes = list(scan.planes(0, scan.grid.shape[0]))
        scan = replace(scan, planes=lambda start, stop: iter(planes[start:stop]))
    rows, faults = [], {}
    for segments in regions:
        try:
            rows.append(_row(scan, outlines, segments, settings, align_mask))
        except InputError as error:
            faults[segments[0]] = error
    for segment, fault in faults.items():
        if not rows or str(label).strip().casefold() != "all":
            raise fault
        logger.warning("The label %s is left out. %s", segment, fault)
    return rows


def open_region(image: str | Path, mask: str | Path, label: Label) -> tuple[Volume, Mask, list[Segment]]:
    """Open a scan and its mask, and find the segments of the one region that a label names."""
    scan = open_volume(image)
    outlines = open_mask(mask, scan)
    segments, *others = outlines.choose(label)
    if others:
        raise InputError(f"`label` names {len(others) + 1} regions, and this takes one. Write A+B for their union.")
    return scan, outlines, segments


def _row(scan: Volume, mask: Mask, segments: list[Segment], settings: Settings, align_mask: bool) -> dict[str, Any]:
    region = load_region(scan, mask, segments, settings, align_mask=align_mask)
    try:
        with _BLAS.limit(limits=1):  # Its threads only slow matrices as small as these.
            features = _features(region, settings)
    except InputError as error:
        raise InputError(f"{scan.path} with {mask.path}: {error}") from error
    if not settings.bin_count and 0 < (span := features.get("original_firstorder_Range", 0)) < settings.bin_width:
        message = "The region of %s spans only %.3g, so its texture says little. Lower `bin_width`."
        logger.warning(message, scan.path, span)
    voxels = int(np.count_nonzero(region.mask))
    return {
        "mask_label": "+".join(f"{segment.value:.12g}" for segment in segments),
        "mask_name": "+".join(segment.name for segment in segments if segment.name) or None,
        "voxels": voxels,
        "volume_ml": voxels * region.voxel_volume / 1000,
        "slice_thickness": scan.slice_thickness,
        "vendor": scan.vendor,
        "extraction": str(settings),
        **features,
    }


def _features(region: Region, settings: Settings) -> dict[str, float]:
    inside, spacing = region.mask[bounding_box(region.mask)], region.grid.spacing
    voxels, dimensions = np.count_nonzero(inside), sum(side > 1 for side in inside.shape)
    if voxels < max(settings.min_voxels, 2) or dimensions < settings.min_dimensions:
        raise InputError(f"The region has {voxels} voxel(s) in {dimensions} dimension(s): too few. Check the mask.")
    outline, features = region.mask if settings.resegment_shape else region.outline, dict[str, float]()
    if "shape" in settings.families:
        features |= chosen("original", "shape", shape_features(outline, spacing), settings)
    if "shape2D" in settings.families:
        features |= chosen(
            "original", "shape2D", flat_shape_features(outline, spacing, settings.force_2d_axis), settings
        )

    def images() -> Iterator[tuple[str, np.ndarray, Settings]]:
        for kind, own in settings.by_image().items() if settings.families.keys() - {"shape", "shape2D"} else ():
            yield from ((*image, own) for image in filtered(kind, region.image, region.mask, region.grid, own))

    def measure(image: tuple[str, np.ndarray, Settings]) -> dict[str, float]:
        name, values, own = image[0], image[1].astype(float), image[2]
        is_anchored = own.convention == "ibsi" and name == "original"
        levels = grey_levels(values, own, min(own.resegment) if is_anchored and own.resegment else None)
        return Texture(values, inside, levels, spacing, own).all_features(name)

    for measured in (in_threads if settings.images and voxels < _MOST_IN_THREADS else map)(measure, images()):
        features |= measured
    return features
