"""How features are extracted, and the record of that which every row of features carries."""

import json
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from math import inf
from typing import Annotated, Any, Literal, Self

from annotated_types import Interval, Len

from omics.core.presets import check_preset
from omics.errors import InputError

Family = Literal["shape", "shape2D", "firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm"]
ImageType = Literal["Original", "LoG", "Wavelet", "Square", "SquareRoot", "Logarithm", "Exponential", "Gradient"]
Interpolator = Literal[
    "NearestNeighbor", "Linear", "BSpline", "Gaussian", "LabelGaussian", "HammingWindowedSinc", "CosineWindowedSinc",
    "WelchWindowedSinc", "LanczosWindowedSinc", "BlackmanWindowedSinc",
]  # fmt: skip
_Positive = Annotated[float, Interval(gt=0, lt=1e15)]
_Width = Annotated[int, Interval(gt=0, lt=10**15)] | _Positive  # PyRadiomics names the images of 3 and 3.0 apart.
_Range = Annotated[tuple[Annotated[float, Interval(ge=-inf)], ...], Len(1, 2)]
_PAPER_FAMILIES: tuple[Family, ...] = ("firstorder", "glcm", "glrlm", "glszm", "gldm")
_PER_IMAGE = (
    *("bin_width", "bin_count", "force_2d", "force_2d_axis", "distances", "weighting", "gldm_alpha", "shift"),
    *("sigma", "wavelet", "wavelet_start", "wavelet_levels", "gradient_spacing"),
)


