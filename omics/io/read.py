"""Reads a cohort from whatever holds one: a folder, a portal's download, an archive, a description or a lone file."""

import json
import logging
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from omics.clinical.endpoints import Declared
from omics.clinical.findings import OpenDecision
from omics.core.cohort import GENOMIC, Cohort
from omics.errors import InputError
from omics.io.archives import is_archive, unpacked
from omics.io.assemble import Parts, assemble
from omics.io.containers import add_contents
from omics.io.copy_number import add_copy_number
from omics.io.files import entries, files_below
from omics.io.flagged import Exclude, apply_exclusions, read_identifiers
from omics.io.folder import DESCRIPTION, plain_files
from omics.io.formats.calls import accept_filters
from omics.io.formats.maf import one_row_each
from omics.io.formats.segments import is_told_by_its_file
from omics.io.formats.vcf import is_vcf
from omics.io.layers import LAYERS, layer_named
from omics.io.matrices import holds_matrix
from omics.io.roles import FILE_ROLES, PATIENT_ROLES, add_file, add_matrix, add_table
from omics.io.sources import PORTALS
from omics.io.tables.layout import open_text_table
from omics.io.tables.reader import open_table
from omics.io.tables.records import split_part
from omics.io.tables.stored import Readers, read_stored

logger = logging.getLogger(__name__)
_FOLLOW_UP = re.compile(r"(clinical.)?follow.?ups?([_-]?v?\d+)*\.(tsv|csv|txt|xlsx)(\.gz)?", re.IGNORECASE)
_MAX_NESTING = 8
_MOST_LOOKED_AT = 20
_YAML = (".yaml", ".yml")
_MUDATA = (".h5mu", ".h5ad")


def read_cohort(
    path: str | Path,
    exclude: Exclude = None,
    keep_flagged: bool = False,
    *,
    outcomes: bool = True,
    readers: Readers | None = None,
) -> Cohort:
    """Read a cohort, and leave out the patients that an analysis should not use.

    Parameters
    ----------
    path
        A folder with ``clinical.*`` and any of ``mrna.*``, ``mirna.*``, ``methylation.*``, ``cnv.*``, ``protein.*``,
        ``mutations.*``, ``purity.*`` and ``segments.*``; a download from GDC, cBioPortal, Xena, ICGC, GEO or
        ArrayExpress; an ``.h5mu`` or ``.h5ad`` file; a YAML file that names the parts; or any one of the parts.
    exclude
        Patients to leave out, or a file that lists them.
    keep_flagged
        Keep the patients that TCGA redacted or set aside.
    outcomes
        If false, no endpoint is read, so faults in the outcome columns do not matter.
    readers
        For further suffixes, such as ``.rds``, the function that reads such a file.

    Returns
    -------
    Cohort
        Its ``exclusions`` list whoever and whatever was left out, with the reason.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> table = pd.DataFrame({"patient": ["P1", "P2"], "OS": [1, 0], "OS_days": [300, 1200]})
    >>> table.to_csv(folder / "clinical.csv", index=False)
    >>> read_cohort(folder).outcome("OS")["time"].to_dict()
    {'P1': 300.0, 'P2': 1200.0}
    """
    if isinstance(exclude, str | Path):
        exclude = read_identifiers(Path(exclude), readers)
    cohort = read_as_recorded(path, outcomes=outcomes, readers=readers)
    for line in cohort.reading:
        logger.info(line)
    return apply_exclusions(cohort, exclude, keep_flagged)


