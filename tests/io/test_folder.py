from dataclasses import replace

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from omics import Cohort, InputError, read_cohort
from omics.io.folder import write_cohort
from omics.io.formats.h5mu import from_mudata, write_h5mu
from omics.simulation import simulate_cohort


def through_folder(cohort, tmp_path):
    write_cohort(cohort, tmp_path / "written")
    return read_cohort(tmp_path / "written")


def through_h5mu(cohort, tmp_path):
    write_h5mu(cohort, tmp_path / "c.h5mu", results={"subtypes": pd.DataFrame({"patient": ["a"], "subtype": [1]})})
    return read_cohort(tmp_path / "c.h5mu")


def assert_same(read, cohort):
    assert (read.name, read.simulated, read.scales) == (cohort.name, cohort.simulated, cohort.scales)
    assert list(read.patients) == sorted(cohort.patients)
    for part in ("layers", "endpoints", "normals"):
        assert getattr(read, part).keys() == getattr(cohort, part).keys()
        for name, table in getattr(cohort, part).items():
            pd.testing.assert_frame_equal(getattr(read, part)[name], table.sort_index(), check_names=False)
    for part in ("mutations", "purity", "segments"):
        if (table := getattr(cohort, part)) is not None:
            pd.testing.assert_frame_equal(
                getattr(read, part)[table.columns], table.reset_index(drop=True), check_dtype=False
            )


@pytest.mark.parametrize("through", [through_folder, through_h5mu])
def test_a_simulated_cohort_comes_back_labelled(tmp_path, through):
    cohort = simulate_cohort(20)
    extra = pd.DataFrame({"volume": np.arange(20, dtype=np.float32)}, cohort.patients)
    cohort = replace(
        cohort,
        layers=cohort.layers | {"radiomics": extra},
        scales=cohort.scales | {"radiomics": "linear"},
        normals={"mrna": cohort.layers["mrna"].iloc[:2].set_axis(["normal 1", "normal 2"])},
    )
    read = through(cohort, tmp_path)
    assert read.simulated
    assert_same(read, cohort)


@pytest.mark.parametrize("through", [through_folder, through_h5mu])
def test_a_real_cohort_comes_back(shared, tmp_path, through):
    cohort = read_cohort(shared / "cohorts" / "tcga_acc")
    read = through(cohort, tmp_path)
    assert_same(read, cohort)
    pd.testing.assert_frame_equal(read.samples, cohort.samples)
    baseline = cohort.clinical.loc[:, :"residual_tumor"]
    pd.testing.assert_frame_equal(read.clinical[baseline.columns], baseline, check_dtype=False)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mudata_and_anndata_from_other_tools(tmp_path):
    obs = pd.DataFrame({"OS": [1, 0], "OS.time": [5, 9]}, ["TCGA-ZZ-0001-01A", "TCGA-ZZ-0002-01A"])
    rna = anndata.AnnData(sparse.csr_matrix([[1.0, 0.0], [3.0, 4.0]]), obs=obs, var=pd.DataFrame(index=["A", "B"]))
    meth = anndata.AnnData(pd.DataFrame({"cg00000001": [0.5]}, ["TCGA-ZZ-0002-01A"]))
    cohort = from_mudata(mudata.MuData({"rna": rna, "meth": meth}))
    assert cohort.scales == {"mrna": "counts", "methylation": "beta"}
    assert cohort.outcome("OS")["time"].to_dict() == {"TCGA-ZZ-0001": 5, "TCGA-ZZ-0002": 9}
    rna.write_h5ad(tmp_path / "rna.h5ad")
    assert read_cohort(tmp_path / "rna.h5ad").layers["mrna"].to_dict("list") == {"A": [1, 3], "B": [0, 4]}


def test_a_damaged_h5mu_is_refused(write):
    with pytest.raises(InputError, match="truncated"):
        read_cohort(write("c.h5mu", b"\x89HDF\r\n\x1a\n"))


@pytest.mark.parametrize("through", [through_folder, through_h5mu])
def test_hostile_names_stay_names(tmp_path, through):
    names = ["=cmd()", "../up", "a/b", "a_b", "clinical", "<b>'x\"", "-rf", "_index", ".", "a\tb", "q()); #"]
    patients = pd.Index(sorted(names), name="patient")
    layer = pd.DataFrame(np.eye(len(names), dtype=np.float32), patients, [f"{name}!" for name in names])
    cohort = Cohort(
        pd.DataFrame({name: [f"{name} {n}" for n in range(len(names))] for name in names if name != "a_b"}, patients),
        dict.fromkeys(names, layer),
        dict.fromkeys(names, "other"),
    )
    read = through(cohort, tmp_path / "inner")
    assert_same(read, cohort)
    pd.testing.assert_frame_equal(read.clinical, cohort.clinical)
    assert len([*tmp_path.glob("*"), *tmp_path.glob("*/*")]) == 2
