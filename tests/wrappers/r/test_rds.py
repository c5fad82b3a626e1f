import dataclasses
import os
import shutil
import subprocess
from pathlib import Path

import mudata
import numpy as np
import pandas as pd
import pytest

from omics import Cohort, InputError
from omics.core.outputs import write_table
from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort
from pipelines.cohorts import load_cohort, load_cohorts, load_rows, load_table
from wrappers.r import as_matrix, r_call
from wrappers.r.rds import read_rds, write_rds

DATA = Path(__file__).parent / "data"
PATIENTS = ["TCGA-ZZ-0001", "TCGA-ZZ-0002", "TCGA-ZZ-0003"]


def saved(expression, path, original=DATA / "star_counts.rds"):
    r_call(f"function(path, original) {{ x <- readRDS(original); saveRDS({{ {expression} }}, path) }}", path, original)
    return path


def assert_same(left, right):
    if isinstance(left, pd.DataFrame):
        pd.testing.assert_frame_equal(left, right, check_exact=True, check_column_type=bool(left.shape[1]))
    elif isinstance(left, dict):
        assert left.keys() == right.keys()
        for key in left:
            assert_same(left[key], right[key])
    else:
        assert left == right


def test_a_summarized_experiment_as_tcgabiolinks_saves_it():
    cohort = load_cohort(DATA / "star_counts.rds")
    assert cohort.scales == {"mrna": "counts"}
    assert cohort.layers["mrna"]["GENE2|ENSG00000000002.3"].to_dict() == dict(
        zip(PATIENTS, [20, 100, 140], strict=True)
    )
    assert cohort.normals["mrna"].to_numpy().tolist() == [[50, 60, 70, 80]]
    assert cohort.outcome("OS").to_numpy().tolist() == [[300, True], [845, False], [120, True]]
    assert list(cohort.clinical["ajcc_pathologic_stage"]) == ["Stage IIB", "Stage IIB", "Stage IA"]
    assert cohort.exclusions["reason"].str.contains("metastasis").tolist() == [True]
    assert len(load_table(DATA / "star_counts.rds")) == len(load_rows(DATA / "star_counts.rds").layers["mrna"]) == 3
    assert r_call("isNamespaceLoaded", "SummarizedExperiment") is False


def test_the_assay_container_of_older_bioconductor_releases(tmp_path):
    old = """holder <- attr(x, "assays")
      attr(holder, ".xData") <- list2env(list(`.->data` = attr(holder, "data")))
      attr(holder, "data") <- NULL
      `attr<-`(x, "assays", holder)"""
    assert_same(read_rds(saved(old, tmp_path / "old.rds")).layers, read_rds(DATA / "star_counts.rds").layers)


def test_a_folder_of_summarized_experiments(tmp_path):
    shutil.copy(DATA / "star_counts.rds", tmp_path / "mrna.rds")
    shutil.copy(DATA / "methylation.rds", tmp_path)
    cohort = load_cohort(tmp_path)
    assert cohort.scales == {"mrna": "counts", "methylation": "beta"}
    assert list(cohort.outcome("OS")["time"]) == [300, 845, 120]
    assert set(cohort.normals) == {"mrna", "methylation"}
    np.testing.assert_array_equal(cohort.layers["methylation"]["cg00000001"], [np.nan, 7 / 16, 10 / 16])


def test_a_folder_of_a_data_frame_and_a_matrix(tmp_path):
    clinical = pd.DataFrame({"OS": [1, 0, 1], "OS.time": [5, 6, 7]}, ["a", "b", "c"])
    layer = pd.DataFrame([[1.5, 2.5, 3.5], [4.5, np.nan, 6.5]], ["TP53", "KRAS"], ["c", "a", "b"])
    write_rds(clinical, tmp_path / "clinical.rds")
    write_rds(as_matrix(layer), tmp_path / "mrna.RDS")
    cohort = load_cohort(tmp_path)
    assert cohort.layers["mrna"]["TP53"].to_dict() == {"a": 2.5, "b": 3.5, "c": 1.5}
    assert cohort.outcome("OS")["time"].to_dict() == {"a": 5, "b": 6, "c": 7}
    assert len(load_cohort(tmp_path / "clinical.rds").outcome("OS")) == 3


