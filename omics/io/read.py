"""Reads a cohort from whatever holds one: a folder, a portal's download, an archive, a description or a lone file."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from omics.clinical.endpoints import Declared
from omics.core.cohort import GENOMIC, Cohort
from omics.errors import InputError
from omics.io.archives import is_archive, unpacked
from omics.io.assemble import LAYERS, Parts, assemble
from omics.io.files import entries, match_roles
from omics.io.flagged import Exclude, apply_exclusions, read_identifiers
from omics.io.folder import DESCRIPTION, PLAIN_FILES
from omics.io.roles import add_files, add_layer, add_lone_file
from omics.io.sources import cbioportal, gdc
from omics.io.sources.icgc import ICGC_FILES, type_samples
from omics.io.sources.xena import XENA_FILES
from omics.io.tables.reader import Reader, read_object, table_readers

_MAX_NESTING = 8


def read_cohort(
    path: str | Path,
    exclude: Exclude = None,
    keep_flagged: bool = False,
    *,
    outcomes: bool = True,
    readers: Mapping[str, Reader] | None = None,
) -> Cohort:
    """Read a cohort, and leave out the patients that an analysis should not use.

    Parameters
    ----------
    path
        A folder with ``clinical.*`` and any of ``mrna.*``, ``mirna.*``, ``methylation.*``, ``mutations.*``,
        ``purity.*`` and ``segments.*``; a download from GDC, cBioPortal, Xena or ICGC, unpacked or not; an ``.h5mu``
        or ``.h5ad`` file; a YAML file that names the parts; or any one of the parts.
    exclude
        Patients to leave out, or a file that lists them.
    keep_flagged
        Keep the patients that TCGA redacted or set aside.
    outcomes
        If false, no endpoint is read, so faults in the outcome columns do not matter.
    readers
        For further suffixes, such as ``.rds``, the function that reads a table from such a file.

    Returns
    -------
    Cohort
        Its ``exclusions`` list whoever and whatever was left out, with the reason.
    """
    with table_readers(readers or {}):
        return apply_exclusions(read_as_recorded(path, outcomes=outcomes), exclude, keep_flagged)


def read_as_recorded(path: str | Path, *, outcomes: bool = True) -> Cohort:
    """Read a cohort before any default exclusion. See `read_cohort`."""
    path = Path(path).expanduser()
    if path.suffix.lower() in (".h5mu", ".h5ad"):
        from omics.io.formats.h5mu import from_mudata, read_container

        return from_mudata(read_container(path), name=path.stem, outcomes=outcomes)
    if path.suffix.lower() == ".rds" and isinstance(stored := read_object(path), Cohort):
        return stored if outcomes else replace(stored, endpoints={})
    resolved = path.resolve()
    name = resolved.name if path.is_dir() else re.sub(r"(\.tar)?(\.\w{1,7})?(\.gz)?$", "", resolved.name)
    parts = Parts(name, outcomes=outcomes)
    _add(parts, path, 0)
    type_samples(parts)
    return assemble(parts)


def _add(parts: Parts, path: Path, nesting: int) -> None:
    suffix = path.suffix.lower()
    if nesting > _MAX_NESTING:
        raise InputError(
            f"{path} is reached through more than {_MAX_NESTING} descriptions or archives. Is it its own base?"
        )
    if path.is_dir():
        if (path / DESCRIPTION).is_file():
            _add_described(parts, path / DESCRIPTION, nesting)
        else:
            _add_folder(parts, path, nesting)
    elif suffix in (".yaml", ".yml"):
        _add_described(parts, path, nesting)
    elif suffix in (".h5mu", ".h5ad"):
        from omics.io.formats.h5mu import add_container, read_container

        add_container(parts, read_container(path))
    elif is_archive(path):
        with unpacked(path) as folder:
            _add(parts, folder, nesting + 1)
    elif path.name.startswith("meta_") and "cancer_study_identifier" in cbioportal.read_meta(path):
        cbioportal.add_study(parts, path.parent)
    elif ".vcf" not in path.name.lower() and gdc.is_sample_sheet(path):
        _add_folder(parts, path.parent, nesting, sheets=[path])
    else:
        add_lone_file(parts, path)


def _add_folder(parts: Parts, folder: Path, nesting: int, sheets: list[Path] | None = None) -> None:
    """Read a folder. A file that is named for its role takes the place of a portal's file for that role."""
    paths = entries(folder)
    files = [path for path in paths if path.is_file() or path.name.lower().startswith("clinical")]
    roles = match_roles(files, PLAIN_FILES)
    has_layers = bool(roles.keys() & set(LAYERS))
    sheets = sheets or gdc.sample_sheets(folder, 0)
    _note_release(parts, folder / "fetch.json")
    if cbioportal.is_study(folder):
        cbioportal.add_study(parts, folder)
    elif sheets and has_layers and not gdc.has_sample_files(folder):
        add_files(parts, "samples", sheets)
    elif sheets or (not has_layers and len(paths) > 1 and gdc.has_sample_files(folder)):
        gdc.add_download(parts, folder, sheets or gdc.sample_sheets(folder, 1))
    elif len(paths) == 1 and not roles:
        _add(parts, paths[0], nesting + 1)
    else:
        others = [path for path in files if path not in roles.values()]
        roles = (match_roles(others, ICGC_FILES) or match_roles([] if has_layers else others, XENA_FILES)) | roles
        if not roles:
            raise InputError(
                f"{folder} holds no cohort. It needs clinical.tsv and any of mrna.tsv, mirna.tsv and methylation.tsv "
                "(or .csv, .gz, .xlsx, .parquet), or a download from GDC, cBioPortal, Xena or ICGC. "
                f"It has: {', '.join(path.name for path in paths[:10]) or 'nothing'}."
            )
        if unused := [path for path in others if path not in roles.values()]:
            _note_unused(parts, unused, roles)
    for role, path in roles.items():
        add_files(parts, role, [path])


