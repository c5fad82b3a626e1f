"""An ArrayExpress study: its SDRF, which describes the samples, and the processed matrix that this names."""

import re
from pathlib import Path

import pandas as pd

from omics.core.columns import column_key
from omics.errors import InputError
from omics.io.assemble import Parts
from omics.io.files import files_below, match_roles
from omics.io.matrices import holds_matrix
from omics.io.roles import PATIENT_ROLES, add_matrix
from omics.io.sources.characteristics import add_characteristics, name_samples
from omics.io.sources.portal import Portal
from omics.io.tables.layout import TextTable
from omics.io.tables.reader import open_table

_ATTRIBUTE = re.compile(r"(?:characteristics?|factor.?value)[ _]*\[(.+)\]", re.IGNORECASE)
_NAMES = re.compile(
    r"(sample|extract|assay|hybridization|scan)name|arraydatafile|comment(enarun|samplename|sampletitle)"
)


def _find_files(parts: Parts, path: Path) -> dict[str, Path] | None:
    return (match_roles(files_below(path, 0), {"survival": (r"\.sdrf\.",)}) or None) if path.is_dir() else None


def _add_sdrf(parts: Parts, table: TextTable, role: str | None) -> bool:
    """Read an SDRF, whose rows are assays and whose columns qualify the one before them."""
    keys = [*map(column_key, table.names)]
    if role not in (None, *PATIENT_ROLES) or "sourcename" not in keys or not any(map(_ATTRIBUTE.match, table.names)):
        return False
    table.require_rows()
    cells = [block.to_numpy(False).reshape(-1, len(keys)) for block in table.blocks()]
    rows = pd.concat(map(pd.DataFrame, cells), ignore_index=True).map(str.strip)
    sources = rows[keys.index("sourcename")]
    if (sources == "").any():
        raise InputError(f"{table.path} has a row without a Source Name. Fill it in, or remove the row.")
    first = rows.set_axis(sources)[~sources.duplicated().to_numpy()]
    columns, units = {}, {}
    for position, name in enumerate(table.names):
        if (attribute := _ATTRIBUTE.match(name)) and (name := attribute[1].strip()) not in columns:
            columns[name] = values = first[position]
            if "".join(keys[position + 1 : position + 2]).startswith("unit"):
                unit = first[position + 1]
                used = unit[values.str.contains(r"\d") & (unit != "")].unique()
                if len(used) == 1:
                    units[name] = used[0]
                elif len(used):  # As text, so that it cannot pass for numbers of one unit.
                    columns[name] = (values + " " + unit).str.strip()
    described = pd.DataFrame(columns)
    described.attrs["units"] = units
    names = first[[n for n, key in enumerate(keys) if _NAMES.fullmatch(key)]]
    add_characteristics(parts, described, names, table.path.name)
    derived = {*rows[[n for n, key in enumerate(keys) if key.startswith("derivedarraydata")]].to_numpy().ravel()}
    beside = [file for file in files_below(table.path.parent, 0) if file.name.removesuffix(".gz") in derived]
    if len(beside) == 1 and holds_matrix(beside[0]) and role != "clinical":
        parts.files.add(beside[0])
        add_matrix(parts, open_table(beside[0]), None)
    return True


PORTAL = Portal("ArrayExpress", _find_files, _add_sdrf, finish=name_samples)
