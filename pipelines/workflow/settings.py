"""The workflow's config: its keys, their defaults and their checks. ``template.yaml`` explains each one."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from omics.errors import InputError

DEFAULT_OUT = Path("results")
_PROBLEMS_SHOWN = 20


def locate(name: str | Path, folder: Path, *, exists: bool = True) -> Path:
    """Return the absolute path of a file that a config or sheet in ``folder`` names."""
    path = folder / os.path.expanduser(name)
    if "{" in str(path) or "}" in str(path):
        raise InputError(f"Snakemake cannot use the path {path}, which holds a brace. Rename it")
    if exists and not path.exists():
        raise InputError(f"{path} does not exist")
    return path


def results_folder(name: object, folder: Path) -> Path:
    """Return the absolute path of the folder of results that a config in ``folder`` names."""
    path = locate(str(name), folder, exists=False)
    if path.is_file():
        raise InputError(f"{path} is a file. Name a folder for the results")
    return path


def refusal(source: Path, problems: list[str]) -> InputError:
    """Make one error of all that is wrong with a file, so that it can be mended in one go."""
    lines = [f"{source} cannot be used:", *(f"  {problem}." for problem in problems[:_PROBLEMS_SHOWN])]
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"  And {len(problems) - _PROBLEMS_SHOWN:,} more.")
    return InputError("\n".join(lines))


def _input(name: Path, info: ValidationInfo) -> Path:
    return locate(name, (info.context or {})["folder"])


def _output(name: Path, info: ValidationInfo) -> Path:
    return results_folder(name, (info.context or {})["folder"])


def _names(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _image(name: str, info: ValidationInfo) -> str:
    return name if "://" in name else str(_input(Path(name), info))


Input = Annotated[Path, AfterValidator(_input)]
Names = Annotated[list[str] | None, BeforeValidator(_names)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        """Take a key with no value as absent, and suggest the right spelling of an unknown one."""
        if not isinstance(values, Mapping):
            return values
        for key in values:
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1)
                hint = f"Write '{close[0]}' if you meant that" if close else f"Keys: {', '.join(cls.model_fields)}"
                raise InputError(f"there is no key '{key}'. {hint}")
        return {key: value for key, value in values.items() if value not in (None, "")}


class Step(_Section):
    """What all steps with a choice of engine have in common."""

    engine: str
    launcher: str | list[str] | None = None
    time_limit_hours: float = Field(default=24, gt=0)


class Call(Step):
    """Settings of somatic calling."""

    engine: Literal["builtin", "varscan"] = "builtin"
    regions: int | None = Field(default=None, ge=1, le=1000)
    allow_unmatched: bool = False
    panel_of_normals: Input | None = None
    population: Input | None = None
    tumor_in_normal: float | None = Field(default=None, ge=0, le=1)
    artefact_filters: bool | None = None


class CopyNumber(Step):
    """Settings of copy number and purity."""

    engine: Literal["builtin", "sequenza"] = "builtin"


class Prevalence(Step):
    """Settings of cellular prevalence."""

    engine: Literal["builtin", "pyclone", "pyclone-vi"] = "builtin"


class Annotate(Step):
    """Settings of annotation."""

    engine: Literal["builtin", "annovar"] = "builtin"


class Analysis(_Section):
    """Settings of the analysis of the cohort, which are those of ``prognomics run``."""

    endpoints: Names = None
    covariates: Names = None
    layers: Names = None
    k: int | None = Field(default=None, ge=2)
    guided: bool = False
    batch: str | None = None
    site: str | None = None
    signatures: Input | None = None
    scores: Names = None
    known: Names = None
    compare: Input | None = None
    gene_sets: Input | None = None
    folds: int = Field(default=5, ge=2, le=20)
    repeats: int = Field(default=5, ge=1, le=200)
    resamples: int | None = Field(default=None, ge=1, le=1000)
    horizon: float | None = Field(default=None, ge=1)
    engine: Literal["builtin", "r"] = "builtin"
    cross_check: bool = False
    keep_flagged: bool = False


class Settings(_Section):
    """A checked config. Its paths are absolute."""

    cohort: Input
    samples: Input | None = None
    out: Annotated[Path, AfterValidator(_output)] = DEFAULT_OUT
    reference: Input | None = None
    targets: Input | None = None
    genes: Input | None = None
    exclude: Input | None = None
    accept_filters: Names = None
    skip_failed: bool = False
    container: Annotated[str, AfterValidator(_image)] | None = None
    preset: Literal["default", "paper"] = "default"
    seed: int = Field(default=0, ge=0, le=2**31 - 1)
    call: Call = Call()
    copy_number: CopyNumber = CopyNumber()
    prevalence: Prevalence = Prevalence()
    annotate: Annotate = Annotate()
    analysis: Analysis = Analysis()


def read_config(path: Path) -> dict[str, Any]:
    """Read a config file, without checking its keys."""
    if not path.is_file():
        raise InputError(f"There is no config file {path}. 'prognomics init' writes one.")
    try:
        values = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} is not a config: it needs lines such as 'cohort: PATH'. See 'prognomics init'.")
    return values


def check_settings(values: Mapping[str, Any], path: Path) -> Settings:
    """Check the values of the config at ``path``, from whose folder relative paths are taken."""
    try:
        return Settings.model_validate(values, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise refusal(path, [*map(_describe, error.errors())]) from None


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
    if problem["type"] == "missing":
        return f"{key}: this key needs a value"
    if problem["type"] == "model_type":
        return f"{key}: '{problem['input']}' is not a section. Put its keys, such as 'engine:', on indented lines"
    return f"{key}: '{problem['input']}' is not allowed. {problem['msg']}"
