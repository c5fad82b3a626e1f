import numpy as np
import pandas as pd
import pytest

from omics import InputError, read_cohort
from omics.clinical.covariates import Covariate, choose_covariates, covariate_table, readable_clinical
from omics.clinical.encoding.encoder import TableEncoder


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        (
            "stage",
            ["Stage I", "stage iib", "IV", "3", "Stage IIIC", "Stage X"],
            [1, 2 + 1 / 3, 4, 3, 3 + 2 / 3, np.nan],
        ),
        ("grade", ["G2", "High Grade", "Grade III", "GX", "poorly differentiated"], [2, 3, 3, np.nan, 3]),
        ("sex", ["MALE", "f", "Female ", "M"], [1, 0, 0, 1]),
        ("age", [61, "90+", 21915, "45 years"], [61, 90, 60, 45]),
        ("age", [61, 70, 55, 640, 99999], [61, 70, 55, np.nan, np.nan]),
        ("age", [73.05, 730.5, 3652.5], [0.2, 2, 10]),
    ],
)
def test_values_as_people_write_them(kind, cells, expected):
    values = Covariate("x", kind).values(pd.DataFrame({"x": cells}))
    assert values.tolist() == pytest.approx(expected, nan_ok=True)


def test_only_baseline_variables_are_default(shared):
    clinical = read_cohort(shared / "cohorts/tcga_paad").clinical
    default, notes = choose_covariates(clinical)
    assert [covariate.name for covariate in default] == ["age", "sex", "stage", "grade", "residual_tumor"]
    assert not notes
    paper, notes = choose_covariates(clinical, preset="paper")
    assert len(paper) == 9
    assert any("TREATMENT_OUTCOME_FIRST_COURSE" in note for note in notes)


def test_named_covariates():
    clinical = pd.DataFrame(
        {"Gender": ["m", "f"] * 20, "centre": "A", "OS.time": range(40), "id": [f"x{i}" for i in range(40)]}
    )
    chosen, notes = choose_covariates(clinical, ["sex", "CENTRE"])
    assert chosen == [Covariate("Gender", "sex")]
    assert notes == ["The covariate 'centre' is left out: it is constant."]
    for name, message in {"OS.time": "is an outcome", "id": "at most 30", "height": "no column 'height'"}.items():
        with pytest.raises(InputError, match=message):
            choose_covariates(clinical, [name])


def test_a_users_own_numbers_stay_numbers():
    clinical = pd.DataFrame({"sex": [0, 1, 1], "age": [-1.2, 0.1, 1.1], "stage": [0.5, 1.5, -2.0]})
    for names in (None, ["age", "sex", "stage"]):
        table = covariate_table(clinical, choose_covariates(clinical, names)[0])
        pd.testing.assert_frame_equal(table, clinical.astype(float), check_like=True)


def test_unknown_values_get_the_training_mean():
    encoder = TableEncoder(reference=True).fit(pd.DataFrame({"x": np.arange(12.0), "site": ["a"] * 7 + ["b"] * 5}))
    new = pd.DataFrame({"x": [np.nan, 5.5], "site": pd.Series([pd.NA, "b"], dtype=object)})
    assert encoder.transform(new) == pytest.approx(np.array([[0, 0], [0, np.sqrt(7 / 5)]]))


@pytest.mark.parametrize("groups", [["<=60", ">60"], ["40-49", "50-59"]])
def test_a_users_own_groups_are_categories(groups):
    clinical = pd.DataFrame({"Age": groups * 10, "TNM stage": ["early", "late"] * 10})
    for names in (None, ["age", "TNM stage"]):
        chosen = choose_covariates(clinical, names)
        assert chosen == ([Covariate("Age", "category"), Covariate("TNM stage", "category")], [])


def test_codes_for_an_unknown_age_are_not_ages():
    clinical = pd.DataFrame({"Age at diagnosis (years)": [61, -99, 999, 70, 55, 48, 66]})
    ages = covariate_table(clinical, choose_covariates(clinical)[0])["age"]
    assert ages.dropna().tolist() == [61, 70, 55, 48, 66]


def test_a_variable_that_the_baseline_lacks_is_named():
    clinical = pd.DataFrame({"age_when_seen": [61, 70], "percentage": [1, 2], "sex": ["m", "f"]})
    (note,) = choose_covariates(clinical)[1]
    assert "'age_when_seen'" in note


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("T", ["T1", "pT2a", "ypT3"], "t_stage"),
        ("pN", ["N0", "N1a", "2"], "n_stage"),
        ("American Joint Committee on Cancer Tumor Stage Code", ["T1", "T2", "T3"], "t_stage"),
        ("Derived AJCC Stage Group, 7th ed (2010+)", ["IA", "IIB", "III"], "stage"),
        ("Pathological TNM stage", ["IA", "IIB", "III"], "stage"),
        ("WHO grade", ["II", "III", "IV"], "grade"),
        ("Fibrosis stage", [1, 2, 3], None),
        ("T", [120.5, 300.2, 45.1], None),
    ],
)
def test_usual_longer_and_shorter_names(name, cells, kind):
    chosen, _ = choose_covariates(pd.DataFrame({name: cells}))
    assert chosen == ([Covariate(name, kind)] if kind else [])


@pytest.mark.parametrize("ages", [[0, 1, 1], [5.1, 6.3, 7.0], [612, 756, 840], [6.3]])
def test_an_age_in_another_unit_is_refused_at_prediction(ages):
    covariates = [Covariate("age", "age")]
    encoder = TableEncoder(reference=True).fit(pd.DataFrame({"age": np.linspace(30, 88, 50)}))
    assert readable_clinical(pd.DataFrame({"age": [19]}), covariates, encoder, [], strict=True)["age"][0] == 19
    with pytest.raises(InputError, match="an age in years"):
        readable_clinical(pd.DataFrame({"age": ages}), covariates, encoder, [], strict=True)


def test_unassessed_nodes_and_carcinoma_in_situ_do_not_hide_t_and_n():
    table = pd.DataFrame({"T": ["Tis", "T2a", "pT3", "T4"], "N": ["N0", "N1a", "N2", "NX"]})
    read = covariate_table(table, choose_covariates(table)[0]).fillna(-1)
    assert read.to_dict("list") == {"t_stage": [0, 2, 3, 4], "n_stage": [0, 1, 2, -1]}


def test_a_stage_under_a_glued_name_is_not_passed_over_in_silence():
    _, notes = choose_covariates(pd.DataFrame({"stageall": [2, 3] * 10, "average": range(20)}))
    assert notes == ["The column 'stageall' is not read as a baseline variable. To use it, name the covariates."]
