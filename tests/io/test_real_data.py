"""Real files, against the counts that their sources state and against pandas."""

import numpy as np
import pandas as pd
import pytest

from omics import InputError, read_cohort
from omics.io.flagged import PAAD_SET_ASIDE
from omics.io.read import read_as_recorded
from pipelines.cohorts import inspect_cohort

PAAD = (
    "gdc/clinical_2025_paad/clinical.project-tcga-paad.2025-03-05.tar.gz",
    "cbioportal/paad_tcga/data_clinical_patient.txt",
    "tcga_cdr/TCGA-CDR-SupplementalTableS1.xlsx",
)
# Patients with every layer and a survival record, their deaths, and the scales of mRNA, miRNA and methylation.
COHORTS = {
    "tcga_paad": (165, 89, "zscore log beta"),
    "tcga_paad_81": (81, 48, "log log beta"),
    "tcga_blca": (368, 166, "zscore zscore beta"),
    "tcga_lihc": (332, 115, "zscore beta"),
    "tcga_acc": (78, 27, "linear counts beta"),
    "tcga_gbm": (63, 61, "log log beta"),
}
# Patients, then the features of the one layer, or the patients and deaths of OS, or the rows of a genomic table.
FILES = {
    "data_expression_median.txt": (526, "mrna", 6),
    "data_methylation_hm27.txt": (311, "methylation", 8),
    "coad_cptac_2019.data_expression_miRNA.txt": (105, "mirna", 199),
    "paad_tcga_pan_can_atlas_2018.unmapped_methylation_hm27.txt": (183, "methylation", 49),
    "01521666-*.htseq.counts.gz": (1, "mrna", 60483),
    "00515d99-*/mirnas.quantification.txt": (1, "mirna", 1881),
    "jhu-usc.edu_*": (1, "methylation", 31),
    "gdc_fixture.*": (1, "mrna", 96),
    "paad_cptac_2021.data_mutations.maf": (8, "mutations", 299),
    "simple_somatic_mutation.*": (3, "mutations", 72),
    "data_cna_hg19.seg": (3, "segments", 299),
    "prad_tcga_*": (204, "OS", (204, 1)),
    "clinical_2020/clinical.tsv": (43, "OS", (43, 43)),
    "clinical_2025-12_lihc/clinical.tsv": (26, "OS", (26, 6)),
    "donor.PACA-AU.tsv": (461, "OS", (455, 289)),
    "PACA-CA/donor.tsv": (234, "OS", (186, 152)),
    "TCGA-LUAD.survival.tsv": (509, "OS", (509, 183)),
}


@pytest.mark.parametrize("name", COHORTS)
def test_shared_cohorts_have_their_stated_patients_and_values(shared, name):
    cohort = read_as_recorded(shared / "cohorts" / name)
    outcome = cohort.outcome("OS")
    for layer in cohort.layers.values():
        outcome = outcome[outcome.index.isin(layer.index)]
    assert (len(outcome), outcome["event"].sum(), " ".join(cohort.scales.values())) == COHORTS[name]
    theirs = pd.read_csv(shared / "cohorts" / name / "mrna.tsv.gz", sep="\t", index_col=0).T
    np.testing.assert_allclose(cohort.layers["mrna"].loc[theirs.index.str[:12], theirs.columns], theirs, rtol=1e-6)


def test_the_patients_that_tcga_set_aside(shared):
    published = pd.read_csv(shared / "cohorts/paad_extras/excluded_by_tcga_2017.tsv.gz", sep="\t", index_col=0)
    assert PAAD_SET_ASIDE.keys() == {*published.index}
    neuroendocrine = published.index[published["Pathology Exclusion"].str.lower() == "neuroendocrine"]
    assert {patient for patient, why in PAAD_SET_ASIDE.items() if "neuroendocrine" in why} == {*neuroendocrine}
    cohort = read_cohort(shared / "cohorts/tcga_paad")
    assert {*cohort.exclusions.loc[cohort.exclusions["scope"] == "cohort", "patient"]} == {*published.index}
    assert len(cohort) == 185 - 28


