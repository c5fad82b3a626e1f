"""The first-order and texture features of a region, under PyRadiomics' names."""

from functools import cache, cached_property
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from omics.errors import InputError
from omics.radiomics.cooccurrence import cooccurrence_features, entropy
from omics.radiomics.geometry import bounding_box
from omics.radiomics.matrices import compare_neighbours, count_pairs, count_runs, zone_sizes
from omics.radiomics.settings import Family, Settings
from omics.radiomics.sizes import size_features

MAX_LEVELS = 1024
MAX_BINS = 1_000_000
"""Bins from the lowest value to the highest, or to zero, whether or not a voxel falls in them."""
MAX_VALUE = 1e15
FAMILIES = ("firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")
_MAX_PAIR_CELLS = 20_000_000
_ON_REQUEST = ("StandardDeviation", "Compactness1", "Compactness2", "SphericalDisproportion")
_NORMS = {"manhattan": 1, "euclidean": 2, "infinity": np.inf}


def region_features(
    image: ArrayLike, mask: ArrayLike, *, bin_width: float = 25.0, voxel_volume: float = 1.0
) -> dict[str, float]:
    """Return the features of the voxels of a three-dimensional array at which ``mask`` is true.

    Parameters
    ----------
    image, mask
        Arrays of one shape: the scan, and true within the region.
    bin_width
        Grey levels are bins of this width, whose edges are its multiples.
    voxel_volume
        In cubic millimetres; only TotalEnergy uses it.

    Returns
    -------
    dict
        The 93 first-order and texture features. `shape_features` has the others.

    Examples
    --------
    >>> region_features(np.arange(27).reshape(3, 3, 3), np.ones((3, 3, 3)), bin_width=5)["original_firstorder_Median"]
    13.0
    """
    (values, inside), settings = _region(image, mask), Settings(bin_width=bin_width)
    spacing = np.array([voxel_volume, 1, 1])
    return Texture(values, inside, grey_levels(values, settings), spacing, settings).all_features("original")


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
    levels, settings = np.zeros(mask.shape, dtype=int), Settings(bin_width=bin_width)
    levels[mask] = grey_levels(_region(image, mask)[0], settings)
    result = np.full(mask.shape[1:], np.nan)
    for row, column in np.argwhere(mask[index]):
        window = tuple(slice(max(centre - radius, 0), centre + radius + 1) for centre in (index, row, column))
        inside = mask[window]
        region = Texture(
            image[window][inside], inside, levels[window][inside], np.array([voxel_volume, 1, 1]), settings
        )
        if region.has_neighbours():
            features = region.features(family) if family in FAMILIES else {}
            if name not in features:
                raise InputError(f"There is no feature '{feature}'. Name one as in glszm_SmallAreaEmphasis.")
            result[row, column] = features[name]
    return result


def chosen(image: str, family: Family, features: dict[str, float], settings: Settings) -> dict[str, float]:
    """Return those of a family's features that the settings ask for, under their full names."""
    names = settings.families[family] or [name for name in features if name not in _ON_REQUEST]
    if unknown := set(names) - features.keys():
        raise InputError(f"There is no feature '{unknown.pop()}' in {family}. It has {', '.join(features)}.")
    return {f"{image}_{family}_{name}": features[name] for name in names}


def grey_levels(values: np.ndarray, settings: Settings, origin: float | None = None) -> np.ndarray:
    """Return each value's bin, from 1. Bins of a fixed width start at ``origin``, or at the lowest that is in use."""
    low, high, width = values.min(), values.max(), settings.bin_width
    if not (largest := max(high, -low)) <= MAX_VALUE:
        raise InputError(f"The region has a value of {largest:g}, and the limit is {MAX_VALUE:g}. Check the scan.")
    if settings.bin_count:
        return np.histogram_bin_edges([low, high], settings.bin_count)[:-1].searchsorted(values, "right")
    if max(high, 0) - min(low, origin or 0, 0) <= MAX_BINS * width:
        levels = np.floor((values - (origin or 0)) / width).astype(int)
        levels += 1 - (levels.min() if origin is None else 0)
        if levels.max() <= MAX_LEVELS or np.count_nonzero(np.bincount(levels)) <= MAX_LEVELS:
            return levels
    raise InputError(
        f"A bin width of {width:g} is too fine for values from {low:g} to {high:g}: the limit is {MAX_LEVELS:,} "
        f"grey levels in use, among {MAX_BINS:,} bins. Raise `bin_width`."
    )


