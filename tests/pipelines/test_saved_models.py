import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from omics import InputError, read_cohort
from omics.classification import make_classifier
from omics.classification.model import TableModel
from omics.clinical.encoding.encoder import TableEncoder
from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort
from omics.subtyping import Subtyper
from omics.subtyping.paper_features import PaperFeatures
from omics.survival.model import PrognosisModel
from omics.survival.saving import blurred
from pipelines.prognosis import saved_models


@pytest.fixture(scope="module")
def everyone():
    return simulate_cohort(260, features={"mrna": 150, "methylation": 100}, hazard_ratio=4, seed=5)


@pytest.fixture(scope="module")
def saved(everyone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    trained = saved_models.train(everyone.subset(everyone.patients[:130]), folder)
    pd.testing.assert_frame_equal(PrognosisModel.load(folder).predict(everyone), trained.predict(everyone))
    return folder


@pytest.fixture
def model(saved):
    return PrognosisModel.load(saved)


@pytest.fixture
def new(everyone):
    return everyone.subset(everyone.patients[130:])


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def test_one_patient_without_outcomes_gets_the_batch_result(cli, saved, new, tmp_path):
    for name, cohort in {"all": new, "one": replace(new.subset(new.patients[[7]]), endpoints={})}.items():
        write_cohort(cohort, tmp_path / name)
        assert cli("predict", saved, tmp_path / name, "--out", tmp_path / f"{name}.tsv").code == 0
    batch, alone = read(tmp_path / "all.tsv"), read(tmp_path / "one.tsv")
    pd.testing.assert_frame_equal(alone, batch.loc[alone.index], atol=1e-5, check_dtype=False)
    assert (batch["subtype"] == new.clinical["true_subtype"]).mean() > 0.95
    assert batch["risk"].corr(batch["survival_2y"], method="spearman") == pytest.approx(-1)


def test_prediction_does_not_read_the_outcomes(cli, saved, new, tmp_path):
    write_cohort(new, tmp_path / "cohort")
    clinical = read(tmp_path / "cohort/clinical.tsv").assign(**{"OS": "too early", "OS.time": "ongoing"})
    clinical.to_csv(tmp_path / "cohort/clinical.tsv", sep="\t")
    assert cli("predict", saved, tmp_path / "cohort", "--out", tmp_path / "risk.tsv", "--horizon", 100).code == 0
    assert read(tmp_path / "risk.tsv")["survival_100d"].count() == len(new)


def numbers_in(folder):
    with np.load(folder / "arrays.npz") as arrays:
        return np.concatenate([array.ravel() for array in arrays.values() if array.dtype.kind == "f"])


def test_the_published_folder_gives_no_patient_away(tmp_path):
    cohort = simulate_cohort(40, features={"mrna": 60, "methylation": 30})
    PrognosisModel(subtyper=Subtyper(2, method="pca")).fit(cohort).save(tmp_path / "model")
    shutil.copytree(tmp_path / "model", tmp_path / "published")
    assert not any(b"SIM-" in path.read_bytes().replace(b"\0", b"") for path in (tmp_path / "published").iterdir())
    numbers = numbers_in(tmp_path / "published")
    assert np.isin(cohort.outcome("OS")["time"], numbers).sum() <= 1
    assert all(np.isin(layer, numbers.astype("f4")).mean() < 0.01 for layer in cohort.layers.values())
    assert PrognosisModel.load(tmp_path / "published").training_patients(cohort) is None
    assert len(PrognosisModel.load(tmp_path / "model").training_patients(cohort)) == 40
    assert (tmp_path / "model.private.npz").stat().st_mode & 0o077 == 0


def test_format_1_is_rewritten_without_its_marks_and_days(cli, tmp_path):
    old = Path(__file__).parents[1] / "formats/v1"
    assert cli("rewrite", old / "prognosis", "--out", tmp_path / "new").code == 0
    before, after = (PrognosisModel.load(path) for path in (old / "prognosis", tmp_path / "new"))
    days = before.endpoints_["OS"].scores["kaplan_meier"].hazard.times
    assert np.isin(days, numbers_in(tmp_path / "new")).sum() <= 1
    assert "salt" not in (tmp_path / "new/model.json").read_text()
    assert np.array_equal(after.marks_[0].digests, before.marks_[0].digests)
    risks = [one.predict(read_cohort(old / "cohort"))["risk"] for one in (before, after)]
    assert np.abs(risks[0] - risks[1]).max() < 0.05


@pytest.mark.parametrize("name", ["decision_tree", "random_forest", "gradient_boosting", "xgboost", "lightgbm"])
def test_a_threshold_is_no_patients_value_nor_the_mean_of_two(name):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(40, 80, 120), rng.normal(size=120)]).astype("f4")
    trees = make_classifier(name).fit(X, rng.random(120) < X[:, 0] / 100).predictor_
    for column, values in enumerate(X.T.astype(float)):
        thresholds = trees["threshold"][(trees["left"] >= 0) & (trees["feature"] == column)]
        known = (values[:, None] + values).ravel() / 2 if column else values
        assert not np.isclose(thresholds[:, None], known, rtol=2e-7, atol=0).any()