def test_every_file_is_read_or_refused_with_its_cause(shared):
    refused = {}
    for path in (shared / "formats").rglob("*.*"):
        try:
            assert path.is_dir() or inspect_cohort(path)["patients"] > 0
        except InputError as error:
            refused[path.name] = next(
                (cause for cause in ("no rows", "files are absent") if cause in str(error)), error
            )
    assert refused == {
        **dict.fromkeys(["exp_seq.tsv", "ssm_open.tsv"], "no rows"),
        **dict.fromkeys(["gdc_sample_sheet.2020-04-16.tsv", "gdc_sample_sheet.new_columns.tsv"], "files are absent"),
    }


@pytest.mark.parametrize("pattern", FILES)
def test_lone_files(shared, pattern):
    [path] = (shared / "formats").rglob(pattern)
    summary = inspect_cohort(path)
    found = [(name, layer["features"]) for name, layer in summary["layers"].items()]
    found += [(name, summary[name]["rows"]) for name in ("mutations", "segments") if name in summary]
    found += [(name, (end["patients"], end["events"])) for name, end in summary["endpoints"].items() if name == "OS"]
    assert [(summary["patients"], *part) for part in found] == [FILES[pattern]]


def test_paad_outcomes_agree_between_the_three_sources_but_for_one_death(shared, write):
    gdc, cbioportal, cdr = (read_cohort(shared / "formats" / name, keep_flagged=True) for name in PAAD)
    patients = gdc.outcome("OS").index
    for other in (cbioportal, cdr):
        difference = other.outcome("OS").loc[patients].astype(float) - gdc.outcome("OS").astype(float)
        assert not difference["event"].any()
        assert difference["time"][difference["time"].abs() > 0.5].round().to_dict() == {"TCGA-H6-A45N": 24}
    together = read_cohort(write("paad.yaml", f"clinical: {[str(shared / 'formats' / name) for name in PAAD]}"))
    assert set(together.conflicts.query("endpoint == 'OS'")["patient"]) == {"TCGA-H6-A45N"}


def test_the_whole_cdr_serves_one_project(shared, write):
    layer = shared / "cohorts/tcga_paad/mirna.tsv.gz"
    summary = inspect_cohort(write("c.yaml", f"clinical: {shared / 'formats' / PAAD[2]}\nmirna: {layer}"))
    counts = {name: (end["patients"], end["events"]) for name, end in summary["endpoints"].items()}
    assert counts == {"OS": (185, 100), "DFI": (69, 23), "DSS": (178, 79), "PFI": (185, 110)}
    assert summary["patients_used"] + sum(row["scope"] == "cohort" for row in summary["exclusions"]) == 11160


def test_a_real_sample_sheet_with_real_counts_and_clinical_data(shared, write):
    gdc = shared / "formats" / "gdc"
    sheet = write("gdc_sample_sheet.tsv", (gdc / "sample_sheets/gdc_sample_sheet.2020-04-16.tsv").read_bytes())
    write("clinical.cart.2020-04-16/clinical.tsv", (gdc / "clinical_2020/clinical.tsv").read_bytes())
    rows = pd.read_csv(sheet, sep="\t").head(2)
    counts = sorted((gdc / "htseq_counts").iterdir())
    for identifier, name, path in zip(rows["File ID"], rows["File Name"], counts, strict=True):
        write(f"{identifier}/{name}", path.read_bytes())
    cohort = read_cohort(sheet.parent)
    assert cohort.layers["mrna"].loc[rows["Case ID"], "ENSG00000000003.13"].tolist() == [4782, 6290]
    assert (len(cohort), len(cohort.outcome("OS")), cohort.scales) == (43, 43, {"mrna": "counts"})
    assert cohort.exclusions["reason"].str.endswith("is absent").sum() == 48


@pytest.mark.parametrize(
    ("portal", "layer", "shape"), [("xena", "mirna", (240, 2048)), ("gdc_star_counts", "mrna", (1, 60_660))]
)
def test_whole_downloads(shared, portal, layer, shape):
    assert read_as_recorded(shared / "downloads" / portal).layers[layer].shape == shape
