"""The 88 first-order and texture features of a region, under PyRadiomics' names."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from omics.errors import InputError
from omics.radiomics.cooccurrence import cooccurrence_features, entropy
from omics.radiomics.matrices import count_texture
from omics.radiomics.sizes import size_features

MAX_LEVELS = 1024
MAX_BINS = 1_000_000
"""Bins from the lowest value to the highest, or to zero, whether or not a voxel falls in them."""
MAX_VALUE = 1e15
FAMILIES = ("firstorder", "glcm", "glrlm", "glszm", "gldm")
_DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])


def region_features(
    image: ArrayLike, mask: ArrayLike, *, bin_width: float = 25.0, voxel_volume: float = 1.0
) -> dict[str, float]:
    """Return the features of the voxels of a three-dimensional array at which ``mask`` is true.

    Parameters
    ----------
    bin_width
        Grey levels are bins of this width, whose edges are its multiples.
    voxel_volume
        In cubic millimetres; only TotalEnergy uses it.
    """
    values, inside = _region(image, mask)
    region = _Region(values, inside, _grey_levels(values, bin_width), voxel_volume)
    if not region.pairs.any():
        raise InputError(
            f"The region has {len(values)} voxel(s), and no two are neighbours, so it has no texture. Check the mask."
        )
    return {
        f"original_{family}_{name}": value for family in FAMILIES for name, value in region.features(family).items()
    }


def texture_map(
    image: ArrayLike,
    mask: ArrayLike,
    index: int,
    *,
    feature: str = "glszm_SmallAreaEmphasis",
    bin_width: float = 25.0,
    voxel_volume: float = 1.0,
    radius: int = 2,
) -> np.ndarray:
    """Return a feature of the region within ``radius`` voxels of each voxel of the slice ``image[index]``.

    Grey levels are those of the whole region. The map is NaN outside it, and at voxels with no neighbour in it.
    """
    image, mask = np.asarray(image, dtype=float), np.asarray(mask, dtype=bool)
    family, _, name = feature.removeprefix("original_").partition("_")
    levels = np.zeros(mask.shape)
    levels[mask] = _grey_levels(_region(image, mask)[0], bin_width)
    result = np.full(mask.shape[1:], np.nan)
    for row, column in np.argwhere(mask[index]):
        window = tuple(slice(max(centre - radius, 0), centre + radius + 1) for centre in (index, row, column))
        inside = mask[window]
        region = _Region(image[window][inside], inside, levels[window][inside], voxel_volume)
        if region.pairs.any():
            features = region.features(family) if family in FAMILIES else {}
            if name not in features:
                raise InputError(f"There is no feature '{feature}'. Name one as in glszm_SmallAreaEmphasis.")
            result[row, column] = features[name]
    return result


def bounding_box(mask: np.ndarray) -> tuple[slice, ...]:
    """Return the smallest box that holds the true voxels of a three-dimensional mask, which has some."""
    spans = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    return tuple(slice(int(span[0]), int(span[-1]) + 1) for span in spans)


class _Region:
    """A region's texture counts. ``values`` and ``levels`` follow the order of the true voxels of ``inside``."""

    def __init__(self, values: np.ndarray, inside: np.ndarray, levels: np.ndarray, voxel_volume: float):
        self.values, self.inside, self.voxel_volume = values, inside, voxel_volume
        self.grey, self.histogram = np.unique(levels, return_counts=True)
        self.codes = self.grey.searchsorted(levels)
        padded = np.zeros(np.add(inside.shape, 2), dtype=np.int16)
        padded[1:-1, 1:-1, 1:-1][inside] = self.codes + 1
        steps = _DIRECTIONS @ padded.strides // padded.itemsize
        flat = padded.ravel()
        counts = count_texture(flat, np.flatnonzero(flat > 0), steps, len(self.grey), max(inside.shape))
        pairs, runs, dependences, self.zones = counts
        self.pairs, self.runs, self.dependences = pairs[:, 1:, 1:], runs[:, 1:, 1:], dependences[None, 1:, 1:]

    def features(self, family: str) -> dict[str, float]:
        if family == "firstorder":
            return _first_order(self.values, self.histogram / len(self.values), self.voxel_volume)
        if family == "glcm":
            return cooccurrence_features(self.pairs[self.pairs.any(axis=(1, 2))], self.grey)
        if family == "glszm":
            starts = np.flatnonzero(self.zones)
            sizes, columns = np.unique(self.zones[starts], return_inverse=True)
            counts = np.bincount(self.codes[starts] * len(sizes) + columns, minlength=len(self.grey) * len(sizes))
            return size_features(family, counts.reshape(1, len(self.grey), -1), self.grey, sizes)
        counts = self.dependences if family == "gldm" else self.runs[self._spanned()]
        sizes = np.flatnonzero(counts.any(axis=(0, 1)))
        return size_features(family, counts[:, :, sizes], self.grey, sizes + 1)

    def _spanned(self) -> np.ndarray:
        """Tell in which directions a line meets the region twice. A flat region has no runs across its plane."""
        spanned = self.pairs.any(axis=(1, 2))
        for direction in np.flatnonzero(~spanned):
            lines = np.cross(np.argwhere(self.inside), _DIRECTIONS[direction]) @ [1, 2**20, 2**40]
            spanned[direction] = len(np.unique(lines)) < len(lines)
        return spanned