def read_as_recorded(path: str | Path, *, outcomes: bool = True, readers: Readers | None = None) -> Cohort:
    """Read a cohort before any default exclusion. See `read_cohort`."""
    path = Path(path).expanduser()
    file, part = split_part(path.resolve())
    name = file.name if path.is_dir() else part or re.sub(r"(_series_matrix|\.tar)?(\.\w{1,8})?(\.gz)?$", "", file.name)
    parts = Parts(name, outcomes=outcomes, readers=readers or {})
    if path.suffix.lower() in _MUDATA:
        from omics.io.formats.h5mu import from_mudata, read_container

        return from_mudata(read_container(path), name, outcomes=outcomes)
    if path.is_dir() or (contents := read_stored(path, parts.readers)) is None:
        _add(parts, path, 0)
    elif isinstance(contents, Cohort):
        return contents if outcomes else replace(contents, endpoints={})
    else:
        add_contents(parts, contents, path, _role_by_name(path))
    for portal in PORTALS:
        portal.finish(parts)
    add_copy_number(parts)
    for layer in parts.lacking.keys() - parts.layers.keys():
        parts.findings.warn(parts.lacking[layer])
    _name_unused(parts)
    try:
        return accept_filters(assemble(parts), parts.accepted_filters)
    except OpenDecision as decision:
        if path.is_dir() or path.suffix.lower() in _YAML or not decision.in_yaml:
            raise
        readings = {words: {"base": path.name, **settings} for words, settings in decision.readings.items()}
        problem = f"{decision.problem} Put a {DESCRIPTION} beside {path.name}, and give that in its place."
        raise OpenDecision(problem, readings, in_yaml=True) from None


def _add(parts: Parts, path: Path, nesting: int) -> None:
    if nesting > _MAX_NESTING:
        raise InputError(
            f"{path} is reached through more than {_MAX_NESTING} descriptions or archives. Is it its own base?"
        )
    if (path / DESCRIPTION).is_file():
        _add_described(parts, path / DESCRIPTION, nesting)
    elif path.is_dir():
        _add_folder(parts, path, nesting)
    elif path.suffix.lower() in _YAML:
        _add_described(parts, path, nesting)
    elif path.suffix.lower() in _MUDATA:
        from omics.io.formats.h5mu import add_container, read_container

        add_container(parts, read_container(path))
    elif is_archive(path):
        with unpacked(path) as folder:
            _add(parts, folder, nesting + 1)
            add_copy_number(parts)  # While its gene model is at hand.
    elif is_vcf(path):
        add_file(parts, path, "mutations")
    elif is_told_by_its_file(path):
        add_file(parts, path, "segments")
    elif (roles := _add_download(parts, path)) is not None:
        _add_roles(parts, path.parent, roles)
    else:
        _add_part(parts, path, _role_by_name(path))


def _role_by_name(path: Path) -> str | None:
    stem = path.name.split(".")[0].lower()
    return stem if stem in ("clinical", *LAYERS, *GENOMIC) else None


def _add_download(parts: Parts, path: Path) -> dict[str, Path] | None:
    return next((roles for portal in PORTALS if (roles := portal.add_download(parts, path)) is not None), None)


def _add_folder(parts: Parts, folder: Path, nesting: int) -> None:
    paths = entries(folder)
    if len(paths) == 1 and not plain_files(folder):
        _add(parts, paths[0], nesting + 1)
    elif (roles := _add_download(parts, folder)) is not None or plain_files(folder):
        _add_roles(parts, folder, roles or {})
        for path in paths if roles is None and parts.clinical else ():
            if _FOLLOW_UP.fullmatch(path.name):
                _add_part(parts, path, "survival")
    else:
        raise InputError(
            f"{folder} holds no cohort. It needs clinical.tsv and any of {', '.join(f'{n}.tsv' for n in LAYERS)} "
            f"(or .csv, .gz, .xlsx, .parquet), or a download from {', '.join(portal.name for portal in PORTALS)}. "
            f"It has: {', '.join(path.name for path in paths[:10]) or 'nothing'}."
        )


