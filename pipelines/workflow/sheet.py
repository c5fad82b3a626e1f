"""The sample sheet: one row a tumour, with a pair of BAM files or files of somatic variants; or nf-core/sarek's."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from omics.core.columns import find_column, require_column
from omics.errors import InputError
from omics.io.tables.reader import read_table
from pipelines.workflow.settings import locate, refusal

Rows = dict[int, dict[str, str]]

_COLUMNS = {
    "patient": ("patient", "patient_id", "case", "case_id", "donor"),
    "normal": ("normal", "normal_bam", "normal_cram"),
    "tumor": ("tumor", "tumour", "tumor_bam", "tumour_bam", "tumor_cram", "tumour_cram"),
    "variants": ("variants", "vcf", "maf", "mutations", "snvs"),
    "indels": ("indels",),
    "sample": ("sample", "sample_id", "tumor_sample_barcode"),
    "sample_type": ("sample_type",),
    "purity": ("purity",),
    "segments": ("segments",),
    "sex": ("sex", "gender"),
    "status": ("status",),
    "reads": ("bam", "cram"),
    "caller": ("variantcaller",),
    "fastq": ("fastq_1",),
}
_FILES = ("normal", "tumor", "variants", "indels", "segments")
_NOT_SMALL_VARIANTS = ("manta", "tiddit", "cnvkit", "controlfreec", "ascat")
_SEXES = {"f": "female", "female": "female", "xx": "female", "m": "male", "male": "male", "xy": "male"}


@dataclass(frozen=True)
class Tumour:
    """One sample of a patient.

    Attributes
    ----------
    normal, tumor
        BAM or CRAM files.
    variants, sample
        VCFs or MAFs in their place, and the tumour's name, as in a file that holds several.
    purity, segments
        A number or a file, and a file. Each replaces the estimate from the reads.
    is_alone
        Whether the patient has no other.
    """

    patient: str
    normal: Path | None = None
    tumor: Path | None = None
    variants: tuple[Path, ...] = ()
    sample: str | None = None
    sample_type: str | None = None
    purity: float | Path | None = None
    segments: Path | None = None
    sex: str | None = None
    caller: str | None = None
    is_alone: bool = True

    @property
    def name(self) -> str:
        """What the tables call it."""
        return self.patient if self.is_alone else str(self.sample)

    @property
    def folder(self) -> str:
        """The patient's folder, or for one of several tumours, ``PATIENT+SAMPLE``."""
        return folder_name(self.patient) + ("" if self.is_alone else f"+{folder_name(self.name)}")


def folder_name(name: str) -> str:
    """Return the name, or for one that is not safe in a path or a cluster's job script, a stand-in for it."""
    plain = re.sub(r"^[.-]|[^A-Za-z0-9._-]", "_", name)[:60]
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def read_sheet(path: Path, *, without: Collection[str] = ()) -> list[Tumour]:
    """Read and check a sheet, and return its tumours in order of name. The patients ``without`` are skipped."""
    table = read_table(path, text=True)
    require_column(table, *_COLUMNS["patient"], source=path)
    # A sheet may have both a column of VCFs and one of MAFs.
    fields = {column: field for field, names in _COLUMNS.items() for column in (find_column(table, n) for n in names)}
    rows = {
        number: {
            field: record[column]
            for column, field in reversed(fields.items())
            if isinstance(record.get(column), str) and record[column] not in ("-", ".")
        }
        for number, record in enumerate(table.to_dict("records"), 1)
    }
    rows = _from_sarek({number: cells for number, cells in rows.items() if cells.get("patient") not in without})
    patients: dict[str, dict[int, Tumour]] = {}
    reads: dict[Path, int] = {}
    problems = []
    for number, cells in rows.items():
        try:
            tumour = _tumour(cells, path.parent)
            _add(patients.setdefault(tumour.patient.casefold(), {}), number, tumour)
            if tumour.tumor and (first := reads.setdefault(tumour.tumor, number)) != number:
                raise InputError(f"{tumour.tumor} is also the tumour of row {first}")
        except InputError as error:
            problems.append(f"Row {number} ({cells.get('patient', 'no name')}): {error}")
    if problems:
        raise refusal(path, problems)
    found = [replace(tumour, is_alone=len(own) == 1) for own in patients.values() for tumour in own.values()]
    return sorted(found, key=lambda tumour: (tumour.patient, tumour.name))