def _region(image: ArrayLike, mask: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the region's values, and its mask cut to its bounding box."""
    image, mask = np.asarray(image), np.asarray(mask, dtype=bool)
    if image.ndim != 3 or image.shape != mask.shape:
        raise InputError(f"The image has shape {image.shape} and the mask {mask.shape}. Give one 3D shape for both.")
    if not mask.any():
        raise InputError("The mask is empty.")
    box = bounding_box(mask)
    values = image[box][mask[box]].astype(float)
    if wrong := np.count_nonzero(~np.isfinite(values)):
        raise InputError(f"{wrong:,} of the region's voxels are not finite. Mend them, or take them out of the mask.")
    if (largest := np.abs(values).max()) > MAX_VALUE:
        raise InputError(f"The region has a value of {largest:g}, and the limit is {MAX_VALUE:g}. Check the scan.")
    return values, mask[box]


def _grey_levels(values: np.ndarray, bin_width: float) -> np.ndarray:
    if not 0 < bin_width < np.inf:
        raise InputError(f"The bin width is {bin_width:g}. Give a positive number.")
    low, high = values.min(), values.max()
    if max(high, 0) - min(low, 0) <= MAX_BINS * bin_width:
        levels = np.floor(values / bin_width)
        levels -= levels.min() - 1
        if levels.max() <= MAX_LEVELS or len(np.unique(levels)) <= MAX_LEVELS:
            return levels
    raise InputError(
        f"A bin width of {bin_width:g} is too fine for values from {low:g} to {high:g}: the limit is {MAX_LEVELS:,} "
        f"grey levels in use, among {MAX_BINS:,} bins. Raise `bin_width`."
    )


def _first_order(values: np.ndarray, histogram: np.ndarray, voxel_volume: float) -> dict[str, float]:
    ordered = np.sort(values)
    low, p10, p25, median, p75, p90, high = np.quantile(ordered, [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
    mean = values.mean() if high > low else low
    centred = values - mean
    variance, energy = (centred * centred).mean(), (values * values).sum()
    scores = centred / (np.sqrt(variance) or 1)
    cubes = scores * scores * scores
    central = ordered[ordered.searchsorted(p10, "left") : ordered.searchsorted(p90, "right")]
    features = {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": energy,
        "Entropy": entropy(histogram),
        "InterquartileRange": p75 - p25,
        "Kurtosis": (cubes * scores).mean(),
        "Maximum": high,
        "MeanAbsoluteDeviation": np.abs(centred).mean(),
        "Mean": mean,
        "Median": median,
        "Minimum": low,
        "Range": high - low,
        "RobustMeanAbsoluteDeviation": np.abs(central - central.mean()).mean() if len(central) else 0,
        "RootMeanSquared": np.sqrt(energy / len(values)),
        "Skewness": cubes.mean(),
        "TotalEnergy": energy * voxel_volume,
        "Uniformity": (histogram**2).sum(),
        "Variance": variance,
    }
    return {name: float(value) for name, value in features.items()}
