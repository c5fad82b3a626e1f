"""TCGA's Biotab files: a table of patients, and tables of their later visits."""

import re
from pathlib import Path

from omics.io.assemble import Parts
from omics.io.files import files_below
from omics.io.roles import add_table
from omics.io.sources.portal import Portal
from omics.io.tables.reader import open_table


def _add_download(parts: Parts, path: Path) -> dict[str, Path] | None:
    """Read the patients and their visits, which may lie in the folders that GDC's tools make."""
    files = files_below(path, 1) if path.is_dir() else []
    patients = [file for file in files if re.search(r"org_clinical_patient_\w+\.txt", file.name)]
    if len(patients) != 1:
        return None
    visits = [file for file in files if re.search(r"org_clinical_follow_up_v[\d.]+_(?!nte)\w+\.txt", file.name)]
    for file in patients + visits:
        parts.files.add(file)
        add_table(parts, open_table(file), "clinical")
    return {}


PORTAL = Portal("Biotab", _add_download)
