"""The jobs of the workflow that are no command of their own. The arguments come from `pipelines.workflow.plan`."""

import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack

import pandas as pd
import yaml

from omics.clinical.barcodes import parse_barcode, patient_id
from omics.clinical.samples import Registry, preference
from omics.clinical.tissues import sample_kind
from omics.clonality.prevalence.patient_tables import joined_mutations, prevalence_table, with_whole_numbers
from omics.core.outputs import output_folder, write_table
from omics.errors import InputError
from omics.io.formats.calls import accept_filters, accepting
from omics.io.formats.maf import one_row_each, read_mutations
from omics.io.formats.purity import read_purity
from omics.io.formats.segments import read_segments
from omics.io.tables.fields import named, recode
from omics.io.tables.reader import read_table
from pipelines.clonality import estimate_prevalence
from wrappers.process import Launcher

logger = logging.getLogger(__name__)


class Engine(TypedDict, total=False):
    """A step's engine, and how to run an outside one."""

    engine: str
    launcher: Launcher
    time_limit: float


class Owner(TypedDict):
    """Whose rows to take from a file, and their ``name``. ``shared`` are the files that other rows name too."""

    patient: str
    sample: str | None
    name: str
    shared: list[str]


def read_variants(out: str, variants: list[str], needs_genes: bool, accepted: list[str], owner: Owner) -> None:
    """Take a tumour's calls from VCFs or MAFs."""
    tables, is_alone = [], owner["name"] == owner["patient"]
    for path in variants:
        tables.append(calls := _own(read_mutations(path, allow_empty=True, every_sample=not is_alone), path, **owner))
        if calls.empty:
            raise InputError(
                f"{path} has no sample of '{owner['name']}'. Give the tumour's name there in the column 'sample', or "
                "remove this row to keep the patient as unsequenced."
            )
        if needs_genes and calls["pos"].notna().any() and calls["gene"].isna().all():
            raise InputError(f"{path} names no genes. Give a gene model as 'genes' in the config.")
    calls = one_row_each(pd.concat(tables, ignore_index=True))
    write_table(with_whole_numbers(calls.assign(filter=accepting(calls["filter"], accepted))), Path(out, "somatic.tsv"))


def take_copy_number(out: str, purity: float | str | None, segments: str | None, owner: Owner) -> None:
    """Write the purity and segments that the sheet gives."""
    spans = pd.DataFrame(columns=["sample"]) if segments is None else _own(read_segments(segments), segments, **owner)
    write_table(spans, Path(out, "segments.tsv"))
    write_table(_given_purity(purity, owner), Path(out, "purity.tsv"))


def fit_copy_number(
    out: str,
    seqz: str,
    record: str,
    purity: float | str | None,
    owner: Owner,
    sex: str | None,
    preset: str,
    **engine: Unpack[Engine],
) -> None:
    """Estimate purity and segments from the reads. A purity that the sheet gives replaces the estimate."""
    from pipelines.reads import copy_number

    given, build = _given_purity(purity, owner).dropna(subset="purity"), json.loads(Path(record).read_text())["build"]
    near = given["purity"].item() if len(given) and engine["engine"] == "builtin" else None
    copy_number(seqz, out, sample=owner["name"], sex=sex, genome=build, purity=near, preset=preset, cores=1, **engine)
    if len(given):
        write_table(given, Path(out, "purity.tsv"))


def prevalence(out: str, tumours: dict[str, dict[str, str]], male: bool, seed: int, **engine: Unpack[Engine]) -> None:
    """Estimate the cellular prevalence of each call, from each tumour's ``somatic``, ``segments`` and ``purity``."""

    def joined(kind: str, read: Callable[[str], pd.DataFrame]) -> pd.DataFrame | None:
        tables = [read(files[kind]).assign(sample=name) for name, files in tumours.items() if kind in files]
        return pd.concat(found, ignore_index=True) if (found := [*filter(len, tables)]) else None

    calls = joined("somatic", partial(read_mutations, allow_empty=True))
    spans, purity = joined("segments", partial(read_segments, allow_empty=True)), joined("purity", read_purity)
    write_table(prevalence_table(calls, spans, purity, male=male), Path(out, "counts.tsv"))
    estimate_prevalence(Path(out, "counts.tsv"), Path(out, "prevalence.tsv"), seed=seed, **engine)


