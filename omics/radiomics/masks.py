"""Masks and their labels: label maps, 3D Slicer's segmentations, DICOM-SEG and RTSTRUCT."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from omics.core.extras import require
from omics.errors import InputError, PrognomicsError
from omics.radiomics.geometry import Grid, bounding_box, check_box
from omics.radiomics.volumes import WHOLE_FILES, Volume, check_size, open_volume, slicer_grid

Piece = tuple[np.ndarray, np.ndarray]
"""The index of a box's first voxel in the mask's grid, and the box."""
_MAX_LABELS = 2000
_MANY_LABELS = 100
_LISTED = 50


@dataclass(frozen=True, eq=False)
class Segment:
    """One structure of a mask. ``pieces()`` yields boxes that are true within it."""

    value: float
    name: str
    pieces: Callable[[], Iterable[Piece]]

    def __str__(self) -> str:
        return f"{self.value:g} ({self.name})" if self.name else f"{self.value:g}"


@dataclass(frozen=True, eq=False)
class Mask:
    """An opened mask. ``uids`` name the DICOM series and frames of reference that it was drawn on."""

    path: Path
    grid: Grid
    segments: list[Segment]
    uids: frozenset[str] = frozenset()

    def choose(self, label: int | str | None) -> list[list[Segment]]:
        """Return the segments of each region that a label asks for: "5", "liver", "5+6", "5,6" or "all"."""
        if not self.segments:
            raise InputError(f"{self.path} is empty: it marks no voxel.")
        if label is None and len(self.segments) > 1:
            raise InputError(
                f"{self.path} has {len(self.segments)} labels: {self._listed()}. Choose with `label`: a value or a "
                f"name, A+B for a union, A,B for a row each, or all.{_swapped(len(self.segments))}"
            )
        text = "all" if label is None else str(label)
        if text.strip().casefold() == "all" and not self._matches(text):
            return [[segment] for segment in self.segments]
        return [[self._one(part) for part in self._split(region, "+")] for region in self._split(text, ",")]

    def outline(self, segments: list[Segment]) -> tuple[np.ndarray, Grid]:
        """Return the union of segments in the smallest box that holds it, and the grid of that box."""
        with _reading(self.path):
            pieces = [_trimmed(start, box) for segment in segments for start, box in segment.pieces() if box.any()]
        if not pieces:
            raise InputError(f"The label {segments[0]} of {self.path} is empty: it marks no voxel.")
        start = np.min([first for first, _ in pieces], axis=0)
        stop = np.max([first + box.shape for first, box in pieces], axis=0)
        check_box(stop - start, f"The region of {self.path}")
        inside = np.zeros(stop - start, dtype=bool)
        for first, box in pieces:
            inside[*map(slice, first - start, first - start + box.shape)] |= box
        return inside, self.grid.part(start, stop)

    def _matches(self, text: str) -> list[Segment]:
        text = text.strip()
        exact = [one for one in self.segments if text in (one.name or None, f"{one.value:.12g}")]
        return exact or [one for one in self.segments if text and text.casefold() == one.name.casefold()]

    def _split(self, text: str, mark: str) -> list[str]:
        return [text] if self._matches(text) else text.split(mark)

    def _one(self, text: str) -> Segment:
        if len(found := self._matches(text)) > 1:
            raise InputError(f"In {self.path}, {text} stands for {' and '.join(map(str, found))}. Say which.")
        if not found:
            fault = "0, which is a mask's background" if text == "0" else text
            raise InputError(
                f"{self.path} has no label {fault}. Its values include {self._listed()}: choose one with `label`."
            )
        return found[0]

    def _listed(self) -> str:
        return ", ".join(map(str, self.segments[:_LISTED])) + (" and more" if len(self.segments) > _LISTED else "")


def open_mask(path: str | Path, scan: Volume) -> Mask:
    """Open a mask of any format. The contours of an RTSTRUCT are filled on the scan's grid."""
    path = Path(path)
    if path.is_dir() and len(files := [file for file in path.iterdir() if not file.name.startswith(".")]) == 1:
        path = files[0]
    if path.is_file() and not path.name.casefold().endswith(WHOLE_FILES):
        pydicom, modality = require("pydicom", "radiomics"), None
        with suppress(Exception):  # Then it is another format, or the reader of images says what is wrong.
            modality = pydicom.dcmread(path, force=True, specific_tags=["Modality"]).get("Modality")
        with _reading(path):
            if modality == "SEG":
                return _dicom_segmentation(path)
            if modality == "RTSTRUCT":
                return _structure_set(path, pydicom.dcmread(path, force=True), scan.grid)
    grid = slicer_grid(path)
    return _slicer_segmentation(path, grid) if grid else _label_map(open_volume(path))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except PrognomicsError:
        raise
    except Exception as error:  # The libraries fail in any way on a damaged file.
        raise InputError(f"{path} cannot be read as a segmentation, or is damaged ({error!s:.200}).") from error


def _swapped(labels: int) -> str:
    return " If it is a scan: Name the scan first, then its mask." if labels > _MANY_LABELS else ""


def _trimmed(start: np.ndarray, voxels: np.ndarray) -> Piece:
    box = bounding_box(voxels)
    return start + [span.start for span in box], voxels[box].copy()