def test_the_papers_ranges_and_a_markers_knee_are_no_patients_values(everyone):
    cohort = replace(everyone[:51], layers={"mrna": np.log1p(everyone.layers["mrna"][:51])}, scales={"mrna": "log"})
    paper, _ = PaperFeatures.fit_transform(cohort)
    values, (low, high) = cohort.layers["mrna"][paper.features["mrna"]], paper.ranges["mrna"]
    assert high == pytest.approx(np.sort(values, axis=0)[-5:].mean(axis=0))
    assert ((values < low) | (values > high)).any(axis=1).mean() > 0.9  # Or lying inside would show a member.
    marker = np.random.default_rng(0).lognormal(0, 2, 41)
    [knee] = TableEncoder(unskew=True).fit(marker[:, None]).knees_
    assert knee == pytest.approx(np.quantile(marker, 0.25), rel=0.05)
    assert knee not in marker


def test_no_voter_of_the_consensus_is_one_patient():
    cohort = simulate_cohort(50, features={"mrna": 300}, seed=1)
    fitted = Subtyper(4, method="pca").fit(cohort)
    codes = fitted.encoders_(fitted.features_.transform(cohort).values) @ fitted.consensus_.axes
    assert np.abs(fitted.consensus_.voters[..., None, :] - codes[:, None, None]).max(axis=-1).min() > 1e-3


def test_rounded_ranges_keep_their_scale():
    ranges = {"mrna": np.array([[3.217, 0], [11.93, 7013]]), "methylation": np.array([[0.0], [1]])}
    rounded = blurred({"ranges": ranges, "basis": np.ones(3)}, 50)["ranges"]
    assert (rounded["mrna"].tolist(), rounded["methylation"].tolist()) == ([[3, 0], [12, 7168]], [[0], [1]])


@pytest.mark.parametrize("name", ["gradient_boosting", "decision_tree", "logistic", "network", "knn", "svm"])
def test_a_classifier_of_format_1_is_rewritten_unless_it_needs_rows(cli, tmp_path, name):
    old = Path(__file__).parents[1] / "formats/v1"
    result = cli("rewrite", old / name, "--out", tmp_path / "new")
    if name in ("knn", "svm"):
        assert (result.code, "holds patients' rows" in result.err) == (2, True)
        return
    table, (before, after) = read(old / "table.tsv"), map(TableModel.load, (old / name, tmp_path / "new"))
    assert np.abs(before.probability(table) - after.probability(table)).mean() < 0.02
    assert not (after.classifier.predictor_.get("threshold", np.zeros(1)) * 32 % 1).any()
    assert before.encoder.knees_.max() != after.encoder.knees_.max()


def test_features_are_matched_by_name_and_may_be_missing(model, new):
    expected, mrna = model.predict(new), new.layers["mrna"]
    shuffled = replace(new, layers=new.layers | {"mrna": mrna.iloc[::-1, ::-1]})
    pd.testing.assert_frame_equal(model.predict(shuffled), expected, atol=1e-5)
    fewer = replace(new, layers=new.layers | {"mrna": mrna.iloc[:, 20:]})
    assert model.predict(fewer)["risk"].corr(expected["risk"]) > 0.97
    assert "130 of the model's 150" in model.matched(fewer).notes[0]
    assert set(model.predict(replace(new, layers={"mrna": mrna}))["layers"]) == {"mrna"}
    with pytest.raises(InputError, match="of the model's mrna features"):
        model.predict(replace(new, layers={"mrna": mrna.iloc[:, :4]}))
    assert "everyone: stage" in " ".join(model.matched(replace(new, clinical=new.clinical.drop(columns="stage"))).notes)


