"""The quality of synthetic patients, and whether they help a classifier."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from benchmarks.clinical_tables import SYNTHESIS_TABLES, load, split
from benchmarks.experiments import main
from benchmarks.timing import DATA
from omics.classification import Recipe, make_classifier
from omics.classification.study import evaluate
from omics.classification.training import WEIGHTED, Variant
from omics.classification.validation import validate_recipe
from omics.clinical.encoding.encoder import TableEncoder
from omics.stats import fit_cox
from omics.stats.binary import auc
from omics.synthesis import METHODS, SequentialTrees, assess, make_generator, make_sampler
from omics.synthesis.quality import membership

MODELS = ("logistic", "random_forest")


def trained_auc(train, test, model="logistic"):
    pipeline = make_pipeline(TableEncoder(), make_classifier(model)).fit(
        train.drop(columns="outcome"), train["outcome"]
    )
    return auc(test["outcome"], pipeline.predict_proba(test.drop(columns="outcome"))[:, 1])


def measures(train, synthetic, test):
    quality = assess(train, synthetic, outcome="outcome")
    return {
        "score": quality.fidelity.score,
        "auc_gap": trained_auc(synthetic, test) - trained_auc(train, test),
        "broken": quality.broken_rows,
        "copied": quality.copied_rows,
        "detector": quality.detector_auc,
        "nearer": 0.5 + membership(synthetic, train, test).difference,
    }


def generators():
    """Every generator, trained on three quarters of each table."""
    for name in SYNTHESIS_TABLES:
        train, test = split(name)
        for method in METHODS:
            synthetic = make_generator(method).fit(train, "outcome").sample()
            yield {"table": name, "method": method} | measures(train, synthetic, test)


def default():
    """The AUC of training on the default generator's rows, less that on real ones, over four folds."""
    for name in SYNTHESIS_TABLES:
        gaps = []
        for train, test in (split(name, fold) for fold in range(4)):
            synthetic = make_generator().fit(train, "outcome").sample()
            gaps.append([trained_auc(synthetic, test, model) - trained_auc(train, test, model) for model in MODELS])
        yield {"table": name} | dict(zip(MODELS, np.mean(gaps, axis=0), strict=True))


def survival_tables():
    """Each table with its ``time`` and a ``status`` of 0 or 1."""
    for file, time, status, event, others in [
        ("r_survival/veteran", "time", "status", 1, []),
        ("r_survival/pbc", "time", "status", 2, ["id"]),
        ("r_survival/lung", "time", "status", 2, []),
        ("r_survival/colon_os", "time", "status", 1, ["id"]),
        ("r_survival/mgus2", "futime", "death", 1, ["id", "ptime", "pstat"]),
        ("gbsg", "rfstime", "status", 1, []),
        ("rotterdam", "dtime", "death", 1, ["rtime", "recur"]),
    ]:
        table = pd.read_csv(DATA / f"tabular/{file}.csv", index_col=0).drop(columns=others, errors="ignore")
        yield file, table.drop(columns=[time, status]).assign(time=table[time], status=(table[status] == event) * 1)


def largest_gap(real, synthetic, columns):
    """Between the log hazard ratios of the complete cases, in real standard errors."""
    both = pd.concat([real, synthetic], keys=[0, 1])[[*columns, "time", "status"]].dropna()
    X = pd.get_dummies(both[columns], drop_first=True) * 1.0
    first, second = (fit_cox(X.loc[part], both["time"][part], both["status"][part]) for part in (0, 1))
    return np.abs((second.coef - first.coef) / np.diag(first.covariance) ** 0.5).max()


def survival():
    """Cox models on all columns and on 20 random threes, for each of five seeds; membership over 20 splits."""
    roles = {"outcome": "status", "time": "time", "positive": [1]}
    for (name, real), adjust in product(survival_tables(), (True, False)):
        columns, rng = real.columns.drop(["time", "status"]), np.random.default_rng(0)
        whole, parts, nearer, copies = [], [], [], 0
        for seed in range(20):
            generator = SequentialTrees(adjust=adjust, random_state=seed)
            train = real.groupby("status").sample(frac=0.7, random_state=seed)
            nearer.append(membership(generator.fit(train, **roles).sample(), train, real.drop(train.index)).difference)
            if seed < 5:
                synthetic = generator.fit(real, **roles).sample()
                whole.append(largest_gap(real, synthetic, columns))
                parts += [largest_gap(real, synthetic, rng.choice(columns, 3, replace=False)) for _ in range(20)]
                copies += len(synthetic.merge(real))
        line = {"table": name, "adjusted": adjust, "all columns": max(whole), "copies": copies}
        yield line | {"three columns, share within 1": np.mean(np.less(parts, 1)), "nearer": 0.5 + np.mean(nearer)}


def augment():
    """The paired gain in AUC from added rows, on Ljubljana."""
    task = load("ljubljana")
    for method in ("smote", "cart", "vae", "ctgan"):
        recipe = Recipe(["random_forest"], make_sampler(method), method)
        result = evaluate("", task, validate_recipe(task, recipe).predictions, 0.5, 0)
        for model in MODELS:
            variant, others = Variant(model, method), {"real rows": Variant(model), "weights": Variant(model, WEIGHTED)}
            row = {"method": method, "model": model, "real": result.scores(Variant(model))["auc"]}
            for name, other in others.items():
                row[f"gain over {name}"] = "{:+.3f} ({:+.3f} to {:+.3f})".format(*result.gain(variant, other)[:3])
            yield row | {"intercept": result.scores(variant)["calibration_intercept"]}


def divide():
    """The GAN paper's experiment: a forest trained on 5,000 balanced rows from divide and conquer, on Ljubljana."""
    for fold in range(4):
        train, test = split("ljubljana", fold)
        line = {"fold": fold, "real": trained_auc(train, test, "random_forest")}
        for method in ("ctgan", "cart"):
            synthetic = make_generator(method, strategy="divide").fit(train, "outcome").sample(5000, class_ratio=1)
            line[method] = trained_auc(synthetic, test, "random_forest")
        yield line


if __name__ == "__main__":
    main(generators, default, survival, augment, divide)
