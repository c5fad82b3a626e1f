import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from scipy import stats
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from omics.classification import Recipe, prepare_task
from omics.classification.validation import validate_recipe
from omics.io.folder import write_cohort
from omics.io.tables.reader import read_table
from omics.radiomics import add_radiomics, feature_stability
from omics.radiomics.readers import compare_with_readers, reader_scores, weighted_kappa
from omics.radiomics.selection import FeatureSelector, confounding
from omics.simulation import simulate_cohort
from omics.stats.binary import auc
from pipelines.cohorts import load_cohort


def scans(rows, seed):
    """Cases have thicker slices. Contrast tells the disease; Energy, more strongly, only the thickness."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    thickness = np.where(rng.random(rows) < 0.2 + 0.6 * y, 5.0, 1.0)
    noise = {f"original_gldm_Noise{number}": rng.normal(size=rows) for number in range(10)}
    return pd.DataFrame(
        {
            "case": [f"{seed}-{number}" for number in range(rows)],
            "cancer": y,
            "site": rng.choice(["A", "B"], rows),
            "slice_thickness": thickness,
            "volume_ml": 80 + np.sin(np.arange(rows)) + y,
            "R1": (2.5 + 0.5 * y + rng.normal(size=rows)).round().clip(1, 5),
            "R2": (2.5 + 0.5 * y + rng.normal(size=rows)).round().clip(1, 5),
            "original_glcm_Contrast": 2 * y + rng.normal(size=rows),
            "original_firstorder_Energy": -thickness + rng.normal(size=rows),
            **noise,
        }
    )


def test_train_screens_compares_and_stratifies(cli, tmp_path):
    tables = {"train": scans(160, 0), "test": scans(120, 1), "healthy": scans(100, 2)[::2].drop(columns="cancer")}
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    result = cli(
        *("radiomics", "train", tmp_path / "train.csv", "--outcome", "cancer", "--models", "knn,svm", "--trials", 3),
        *("--test", tmp_path / "test.csv", "--controls", tmp_path / "healthy.csv", "--readers", "R1,R2"),
        *("--drop", "original_gldm_Noise0", "--out", tmp_path / "out"),
    )
    assert result.code == 0, result.err
    features, subgroups, ablation, controls, readers = (
        pd.read_csv(tmp_path / f"out/{name}.tsv", sep="\t")
        for name in ("features", "subgroups", "ablation", "controls", "readers")
    )
    energy = features.set_index("feature").loc["original_firstorder_Energy"]
    assert (energy["selected"], energy["confounder_auc"] > 0.95, len(features)) == (False, True, 11)
    assert set(subgroups["stratum"]) == {"A", "B", "< 3", "≥ 3"}
    assert subgroups["rows"].sum() == 240
    assert (ablation["feature"][0], ablation["auc_loss_lower"][0] > 0.2) == ("original_glcm_Contrast", True)
    assert (readers["auc_gain_lower"] > 0).all()
    sizes, tests = (pd.read_csv(tmp_path / f"out/{name}.tsv", sep="\t") for name in ("volumes", "subgroup_tests"))
    cases, others = (tables["train"]["volume_ml"][y::2] for y in (1, 0))
    assert sizes.loc[0, ["cases_mean_ml", "p_value"]].tolist() == pytest.approx(
        [cases.mean(), stats.mannwhitneyu(cases, others).pvalue]
    )
    cli("radiomics", "predict", tmp_path / "out", tmp_path / "test.csv", "--out", tmp_path / "p.tsv")
    is_right = pd.read_csv(tmp_path / "p.tsv", sep="\t")["prediction"] == tables["test"]["cancer"]
    expected = stats.fisher_exact(pd.crosstab(is_right, tables["test"]["site"])).pvalue
    assert tests.set_index(["column", "score"]).loc[("site", "accuracy"), "p_value"] == pytest.approx(expected)
    assert (
        cli("radiomics", "predict", tmp_path / "out", tmp_path / "healthy.csv", "--out", tmp_path / "p.tsv").code == 0
    )
    assert controls["specificity"][0] == pytest.approx(
        1 - pd.read_csv(tmp_path / "p.tsv", sep="\t")["prediction"].mean()
    )


def test_new_scans_are_extracted_as_the_training_ones_were(cli, phantom, save, tmp_path):
    rng, lines = np.random.default_rng(0), ["case,image,mask,label"]
    save(phantom[1], "mask.nii")
    for number in range(40):
        voxels = rng.normal(90, 30 + 3 * (number % 2), sitk.GetArrayFromImage(phantom[0]).shape)
        save(voxels, f"{number}.nii", like=phantom[0])
        lines.append(f"c{number},{number}.nii,mask.nii,{number % 2}")
    sheet, table, model = tmp_path / "cases.csv", tmp_path / "features.tsv", tmp_path / "model"
    sheet.write_text("\n".join(lines))
    assert cli("radiomics", "extract", sheet, "--preset", "paper", "--bin-width", 5, "--out", table).code == 0
    assert cli("radiomics", "train", table, "--models", "logistic", "--preset", "paper", "--out", model).code == 0

    def predict(*inputs):
        result = cli("radiomics", "predict", model, *inputs, "--out", tmp_path / "risk.tsv")
        return result.err if result.code else list(pd.read_csv(tmp_path / "risk.tsv", sep="\t")["probability"])

    expected = predict(table)
    assert "Name its mask" in predict(tmp_path / "3.nii")
    assert "is an input" in predict(tmp_path / "risk.tsv")
    assert predict(sheet, "--cores", 1) == pytest.approx(expected)
    assert predict(tmp_path / "3.nii", tmp_path / "mask.nii") == pytest.approx(expected[3:4])
    assert cli("radiomics", "extract", sheet, "--out", table).code == 0
    assert "Make it alike" in predict(table)


@pytest.mark.parametrize("name", ["Dong2022", "Zhang2024B"])
def test_shuffled_labels_give_chance_on_real_tables(shared, name):
    table = read_table(shared / f"imaging/radiomics_tables/{name}.csv.gz")
    table["Target"] = np.random.default_rng(0).permutation(table["Target"])
    task = prepare_task(table, "Target")
    assert "ID" in task.dropped
    for risk in validate_recipe(task, Recipe(["svm"], select=FeatureSelector())).predictions.values():
        assert auc(task.y, risk) == pytest.approx(0.5, abs=0.12)


def test_harmonisation_finds_what_scanners_hide_and_is_saved_with_the_model(cli, tmp_path):
    table, rng = scans(150, 0).drop(columns="slice_thickness"), np.random.default_rng(0)
    features, scanner = list(table.filter(like="original_")), rng.integers(3, size=150)
    table[features] = table[features].mul(1 + scanner, axis=0).add(9 * scanner, axis=0)
    table.assign(scanner=scanner + 1).to_csv(tmp_path / "t.csv", index=False)
    pd.DataFrame({"feature": features, "stable": ["Energy" not in name for name in features]}).to_csv(
        tmp_path / "icc.csv"
    )
    options = (
        "--models",
        "logistic",
        "--harmonize",
        "scanner",
        "--stability",
        tmp_path / "icc.csv",
        "--outcome",
        "cancer",
    )
    result = cli("radiomics", "train", tmp_path / "t.csv", *options, "--out", tmp_path / "out")
    assert result.code == 0, result.err
    assert pd.read_csv(tmp_path / "out/metrics.tsv", sep="\t")["auc"][0] > 0.88
    assert set(pd.read_csv(tmp_path / "out/features.tsv", sep="\t")["feature"]) == set(features) - {features[1]}
    pd.read_csv(tmp_path / "t.csv")[:3].to_csv(tmp_path / "few.csv", index=False)
    risks = []
    for name in ("t", "few"):
        assert (
            cli("radiomics", "predict", tmp_path / "out", tmp_path / f"{name}.csv", "--out", tmp_path / "p.tsv").code
            == 0
        )
        risks.append(pd.read_csv(tmp_path / "p.tsv", sep="\t")["probability"].tolist())
    assert risks[1] == pytest.approx(risks[0][:3])
    assert all(auc(table["cancer"][scanner != one], np.array(risks[0])[scanner != one]) > 0.88 for one in range(3))


def test_harmonisation_removes_a_signal_that_is_only_the_scanners():
    rng = np.random.default_rng(0)
    scanner = rng.integers(2, size=300)
    table = pd.DataFrame(rng.normal(size=(300, 30)) + np.outer(scanner, rng.normal(size=30))).add_prefix("f")
    table = table.assign(scanner=scanner, y=(rng.random(300) < 0.15 + 0.7 * scanner).astype(int))
    task = prepare_task(table, "y", keep=["scanner"])
    [risk] = validate_recipe(task, Recipe(["logistic"], batch="scanner")).predictions.values()
    assert auc(task.y, risk) < 0.6


def test_stability_equals_shrout_and_fleiss_example(cli, tmp_path):
    judges = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]).T
    tables = [pd.DataFrame({"case": list("abcdef"), "a": one, "same": range(6), "flat": 1}) for one in judges]
    tables[2] = pd.concat([tables[2][::-1], pd.DataFrame({"case": ["g"], "a": 1, "same": 1, "flat": 1})])
    result = feature_stability(tables)
    assert result.loc[0, ["icc", "icc_lower", "icc_upper"]].tolist() == pytest.approx(
        [0.2898, 0.0188, 0.7611], abs=1e-4
    )
    assert result["stable"].tolist() == [False, True, False]
    pd.concat(tables).to_csv(tmp_path / "all.csv", index=False)
    assert cli("radiomics", "stability", tmp_path / "all.csv", "--out", tmp_path / "icc.tsv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "icc.tsv", sep="\t"), result)


def test_a_readers_scores_equal_the_papers():
    y, rating = np.repeat([1, 1, 0, 0], [15, 30, 6, 77]), np.repeat([4, 3, 5, 1], [15, 30, 6, 77])
    row = reader_scores(y, pd.DataFrame({"R4": rating})).iloc[0]
    found = [
        row[f"{name}{end}"] for name in ("sensitivity", "specificity", "ppv", "npv") for end in ("", "_lower", "_upper")
    ]
    published = [33.3, 20.4, 49.1, 92.8, 84.4, 97.0, 71.4, 47.7, 87.8, 72.0, 62.3, 80.1]
    assert np.multiply(found, 100) == pytest.approx(published, abs=0.11)


def test_confounding_is_an_auc_in_either_direction():
    table = scans(100, 0)
    X = table.filter(like="original").to_numpy()
    for column, stratum in (("slice_thickness", table["slice_thickness"] >= 3), ("site", table["site"] == "A")):
        expected = [0.5 + abs(roc_auc_score(stratum, feature) - 0.5) for feature in X.T]
        assert confounding(X, table[[column]]) == pytest.approx(expected)


@pytest.mark.parametrize(("weights", "power"), [("linear", 1), ("quadratic", 2)])
def test_kappa_equals_scikit_learns(weights, power):
    first, second = scans(80, 0)[["R1", "R2"]].replace(4, 5).to_numpy(int).T
    expected = cohen_kappa_score(first, second, labels=range(1, 6), weights=weights)
    assert weighted_kappa(first, second, power=power) == pytest.approx(expected)


def test_reader_comparison_equals_an_explicit_jackknife():
    table = scans(40, 3)
    y, model = table["cancer"].to_numpy(), table["original_glcm_Contrast"].to_numpy()
    ratings = table[["R1", "R2", "slice_thickness"]].to_numpy().T

    def gains(rows):
        return np.array([auc(y[rows], model[rows]) - auc(y[rows], reader[rows]) for reader in ratings])

    jackknife = np.array([gains(np.arange(40) != case) for case in range(40)])
    shared = (np.cov(jackknife.T) * 39**2 / 40)[np.triu_indices(3, 1)].mean()
    mean, square = gains(slice(None)).mean(), gains(slice(None)).var(ddof=1)
    df = (square + 3 * shared) ** 2 / (square**2 / 2)
    result = compare_with_readers(y, model, ratings)
    assert (result.df, result.p_value) == pytest.approx((df, stats.f.sf(3 * mean**2 / (square + 3 * shared), 1, df)))


def test_a_table_joins_a_cohort_by_identifier(cli, tmp_path):
    cohort = simulate_cohort()
    table = scans(31, 0).assign(case=[*cohort.patients[29::-1], "stranger"])
    joined = add_radiomics(cohort, table)
    layer = joined.layers["radiomics"]
    assert layer.shape == (30, 12)
    assert layer.loc[cohort.patients[29], "original_firstorder_Energy"] == pytest.approx(
        table["original_firstorder_Energy"][0]
    )
    assert "stranger" in set(joined.exclusions["patient"])
    write_cohort(cohort, tmp_path / "cohort")
    table.to_csv(tmp_path / "features.csv", index=False)
    assert (
        cli("radiomics", "join", tmp_path / "cohort", tmp_path / "features.csv", "--out", tmp_path / "joined").code == 0
    )
    pd.testing.assert_frame_equal(load_cohort(tmp_path / "joined").layers["radiomics"], layer, check_like=True)