class Texture:
    """A region's grey levels, laid out for counting. ``values`` and ``levels`` follow the true voxels of ``inside``."""

    def __init__(
        self, values: np.ndarray, inside: np.ndarray, levels: np.ndarray, spacing: np.ndarray, settings: Settings
    ):
        self.values, self.inside, self.levels, self.spacing, self.settings = values, inside, levels, spacing, settings
        counts, border = np.bincount(levels), max(settings.distances)
        present = np.flatnonzero(counts)
        self.grey, self.histogram = present.astype(float), counts[present]
        self.codes = np.cumsum(counts > 0)[levels] - 1
        padded = np.zeros(np.add(inside.shape, 2 * border), dtype=np.uint16)
        padded[(slice(border, -border),) * 3][inside] = self.codes + 1
        self.flat, self.strides = padded.ravel(), np.array(padded.strides) // padded.itemsize
        self.voxels = np.flatnonzero(self.flat > 0).view(np.uint64)
        axis = settings.force_2d_axis if settings.force_2d else None
        self.near, self.far = _directions((1,), axis), _directions(settings.distances, axis)

    def has_neighbours(self) -> bool:
        """Tell whether any voxel has another to be compared with."""
        return any(self.flat[self.voxels + step].any() for step in self._steps(self.far))

    def all_features(self, image: str) -> dict[str, float]:
        """Return the features that the settings ask for, named after an image."""
        if not self.has_neighbours():
            raise InputError(
                f"The region has {len(self.values)} voxel(s), and no two are neighbours, so it has no texture. "
                "Check the mask."
            )
        families = (family for family in self.settings.families if family in FAMILIES)
        found = (chosen(image, family, self.features(family), self.settings) for family in families)
        return {name: value for features in found for name, value in features.items()}

    def features(self, family: str) -> dict[str, float]:
        """Return all features of a family."""
        if family == "firstorder":
            shares = self.histogram / len(self.values)
            return _first_order(self.values, shares, self.spacing.prod(), self.settings.shift)
        if family == "glcm":
            return cooccurrence_features(self._pairs(), self.grey)
        if family == "ngtdm":
            return _tone_differences(self.grey, self.histogram, np.bincount(self.codes, self._neighbours[1]))
        if family == "glrlm":
            runs = self._runs()
            lengths = np.flatnonzero(runs.any(axis=(0, 1)))
            return size_features(family, runs[:, :, lengths], self.grey, lengths + 1)
        sizes = (
            self._neighbours[0] + 1 if family == "gldm" else zone_sizes(self.flat, self.voxels, self._steps(self.near))
        )
        is_used = np.bincount(sizes) > 0
        cells = self.codes * is_used.sum() + (np.cumsum(is_used) - 1)[sizes]
        counts = np.bincount(cells, minlength=len(self.grey) * is_used.sum()).reshape(1, len(self.grey), -1)
        found = np.flatnonzero(is_used)
        return size_features(family, counts[:, :, found > 0], self.grey, found[found > 0])

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        tones = np.zeros(len(self.flat), dtype=np.int32)
        tones[self.voxels.view(int)] = self.levels
        return compare_neighbours(tones, self.voxels, self._steps(self.far), int(self.settings.gldm_alpha))

    def _steps(self, directions: np.ndarray) -> np.ndarray:
        return (directions @ self.strides).view(np.uint64)

    def _pairs(self) -> np.ndarray:
        if len(self.far) * len(self.grey) ** 2 > _MAX_PAIR_CELLS:
            raise InputError(f"{len(self.grey)} grey levels are too many for these distances. Raise `bin_width`.")
        pairs = count_pairs(self.flat, self.voxels, self._steps(self.far), len(self.grey))
        if self.settings.weighting:
            weights = np.exp(-(self._lengths(self.far) ** 2) + self._lengths(self.far).min() ** 2)
            pairs = np.tensordot(weights, pairs, 1)[None]
        return pairs[pairs.any(axis=(1, 2))]

    def _runs(self) -> np.ndarray:
        """Count runs in the directions in which a line meets the region twice. A flat one has none across its plane."""
        at_least = count_runs(self.flat, self.voxels, self._steps(self.near), len(self.grey), max(self.inside.shape))
        runs, spanned = -np.diff(at_least), at_least[:, :, 1].any(axis=1)
        for direction in np.flatnonzero(~spanned):
            lines = np.cross(np.argwhere(self.inside), self.near[direction]) @ [1, 2**20, 2**40]
            spanned[direction] = len(np.unique(lines)) < len(lines)
        if self.settings.weighting:
            return np.tensordot(self._lengths(self.near) * spanned, runs, 1)[None]
        return runs[spanned]

    def _lengths(self, directions: np.ndarray) -> np.ndarray:
        norm = _NORMS.get(str(self.settings.weighting))
        return np.linalg.norm(directions * self.spacing, norm, axis=1) if norm else np.ones(len(directions))


