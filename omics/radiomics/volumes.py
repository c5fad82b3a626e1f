"""Scans and masks on disk: NIfTI, NRRD and DICOM series, opened through SimpleITK and read plane by plane."""

import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip, isal_zlib

from omics.errors import InputError
from omics.radiomics.geometry import Grid, sitk

MAX_VOXELS = 2_000_000_000
MAX_SIDE = 10_000
WHOLE_FILES = (".nii", ".nii.gz", ".nrrd", ".mha")
"""Files with these endings hold a whole volume. Any other may need its neighbours."""
_MAX_COMPRESSION = 1100  # Deflate cannot pass 1,032 to 1.
_NIFTI_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_IMAGE_TYPE, _MODALITY, _VENDOR, _THICKNESS = "0008|0008", "0008|0060", "0008|0070", "0018|0050"
_SERIES, _POSITION, _FRAME = "0020|000e", "0020|0032", "0020|0052"
_NOT_SCANS = ("SEG", "RTDOSE")


@dataclass(frozen=True, eq=False)
class Volume:
    """An opened scan or mask. ``planes(start, stop)`` yields those planes; ``vendor`` and ``uids`` are DICOM's."""

    path: Path
    grid: Grid
    planes: Callable[[int, int], Iterator[np.ndarray]]
    slice_thickness: float
    vendor: str | None
    uids: frozenset[str] = frozenset()

    def read(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Return a box of voxels, holding no more of the scan than that."""
        window = np.s_[start[1] : stop[1], start[2] : stop[2]]
        return np.stack([plane[window].copy() for plane in self.planes(start[0], stop[0])])


def open_volume(path: str | Path) -> Volume:
    """Open an image file, a folder that holds one DICOM series, or any one file of a series."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    name = path.name.casefold()
    with _reading(path):
        headers = _series(path) if path.is_dir() else [_header(path)]
        if _tag(headers[0], _MODALITY) == "SEG" and not name.endswith(WHOLE_FILES):
            raise InputError(f"{path} is a DICOM segmentation. Name the scan first, then its mask.")
        if path.is_file() and _is_slice(headers[0]) and not name.endswith(WHOLE_FILES):
            headers = _series(path.parent, _tag(headers[0], _SERIES)) or headers
    if len(headers) > 1:
        return _stack(headers, path)
    header, grid = headers[0], _grid(headers[0], path)

    def planes(start: int, stop: int) -> Iterator[np.ndarray]:
        with _reading(path):
            if name.endswith((".nii", ".nii.gz")):
                yield from _nifti_planes(path, grid.shape, range(start, stop))
            else:
                image = header.Execute()  # A view does not keep it alive, hence the copies.
                yield from map(np.copy, sitk.GetArrayViewFromImage(image).reshape(grid.shape)[start:stop])

    return Volume(path, grid, planes, *_acquisition(header, grid))


def slicer_grid(path: Path) -> Grid | None:
    """Return the grid of a segmentation of 3D Slicer, or None for any other file."""
    if path.suffix.casefold() != ".nrrd" or not path.is_file():
        return None
    with _reading(path):
        header = _header(path)
    return _grid(header, path, header.GetNumberOfComponents()) if header.HasMetaDataKey("Segment0_ID") else None


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, EOFError, OSError) as error:
        cause = re.sub(r"(?s).*(ERROR: |\n)(\w+ ?\(0x\w+\): )?", "", str(error).strip())
        raise InputError(f"{path} cannot be read as a NIfTI, NRRD or DICOM image, or is damaged ({cause}).") from error


def _header(path: Path, library: str = "") -> Any:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(library)
    reader.ReadImageInformation()
    return reader


def _grid(header: Any, path: Path, layers: int = 1) -> Grid:
    size, dimensions = header.GetSize(), header.GetDimension()
    is_vector = header.GetPixelID() not in range(sitk.sitkFloat64 + 1) and layers == 1
    if is_vector or any(length != 1 for length in size[3:]):
        raise InputError(f"{path} holds several values for each voxel. Save one volume, or one label map.")
    kept = min(dimensions, 3)
    check_size((*size[:kept], layers)[: kept + (layers > 1)], path)
    voxels = np.prod(size) * layers
    if path.name.casefold().endswith(WHOLE_FILES) and voxels > _MAX_COMPRESSION * path.stat().st_size:
        raise InputError(f"{path} is damaged: it is too short for the {voxels:,} voxels that it claims.")
    shape, origin, axes = np.ones(3, dtype=int), np.zeros(3), np.eye(3)
    shape[:kept], origin[:kept] = size[:kept], header.GetOrigin()[:kept]
    with np.errstate(all="ignore"):
        axes[:kept, :kept] = (np.reshape(header.GetDirection(), (dimensions, -1)) * header.GetSpacing())[:kept, :kept]
        grid = Grid(shape[::-1], origin, axes[:, ::-1])
        is_near = (np.abs([*np.log10(grid.spacing), *origin / 1e6]) < 6).all()
        if not (is_near and abs(np.linalg.det(grid.axes / grid.spacing)) > 0.1):
            raise InputError(f"{path} is damaged: its header has no usable voxel size, origin or orientation.")
    return grid


def check_size(size: tuple[int, ...], path: Path) -> None:
    """Refuse a file that claims more voxels than a scan has."""
    if np.prod(size, dtype=float) > MAX_VOXELS or not all(0 < side <= MAX_SIDE for side in size):
        raise InputError(
            f"{path} has {' x '.join(map(str, size))} voxels, and the limit is {MAX_VOXELS:,}, with 1 to "
            f"{MAX_SIDE:,} along a side. Crop it."
        )