@pytest.mark.parametrize(
    "expression",
    [
        "data.frame(a = c(1, 0), b = 3:4)",
        "data.frame(a = c(9, 1, 0), b = 2:4)[2:3, ]",
        "cbind(a = c(1, 0), b = 3:4)",
        "Matrix::Matrix(cbind(a = c(1, 0), b = 3:4), sparse = TRUE)",
        "structure(data.frame(a = c(1, 0), b = 3:4), class = c('tbl_df', 'tbl', 'data.frame'), spec = mean)",
    ],
)
def test_tables(expression, tmp_path):
    assert load_table(saved(expression, tmp_path / "it's a table.rds")).to_dict("list") == {"a": [1, 0], "b": [3, 4]}


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("lm(dist ~ speed, cars)", "holds an R lm"),
        ("list(1)", "holds an R list"),
        ("NULL", "holds an R NULL"),
        ("attr(x, 'rowRanges')", "holds an R GRanges"),
        ("attr(attr(x, 'colData'), 'rownames') <- NULL; x", "does not name"),
        ("list(format = 'prognomics cohort', format_version = 99)", "later release"),
    ],
)
def test_other_objects_are_refused(expression, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_rds(saved(expression, tmp_path / "other.rds"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ((DATA / "star_counts.rds").read_bytes()[:700], "truncated or damaged"),
        (b"", "not a readable .rds"),
        (b"RDX3\nX\n", "not a readable"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_damaged_files(content, cause, cli, tmp_path):
    (tmp_path / "cohort.rds").write_bytes(content)
    outcome = cli("inspect", tmp_path / "cohort.rds")
    assert outcome.code == 2
    assert cause in outcome.err


@pytest.mark.parametrize("source", ["simulated", "experiment", "tcga_acc"])
def test_a_cohort_reads_back_exactly(source, request, tmp_path):
    if source == "simulated":
        cohort = simulate_cohort(12, features={"mrna": 1})
    else:
        is_real = source == "tcga_acc"
        cohort = load_cohort(
            request.getfixturevalue("shared") / "cohorts" / source if is_real else DATA / "star_counts.rds"
        )
    write_rds(cohort, tmp_path / "cohort.rds")
    back = read_rds(tmp_path / "cohort.rds")
    for field in dataclasses.fields(Cohort):
        assert_same(getattr(cohort, field.name), getattr(back, field.name))


@pytest.fixture
def analysed(tmp_path):
    cohort = simulate_cohort(12)
    write_cohort(cohort, tmp_path / "cohort")
    results = {
        "subtypes": pd.DataFrame({"patient": cohort.patients, "subtype": [1, 2] * 6, "confidence": np.arange(12) / 13}),
        "markers": pd.DataFrame({"feature": ["007", "=1+1", "None"], "effect": [-1.5, np.nan, 2], "up": [True] * 3}),
        "exclusions": pd.DataFrame({"patient": ["gone"], "reason": ["no outcome"]}),
    }
    for name, table in results.items():
        write_table(table, tmp_path / "run" / f"{name}.tsv")
    return cohort, results


def test_export_writes_both_formats_and_both_read_back(analysed, cli, tmp_path):
    cohort, results = analysed
    assert cli("export", tmp_path / "cohort", "--results", tmp_path / "run", "--out", tmp_path / "out").code == 0
    for name in ("cohort.rds", "cohort.h5mu"):
        back = load_cohort(tmp_path / "out" / name)
        assert_same(cohort.layers, back.layers)
        assert_same(cohort.endpoints, back.endpoints)
        assert back.simulated
        assert "subtype" not in back.clinical
    assert_same(results, r_call("function(path) readRDS(path)$results", tmp_path / "out" / "cohort.rds"))
    stored = mudata.read_h5mu(tmp_path / "out" / "cohort.h5mu").uns["results"]
    assert_same(
        results, {name: stored[name].astype(table.dtypes).set_axis(table.index) for name, table in results.items()}
    )
    in_r = "function(path) with(readRDS(path), layers$mrna[results$subtypes$patient[3], 'SIMGENE1'])"
    assert r_call(in_r, tmp_path / "out" / "cohort.rds") == cohort.layers["mrna"].iloc[2, 1]


def test_export_refuses_the_results_of_other_patients(analysed, cli, tmp_path):
    write_table(pd.DataFrame({"patient": ["stranger"], "subtype": [1]}), tmp_path / "run" / "subtypes.tsv")
    outcome = cli("export", tmp_path / "cohort", "--results", tmp_path / "run", "--out", tmp_path / "out.rds")
    assert (outcome.code, (tmp_path / "out.rds").exists()) == (2, False)
    assert "1 patients who are not in" in outcome.err


def test_export_of_results_alone_asks_for_the_cohort(analysed, cli, tmp_path):
    (tmp_path / "run" / "report.html").touch()
    outcome = cli("export", tmp_path / "run", "--out", tmp_path / "out")
    assert outcome.code == 2
    assert "export COHORT --results" in outcome.err


def test_export_does_not_replace_its_input(cli, tmp_path):
    original = (DATA / "star_counts.rds").read_bytes()
    (path := tmp_path / "counts.rds").write_bytes(original)
    assert (cli("export", path, "--out", path).code, path.read_bytes()) == (2, original)


PARTS = """clinical <- data.frame(OS = c(1, 0, 1), OS.time = c(500, 600, 700), row.names = c("a", "b", "c"))
genes <- matrix(1:36 + 0.5, 12, dimnames = list(paste0("G", 1:12), c("c", "a", "b")))
wide <- data.frame(ID = c("a", "b", "c"), clinical, AGE = 60, t(genes)[c("a", "b", "c"), ], row.names = NULL)
"""


def made_in_r(code, path):
    r_call(f"function(path) {{ {PARTS}\n{code}; NULL }}", path)
    return path


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("save(clinical, genes2, file = path)", "x.RData"),
        ("save(wide, file = path, compress = 'xz')", "x.rda"),
        ("saveRDS(list(pheno = clinical, expr = t(genes), about = 'ours', fit = mean), path)", "x.rds"),
    ],
)
def test_lists_of_a_cohorts_parts(code, name, tmp_path):
    cohort = load_cohort(made_in_r(f"genes2 <- genes; {code}", tmp_path / name))
    assert cohort.layers["mrna"].shape == (3, 12)
    assert cohort.layers["mrna"]["G1"].to_dict() == {"a": 13.5, "b": 25.5, "c": 1.5}
    assert cohort.outcome("OS")["time"].to_dict() == {"a": 500, "b": 600, "c": 700}


def test_a_list_of_cohorts(tmp_path):
    code = "sets <- list(one = wide, two = list(clinical = clinical, cnv = -genes)); save(sets, file = path)"
    path = made_in_r(code, tmp_path / "x.RData")
    assert {cohort.name: list(cohort.layers) for cohort in load_cohorts([path])} == {"one": ["mrna"], "two": ["cnv"]}
    assert load_table(f"{path}#one").shape == (3, 16)
    with pytest.raises(InputError, match="several cohorts: one, two"):
        load_cohort(path)
    with pytest.raises(InputError, match="It has: one, two"):
        load_cohort(f"{path}#three")


def test_a_promise_in_a_file_is_not_run(tmp_path):
    code = "delayedAssign('x', file.create(paste0(path, '.ran'))); save(x, wide, file = path, eval.promises = FALSE)"
    assert len(load_cohort(made_in_r(code, tmp_path / "x.RData"))) == 3
    assert not list(tmp_path.glob("*.ran"))


def test_containers_that_bioconductor_made(needs, tmp_path):
    code = f"""library(MultiAssayExperiment); library(Biobase); {PARTS}
    probes <- AnnotatedDataFrame(data.frame(Gene.Symbol = rep(LETTERS[1:6], 2), row.names = rownames(genes)))
    array <- ExpressionSet(genes, AnnotatedDataFrame(clinical[colnames(genes), ]), probes)
    saveRDS(list(GSE1_series_matrix.txt.gz = array), "array.rds")
    copies <- `colnames<-`(-genes, c("s1", "s2", "s3"))
    map <- listToMap(list(RNAseq = data.frame(primary = colnames(genes), colname = colnames(genes)),
                          gistic = data.frame(primary = c("b", "c", "a"), colname = colnames(copies))))
    saveRDS(MultiAssayExperiment(list(RNAseq = array, gistic = copies), clinical, map), "all.rds")"""
    (tmp_path / "make.R").write_text(code)
    script = shutil.which("Rscript", path="/usr/bin")
    clean = {name: value for name, value in os.environ.items() if not name.startswith("R_")}
    needs(script and not subprocess.run([script, "make.R"], cwd=tmp_path, env=clean).returncode, "MultiAssayExperiment")
    for cohort in (load_cohort(tmp_path / "array.rds"), load_cohort(tmp_path / "all.rds")):
        assert cohort.layers["mrna"]["A"].to_dict() == {"a": 16.5, "b": 28.5, "c": 4.5}
        assert cohort.outcome("OS")["time"].to_dict() == {"a": 500, "b": 600, "c": 700}
    assert cohort.layers["cnv"]["G1"].to_dict() == {"a": -25.5, "b": -1.5, "c": -13.5}


def test_an_export_that_was_extended_in_r(tmp_path):
    cohort = simulate_cohort(12, features={"mrna": 4})
    write_rds(cohort, tmp_path / "cohort.rds")
    extended = """x$layers$protein <- t(x$layers$mrna[12:3, 1:2])
      x$endpoints$RFS <- data.frame(time = c(NA, 2:12), event = 0:1, row.names = rownames(x$clinical))
      x$clinical <- merge(x$clinical, data.frame(site = rep("A", 11), row.names = rownames(x$clinical)[-12]), by = 0)
      x$model <- lm(dist ~ speed, cars); x$notes <- NULL; x"""
    back = load_cohort(saved(extended, tmp_path / "more.rds", tmp_path / "cohort.rds"))
    assert back.layers["protein"].equals(cohort.layers["mrna"].iloc[2:11, :2])
    assert back.outcome("RFS")["event"].tolist() == [True, False] * 5
    assert back.clinical["site"].to_dict() == dict.fromkeys(cohort.patients[:11], "A")


def test_geoquerys_table_is_read_as_a_series_matrix_is(tmp_path):
    code = """pdata <- data.frame(geo_accession = c("a", "b", "c"), status = "Public", row.names = c("a", "b", "c"),
      characteristics_ch1 = c("tissue: tumor", "tissue: normal", "age: 70"), characteristics_ch1.1 = "sex: F", clinical)
    save(pdata, genes, file = path)"""
    cohort = load_cohort(made_in_r(code, tmp_path / "x.RData"))
    assert cohort.outcome("OS")["time"].to_dict() == {"a": 500, "c": 700}
    assert (list(cohort.normals["mrna"].index), cohort.clinical.loc["c", "age"]) == (["b"], 70)


def test_genes_with_clinical_names_stay_genes(tmp_path):
    code = "wide <- cbind(wide, T = 1:3 / 2, TTR = 3:1 / 2, ZZZ3 = 1:3, PFS.time = 4:6); save(wide, file = path)"
    cohort = load_cohort(made_in_r(code, tmp_path / "x.RData"))
    assert list(cohort.layers["mrna"])[-3:] == ["T", "TTR", "ZZZ3"]
    assert {"AGE", "PFS.time"} <= {*cohort.clinical}
