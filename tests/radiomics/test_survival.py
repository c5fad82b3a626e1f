import numpy as np
import pandas as pd
import pytest

from omics.stats import harrell_c


def followed(rows, seed):
    """Ten features in tiny units tell the risk. Energy, in huge ones, is noise, and scanners shift them all."""
    rng = np.random.default_rng(seed)
    risk, scanner = rng.normal(size=rows), rng.integers(2, size=rows)
    values = rng.normal(size=(rows, 30)) + np.outer(risk, np.arange(30) < 10) + 6 * scanner[:, None]
    table = pd.DataFrame(values / 1000).add_prefix("original_glcm_F")
    days, end = rng.exponential(900 * np.exp(-1.2 * risk)), rng.uniform(300, 2500, rows)
    return table.assign(
        case=[f"{seed}-{number}" for number in range(rows)],
        original_firstorder_Energy=1e10 * rng.lognormal(size=rows),
        volume_ml=rng.lognormal(3, 0.3, rows),
        vendor=np.array(["GE", "Canon"])[scanner],
        extraction="preset=default bin_width=25 resample=none",
        days=np.minimum(days, end).round() + 1,
        died=(days < end).astype(int),
    )


def test_a_time_without_a_horizon_gives_a_harmonised_model_of_survival(cli, tmp_path):
    new, out = followed(100, 1), tmp_path / "out"
    for name, table in {"train": followed(160, 0), "new": new, "other": new.assign(extraction="preset=paper")}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    train = ("radiomics", "train", tmp_path / "train.csv", "--time", "days", "--outcome", "died", "--out", out)
    assert "for classifiers" in cli(*train, "--readers", "R1,R2").err
    result = cli(*train, "--harmonize", "vendor", "--repeats", 1, "--folds", 3, "--test", tmp_path / "new.csv")
    assert result.code == 0, result.err
    for folder in (out, out / "test"):
        scores = pd.read_csv(folder / "metrics.tsv", sep="\t").groupby("model")["c_index"].first()
        assert (scores["integrated_cox"] > 0.7, scores["clinical_cox"] < 0.6) == (True, True)

    def predict(name):
        result = cli("radiomics", "predict", out, tmp_path / f"{name}.csv", "--out", tmp_path / "risk.tsv")
        return result.err if result.code else pd.read_csv(tmp_path / "risk.tsv", sep="\t").set_index("patient")["risk"]

    risk = predict("new")[new["case"]].to_numpy()
    assert harrell_c(new["days"], new["died"], risk) == pytest.approx(scores["integrated_cox"], abs=0.005)
    assert abs(pd.Series(risk).groupby(new["vendor"]).mean().diff().iloc[1]) < 0.4 * risk.std()
    new.drop(columns=["days", "died"])[:1].to_csv(tmp_path / "one.csv", index=False)
    assert predict("one").tolist() == pytest.approx(risk[:1], abs=1e-4)
    assert "Make it alike" in predict("other")
