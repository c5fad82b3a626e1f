"""PyRadiomics' parameter files."""

from pathlib import Path
from typing import Any, get_args

import yaml

from omics.core.limits import DESCRIPTION_CHARACTERS, check_size
from omics.errors import InputError
from omics.radiomics.settings import Interpolator, Settings, checked

_NAMES = {
    "binWidth": "bin_width",
    "binCount": "bin_count",
    "resampledPixelSpacing": "resample",
    "interpolator": "interpolator",
    "padDistance": "pad",
    "normalizeScale": "normalize",
    "removeOutliers": "outliers",
    "resegmentRange": "resegment",
    "resegmentShape": "resegment_shape",
    "sigma": "sigma",
    "wavelet": "wavelet",
    "start_level": "wavelet_start",
    "level": "wavelet_levels",
    "gradientUseSpacing": "gradient_spacing",
    "force2D": "force_2d",
    "force2Ddimension": "force_2d_axis",
    "distances": "distances",
    "weightingNorm": "weighting",
    "gldm_a": "gldm_alpha",
    "voxelArrayShift": "shift",
    "minimumROISize": "min_voxels",
    "minimumROIDimensions": "min_dimensions",
    "label": "label",
    "correctMask": "align_mask",
}
_DEFAULTS = {"interpolator": "sitkBSpline", "padDistance": 5, "normalizeScale": 1, "minimumROIDimensions": 2}
_WITHOUT_EFFECT = ("additionalInfo", "geometryTolerance", "enableCExtensions")
_RESEGMENT = {"absolute": "resegment", "relative": "resegment_relative", "sigma": "resegment_sigma"}


def read_params(path: str | Path) -> Settings:
    """Return the settings of a PyRadiomics parameter file, under which the features are PyRadiomics' own.

    Parameters
    ----------
    path
        YAML or JSON, with any of the sections ``imageType``, ``featureClass`` and ``setting``.

    Returns
    -------
    Settings
        What the file asks for and cannot be computed is an error, and is never passed over.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "params.yaml")
    >>> _ = path.write_text("setting: {binCount: 32}")
    >>> read_params(path).bin_count
    32
    """
    try:
        check_size(path, Path(path).stat().st_size, DESCRIPTION_CHARACTERS, "bytes")
        sections = _mapping(yaml.safe_load(Path(path).read_bytes()), "The file")
        if not sections:
            raise InputError("It is empty.")
        if unknown := sections.keys() - {"imageType", "featureClass", "setting", "voxelSetting"}:
            raise InputError(f"'{unknown.pop()}' is no section. Use imageType, featureClass and setting.")
        images = {kind: _renamed(_mapping(own, kind)) for kind, own in _section(sections, "imageType").items()}
        features = {family: names or () for family, names in _section(sections, "featureClass").items()}
        return Settings(
            convention="pyradiomics",
            images=checked("images", images or None, "imageType"),
            features=checked("features", features or None, "featureClass"),
            **_general(_DEFAULTS | _section(sections, "setting")),
        )
    except (OSError, yaml.YAMLError, RecursionError, InputError) as error:
        raise InputError(f"The parameter file {path} cannot be used. {error}") from error


def _section(sections: dict[str, Any], name: str) -> dict[str, Any]:
    return _mapping(sections.get(name), name)


def _mapping(value: object, subject: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise InputError(f"{subject} must hold names with their values, as in 'binWidth: 25'.")
    return value or {}


def _general(setting: dict[str, Any]) -> dict[str, Any]:
    """Resolve the settings that switch others on and off."""
    if not setting.pop("normalize", False):
        setting["normalizeScale"] = setting["removeOutliers"] = None
    interpolator = setting.pop("interpolator")
    if interpolator is None:
        setting["resampledPixelSpacing"] = None
    elif setting.get("resampledPixelSpacing"):
        numbered = {str(number): name for number, name in enumerate(get_args(Interpolator), 1)}
        setting["interpolator"] = numbered.get(str(interpolator), str(interpolator).removeprefix("sitk"))
    if not setting.pop("preCrop", False) and not setting.get("resampledPixelSpacing"):
        setting["padDistance"] = None
    if (mode := str(setting.pop("resegmentMode", None) or "absolute")) not in _RESEGMENT:
        raise InputError(f"resegmentMode is '{mode}'. Give absolute, relative or sigma.")
    return {_RESEGMENT[mode] if name == "resegment" else name: value for name, value in _renamed(setting).items()}


def _renamed(setting: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for name, value in setting.items():
        if value is None or name in _WITHOUT_EFFECT or (name, value) == ("symmetricalGLCM", True):
            continue
        if name not in _NAMES:
            raise InputError(f"The setting '{name}' is not supported here. These are: {', '.join(_NAMES)}.")
        values[_NAMES[name]] = checked(_NAMES[name], value, name)
    return values
