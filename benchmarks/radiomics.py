"""Radiomics: agreement with PyRadiomics on unusual regions, and detection with real and shuffled labels."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import ndimage

from benchmarks import peers
from benchmarks.checks import largest_error
from benchmarks.experiments import main
from benchmarks.inputs import save_scan
from benchmarks.timing import DATA
from omics.classification import Recipe, prepare_task, validate_recipe
from omics.io.tables.reader import read_table
from omics.radiomics import FeatureSelector, Settings, extract
from omics.stats import auc
from pipelines.detection import MODELS, train_detector


def agreement():
    """Compare on shapes and settings that the recorded reference lacks."""
    rng = np.random.default_rng(0)
    image, scattered = rng.normal(0, 60, (9, 14, 14)), rng.random((9, 14, 14)) < 0.15
    flat = np.indices(image.shape)[0] == 4
    cases = {
        "scattered voxels": (image, scattered, {}),
        "one slice": (image, flat, {}),
        "constant": (image * 0 + 40, scattered, {}),
        "fine bins with gaps": (image, scattered, {"binWidth": 0.7}),
        "resampled": (image, ndimage.binary_dilation(flat), {"resampledPixelSpacing": [1.3, 0.7, 1.1]}),
    }
    for name, (voxels, mask, settings) in cases.items():
        own = Settings("default", settings.get("binWidth", 25), settings.get("resampledPixelSpacing"))
        with TemporaryDirectory() as folder:
            files, theirs = save_scan(Path(folder), voxels, mask, (0.9, 0.9, 2.0)), Path(folder, "row.json")
            peers.call("pyradiomics", "pyradiomics", *files, str(theirs), settings)
            yield {"region": name, "largest error": f"{largest_error(pd.Series(extract(*files, own)), theirs):.0e}"}


def detection():
    """Cross-validated AUC on two real tables, and with four shuffles of their labels."""
    for name in ("Dong2022", "Zhang2024B"):
        path = DATA / f"imaging/radiomics_tables/{name}.csv.gz"
        with TemporaryDirectory() as folder:
            train_detector(path, folder)
            real = read_table(Path(folder, "metrics.tsv")).set_index("model")["auc"]
        task, shuffled = prepare_task(read_table(path), "Target"), []
        for seed in range(4):
            y = np.random.default_rng(seed).permutation(task.y)
            recipe = Recipe(MODELS, select=FeatureSelector(seed=seed), trials=6, seed=seed)
            predictions = validate_recipe(replace(task, y=y), recipe).predictions
            shuffled.append({str(variant): auc(y, risk) for variant, risk in predictions.items()})
        for model, scores in pd.DataFrame(shuffled).items():
            yield {"table": name, "model": model, "auc": real[model], **scores.agg(["mean", "min", "max"])}


if __name__ == "__main__":
    main(agreement, detection)
