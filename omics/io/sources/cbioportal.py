"""A cBioPortal study: which of its files are the clinical tables, the layers, the mutations and the segments."""

import re
from pathlib import Path

from omics.errors import InputError
from omics.io.assemble import Parts
from omics.io.files import entries
from omics.io.roles import FILE_ROLES, add_file, add_table
from omics.io.sources.portal import Portal
from omics.io.sources.sequenced import read_meta, with_sequenced
from omics.io.tables.layout import TextTable
from omics.io.tables.reader import open_table, read_table
from omics.io.tables.stored import StoredTable

_FURTHER_LAYERS = "phospho|acetyl|ubiquit|armlevel"
# Searched in a file's name followed by what its meta file says. The first role that fits is the file's.
_ROLES = {
    "": r"normal_samples|normals?\.|uncalled|timeline|supp|signature|outliers|mutsig|generic_assay|" + _FURTHER_LAYERS,
    "samples": r"clinical.*sample",
    "clinical": r"clinical",
    "mirna": r"mirna|microrna",
    "methylation": r"methylation",
    "segments": r"\.seg\b| seg$",
    "protein": r"protein|rppa",
    "cnv": r"(?<![a-z])cna(?![a-z])|copy_number",
    "mrna": r"^(?!.*discrete).*(mrna|expression|rna_seq)",
    "mutations": r"mutation",
}
_OWN_FILE = re.compile(
    r"meta_.*\.txt$|data_(clinical|mrna|expression|methyl|mutations|(log2_|linear_)?(cna|CNA)\b|rppa|protein)"
)
_ZSCORES = r"z-?score"
_PREFERRED = (r"count", r"seq|450", r"epic", r"log2|linear|continuous")


def _add_study(parts: Parts, path: Path) -> dict[str, Path] | None:
    """Read a study. Of several profiles of a layer, measured values are preferred to z-scores."""
    if path.is_dir() and any(_OWN_FILE.match(file.name) for file in entries(path)):
        folder = path
    elif path.name.startswith("meta_") and path.is_file() and "cancer_study_identifier" in read_meta(path):
        folder = path.parent
    else:
        return None
    metas = [read_meta(path) for path in entries(folder) if path.name.startswith("meta_")]
    parts.name = next(
        (meta["cancer_study_identifier"] for meta in metas if "cancer_study_identifier" in meta), parts.name
    )
    said = {
        meta["data_filename"]: " ".join(meta.get(key, "") for key in ("genetic_alteration_type", "datatype"))
        for meta in metas
        if "data_filename" in meta
    }
    present = {path.name.removesuffix(".gz"): path for path in entries(folder) if path.is_file()}
    roles: dict[str, list[tuple[str, Path]]] = {}
    for name in sorted({*said, *(name for name in present if name.startswith("data_") or name.endswith(".seg"))}):
        text = f"{name} {said.get(name, '')}".lower()
        role = next((role for role, pattern in _ROLES.items() if re.search(pattern, text)), "")
        if role and name in present:
            roles.setdefault(role, []).append((text, present[name]))
        elif role:
            parts.findings.warn(f"{name}, which a meta file names, is not in the folder.")
    for role in sorted(roles):
        text, path = min(roles[role], key=lambda profile: _rank(profile[0]))
        if role in FILE_ROLES:
            add_file(parts, path, role)
        else:
            add_table(parts, open_table(path), "clinical" if role == "samples" else role)
        if role == "mutations":
            parts.genomic[role] = with_sequenced(parts.genomic[role], path, parts.findings.notes)
        if role in parts.layers and re.search(_ZSCORES, text):
            parts.scales[role] = "zscore"
        if len(roles[role]) > 1:
            parts.findings.notes.append(f"{role}: of the study's {len(roles[role])} profiles, {path.name} is used.")
    parts.files |= {path for name, path in present.items() if not re.search(_FURTHER_LAYERS, name)}
    return {}


def _add_attributes(parts: Parts, table: TextTable, role: str | None) -> bool:
    """Read clinical data as the web API gives them, with a row for each attribute of each patient or sample."""
    if not {"patientId", "clinicalAttributeId", "value"} <= {*table.names}:
        return False
    rows = read_table(table, text=True)
    owners = [name for name in ("patientId", "sampleId") if name in rows and rows[name].notna().all()]
    rows = rows[[*owners, "clinicalAttributeId", "value"]].drop_duplicates()
    if rows.duplicated([*owners, "clinicalAttributeId"]).any():
        raise InputError(f"{table.path} gives a patient two values of one attribute. Keep one study in each file.")
    wide = rows.pivot(index=owners, columns="clinicalAttributeId", values="value").reset_index()
    add_table(parts, StoredTable(table.path, wide), role or "clinical")
    return True


def _rank(text: str) -> tuple[bool, ...]:
    return (bool(re.search(_ZSCORES, text)), *(not re.search(pattern, text) for pattern in _PREFERRED))


PORTAL = Portal("cBioPortal", _add_study, _add_attributes)
