"""Images derived from a scan: wavelet bands, the Laplacian of a Gaussian, the gradient and four rescalings."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from omics.core.extras import require
from omics.errors import InputError
from omics.radiomics.geometry import Grid, bounding_box, sitk
from omics.radiomics.settings import Settings

_LOG_REACH = 12
"""The recursive Gaussian has died away, to the precision of its output, at so many times its width."""
_RESCALINGS = {
    "Square": lambda values, largest: values**2 / largest,
    "SquareRoot": lambda values, largest: np.sign(values) * np.sqrt(np.abs(values) * largest),
    "Logarithm": lambda values, largest: np.sign(values) * np.log1p(np.abs(values)) * largest / np.log1p(largest),
    "Exponential": lambda values, largest: np.exp(values * np.log(largest) / largest),
}


def filter_reach(settings: Settings, spacing: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Return how many voxels the filters look beyond a region that lies ``room`` voxels from the scan's edges."""
    reach = np.zeros(3)
    for kind, own in settings.by_image().items():
        if kind == "LoG":
            reach = np.maximum(reach, _log_reach(max(own.sigma), spacing))
        elif kind == "Wavelet":  # At an edge, it wraps around to the opposite one.
            reach = np.maximum(reach, np.where(room < _wavelet_reach(own), np.inf, _wavelet_reach(own)))
        elif kind != "Original":
            reach = np.maximum(reach, 1 if kind == "Gradient" else np.inf)
    return reach


def filtered(
    kind: str, image: np.ndarray, mask: np.ndarray, grid: Grid, settings: Settings
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name of each image of a kind, and its values within the mask."""
    if kind == "Original":
        yield "original", image[mask]
    elif kind == "Wavelet":
        yield from _wavelet_bands(image, mask, settings)
    elif kind == "LoG":
        if min(image.shape) < 4:
            raise InputError("LoG needs a scan of at least 4 voxels along each axis.")
        for sigma in settings.sigma:
            yield f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D", _laplacian(image, mask, grid, sigma)
    elif kind == "Gradient":
        box = bounding_box(mask, 1)
        result = sitk.GradientMagnitude(grid.image(image[box]), settings.gradient_spacing)
        yield "gradient", sitk.GetArrayViewFromImage(result)[mask[box]]
    else:
        largest = max(float(image.max()), -float(image.min())) or 1
        yield kind.lower(), _RESCALINGS[kind](image[mask].astype(float), largest)


def _log_reach(sigma: float, spacing: np.ndarray) -> np.ndarray:
    return np.ceil(_LOG_REACH * sigma / spacing) + 3


def _laplacian(image: np.ndarray, mask: np.ndarray, grid: Grid, sigma: float) -> np.ndarray:
    """Return ITK's Laplacian of a Gaussian within the mask, in less time: each pass drops what no later one needs."""
    box, window = bounding_box(mask), bounding_box(mask, _log_reach(sigma, grid.spacing))
    voxels, total = grid.image(image[window]), np.zeros(mask[box].shape, dtype=np.float32)
    for derived in (2, 1, 0):
        part = voxels
        for axis in sorted((2, 1, 0), key=lambda axis: axis != derived):
            kept = [slice(None)] * 3
            kept[2 - axis] = slice(box[axis].start - window[axis].start, box[axis].stop - window[axis].start)
            part = sitk.RecursiveGaussian(part, sigma, True, order=2 * (axis == derived), direction=2 - axis)[*kept]
        total += sitk.GetArrayViewFromImage(part) * (1 / grid.spacing[derived] ** 2)
    return total[mask[box]]


def _wavelet(settings: Settings) -> Any:
    pywt = require("pywt", "radiomics")
    if settings.wavelet not in pywt.wavelist(kind="discrete"):
        raise InputError(f"There is no wavelet '{settings.wavelet}'. Name one of PyWavelets', such as coif1 or haar.")
    return pywt.Wavelet(settings.wavelet)


def _wavelet_reach(settings: Settings) -> int:
    return _wavelet(settings).dec_len // 2 * (settings.wavelet_start + settings.wavelet_levels)


def _wavelet_bands(image: np.ndarray, mask: np.ndarray, settings: Settings) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the bands of the undecimated transform, named by their filters along x, y and z."""
    axes = [axis for axis in (2, 1, 0) if not (settings.force_2d and axis == settings.force_2d_axis)]
    reach, box, inner = _wavelet_reach(settings), bounding_box(mask), [slice(None)] * 3
    indices = [np.arange(span.start, span.stop) for span in box]
    for axis in axes:
        # The scan repeats with an even period. A stretch of it will do, if that is shorter than one period.
        size, length = image.shape[axis], len(indices[axis])
        period = size + size % 2
        count = min(length + length % 2 + 2 * reach, period)
        first = box[axis].start - reach if count < period else 0
        indices[axis] = np.arange(first, first + count) % period % size
        inner[axis] = slice(box[axis].start - first, box[axis].stop - first)
    smooth, inside = image[np.ix_(*indices)], mask[box]
    for level in range(1 - settings.wavelet_start, settings.wavelet_levels + 1):
        bands, prefix = _decomposed(smooth, _wavelet(settings), axes), f"wavelet{level if level > 1 else ''}"
        _, smooth = next(bands)
        for name, band in bands if level > 0 else ():
            yield f"{prefix}-{name}", band[*inner][inside]
    yield f"{prefix}-{'L' * len(axes)}", smooth[*inner][inside]


def _decomposed(voxels: np.ndarray, wavelet: Any, axes: list[int], name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Yield one level's bands, the smoothest first. Going depth first holds few of them at once."""
    if not axes:
        yield name, voxels
        return
    parts = [*require("pywt", "radiomics").swt(voxels, wavelet, 1, axis=axes[0])[0]]
    del voxels
    for letter in "LH":
        yield from _decomposed(parts.pop(0), wavelet, axes[1:], name + letter)
