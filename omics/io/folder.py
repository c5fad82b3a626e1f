"""A cohort as a folder of tables that are named for their roles: how they are found, and how they are written."""

import re
from pathlib import Path

import pandas as pd
import yaml

from omics.clinical.barcodes import patient_id
from omics.clinical.times import needs_unit
from omics.core.cohort import GENOMIC, Cohort
from omics.core.outputs import check_not_input, output_folder, write_table
from omics.io.files import Patterns, entries, match_roles
from omics.io.layers import LAYERS
from omics.io.tables.records import split_part
from omics.preprocessing.scales import evident_scale

DESCRIPTION = "cohort.yaml"
PLAIN_FILES: Patterns = {
    "clinical": (r"^clinical(\.(?!.*\b(tar|tgz|zip)\b).*)?$", r"^clinical\."),
    **{role: (rf"^{role}\.",) for role in ("survival", "samples", *LAYERS, "radiomics", *GENOMIC)},
    "genes": (r"^genes\.", r"\.gene_info(\.gz)?$|^hgnc_complete_set"),
}


def plain_files(folder: Path) -> dict[str, Path]:
    """Return the files of a folder that are named for their roles. GDC's clinical tables may be a folder."""
    return match_roles(
        [p for p in entries(folder) if p.is_file() or p.name.lower().startswith("clinical")], PLAIN_FILES
    )


def check_not_part(out: Path, cohort: Path) -> None:
    """Refuse to write over a cohort's file, or over a table that its folder holds under the name of a role."""
    if out.is_file():
        check_not_input(out, split_part(cohort)[0], cohort / out.name if match_roles([out], PLAIN_FILES) else None)


def write_cohort(cohort: Cohort, folder: str | Path) -> None:
    """Write a cohort as plain tables that `read_cohort` reads back, with a ``cohort.yaml`` for what they cannot say.

    Parameters
    ----------
    cohort, folder
        What to write, and where.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics import read_cohort
    >>> from omics.simulation import simulate_cohort
    >>> write_cohort(simulate_cohort(20), folder := mkdtemp())
    >>> len(read_cohort(folder).patients)
    20
    """
    description: dict[str, object] = {"name": cohort.name, "simulated": cohort.simulated, "base": "."}
    is_free = re.compile(rf"(?!({'|'.join(PLAIN_FILES)})$)[a-z]\w{{0,99}}|radiomics", re.ASCII).fullmatch
    files = {name: f"{name}.tsv" if is_free(name) else f"layer-{n}.tsv" for n, name in enumerate(cohort.layers)}
    if extra := {name: file for name, file in files.items() if name not in LAYERS}:
        description["layers"] = extra
    scales = {name: cohort.scales[name] for name in cohort.layers if name in cohort.scales}
    if declared := {name: scale for name, scale in scales.items() if scale != evident_scale(name, cohort.layers[name])}:
        description["scales"] = declared
    if short := [name for name, outcome in cohort.endpoints.items() if needs_unit(outcome["time"])]:
        description["endpoints"] = {name: {"time": f"{name}.time", "event": name, "unit": "days"} for name in short}
    with output_folder(folder, "cohort") as staging:
        write_table(cohort.with_outcomes(), staging / "clinical.tsv", index=True)
        samples = [_write_layer(cohort, name, staging / extra.get(name, f"{name}.tsv")) for name in cohort.layers]
        if samples := [table for table in samples if _says_more(table)]:
            write_table(pd.concat(samples).drop_duplicates(), staging / "samples.tsv")
        for name in GENOMIC:
            if (table := getattr(cohort, name)) is not None and len(table):
                write_table(table, staging / f"{name}.tsv")
        (staging / DESCRIPTION).write_text(yaml.safe_dump(description, sort_keys=False), encoding="utf-8")


def layer_by_sample(cohort: Cohort, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a layer's tumours and normals under their samples' names, and the table that says whose they are."""
    tumours, normals = cohort.layers[name], cohort.normals.get(name)
    chosen = cohort.samples[cohort.samples["layer"] == name]
    matrix = tumours.rename(index=dict(zip(chosen["patient"], chosen["sample"], strict=True)))
    rows = [(sample, patient, "tumour") for sample, patient in zip(matrix.index, tumours.index, strict=True)]
    if normals is not None:
        rows += [(sample, patient_id(sample), "normal") for sample in normals.index]
        matrix = pd.concat([matrix, normals])
    return matrix.rename_axis("sample"), pd.DataFrame(rows, columns=["sample", "patient", "sample_type"])


def _write_layer(cohort: Cohort, name: str, path: Path) -> pd.DataFrame:
    matrix, samples = layer_by_sample(cohort, name)
    write_table(matrix.T.rename_axis(index="feature", columns=None), path, index=True)
    return samples


def _says_more(samples: pd.DataFrame) -> bool:
    return bool(((samples["sample"] != samples["patient"]) | (samples["sample_type"] != "tumour")).any())