def _nifti_planes(path: Path, shape: np.ndarray, wanted: range) -> Iterator[np.ndarray]:
    """Read the voxels directly: SimpleITK turns non-finite ones, and those that a cut-off file lacks, into zeros."""
    with (igzip.open if path.suffix.casefold() == ".gz" else open)(path, "rb") as file:
        try:
            header = file.read(348)
            order = "<" if header[:4] == struct.pack("<i", 348) else ">"
            length, kind, offset, slope, intercept = struct.unpack_from(f"{order}i66xh36x3f", header)
            if length != 348 or kind not in _NIFTI_TYPES or not 0 <= offset < 1e8:
                raise OSError("its header is not that of NIfTI-1")
            dtype = np.dtype(order + _NIFTI_TYPES[kind])
            is_scaled = np.isfinite([slope, intercept]).all() and slope != 0 and (slope, intercept) != (1, 0)
            file.read(max(int(offset), 352) - 348)
            size = int(shape[1] * shape[2]) * dtype.itemsize
            for index in range(shape[0]):
                if len(raw := file.read(size)) < size:
                    raise EOFError("it ends early")
                if index in wanted:
                    plane = np.frombuffer(raw, dtype).reshape(shape[1:]).astype(dtype.newbyteorder("="), copy=False)
                    yield plane.astype(float) * slope + intercept if is_scaled else plane
            file.read(1)  # Reaching the end checks the gzip checksum.
        except isal_zlib.error as error:  # type: ignore[misc]
            raise OSError(error) from error


def _is_slice(header: Any) -> bool:
    return header.GetSize()[2:] == (1,) and bool(_tag(header, _POSITION))


def _series(folder: Path, identifier: str | None = None) -> list[Any]:
    """Return the headers of a folder's only series, or of the one named. Anonymisers may leave the name blank."""
    series = defaultdict(list)
    for file in sorted(folder.iterdir()):
        if file.is_file() and not file.name.casefold().endswith(WHOLE_FILES):
            with suppress(RuntimeError):
                header = _header(file, "GDCMImageIO")
                is_other = "LOCALIZER" in _tag(header, _IMAGE_TYPE) or _tag(header, _MODALITY) in _NOT_SCANS
                if (_is_slice(header) or header.GetSize()[2] > 1) and not is_other:
                    series[_tag(header, _SERIES)].append(header)
    if identifier is not None:
        return series[identifier]
    if not series:
        raise InputError(f"{folder} holds no DICOM slices. Name the folder that has them, not one above it.")
    if len(series) > 1:
        examples = ", ".join(f"{Path(one[0].GetFileName()).name} (of {len(one)})" for one in series.values())
        raise InputError(f"{folder} holds {len(series)} DICOM series. Name one file of the right series: {examples}.")
    return series.popitem()[1]


def _stack(headers: list[Any], path: Path) -> Volume:
    """Put slices in order. Each is read alone, as each may have its own rescaling, and only if it is needed."""
    grids = [_grid(header, path) for header in headers]
    normal = np.cross(grids[0].axes[:, 2], grids[0].axes[:, 1])
    normal /= np.linalg.norm(normal)
    heights = np.array([grid.origin @ normal for grid in grids])
    order = heights.argsort()
    first, step = grids[order[0]], normal * np.ptp(heights) / (len(grids) - 1)
    shape, axes = np.array([len(grids), *first.shape[1:]]), np.column_stack([step, first.axes[:, 1:]])
    grid = replace(first, shape=shape, axes=axes)
    check_size(tuple(shape[::-1]), path)
    if not all(
        (one.shape == (1, *shape[1:])).all() and np.allclose(one.axes[:, 1:], axes[:, 1:], atol=1e-3) for one in grids
    ):
        fault = "differ in size or orientation"
    elif np.diff(heights[order]).min() < 1e-3:
        fault = "repeat a position, as copies or several contrast phases do"
    else:
        expected = first.origin + np.outer(order.argsort(), step)
        shift = np.abs([one.origin for one in grids] - expected).max()
        is_even = shift <= 0.1 * grid.spacing[0]
        fault = "" if is_even else f"are up to {shift:.1f} mm from an even stack: some are missing, damaged or tilted"
    if fault:
        raise InputError(f"The slices of {path} {fault}. Export one series again, or convert it to NIfTI.")

    def planes(start: int, stop: int) -> Iterator[np.ndarray]:
        for index in order[start:stop]:
            with _reading(headers[index].GetFileName()):
                yield sitk.GetArrayFromImage(headers[index].Execute())[0]

    return Volume(path, grid, planes, *_acquisition(headers[order[0]], grid))


def _acquisition(header: Any, grid: Grid) -> tuple[float, str | None, frozenset[str]]:
    """Return slice thickness, vendor and identifiers. Without a tag, thickness is the spacing from head to foot."""
    thickness = round(float(grid.spacing[np.abs(grid.axes[2] / grid.spacing).argmax()]), 4)
    with suppress(ValueError):
        thickness = stated if 0 < (stated := float(_tag(header, _THICKNESS))) < np.inf else thickness
    uids = frozenset(filter(None, (_tag(header, _SERIES), _tag(header, _FRAME))))
    return thickness, _tag(header, _VENDOR).encode(errors="replace").decode() or None, uids


def _tag(header: Any, key: str) -> str:
    return header.GetMetaData(key).strip(" \0") if header.HasMetaDataKey(key) else ""