def test_a_layer_that_cannot_be_ranked_is_refused_on_another_scale_until_adapted(everyone, new):
    def imaged(cohort, gain=1):
        return replace(cohort, layers={"radiomics": cohort.layers["mrna"] * gain}, scales={"radiomics": "other"})

    model = PrognosisModel(["OS"], subtyper=Subtyper(2, method="pca")).fit(imaged(everyone[slice(130)]))
    with pytest.raises(InputError, match="`adapt`"):
        model.predict(imaged(new, 50))
    assert model.predict(imaged(new, 50), adapt=True)["risk"].corr(model.predict(imaged(new))["risk"]) > 0.98
    mixed = model.predict(imaged(new, np.where(np.arange(130) < 20, 50, 1)[:, None]))
    assert (mixed["layers"] == "none").tolist() == (mixed["remark"] != "").tolist() == [True] * 20 + [False] * 110


def test_a_model_of_z_scores_ranks_patients_on_another_scale(everyone, new):
    mrna = everyone.layers["mrna"][:130]
    training = replace(
        everyone[slice(130)], layers={"mrna": (mrna - mrna.mean()) / mrna.std()}, scales={"mrna": "zscore"}
    )
    table = PrognosisModel(["OS"], subtyper=Subtyper(2, method="pca")).fit(training).predict(new)
    assert abs(table["omics_risk"].corr(new.clinical["true_subtype"].astype(float))) > 0.8
    assert table["survival_1y"].isna().all()


def test_validation_leaves_out_training_patients(cli, saved, everyone, tmp_path):
    write_cohort(everyone.subset(everyone.patients[100:]), tmp_path / "cohort")
    assert cli("validate", saved, tmp_path / "cohort", "--out", tmp_path / "out", "--endpoint", "os").code == 0
    assert list(read(tmp_path / "out/exclusions.tsv").index) == list(everyone.patients[100:130])
    metrics = read(tmp_path / "out/metrics.tsv").set_index("model")
    assert (metrics["patients"] == 130).all()
    assert metrics.loc["integrated_cox", "c_index_gain_lower"] > 0
    assert read(tmp_path / "out/groups.tsv")["hazard_ratio"].gt(2).all()


def test_training_patients_are_known_by_their_data_too(model, everyone, tmp_path):
    seen = everyone.subset(everyone.patients[:40])
    renamed = replace(
        seen,
        endpoints={},
        clinical=seen.clinical.add_prefix("other-", axis=0),
        layers={name: layer.add_prefix("other-", axis=0) for name, layer in seen.layers.items()},
    )
    assert len(model.training_patients(renamed)) == 40
    strangers = simulate_cohort(40, features={"mrna": 150}, seed=6)  # The same identifiers, in another study.
    assert len(model.training_patients(strangers)) == 0
    with pytest.raises(InputError, match=r"trained on 40 patients of simulated cohort, .* other patients\.$"):
        saved_models.validate(model, seen, tmp_path / "out")


def test_validation_goes_on_without_a_covariate_that_was_never_recorded(model, new, tmp_path):
    icgc_style = new.clinical[["age", "sex"]].set_axis(["donor_age_at_diagnosis", "donor_sex"], axis=1)
    metrics = saved_models.validate(model, replace(new, clinical=icgc_style), tmp_path, endpoints=["OS"])
    assert metrics.set_index("model").loc["integrated_cox", "c_index"] > 0.6
    assert "average for everyone: stage" in (tmp_path / "report.html").read_text()


@pytest.fixture(scope="module")
def clinic(everyone):
    habits = np.resize(["never"] * 30 + ["current"] * 20 + ["former"] * 14 + ["pipe"], 260)
    size = np.random.default_rng(0).uniform(1, 6, 260)
    cohort = replace(everyone, layers={}, clinical=everyone.clinical.assign(smoking=habits, size_cm=size))
    return cohort, PrognosisModel(["OS"], ["age", "sex", "stage", "smoking", "size_cm"]).fit(cohort)


def changed(cohort, **columns):
    return replace(cohort, clinical=cohort.clinical.assign(**columns))


@pytest.mark.parametrize(("column", "value"), [("smoking", "vaping"), ("stage", "T2N1M0"), ("sex", "2"), ("age", 640)])
def test_a_value_that_the_model_cannot_use_is_unknown_and_named(clinic, column, value, caplog):
    cohort, model = clinic
    odd, blank = (changed(cohort, **{column: [cell, *cohort.clinical[column][1:]]}) for cell in (value, None))
    pd.testing.assert_frame_equal(model.predict(odd), model.predict(blank))
    assert f"'{column}' holds '{value}" in caplog.text


