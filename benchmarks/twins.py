"""The accuracy of digital twins."""

import pandas as pd

from benchmarks.clinical_tables import load
from benchmarks.experiments import main
from omics.core.resampling import assign_folds
from omics.twins import TwinClassifier, study_twins


def accuracy():
    """Mean AUC over three folds, each training on two thirds."""
    for name in ("rotterdam", "seer", "tcga_cdr", "gbsg", "ljubljana"):
        task = load(name)
        folds = assign_folds(task.y, folds=3, seed=1)[0]
        studies = (
            study_twins(task.subset(folds != fold), task.subset(folds == fold), TwinClassifier(), sizes=[])
            for fold in range(3)
        )
        metrics = pd.concat(study.metrics for study in studies).groupby("model", sort=False).mean()
        yield {"table": name, **metrics["auc"], "slope": metrics.at["twins", "calibration_slope"]}


if __name__ == "__main__":
    main(accuracy)
