"""Saved models: a folder of versioned JSON and NumPy arrays. Loading one runs no code."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from omics.core.outputs import atomic_file, output_folder, write_table
from omics.errors import InputError, MissingExtraError

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
MODEL_FILES = ("model.json", "arrays.npz")
MAX_JSON_BYTES = 2**24
State = dict[str, Any]
"""Nested dictionaries and lists of JSON values and NumPy arrays (of numbers or fixed-width text)."""

T = TypeVar("T")


def save_state(
    path: str | Path,
    kind: str,
    state: State,
    *,
    tables: Mapping[str, "pd.DataFrame"] | None = None,
    private: State | None = None,
) -> None:
    """Write a model's state to a folder, as ``model.json`` and ``arrays.npz``, with ``tables`` for people to read.

    ``private`` goes beside the folder, to ``FOLDER.private.npz``, which only its owner may read.
    """
    plain, arrays = _without_arrays(state)
    with output_folder(path, "model") as folder:
        np.savez(folder / "arrays.npz", **arrays)
        saved = {"format_version": FORMAT_VERSION, "kind": kind, "sha256": _digest(plain, folder), "state": plain}
        (folder / "model.json").write_text(json.dumps(saved, indent=1))
        _read_description(folder)  # What could not be loaded is not saved.
        for name, table in (tables or {}).items():
            write_table(table, folder / name)
    if private is not None:
        plain, arrays = _without_arrays(private)
        with atomic_file(private_file(path)) as file:
            file.touch(0o600)
            np.savez(file, model=str(saved["sha256"]), state=json.dumps(plain), **arrays)


def private_file(path: str | Path) -> Path:
    """Return the path of the private file of the model in this folder."""
    return Path(f"{Path(path).resolve()}.private.npz")


def load_private(path: str | Path) -> State | None:
    """Return what was saved as ``private`` with a model, or None if that file is absent or another model's."""
    folder = _model_folder(path)
    if not os.access(private_file(folder), os.R_OK):
        return None
    with _damage_reported(private_file(folder)):
        arrays = _read_arrays(private_file(folder))
        is_own = str(arrays["model"]) == _read_description(folder)["sha256"]
        return _with_arrays(json.loads(str(arrays["state"])), arrays) if is_own else None


def _without_arrays(state: State) -> tuple[State, dict[str, Any]]:
    arrays: dict[str, Any] = {}

    def encode(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype == object:
            raise TypeError(f"A model's state cannot hold {type(value).__name__}")
        key = f"a{len(arrays)}"
        arrays[key] = value
        return {"$array": key}

    return json.loads(json.dumps(state, default=encode)), arrays


def model_kind(path: str | Path) -> str:
    """Return what kind of model a folder holds."""
    return str(_read_description(_model_folder(path))["kind"])


def load_model(path: str | Path, kind: str, rebuild: Callable[[State], T]) -> T:
    """Rebuild a model of this kind from its folder, or from a results folder that holds ``model/``."""
    folder = _model_folder(path)
    saved = _read_description(folder)
    if saved["kind"] != kind:
        raise InputError(f"{path} holds a {saved['kind']} model, and this needs a {kind} model.")
    with _damage_reported(folder):
        if not (folder / "arrays.npz").is_file():
            raise ValueError("it has no arrays.npz")
        if saved["sha256"] != _digest(saved["state"], folder):
            raise ValueError("its files have changed since it was saved")
        return rebuild(_with_arrays(saved["state"], _read_arrays(folder / "arrays.npz")))


def _model_folder(path: str | Path) -> Path:
    for folder in (Path(path), Path(path) / "model"):
        if (folder / "model.json").is_file():
            return folder
    raise InputError(f"{path} is not a saved model: it has no model.json. Name the model's folder.")


@contextmanager
def _damage_reported(folder: Path) -> Iterator[None]:
    try:
        yield
    except MissingExtraError:
        raise
    except Exception as error:  # Damaged data can make the readers, and whatever rebuilds a model, fail in any way.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(f"The model in {folder} is damaged ({cause}). Copy or train it again.") from error


def _read_description(folder: Path) -> State:
    if (folder / "model.json").stat().st_size > MAX_JSON_BYTES:
        raise InputError(f"{folder / 'model.json'} is larger than a model's can be, {MAX_JSON_BYTES >> 20} MB.")
    with _damage_reported(folder):
        saved = json.loads((folder / "model.json").read_bytes())
        if (version := int(saved["format_version"])) <= FORMAT_VERSION:
            return saved | {"kind": str(saved["kind"])[:40]}
    raise InputError(f"The model in {folder} has format {version}, from a later release. Upgrade Prognomics.")


def _digest(state: State, folder: Path) -> str:
    with (folder / "arrays.npz").open("rb") as arrays:
        return hashlib.file_digest(arrays, lambda: hashlib.sha256(json.dumps(state).encode())).hexdigest()


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Read arrays that take no more memory than their file takes space, which rules out compressed ones."""
    size, arrays = path.stat().st_size, {}
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if any(member.compress_type for member in members) or sum(member.file_size for member in members) > size:
            raise ValueError("its arrays are larger than their file")
        for member in members:
            with archive.open(member) as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
            if array.dtype.kind not in "biufU" or max((array.size, *array.shape)) > size:
                raise ValueError(f"{member.filename} is no array of a model")
            arrays[member.filename.removesuffix(".npy")] = array
    return arrays


def _with_arrays(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Put each array in its place. It has only one, so that a short text cannot multiply it."""
    if isinstance(value, list):
        return [_with_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$array"}:
        return arrays.pop(value["$array"])
    return {key: _with_arrays(item, arrays) for key, item in value.items()}