@pytest.mark.parametrize(("column", "value"), [("smoking", "Non-smoker"), ("stage", "early"), ("size_cm", 35)])
def test_another_coding_of_a_whole_column_is_refused(clinic, column, value, tmp_path):
    cohort, model = clinic
    model.save(tmp_path)
    for patients in (cohort.patients, cohort.patients[:1]):
        with pytest.raises(InputError, match=f"'{column}' holds '{value}'"):
            PrognosisModel.load(tmp_path).predict(changed(cohort.subset(patients), **{column: value}))
    assert f"everyone: {column}" in " ".join(model.matched(changed(cohort, **{column: value}), strict=False).notes)


def test_other_spellings_give_the_same_prediction(clinic):
    cohort, model = clinic
    stages = {"I": "pStage 1", "II": "Stage-Ⅱ", "III": "AJCC stage III, NOS", "IV": "4"}
    table = cohort.clinical
    other = changed(
        cohort, stage=table["stage"].map(stages), sex=table["sex"].str[0], smoking=table["smoking"].str.title()
    )
    other = replace(other, clinical=other.clinical.rename(columns={"sex": "Gender", "stage": "TNM stage"}))
    pd.testing.assert_frame_equal(model.predict(other), model.predict(cohort))
    assert model.predict(changed(cohort.subset(cohort.patients[:1]), stage="Stage X"))["risk"].notna().all()


def test_an_outcome_under_another_name_is_no_covariate(clinic):
    cohort, outcome = clinic[0], clinic[0].outcome("OS")
    for column in ((outcome["time"] / 30).round(1), np.where(outcome["event"], "lost", "kept")):
        with pytest.raises(InputError, match="'other' is the outcome OS"):
            PrognosisModel(["OS"], ["age", "other"]).fit(changed(cohort, other=column))


def test_validation_stops_where_the_training_follow_up_did(clinic):
    cohort, outcome = clinic[0], clinic[0].outcome("OS")
    early = outcome.assign(time=outcome["time"].clip(upper=400), event=outcome["event"] & (outcome["time"] < 400))
    model = PrognosisModel().fit(replace(cohort, endpoints={"OS": early}))
    follow_up = model.evaluate(cohort).follow_up
    assert (follow_up.horizon, follow_up.times[-1]) == (365, 13 * 30.4375)
    with pytest.raises(InputError, match="longest follow-up in training"):
        model.evaluate(cohort, horizon=730)


def test_a_training_patient_is_recognised_alone(clinic):
    cohort, model = clinic
    assert list(model.training_patients(cohort.subset(cohort.patients[:1]))) == [cohort.patients[0]]


def test_a_shift_between_laboratories_is_named(model, new):
    mrna = new.layers["mrna"]
    shifted = replace(new, layers=new.layers | {"mrna": mrna + np.random.default_rng(0).normal(0, 1, mrna.shape[1])})
    assert ["`adapt`" in " ".join(model.matched(cohort).notes) for cohort in (new, shifted)] == [False, True]


def test_a_row_that_is_mostly_empty_counts_as_a_missing_layer(model, new):
    mrna = new.layers["mrna"].copy()
    mrna.iloc[0, 4:] = np.nan
    holed, lacking = (model.predict(replace(new, layers=new.layers | {"mrna": one})) for one in (mrna, mrna[1:]))
    pd.testing.assert_frame_equal(holed.drop(columns="remark"), lacking.drop(columns="remark"))


@pytest.mark.parametrize(
    "tamper",
    [
        lambda state: state.pop("endpoints"),
        lambda state: state["endpoints"]["OS"]["scores"]["integrated_cox"]["weights"].update(mrna=[1.0]),
        lambda state: state["features"]["layers"].pop("mrna"),
        lambda state: state["features"]["layers"]["mrna"].update(order=[0, 9999]),
        lambda state: state["features"]["covariates"][0].update(kind="os.system"),
    ],
)
def test_parts_that_do_not_fit_are_refused_even_with_a_right_digest(saved, tmp_path, tamper, monkeypatch):
    shutil.copytree(saved, tmp_path, dirs_exist_ok=True)
    description = json.loads((saved / "model.json").read_text())
    monkeypatch.setattr("omics.core.storage._digest", lambda *_: description["sha256"])
    tamper(description["state"])
    (tmp_path / "model.json").write_text(json.dumps(description))
    with pytest.raises(InputError, match="damaged"):
        PrognosisModel.load(tmp_path)


def test_predictions_never_replace_their_input(cli, saved, new, tmp_path):
    write_cohort(new, tmp_path)
    clinical = tmp_path / "clinical.tsv"
    before = clinical.read_bytes()
    for cohort in (tmp_path, clinical):
        assert cli("predict", saved, cohort, "--out", clinical).code == 2
    assert clinical.read_bytes() == before