@cache
def _directions(distances: tuple[int, ...], flat_axis: int | None) -> np.ndarray:
    """Return one of each opposite pair of steps to the neighbours at these distances, within slices if asked."""
    span = range(-max(distances), max(distances) + 1)
    steps = np.array(
        [step for step in product(span, repeat=3) if step > (0, 0, 0) and max(map(abs, step)) in distances]
    )
    return steps if flat_axis is None else steps[steps[:, flat_axis] == 0]


def _region(image: ArrayLike, mask: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the region's values, and its mask cut to its bounding box."""
    image, mask = np.asarray(image), np.asarray(mask, dtype=bool)
    if image.ndim != 3 or image.shape != mask.shape:
        raise InputError(f"The image has shape {image.shape} and the mask {mask.shape}. Give one 3D shape for both.")
    box = bounding_box(mask)
    values = image[box][mask[box]].astype(float)
    if wrong := np.count_nonzero(~np.isfinite(values)):
        raise InputError(f"{wrong:,} of the region's voxels are not finite. Mend them, or take them out of the mask.")
    return values, mask[box]


def _tone_differences(grey: np.ndarray, counts: np.ndarray, sums: np.ndarray) -> dict[str, float]:
    """Return the NGTDM's features (IBSI, section 3.10), from each level's summed distance from its neighbours."""
    voxels, levels = counts.sum(), len(grey)
    shares, gaps = counts / voxels, np.abs(grey[:, None] - grey)
    weighted, both = shares * sums, shares[:, None] + shares
    spread = np.abs((grey * shares)[:, None] - grey * shares).sum()
    features = {
        "Busyness": weighted.sum() / spread if spread else 0,
        "Coarseness": 1 / weighted.sum() if sums.any() else 1e6,
        "Complexity": (gaps * (weighted[:, None] + weighted) / both).sum() / voxels,
        "Contrast": shares @ gaps**2 @ shares / max(levels * (levels - 1), 1) * sums.sum() / voxels,
        "Strength": (both * gaps**2).sum() / sums.sum() if sums.any() else 0,
    }
    return {name: float(value) for name, value in features.items()}


def _first_order(values: np.ndarray, histogram: np.ndarray, voxel_volume: float, shift: float) -> dict[str, float]:
    ordered = np.sort(values)
    low, p10, p25, median, p75, p90, high = np.quantile(ordered, [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
    mean = values.mean() if high > low else low
    centred = values - mean
    variance, energy = (centred * centred).mean(), ((values + shift) ** 2).sum()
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
        "StandardDeviation": np.sqrt(variance),
        "TotalEnergy": energy * voxel_volume,
        "Uniformity": (histogram**2).sum(),
        "Variance": variance,
    }
    return {name: float(value) for name, value in features.items()}
