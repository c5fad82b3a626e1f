"""What each rule of the Snakefile does. The arguments come from `pipelines.workflow.plan`."""

import json
import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omics.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

_COPY_NUMBER = ("purity", "segments")


def call_region(out: Path, part: int, **options: Any) -> None:
    """Call somatic variants in one part of the genome."""
    from pipelines import reads

    reads.call_part(out=out / f"{part}.part", part=part, cores=1, **options)


def call(out: Path, parts: list[str] | None = None, **options: Any) -> None:
    """Call somatic variants, or gather those of the regions."""
    from pipelines import reads

    if parts is None:
        reads.call(out=out, cores=1, **options)
    else:
        reads.gather_calls(parts, out, **options)


def read_variants(
    out: Path, variants: str, needs_genes: bool, patient: str, sample: str | None, shared: list[str]
) -> None:
    """Take a patient's calls from a VCF or MAF."""
    from omics.clonality.prevalence.patient_tables import with_whole_numbers
    from omics.core.outputs import write_table
    from omics.io.formats.maf import read_mutations

    calls = _own(read_mutations(variants, allow_empty=True), variants, patient, sample, shared)
    if calls.empty:
        raise InputError(
            f"{variants} has no sample of '{patient}'. Give the tumour's name there in the column 'sample', or "
            "remove this row to keep the patient as unsequenced."
        )
    if needs_genes and calls["pos"].notna().any() and calls["gene"].isna().all():
        raise InputError(f"{variants} names no genes. Give a gene model as 'genes' in the config.")
    write_table(with_whole_numbers(calls), out / "somatic.tsv")


def copy_number(
    out: Path,
    purity: float | str | None,
    segments: str | None,
    patient: str,
    sample: str | None,
    shared: list[str],
    **options: Any,
) -> None:
    """Estimate purity and segments, or take those that the sheet gives."""
    import pandas as pd

    from omics.core.outputs import write_table
    from omics.io.formats.purity import read_purity
    from omics.io.formats.segments import read_segments

    owner = patient, sample, shared
    given = pd.DataFrame({"sample": [patient], "purity": purity if isinstance(purity, float) else float("nan")})
    if isinstance(purity, str) and len(rows := _own(read_purity(purity), purity, *owner)):
        given = rows
    is_given, from_reads = given["purity"].notna().all(), "seqz" in options
    if from_reads:
        from pipelines import reads

        build = json.loads(Path(options.pop("record")).read_text())["build"]
        near = given["purity"].item() if is_given and options["engine"] == "builtin" else None
        reads.copy_number(out=out, sample=patient, genome=build, purity=near, cores=1, **options)
    else:
        spans = given[["sample"]][:0] if segments is None else _own(read_segments(segments), segments, *owner)
        write_table(spans, out / "segments.tsv")
    if is_given or not from_reads:
        write_table(given, out / "purity.tsv")


def prevalence(
    out: Path, patient: str, sex: str | None, somatic: str, purity: str | None, segments: str | None, **options: Any
) -> None:
    """Estimate the cellular prevalence of each call."""
    from pipelines import clonality

    clonality.prevalence_input(somatic, _if_rows(segments), purity, out / "counts.tsv", sample=patient, sex=sex)
    clonality.estimate_prevalence(out / "counts.tsv", out / "prevalence.tsv", **options)


def annotate(out: Path, somatic: str, **options: Any) -> None:
    """Find the gene and consequence of each call."""
    from pipelines import clonality

    clonality.annotate(somatic, out / "annotation.tsv", **options)


def gather(out: Path, patients: dict[str, dict[str, Any]], base: str) -> None:
    """Put all patients' tables together, and describe the cohort that has them in place of its own."""
    import yaml

    from omics.core.outputs import output_folder
    from omics.io.folder import DESCRIPTION
    from pipelines import clonality

    with output_folder(out, "workflow") as folder, tempfile.TemporaryDirectory(dir=folder) as scratch:
        tables = {name: [*filter(None, (_if_rows(p.pop(name)) for p in patients.values()))] for name in _COPY_NUMBER}
        tables["mutations"] = [f"{scratch}/{number}.tsv" for number in range(len(patients))]
        for (patient, files), joined in zip(patients.items(), tables["mutations"], strict=True):
            clonality.patient_mutations(patient, out=joined, **files)
        description = {"base": base}
        for name, paths in tables.items():
            if paths:
                clonality.gather_mutations(paths, folder / f"{name}.tsv")
                description[name] = f"{name}.tsv"
        (folder / DESCRIPTION).write_text(yaml.safe_dump(description), encoding="utf-8")


def analyse(
    out: Path, cohort: str, exclude: str | None, keep_flagged: bool, failed: dict[str, str], **options: Any
) -> None:
    """Find drivers and subtypes, validate the prognosis, and write the report."""
    from omics.io.flagged import named_patients
    from pipelines import prognosis
    from pipelines.cohorts import load_cohort

    data = load_cohort(cohort, exclude, keep_flagged)
    for step in sorted(set(failed.values())):
        patients = named_patients(data, [patient for patient in failed if failed[patient] == step])
        data = data.exclude(patients, f"failed in the workflow's step '{step}' (see failed.tsv)")
    prognosis.run(data, out, **options)


def _own(table: "pd.DataFrame", source: str, patient: str, sample: str | None, shared: list[str]) -> "pd.DataFrame":
    """Return a patient's rows, if any, under the patient's name.

    A file of one sample is theirs whatever it calls it, unless it is ``shared`` with other rows of the sheet.
    """
    from omics.clinical.barcodes import parse_barcode, patient_id
    from omics.clinical.samples import Registry, preference
    from omics.io.tables.fields import recode

    names = table["sample"].unique().tolist()
    if sample in names:
        names = [sample]
    elif len(names) > 1 or source in shared:
        owners = recode(table.get("patient", table["sample"]), patient_id)
        names = table["sample"][owners == patient_id(patient)].unique().tolist()
        if len(names) > 1 and not all(map(parse_barcode, names)):
            raise InputError(f"{source} has {len(names)} samples of '{patient}'. Name one in the column 'sample'.")
        samples = Registry().identify(names)
        names = [names[position] for position in preference(samples) if samples[position].kind != "normal"][:1]
    if not names:
        logger.warning("%s has no row of '%s'.", source, sample or patient)
    return table[table["sample"].isin(names)].assign(sample=patient).drop(columns="patient", errors="ignore")


def _if_rows(path: str | None) -> str | None:
    """Return the path of a step's table, unless that has only a header."""
    return path if path and Path(path).read_bytes().count(b"\n") > 1 else None