def _from_sarek(rows: Rows) -> Rows:
    """Give sarek's tumours (status 1) their patient's normal (0), and keep only its VCFs of small somatic variants."""
    normals: dict[str | None, list[str]] = {}
    for cells in rows.values():
        if "reads" in cells and cells.get("status") == "0":
            normals.setdefault(cells.get("patient"), []).append(cells["reads"])
    has_pairs, kept = any("caller" in cells and "_vs_" in cells.get("sample", "") for cells in rows.values()), {}
    for number, cells in rows.items():
        if "reads" in cells and cells.get("status") == "1":
            normal = normals.get(cells.get("patient"), [])
            kept[number] = cells | {"tumor": cells["reads"]} | ({"normal": normal[0]} if len(normal) == 1 else {})
        elif "caller" in cells:
            if cells["caller"] not in _NOT_SMALL_VARIANTS and ("_vs_" in cells.get("sample", "")) == has_pairs:
                kept[number] = cells
        elif "reads" not in cells or cells.get("status") != "0":
            kept[number] = cells
    return kept


def _add(own: dict[int, Tumour], number: int, tumour: Tumour) -> None:
    """Add a row to its patient's. Rows that differ only in their variants, as Strelka's two files do, become one."""
    for row, other in own.items():
        if other.patient == tumour.patient and other.sample and tumour.sample:
            if other.sample.casefold() != tumour.sample.casefold():
                continue
            if other.caller != tumour.caller:
                raise InputError(f"row {row} has calls by {other.caller}, and this row by {tumour.caller}. Keep one's")
            if tumour.variants and other.variants and replace(tumour, variants=other.variants) == other:
                own[row] = replace(other, variants=other.variants + tumour.variants)
                return
        raise InputError(f"this patient is also in row {row}. Spell the name alike, and name each tumour as 'sample'")
    own[number] = tumour


def _tumour(cells: dict[str, str], folder: Path) -> Tumour:
    if "patient" not in cells:
        raise InputError("column 'patient' is empty")
    if (given := [name for name in _FILES[:3] if name in cells]) not in (["normal", "tumor"], ["variants"]):
        if cells.keys() & {"reads", "fastq"}:
            raise InputError(
                "sarek's sheet needs one aligned file for each sample, as in its csv/recalibrated.csv, with the status "
                "1 for a tumour and 0 for the patient's one normal"
            )
        found = " and ".join(f"'{name}'" for name in given) or "no file"
        raise InputError(f"it has {found}. Give either 'normal' and 'tumor', or 'variants'")
    files = {name: _file(name, cells[name], folder) for name in _FILES if name in cells}
    if "tumor" in files and files["tumor"].samefile(files["normal"]):
        raise InputError("'normal' and 'tumor' are the same file")
    sex = cells.get("sex", "").casefold()
    if sex and sex != "unknown" and sex not in _SEXES:
        raise InputError(f"column 'sex' holds '{cells['sex']}'. Write female or male, or leave it empty")
    return Tumour(
        cells["patient"],
        files.get("normal"),
        files.get("tumor"),
        tuple(files[name] for name in ("variants", "indels") if name in files and "variants" in files),
        cells.get("sample"),
        cells.get("sample_type"),
        _purity(cells["purity"], folder) if "purity" in cells else None,
        files.get("segments"),
        _SEXES.get(sex),
        cells.get("caller"),
    )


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
