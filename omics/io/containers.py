"""What a stored file holds: a table, a whole cohort, or a named list of cohorts or of one cohort's parts."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clinical.names import is_known_later
from omics.clinical.patients import ClinicalTable, may_identify
from omics.core.cohort import GENOMIC, Cohort
from omics.core.columns import column_key
from omics.errors import InputError
from omics.io.assemble import Parts, table_in_memory
from omics.io.folder import layer_by_sample
from omics.io.layers import kind_of_layer, layer_named
from omics.io.matrices import is_matrix
from omics.io.roles import FILE_ROLES, PATIENT_ROLES, add_matrix, add_table, role_of
from omics.io.sources.geo import add_geoquery_table
from omics.io.tables.stored import Contents, StoredTable

_ROLES = {
    "clinical": r"clin\w*|pheno\w*|p(d|data)|coldata|meta(data)?|samp(le)?info|surv\w*",
    "samples": r"samples|samplemap",
    "genes": r"genes|fdata|feat(ure)?(info|data)",
}
_GENE = re.compile(r"(?!(AGE|BMI)$)[A-Z][A-Z\d]+(orf\d+)?([-._][A-Z]{0,2}\d*[A-Z]?)*|ENSG\d+.*|.+_at|hsa.*")
_FEWEST_GENES = 10


class SeveralCohortsError(InputError):
    """A file holds several cohorts, which ``paths`` name one by one."""

    def __init__(self, path: Path, names: list[str]) -> None:
        super().__init__(f"{path} holds several cohorts: {', '.join(names)}. Name one, as '{path}#{names[0]}'.")
        self.paths = [f"{path}#{name}" for name in names]


def add_contents(parts: Parts, contents: Contents, path: Path, role: str | None) -> None:
    """Add what a file holds. In the role of a layer, a whole cohort gives that layer and its clinical data."""
    is_element = isinstance(contents, dict) or "#" in path.name
    while isinstance(contents, dict) and len(contents) == 1 and not layer_named(next(iter(contents))):
        [contents] = contents.values()
    if isinstance(contents, pd.DataFrame) and is_element and role is None:
        contents = _split(contents, path)
    if isinstance(contents, Cohort):
        _add_cohort(parts, contents, path, role)
    elif isinstance(contents, dict):
        _add_list(parts, contents, path, role)
    else:
        add_table(parts, StoredTable(path, contents), role)


def _split(table: pd.DataFrame, path: Path) -> Contents:
    """Split a table that has outcomes and genes side by side, as signature studies keep each cohort in R."""
    numbers = table.select_dtypes("number")
    is_varied = (numbers.nunique() > min(9, len(table) / 2)).to_numpy()
    is_gene = np.array([_is_gene(str(name), varied) for name, varied in zip(numbers, is_varied, strict=True)], bool)
    if is_gene.sum() < _FEWEST_GENES:
        return table
    # Among the genes, and within their range, any name is a gene's: T, TTR and EFS are.
    first, last = np.flatnonzero(is_gene)[[0, -1]]
    is_alike = is_varied & (numbers.max() <= numbers.max()[is_gene].max()).to_numpy()
    is_alike &= ~numbers.columns.astype(str).str.contains(r"(?i)time|days|months|years|^age")
    is_gene[first:last] |= is_alike[first:last]
    genes = numbers.columns[is_gene]
    clinical = table.drop(columns=genes)
    if role_of(StoredTable(path, clinical)) != "clinical":
        return table
    names = next((table[name] for name in clinical if may_identify(name)), table.index)
    layer = table[genes].set_axis(pd.Index(names, name="sample").astype(str))
    return {"clinical": clinical, kind_of_layer("", layer.columns) or "mrna": layer}


def _is_gene(name: str, is_varied: bool) -> bool:
    is_symbol = bool(_GENE.fullmatch(name)) and (is_varied or any(map(str.isdigit, name)))
    return is_symbol and not (may_identify(name) or is_known_later(name))


def _add_list(parts: Parts, items: dict[str, Contents], path: Path, role: str | None) -> None:
    roles = {name: _role(name, item, path) for name, item in items.items()}
    whole = [name for name in items if roles[name] == "cohort"]
    if len(whole) > 1:
        raise SeveralCohortsError(path, whole)
    layers = {name: items[name] for name in items if roles[name] == "layer"}
    if role and role not in PATIENT_ROLES and len(layers) > 1:
        layers = {name: item for name, item in layers.items() if role in (name, layer_named(name))}
        if not layers:
            raise InputError(f"{path} has no layer '{role}'. It has: {', '.join(items)}.")
    for name, item in items.items():
        if name in whole:
            add_contents(parts, _split(item, path) if isinstance(item, pd.DataFrame) else item, path, role)
        elif isinstance(item, pd.DataFrame) and roles[name] in PATIENT_ROLES:
            if not add_geoquery_table(parts, item, path.name):
                (parts.samples if roles[name] == "samples" else parts.clinical).append(table_in_memory(item, path.name))
        elif isinstance(item, pd.DataFrame) and roles[name] in FILE_ROLES:
            add_table(parts, StoredTable(path, item), roles[name])
        elif name in layers and role not in PATIENT_ROLES:
            axes = item.axes if isinstance(item, pd.DataFrame) else []
            kind = role or kind_of_layer(name, *axes) or ("mrna" if len(layers) == 1 else name)
            kind = name if kind in parts.layers and parts.sources[kind] == path.name else kind
            if isinstance(item, pd.DataFrame):
                add_matrix(parts, StoredTable(path, item), kind)
                parts.findings.notes += [f"{kind}: {note}" for note in [item.attrs.get("note")] if note]
            else:
                add_contents(parts, item, path, kind)
        elif role is None:
            parts.findings.warn(f"{path.name}: '{name}' is not read, as it is neither clinical data nor a matrix.")


def _role(name: str, item: Contents, path: Path) -> str | None:
    """Say what an element of a list is: a table of some role, a "layer", or a whole "cohort"."""
    if not isinstance(item, pd.DataFrame):
        inner = {_role(key, part, path) for key, part in item.items()} if isinstance(item, dict) else {"cohort"}
        return "cohort" if inner & {"clinical", "cohort"} and not layer_named(name) else "layer"
    table = StoredTable(path, item)
    is_numbers = all(kind.kind in "fiu" for kind in item.dtypes)
    named = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, column_key(name))), None)
    if not item.size:
        return None
    if named and (named == "clinical" or not is_numbers):
        return named
    if layer_named(name) or len(table.names) < 2:
        return "layer" if layer_named(name) else None
    told = role_of(table)
    if told == "clinical" and isinstance(_split(item, path), dict):
        return "cohort"
    return "layer" if told is None and (is_numbers or is_matrix(table)) else told


def _add_cohort(parts: Parts, cohort: Cohort, path: Path, role: str | None) -> None:
    parts.clinical.append(table_in_memory(cohort.with_outcomes(), path.name))
    if role in PATIENT_ROLES:
        return
    if role and role not in cohort.layers and len(cohort.layers) != 1:
        raise InputError(f"{path} has no layer '{role}'. It has: {', '.join(cohort.layers) or 'none'}.")
    for name in [role] if role and role in cohort.layers else cohort.layers:
        matrix, samples = layer_by_sample(cohort, name)
        parts.add_layer(role or name, matrix, path.name, cohort.scales[name])
        parts.samples.append(ClinicalTable(samples, path.name))
    if role is None:
        parts.genomic |= {name: table for name in GENOMIC if (table := getattr(cohort, name)) is not None}
    parts.findings.exclusions += cohort.exclusions[["patient", "reason", "scope"]].itertuples(index=False)
    parts.findings.conflicts += cohort.conflicts.itertuples(index=False)
    parts.findings.notes += cohort.notes
    parts.simulated |= cohort.simulated
