"""The sample sheet: one row a patient, with a pair of BAM files or a file of somatic variants."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from omics.core.columns import find_column, require_column
from omics.errors import InputError
from omics.io.tables.reader import read_table
from pipelines.workflow.settings import locate, refusal

_COLUMNS = {
    "patient": ("patient", "patient_id", "case", "case_id", "donor"),
    "normal": ("normal", "normal_bam", "normal_cram"),
    "tumor": ("tumor", "tumour", "tumor_bam", "tumour_bam", "tumor_cram", "tumour_cram"),
    "variants": ("variants", "vcf", "maf", "mutations"),
    "sample": ("sample", "sample_id", "tumor_sample_barcode"),
    "purity": ("purity",),
    "segments": ("segments",),
    "sex": ("sex", "gender"),
}
_FILES = ("normal", "tumor", "variants", "segments")
_SEXES = {"f": "female", "female": "female", "xx": "female", "m": "male", "male": "male", "xy": "male"}


@dataclass(frozen=True)
class Patient:
    """One row of the sheet.

    Attributes
    ----------
    normal, tumor
        BAM or CRAM files.
    variants, sample
        A VCF or MAF in their place, and the tumour's name in it if it holds several.
    purity, segments
        A number or a file, and a file. Each replaces the estimate from the reads.
    """

    name: str
    normal: Path | None = None
    tumor: Path | None = None
    variants: Path | None = None
    sample: str | None = None
    purity: float | Path | None = None
    segments: Path | None = None
    sex: str | None = None

    @property
    def folder(self) -> str:
        """The name, or for one that is not safe in a path or a cluster's job script, a stand-in for it."""
        plain = re.sub(r"^[.-]|[^A-Za-z0-9._-]", "_", self.name)[:60]
        return plain if plain == self.name else f"{plain}-{hashlib.sha256(self.name.encode()).hexdigest()[:8]}"


def read_sheet(path: Path, *, without: Collection[str] = ()) -> list[Patient]:
    """Read and check a sheet, and return its patients in order of name. The rows of those ``without`` are skipped."""
    table = read_table(path, text=True)
    require_column(table, *_COLUMNS["patient"], source=path)
    # A sheet may have both a column of VCFs and one of MAFs.
    fields = {column: field for field, names in _COLUMNS.items() for column in (find_column(table, n) for n in names)}
    patients, problems = [], []
    seen: dict[object, int] = {}
    for number, record in enumerate(table.to_dict("records"), 1):
        cells = {
            field: record[column]
            for column, field in reversed(fields.items())
            if isinstance(record.get(column), str) and record[column] not in ("-", ".")
        }
        if cells.get("patient") in without:
            continue
        try:
            patients.append(_patient(cells, path.parent))
            _check_unique(patients[-1], number, seen)
        except InputError as error:
            problems.append(f"Row {number} ({cells.get('patient', 'no name')}): {error}")
    if problems:
        raise refusal(path, problems)
    return sorted(patients, key=lambda patient: patient.name)


def _patient(cells: dict[str, str], folder: Path) -> Patient:
    if "patient" not in cells:
        raise InputError("column 'patient' is empty")
    if (given := [name for name in _FILES[:3] if name in cells]) not in (["normal", "tumor"], ["variants"]):
        found = " and ".join(f"'{name}'" for name in given) or "no file"
        raise InputError(f"it has {found}. Give either 'normal' and 'tumor', or 'variants'")
    files = {name: _file(name, cells[name], folder) for name in _FILES if name in cells}
    if "tumor" in files and files["tumor"].samefile(files["normal"]):
        raise InputError("'normal' and 'tumor' are the same file")
    sex = cells.get("sex", "").casefold()
    if sex and sex != "unknown" and sex not in _SEXES:
        raise InputError(f"column 'sex' holds '{cells['sex']}'. Write female or male, or leave it empty")
    purity = _purity(cells["purity"], folder) if "purity" in cells else None
    return Patient(cells["patient"], sample=cells.get("sample"), purity=purity, sex=_SEXES.get(sex), **files)


def _file(column: str, name: str, folder: Path) -> Path:
    try:
        path = locate(name, folder)
    except InputError as error:
        raise InputError(f"column '{column}': {error}") from None
    if not path.is_file():
        raise InputError(f"column '{column}': {path} is not a file")
    return path


def _purity(text: str, folder: Path) -> float | Path:
    number = re.fullmatch(r"(-?\d*[.,]?\d+(?:e[+-]?\d+)?)\s*(%?)", text, re.IGNORECASE)
    if number is None:
        if not (path := locate(text, folder, exists=False)).is_file():
            raise InputError(f"column 'purity' holds '{text}', which is neither a number nor a file")
        return path
    purity = float(number[1].replace(",", ".")) / (100 if number[2] else 1)
    if not 0 < purity <= 1:
        raise InputError(f"column 'purity' holds '{text}'. Give a fraction above 0, such as 0.6, or write 60%")
    return round(purity, 10)


def _check_unique(patient: Patient, number: int, seen: dict[object, int]) -> None:
    if (first := seen.setdefault(patient.name.casefold(), number)) != number:
        raise InputError(f"this patient is also in row {first}. Keep one tumour for each patient")
    if patient.tumor and (first := seen.setdefault(patient.tumor, number)) != number:
        raise InputError(f"{patient.tumor} is also the tumour of row {first}")
