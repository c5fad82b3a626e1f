"""The YAML file that names a cohort's parts. Paths are relative to that file."""

import reprlib
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo

from omics.core import limits
from omics.core.cohort import Scale
from omics.core.units import Unit
from omics.errors import InputError
from omics.io.layers import LAYERS
from omics.io.tables.records import open_text, split_part


def _located(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path()) / path.expanduser()


def _as_labels(value: object) -> list[object]:
    values = value if isinstance(value, list) else [value]
    return [str(one) if isinstance(one, bool) else one for one in values]


File = Annotated[Path, AfterValidator(_located)]
Files = Annotated[list[File], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])]
Labels = Annotated[list[str], BeforeValidator(_as_labels)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)


class LayerEntry(_Strict):
    """A layer's file and, unless it is to be detected, its scale."""

    path: File
    scale: Scale | None = None


class EndpointEntry(_Strict):
    """An endpoint's columns in the clinical table. With ``start``, that and ``time`` hold dates."""

    time: str
    event: str
    unit: Unit | None = None
    start: str | None = None
    positive: Labels = []
    competing: Labels = []
    entry: str | None = None
    last_contact: str | None = None


class Description(_Strict):
    """The keys of the file. Those that name a part add it to ``base``, or replace that part of it."""

    name: str | None = None
    simulated: bool = False
    base: File | None = None
    clinical: Files = []
    patient_column: str | None = None
    endpoints: dict[str, EndpointEntry] = {}
    samples: Files = []
    use_samples: Labels = []
    layers: dict[
        str, Annotated[LayerEntry, BeforeValidator(lambda value: {"path": value} if isinstance(value, str) else value)]
    ] = {}
    scales: dict[str, Scale] = {}
    mutations: Files = []
    accept_filters: Annotated[list[str], BeforeValidator(lambda tags: [tags] if isinstance(tags, str) else tags)] = []
    purity: Files = []
    segments: Files = []
    genes: Files = []
    exclude: File | None = None


def read_description(path: Path) -> Description:
    """Read and check a cohort's description."""
    try:
        with open_text(path) as stream:
            text = stream.read(limits.DESCRIPTION_CHARACTERS + 1)
        limits.check_size(path, len(text), limits.DESCRIPTION_CHARACTERS, "characters")
        entries = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(entries, dict):
        raise InputError(f"{path} does not name a cohort's parts. It needs keys such as 'clinical' and 'layers'.")
    entries = {str(key).lower(): value for key, value in entries.items() if value is not None}
    for layer in LAYERS:
        if layer in entries and isinstance(entries.setdefault("layers", {}), dict):
            entries["layers"][layer] = entries.pop(layer)
    try:
        return Description.model_validate(entries, context={"folder": path.parent})
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        known = f" The keys are: {', '.join(Description.model_fields)}." if len(fault["loc"]) == 1 else ""
        shown = reprlib.Repr()
        shown.maxlevel = 2  # With aliases, a few lines of YAML can stand for billions of items.
        raise InputError(f"{path}, key '{key}': {fault['msg']} (it is {shown.repr(fault['input'])}).{known}") from None


def named_files(path: str | Path) -> list[Path]:
    """List the files, and the ``base`` folder, that a description names, without reading them."""
    entry = read_description(Path(path))
    paths = [entry.base, *entry.clinical, *entry.samples, *(layer.path for layer in entry.layers.values())]
    paths += [*entry.mutations, *entry.purity, *entry.segments, *entry.genes, entry.exclude]
    return [split_part(path)[0] for path in paths if path is not None]