@dataclass(frozen=True)
class Settings:
    """How features are extracted. Features are comparable only under equal settings.

    Attributes
    ----------
    preset
        "paper" drops voxels under 0 HU from the region, maps the window of level 50 and width 500 onto 0 to 255, and
        leaves out shape and NGTDM.
    bin_width, bin_count
        The width of a grey level; or, in its place, the number of levels between the region's extremes.
    resample, interpolator
        The voxel size in millimetres (x, y, z) to resample to, where 0 keeps the scan's; and how.
    convention
        "plain" keeps resampled values as they come. "pyradiomics" cuts them down to the scan's data type. "ibsi" rounds
        them, aligns the grids' centres, interpolates the mask, and starts the bins at the low end of ``resegment``.
    normalize, outliers
        Give the whole scan a mean of 0 and this standard deviation, after clipping at so many deviations.
    resegment, resegment_relative, resegment_sigma, resegment_shape
        Keep voxels from a low to an optional high end: as values, as shares of the region's maximum, and as standard
        deviations from its mean, in that order. Shape is that of the outline, unless ``resegment_shape``.
    images
        The kinds of image to measure, each with the settings that differ for it.
    sigma, wavelet, wavelet_start, wavelet_levels, gradient_spacing
        The widths of LoG in millimetres; PyWavelets' name, the levels to skip and to measure; gradients per millimetre.
    pad
        Filters see only so many voxels around the region. By default they see the whole scan.
    features
        The families to compute, each with the names of its features, or with none for all.
    force_2d, force_2d_axis
        Count texture within slices: across the planes (0), rows (1) or columns (2).
    distances, weighting, gldm_alpha, shift
        PyRadiomics' ``distances``, ``weightingNorm``, ``gldm_a`` and ``voxelArrayShift``.
    min_voxels, min_dimensions
        A smaller or flatter region is refused.
    label, align_mask
        What a parameter file says of masks, for `extract` to fall back on. They are no part of the record.

    Examples
    --------
    >>> print(Settings(bin_width=10, images={"Original": {}, "LoG": {"sigma": [3]}}))
    preset=default bin_width=10 resample=none images={"Original":{},"LoG":{"sigma":[3]}}
    """

    preset: str = "default"
    bin_width: float = 25.0
    resample: tuple[float, ...] | None = None
    _: KW_ONLY
    bin_count: Annotated[int, Interval(ge=1, le=1024)] | None = None
    interpolator: Interpolator = "BSpline"
    convention: Literal["plain", "pyradiomics", "ibsi"] = "plain"
    normalize: _Positive | None = None
    outliers: _Positive | None = None
    resegment: _Range | None = None
    resegment_relative: _Range | None = None
    resegment_sigma: _Range | None = None
    resegment_shape: bool = False
    images: Annotated[dict[ImageType, dict[str, Any]], Len(1)] | None = field(default=None, hash=False)
    sigma: Annotated[tuple[_Width, ...], Len(0, 100)] = ()
    wavelet: Annotated[str, Len(1, 20)] = "coif1"
    wavelet_start: Annotated[int, Interval(ge=0, le=10)] = 0
    wavelet_levels: Annotated[int, Interval(ge=1, le=10)] = 1
    gradient_spacing: bool = True
    pad: Annotated[int, Interval(ge=0, le=10_000)] | None = None
    features: Annotated[dict[Family, tuple[str, ...]], Len(1)] | None = field(default=None, hash=False)
    force_2d: bool = False
    force_2d_axis: Literal[0, 1, 2] = 0
    distances: Annotated[tuple[Annotated[int, Interval(ge=1, le=10)], ...], Len(1)] = (1,)
    weighting: Literal["manhattan", "euclidean", "infinity", "no_weighting"] | None = None
    gldm_alpha: Annotated[float, Interval(ge=0, lt=1e15)] = 0.0
    shift: Annotated[float, Interval(gt=-1e15, lt=1e15)] = 0.0
    min_voxels: int = 1
    min_dimensions: Literal[1, 2, 3] = 1
    label: int | str | None = field(default=None, compare=False)
    align_mask: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        check_preset(self.preset)
        if not 0 < self.bin_width < inf:
            raise InputError(f"`bin_width` is {self.bin_width:g}. Give a positive number.")
        sizes = self.resample
        if sizes and (len(sizes) != 3 or not any(sizes) or not all(0.001 <= size <= 100 for size in sizes if size)):
            raise InputError("`resample` takes one or three sizes from 0.001 to 100 mm, as in 1 or 1,1,3.")
        for name, value in self._further().items():
            object.__setattr__(self, name, checked(name, value))
        for kind, own in (self.images or {}).items():
            if fixed := own.keys() - _PER_IMAGE:
                raise InputError(f"The setting '{fixed.pop()}' holds for every image, and cannot be {kind}'s alone.")
            own.update({name: checked(name, value) for name, value in own.items()})
            if kind == "LoG" and not own.get("sigma", self.sigma):
                raise InputError("LoG needs its widths in millimetres, as in 'sigma: [3, 5]'.")

    def __str__(self) -> str:
        resample = "x".join(f"{size:.12g}" for size in self.resample) if self.resample else "none"
        further = (f"{name}={json.dumps(value, separators=(',', ':'))}" for name, value in self._further().items())
        return " ".join([f"preset={self.preset} bin_width={self.bin_width:.12g} resample={resample}", *further])

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the text that ``str`` gives, as it stands in a feature table's ``extraction`` column."""
        try:
            (_, preset), (_, bin_width), (_, resample), *further = (part.split("=") for part in text.split())
            values = {name: json.loads(value) for name, value in further}
            return cls(preset, float(bin_width), parse_spacing(resample), **values)
        except (ValueError, TypeError) as error:
            raise InputError(f"'{text}' is not a record of extraction settings, such as '{cls()}'.") from error

    @property
    def families(self) -> dict[Family, tuple[str, ...]]:
        """The families to compute, each with the names that were asked for, if any."""
        usual = _PAPER_FAMILIES if self.preset == "paper" else ("shape", *_PAPER_FAMILIES, "ngtdm")
        return self.features or dict.fromkeys(usual, ())

    def by_image(self) -> dict[ImageType, "Settings"]:
        """Return each kind of image to measure, with the settings that hold for it."""
        return {kind: replace(self, images=None, **own) for kind, own in (self.images or {"Original": {}}).items()}

    def _further(self) -> dict[str, Any]:
        chosen = {one.name: one.default for one in fields(self) if one.kw_only and one.compare}
        return {name: getattr(self, name) for name, default in chosen.items() if getattr(self, name) != default}


def checked(name: str, value: object, spelling: str | None = None) -> Any:
    """Return a setting's value in its declared type, or say what is wrong with it."""
    from pydantic import TypeAdapter, ValidationError  # Slow to load, and the defaults need no check.

    try:
        return TypeAdapter(Settings.__annotations__[name]).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{spelling or f'`{name}`'} cannot take {fault['input']!r:.80}. {fault['msg']}.") from None


def parse_spacing(text: str | None) -> tuple[float, ...] | None:
    """Read a voxel size: "1", "1,1,3" or "1x1x3"."""
    if text is None or text == "none":
        return None
    try:
        sizes = tuple(float(size) for size in text.replace("x", ",").split(","))
    except ValueError as error:
        raise InputError(f"`resample` is '{text}'. Give millimetres, as in 1 or 1,1,3.") from error
    return sizes * 3 if len(sizes) == 1 else sizes