def _add_roles(parts: Parts, folder: Path, roles: dict[str, Path]) -> None:
    """Read a folder's files. One that is named for its role takes the place of a portal's file for that role."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        fetched = json.loads((folder / "fetch.json").read_bytes())
        parts.findings.notes.append("{project} from {source}, {release}, fetched {fetched:.10}.".format_map(fetched))
    for role, path in (roles | plain_files(folder)).items():
        _add_part(parts, path, role)
    for path in [path for path in files_below(folder, 0) if path not in parts.files][:_MOST_LOOKED_AT]:
        likely = next((role for role in ("clinical", *GENOMIC) if role in path.name.lower()), layer_named(path.name))
        if likely or (re.search(r"\.(tsv|csv|txt|gct|gz)$", path.name) and holds_matrix(path)):
            parts.unused[path] = likely


def _name_unused(parts: Parts) -> None:
    """Name the files of a folder that look like data and that nothing has read, with the way to have them read."""
    used = {path.resolve() for path in parts.files}
    for path, role in parts.unused.items():
        if path.resolve() not in used:
            suffix = re.sub(r"^.*?((\.\w+)?(\.gz)?)$", r"\1", path.name)
            remedy = f"To use it as '{role}', rename it to {role}{suffix}."
            if not role or parts.has(role):
                remedy = "To use it, name it in a YAML description."
            parts.findings.warn(f"{path.name} is not read. {remedy}")


def _add_part(parts: Parts, path: Path, role: str | None) -> None:
    """Read a file in a role, or in the one that its columns give it."""
    parts.files.add(path)
    if role == "clinical" and path.is_dir():  # As GDC packs its clinical tables.
        table = next((file for file in files_below(path, 1) if file.name.lower().startswith("clinical.tsv")), None)
        if table is None:
            raise InputError(f"{path.name} holds no clinical.tsv. Download the clinical data from GDC as TSV.")
        _add_part(parts, table, role)
    elif role == "clinical" and is_archive(path):
        with unpacked(path) as folder:
            _add_part(parts, folder, role)
    elif (contents := read_stored(path, parts.readers)) is not None:
        add_contents(parts, contents, path, role)
    elif role in FILE_ROLES:
        add_file(parts, path, role)
    elif not any(portal.add_file(parts, path, role) for portal in PORTALS):
        text = open_text_table(path)
        if not any(portal.add_table(parts, text, role) for portal in PORTALS):
            add_table(parts, text, role)


def _add_described(parts: Parts, path: Path, nesting: int) -> None:
    from omics.io.description import read_description

    entry = read_description(path)
    parts.patient_column = entry.patient_column or parts.patient_column
    # Without a base or a clinical table of its own, a description adds to the cohort in its folder.
    names_data = entry.layers or any(getattr(entry, role) for role in GENOMIC)
    adds = not entry.clinical and (not names_data or (path.name == DESCRIPTION and plain_files(path.parent)))
    if base := entry.base or (path.parent if adds else None):
        is_own_folder = (base / DESCRIPTION).resolve() == path.resolve()
        (_add_folder if is_own_folder else _add)(parts, base, nesting + 1)
    parts.name = entry.name or parts.name
    parts.simulated |= entry.simulated
    if entry.clinical:
        parts.clinical.clear()
    for role in ("clinical", "samples", "genes", *GENOMIC):
        tables = []
        for file in getattr(entry, role):
            _add_part(parts, file, role)
            tables += [parts.genomic[role]] if role in GENOMIC else []
        if tables:
            joined = pd.concat(tables, ignore_index=True)
            parts.genomic[role] = one_row_each(joined) if role == "mutations" and len(tables) > 1 else joined
    for name, layer in entry.layers.items():
        if name in PATIENT_ROLES + FILE_ROLES:  # Here it is only a name.
            add_matrix(parts, open_table(layer.path, parts.readers), name)
        else:
            _add_part(parts, layer.path, name)
    parts.scales |= entry.scales | {name: layer.scale for name, layer in entry.layers.items() if layer.scale}
    parts.endpoints |= {name: Declared(**columns.model_dump()) for name, columns in entry.endpoints.items()}
    parts.use_samples += entry.use_samples
    parts.accepted_filters += entry.accept_filters
    if entry.exclude is not None:
        parts.excluded += read_identifiers(entry.exclude, parts.readers)