def gather(out: str, patients: dict[str, list[dict[str, Any]]], base: str) -> None:
    """Put together the tables of each patient's primary tumour, or of the purest of several, as a cohort."""
    from omics.io.folder import DESCRIPTION

    parts: dict[str, list[pd.DataFrame]] = {"mutations": [], "purity": [], "segments": []}
    for patient, tumours in patients.items():
        primary = [tumour for tumour in tumours if sample_kind(tumour["kind"]) not in ("metastasis", "recurrence")]
        best = [_tables(tumour["name"], **tumour["files"]) for tumour in primary or tumours]
        tables = max(best, key=lambda tables: max(tables["counts"]["tumour_content"], default=0))
        if len(tumours) > 1:
            logger.info("Of the tumours of %s, %s is analysed.", patient, tables["mutations"]["sample"].iloc[0])
        tables["mutations"]["patient"] = patient
        for name in parts.keys() & tables:
            parts[name] += [tables[name].assign(sample=patient)] if len(tables[name]) else []
    with output_folder(out, "workflow") as folder:
        names = {name: f"{name}.tsv" for name in parts if parts[name]}
        for name, file in names.items():
            write_table(pd.concat(parts[name]), folder / file)
        (folder / DESCRIPTION).write_text(yaml.safe_dump({"base": base} | names), encoding="utf-8")


def analyse(
    cohort: str,
    exclude: str | None,
    keep_flagged: bool,
    accepted: list[str],
    failed: dict[str, str],
    settings: dict[str, Any],
    cores: int,
) -> None:
    """Find drivers and subtypes, validate the prognosis, and write the report. ``settings`` are those of ``run``."""
    from omics.io.flagged import named_patients
    from pipelines.cohorts import load_cohort
    from pipelines.prognosis import run

    data = accept_filters(load_cohort(cohort, exclude, keep_flagged), accepted)
    for step in sorted(set(failed.values())):
        patients = named_patients(data, [patient for patient in failed if failed[patient] == step])
        data = data.exclude(patients, f"failed in the workflow's step '{step}' (see failed.tsv)")
    run(data, ".", cores=cores, **settings)


def _tables(name: str, somatic: str, **files: str) -> dict[str, pd.DataFrame]:
    """Read one tumour's tables, and join those of its calls as ``mutations``."""
    text = named("mutation_id", "sample_id", "chrom", "ref", "alt", "gene")
    tables = {kind: read_table(path, text=text, allow_empty=True) for kind, path in files.items()}
    tables |= {kind: tables[kind][tables[kind]["sample_id"] == name] for kind in ("prevalence", "counts")}
    calls = read_mutations(somatic, allow_empty=True).assign(sample=name)
    return tables | {"mutations": with_whole_numbers(joined_mutations(calls, tables))}


def _given_purity(purity: float | str | None, owner: Owner) -> pd.DataFrame:
    if isinstance(purity, str) and len(rows := _own(read_purity(purity), purity, **owner)):
        return rows
    return pd.DataFrame({"sample": [owner["name"]], "purity": purity if isinstance(purity, float) else None})


def _own(
    table: pd.DataFrame, source: str, patient: str, sample: str | None, name: str, shared: list[str]
) -> pd.DataFrame:
    """Return a patient's rows, if any, under this ``name``.

    A file of one sample is theirs whatever it calls it, unless it is ``shared`` with other rows of the sheet.
    """
    names = table["sample"].unique().tolist()
    if sample in names:
        names = [sample]
    elif name != patient and (len(names) > 1 or source in shared):  # One of several tumours goes only by its name.
        names = []
    elif len(names) > 1 or source in shared:
        owners = recode(table.get("patient", table["sample"]), patient_id)
        names = table["sample"][owners == patient_id(patient)].unique().tolist()
        if len(names) > 1 and not all(map(parse_barcode, names)):
            raise InputError(f"{source} has {len(names)} samples of '{patient}'. Name one in the column 'sample'.")
        samples = Registry().identify(names)
        names = [names[position] for position in preference(samples) if samples[position].kind != "normal"][:1]
    if not names:
        logger.warning("%s has no row of '%s'.", source, sample or patient)
    return table[table["sample"].isin(names)].assign(sample=name).drop(columns="patient", errors="ignore")
