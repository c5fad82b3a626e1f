"""Radiomic features of one scan, or of a sheet of cases. Imports are few, since one scan takes less time than they."""

import hashlib
import json
import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from omics.core.outputs import check_not_input, output_file, write_records
from omics.core.parallel import in_threads
from omics.errors import InputError
from omics.radiomics.extraction import Label, extract_regions, open_region
from omics.radiomics.regions import load_region
from omics.radiomics.settings import Settings
from omics.radiomics.volumes import WHOLE_FILES

logger = logging.getLogger(__name__)
Row = dict[str, Any]
_MAP_MARGIN_MM = 40.0


@dataclass(frozen=True)
class Case:
    """A scan with its mask. ``columns`` go to its row of features: its identifier, and what else the sheet says."""

    name: str
    image: Path
    mask: Path
    label: Label
    columns: Row


def extract_case(
    image: str | Path,
    mask: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    label: Label = None,
    align_mask: bool = False,
) -> list[Row]:
    """Write a row of features for each region of one case that ``label`` names."""
    check_not_input(out, image, mask)
    regions = extract_regions(image, mask, settings, label=label, align_mask=align_mask)
    with output_file(out) as path:
        write_records(rows := [{"case": case_name(image)} | row for row in regions], path)
    return rows


def extract_sheet(
    sheet: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    label: Label = None,
    align_mask: bool = False,
    cores: int | None = None,
) -> list[Row]:
    r"""Write a row of features for each case of a sheet, in its order, and for each region that its label names.

    Finished cases are recorded beside ``out`` as they come, and are not done again unless their files or the settings
    change. If cases fail, the others are still written, the failures are listed beside them, and an error names them.

    Parameters
    ----------
    sheet, out
        A table with the columns ``image`` and ``mask``, and the file to write.
    settings, label, align_mask
        As in `omics.radiomics.extract`.

    Returns
    -------
    list of dict
        The rows.

    Examples
    --------
    >>> import numpy as np, SimpleITK as sitk
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> folder, voxels = Path(mkdtemp()), np.arange(64, dtype=np.int16).reshape(4, 4, 4)
    >>> sitk.WriteImage(sitk.GetImageFromArray(voxels), folder / "ct.nii")
    >>> sitk.WriteImage(sitk.GetImageFromArray(voxels // 32), folder / "mask.nii")
    >>> _ = (folder / "cases.csv").write_text("image,mask\nct.nii,mask.nii\n")
    >>> extract_sheet(folder / "cases.csv", folder / "features.tsv")[0]["voxels"]
    32
    """
    out, cases = Path(out), read_sheet(sheet, label)
    check_not_input(out, sheet, *(path for case in cases for path in (case.image, case.mask)))
    journal = out.with_name(f".{out.name}.resume")
    rows, failures = _extract_cases(cases, settings or Settings(), align_mask, journal, cores)
    listing = out.with_suffix(".failures.tsv")
    if not rows and out.exists():
        raise InputError(f"All {len(cases)} cases failed, so {out} stays as it was. {failures[0]['reason']}")
    with output_file(out) as path:
        for records, file in ((rows, path), (failures, path.with_name(listing.name))):
            if records:
                write_records(records, file)
    if not failures:
        return rows
    raise InputError(
        f"{len(failures)} of {len(cases)} cases failed; {listing} lists them."
        f"{f' The others are in {out}.' if rows else ''} Mend them and run the command again: it resumes."
    )


def draw_texture_map(
    image: str | Path,
    mask: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    feature: str = "glszm_SmallAreaEmphasis",
    label: Label = None,
    align_mask: bool = False,
) -> None:
    """Save the overlay of a local feature on the scan, as PNG, SVG or PDF. The options are those of `extract_case`."""
    import matplotlib.pyplot as plt

    from omics.plots.radiomics import plot_texture_map
    from omics.plots.style import save_figure

    if Path(out).suffix.casefold() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{out} is no name for a figure. End it with .png, .svg or .pdf.")
    settings = settings or Settings()
    parts = open_region(image, mask, settings.label if label is None else label)
    region = load_region(*parts, settings, align_mask=align_mask, margin=_MAP_MARGIN_MM)
    figure: Any = plot_texture_map(region, feature=feature, bin_width=settings.bin_width).figure
    with output_file(out) as partial:
        save_figure(figure, partial, dpi=200)
    plt.close(figure)


def case_name(image: str | Path) -> str:
    """Return the name of a scan's file or folder, without its format's suffix."""
    path = Path(os.path.abspath(image))
    return path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem


def not_a_scan(path: str | Path) -> Path:
    """Return the path of a table, or say that a scan needs its mask."""
    path = Path(path)
    if path.is_dir() or path.name.casefold().endswith((*WHOLE_FILES, ".dcm")):
        raise InputError(f"{path} is a scan. Name its mask after it, or give a sheet with the columns image and mask.")
    return path


