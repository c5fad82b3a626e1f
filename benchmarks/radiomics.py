"""Radiomics: agreement with PyRadiomics and speed beside it, and detection with real and shuffled labels."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import inputs, peers
from benchmarks.checks import largest_error
from benchmarks.experiments import main
from benchmarks.timing import DATA
from omics.classification import Recipe, prepare_task
from omics.classification.validation import validate_recipe
from omics.io.tables.reader import read_table
from omics.radiomics import extract, read_params
from omics.radiomics.selection import FeatureSelector
from omics.stats.binary import auc
from pipelines.detection import MODELS, train_detector

_FULL = {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [3.0, 5.0]}}
_TIMER = """import re, statistics, timeit
{setup}
print(statistics.median(timeit.repeat(lambda: {call}, number=1, repeat=4)[1:]))
print(int(re.search('VmHWM:(.*)kB', open('/proc/self/status').read())[1]) >> 10)"""


def _real(folder, *names):
    return [str(DATA / "imaging" / folder / name) for name in names]


def _params(folder, images, setting):
    Path(folder, "params.json").write_text(json.dumps({"imageType": images, "setting": setting}))
    return str(Path(folder, "params.json"))


def agreement():
    """Compare with PyRadiomics on regions, filters and settings that the recorded references lack."""
    rng = np.random.default_rng(0)
    image, scattered = rng.normal(0, 60, (9, 15, 14)), rng.random((9, 15, 14)) < 0.15
    abdomen = _real("abdominal_ct", "ct_3mm.nii.gz", "pancreas_mask_3mm.nii.gz")
    brain = _real("pyradiomics_tests", "brain2_image.nrrd", "brain2_label.nrrd")
    others = {name: {} for name in ("Square", "SquareRoot", "Logarithm", "Exponential", "Gradient")}
    cases = {
        "scattered voxels, every filter": ((image, scattered), _FULL | others, {}),
        "one slice, weighted": ((image, np.indices(image.shape)[0] == 4), _FULL, {"weightingNorm": "euclidean"}),
        "constant": ((image * 0 + 40, scattered), {"Original": {}}, {}),
        "fine bins, two distances": ((image, scattered), {"Original": {}}, {"binWidth": 0.7, "distances": [1, 2]}),
        "CT at 1 mm": (abdomen, _FULL, {"resampledPixelSpacing": [1, 1, 1], "padDistance": 10, "gldm_a": 1}),
        "MRI at 2 mm": (brain, _FULL, {"resampledPixelSpacing": [2, 2, 2], "normalize": True, "binCount": 32}),
    }
    for name, (scan, images, setting) in cases.items():
        with TemporaryDirectory() as folder:
            files = scan if isinstance(scan, list) else inputs.save_scan(Path(folder), *scan, (0.9, 0.9, 2.0))
            params, theirs = _params(folder, images, setting), Path(folder, "row.json")
            peers.call("pyradiomics", "pyradiomics", *files, str(theirs), params)
            error = largest_error(pd.Series(extract(*files, read_params(params))), theirs)
            yield {"region": name, "largest error": f"{error:.0e}"}


def speed():
    """Seconds (the median of three warm calls) and peak MB for 1,037 features, each side in its own process."""
    cases = {
        "lung": (_real("slicer", "CTChest4.nrrd", "Segmentation.seg.nrrd"), {"label": 5}),
        "tumour": (_real("ibsi1_ct_phantom_NONCOMMERCIAL", "image.nii.gz", "mask.nii.gz"), {}),
        "brain": (_real("pyradiomics_tests", "brain1_image.nrrd", "brain1_label.nrrd"), {}),
        "brain, cropped": (_real("pyradiomics_tests", "brain1_image.nrrd", "brain1_label.nrrd"), {"preCrop": True}),
    }
    for name, (files, setting) in cases.items():
        with TemporaryDirectory() as folder:
            params, row = _params(folder, _FULL, setting), {"scan": name}
            for side, python, setup, call in (
                (
                    "ours",
                    [sys.executable],
                    "from omics.radiomics import extract, read_params",
                    f"extract(*{files}, read_params({params!r}))",
                ),
                (
                    "peer",
                    [*peers.launcher("pyradiomics"), "python"],
                    "from benchmarks.peer_calls import *",
                    f"pyradiomics(*{files}, '{folder}/row.json', {params!r})",
                ),
            ):
                code = _TIMER.format(setup=setup, call=call)
                printed = subprocess.check_output([*python, "-c", code], env=peers.environment())
                row[f"{side}, s"], row[f"{side}, MB"] = map(float, printed.split())
            yield row | {"ratio": row["peer, s"] / row["ours, s"]}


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
    main(agreement, speed, detection)