def _label_map(volume: Volume) -> Mask:
    planes: list[tuple[Piece, set[float]]] = []
    values: set[float] = set()
    for index, plane in enumerate(volume.planes(0, volume.grid.shape[0])):
        if plane.any():
            start, box = _trimmed(np.array([index, 0, 0]), plane[None])
            if box.dtype.kind == "f":  # A writer that scales a mask into its data type leaves labels like 1.00000006.
                box = np.nan_to_num(box, posinf=0, neginf=0).clip(-1e15, 1e15).round(3)
            planes.append(((start, box), found := set(np.unique(box[box > 0]).tolist())))
            if len(values := values | found) > _MAX_LABELS:
                raise InputError(f"{volume.path} has over {_MAX_LABELS:,} labels.{_swapped(len(values))}")

    def pieces(value: float) -> Iterator[Piece]:
        return ((start, box == value) for (start, box), found in planes if value in found)

    return Mask(volume.path, volume.grid, [Segment(value, "", partial(pieces, value)) for value in sorted(values)])


def _slicer_segmentation(path: Path, grid: Grid) -> Mask:
    def pieces(layer: int, value: int) -> list[Piece]:
        return [(np.zeros(3, dtype=int), value == layers[layer].T)]

    with _reading(path):
        content = require("slicerio", "radiomics").read_segmentation(str(path))
        layers = content["voxels"].reshape(-1, *grid.shape[::-1])
        # Before Slicer 4.11, each segment had a layer of its own, and no value.
        places = [(one.get("layer", index), one.get("labelValue", 1)) for index, one in enumerate(content["segments"])]
        names = [one.get("name", "") for one in content["segments"]]
    return Mask(
        path, grid, [Segment(at[1], name, partial(pieces, *at)) for name, at in zip(names, places, strict=True)]
    )


def _dicom_segmentation(path: Path) -> Mask:
    content = require("highdicom", "radiomics").seg.segread(path)
    if (geometry := content.get_volume_geometry()) is None:
        raise InputError(f"The frames of {path} make no even stack. Export it again, or convert it to a label map.")
    check_size(geometry.spatial_shape[::-1], path)

    def pieces(number: int) -> list[Piece]:
        return [(np.zeros(3, dtype=int), content.get_volume(segment_numbers=[number]).array[..., 0] >= 0.5)]

    names = {int(one.SegmentNumber): str(one.get("SegmentLabel", "")) for one in content.SegmentSequence}
    segments = [Segment(number, names[number], partial(pieces, number)) for number in content.segment_numbers if number]
    grid = Grid(np.array(geometry.spatial_shape), geometry.affine[:3, 3], geometry.affine[:3, :3])
    return Mask(path, grid, segments, _references(content))


def _structure_set(path: Path, content: Any, grid: Grid) -> Mask:
    names = {int(one.ROINumber): str(one.get("ROIName", "")) for one in content.StructureSetROISequence}
    segments = []
    for one in content.get("ROIContourSequence", []):
        number, contours = int(one.ReferencedROINumber), one.get("ContourSequence", [])
        if closed := [contour for contour in contours if contour.ContourGeometricType.startswith("CLOSED")]:
            pieces = partial(_filled, closed, grid, f"The contours of {names[number]} in {path}")
            segments.append(Segment(number, names[number], pieces))
    return Mask(path, grid, segments, _references(content))


def _references(content: Any) -> frozenset[str]:
    """Return series as well as frames of reference, since some writers make up the frame."""
    lists = ("ReferencedSeriesSequence", "ReferencedFrameOfReferenceSequence")
    elements = [element for name in lists for item in content.get(name) or () for element in item.iterall()]
    uids = [one.value for one in elements if one.keyword in ("SeriesInstanceUID", "FrameOfReferenceUID")]
    return frozenset(map(str, filter(None, [*uids, content.get("FrameOfReferenceUID")])))


def _filled(contours: list[Any], grid: Grid, subject: str) -> Iterator[Piece]:
    """Yield each slice's voxels whose centres lie within an odd number of contours, so that an inner one is a hole."""
    crossings: dict[int, list[np.ndarray]] = {}
    for contour in contours:
        points = np.linalg.solve(grid.axes, (np.array(contour.ContourData, float).reshape(-1, 3) - grid.origin).T).T
        if not ((points > -1.5) & (points < grid.shape + 0.5)).all():
            raise InputError(f"{subject} reach outside the scan. Check that they belong together.")
        if np.abs(points[:, 0] - (plane := round(points[0, 0]))).max() > 0.25:
            raise InputError(f"{subject} lie between the scan's slices. Give the scan that they were drawn on.")
        ends, lines = np.roll(points, -1, axis=0), np.arange(grid.shape[1])[:, None]
        rows, edges = np.nonzero((points[:, 1] <= lines) != (ends[:, 1] <= lines))
        (_, row, column), (_, rise, run) = points[edges].T, (ends - points)[edges].T
        columns = np.ceil(column + (rows - row) * run / rise).clip(0, grid.shape[2]).astype(int)
        crossings.setdefault(plane, []).append(np.array([rows, columns]))
    if len(crossings) > 2 and np.diff(sorted(crossings)).min() > 1:
        raise InputError(f"{subject} skip slices of the scan. Give the scan that they were drawn on.")
    for plane, found in crossings.items():
        flips = np.zeros(grid.shape[1:] + 1, dtype=bool)
        np.logical_xor.at(flips, tuple(np.hstack(found)), True)
        yield np.array([plane, 0, 0]), np.logical_xor.accumulate(flips, axis=1)[None, :-1, :-1]