def read_sheet(sheet: str | Path, label: Label = None) -> list[Case]:
    """Read a table with the columns ``image`` and ``mask``, whose paths start from the table's folder."""
    from omics.clinical.patients import patient_column
    from omics.core.columns import find_column, require_column
    from omics.io.tables.reader import read_table

    table = read_table(not_a_scan(sheet), text=True)
    paths = [require_column(table, name, f"{name}_path", f"{name}_file", source=sheet) for name in ("image", "mask")]
    labels, column = find_column(table, "mask_label"), find_column(table, "label")
    # PyRadiomics' sheets call the mask's value "Label". A label with zeros or words in it is the diagnosis.
    if (
        not labels
        and label in (None, 1, "1")
        and column
        and table[column].dropna().str.fullmatch(r"[1-9]\d*([.,]0+)?").all()
    ):
        logger.info("The column '%s' gives the mask's value, and is written as mask_label.", column)
        table, labels = table.rename(columns={column: "mask_label"}), "mask_label"  # Never to be taken for an outcome.
    values = table[labels].str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True) if labels else [None] * len(table)
    identifier, cases = patient_column(table), []
    for row, value in zip(table.astype(object).where(table.notna(), None).to_dict("records"), values, strict=True):
        typed = [(row[column] or f"(no {column})").replace("\\", "/").replace("\0", "") for column in paths]
        image, mask = (Path(sheet).parent / os.path.expanduser(text) for text in typed)
        columns = row if identifier else {"case": str(row[paths[0]]), **row}
        cases.append(
            Case(str(columns[identifier or "case"]), image, mask, value if isinstance(value, str) else label, columns)
        )
    return cases


def _extract_cases(
    cases: list[Case], settings: Settings, align_mask: bool, journal: Path, cores: int | None
) -> tuple[list[Row], list[Row]]:
    """Return the rows of the cases that worked, and ``case`` and ``reason`` of those that did not."""
    keys = [_fingerprint(case, [repr(settings), align_mask, version("prognomics")]) for case in cases]
    done, reasons = _read_journal(journal), {}
    waiting = {key: case for key, case in zip(keys, cases, strict=True) if key not in done}
    if finished := sum(key in done for key in keys):
        logger.info("Resuming: %d of %d cases are done already.", finished, len(cases))
    journal.parent.mkdir(parents=True, exist_ok=True)

    def measure(case: Case) -> list[Row] | str:
        try:
            return extract_regions(case.image, case.mask, settings, label=case.label, align_mask=align_mask)
        except Exception as error:  # noqa: BLE001 (one case must not end the others)
            return str(error) if isinstance(error, InputError) else repr(error)

    with journal.open("a", buffering=1) as file, threadpool_limits(1, "blas"):
        for key, result in zip(waiting, in_threads(measure, waiting.values(), cores, "Cases"), strict=True):
            if isinstance(result, str):
                reasons[key] = result
                logger.warning("Case %s failed: %s", waiting[key].name, result)
            else:
                done[key] = result
                file.write(f"\n{json.dumps([key, result])}")
    pairs = list(zip(keys, cases, strict=True))
    rows = [_merged(case.columns, row) for key, case in pairs for row in done.get(key, ())]
    return rows, [{"case": case.name, "reason": reasons[key]} for key, case in pairs if key in reasons]


def _merged(sheet: Row, measured: Row) -> Row:
    """Join a case's columns with its measurements. The sheet's vendor and thickness win, as NIfTI records neither."""
    from omics.core.columns import column_key

    names = {column_key(name): name for name in ("vendor", "slice_thickness")}
    names |= {"manufacturer": "vendor", "thickness": "slice_thickness"}
    sheet = {names.get(column_key(name), name): value for name, value in sheet.items()}
    return sheet | measured | {name: sheet[name] for name in names.values() if sheet.get(name) is not None}


def _fingerprint(case: Case, settings: list[object]) -> str:
    facts: list[object] = [*settings, case.label]
    for path in (case.image, case.mask):
        folder = path if path.is_dir() else path.parent  # One file of a DICOM series stands for them all.
        files = [path] if path.name.casefold().endswith(WHOLE_FILES) and path.is_file() else sorted(folder.glob("*"))
        statuses = [file.stat() for file in files if os.path.exists(file)]
        facts += [str(path.resolve()), *([status.st_size, status.st_mtime_ns] for status in statuses)]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _read_journal(journal: Path) -> dict[str, list[Row]]:
    done = {}
    for line in journal.read_bytes().splitlines() if journal.exists() else []:
        with suppress(ValueError, TypeError):  # An interruption may have cut a line short.
            key, rows = json.loads(line)
            done[key] = rows
    return done