def _note_unused(parts: Parts, unused: list[Path], roles: Mapping[str, Path]) -> None:
    parts.findings.notes.append(f"{len(unused)} other files are not read. A YAML description can add a layer.")
    for role in ("clinical", *LAYERS, *GENOMIC):
        if role not in roles and (path := next((path for path in unused if role in path.name.lower()), None)):
            suffixes = "".join(path.suffixes)
            parts.findings.warn(f"{path.name} is not read. To use it as '{role}', rename it to {role}{suffixes}.")


def _note_release(parts: Parts, record: Path) -> None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        fetched = json.loads(record.read_bytes())
        parts.findings.notes.append("{project} from {source}, {release}, fetched {fetched:.10}.".format_map(fetched))


def _add_described(parts: Parts, path: Path, nesting: int) -> None:
    from omics.io.description import read_description

    entry = read_description(path)
    parts.patient_column = entry.patient_column or parts.patient_column
    if entry.base is not None:
        is_own_folder = (entry.base / DESCRIPTION).resolve() == path.resolve()
        (_add_folder if is_own_folder else _add)(parts, entry.base, nesting + 1)
    parts.name = entry.name or parts.name
    parts.simulated |= entry.simulated
    if entry.clinical:
        parts.clinical.clear()
    for role in ("clinical", "samples", "genes", *GENOMIC):
        if files := getattr(entry, role):
            add_files(parts, role, files)
    for name, layer in entry.layers.items():
        add_layer(parts, name, layer.path)
    parts.scales |= entry.scales | {name: layer.scale for name, layer in entry.layers.items() if layer.scale}
    parts.endpoints |= {name: Declared(**columns.model_dump()) for name, columns in entry.endpoints.items()}
    if entry.exclude is not None:
        parts.excluded += read_identifiers(entry.exclude)
