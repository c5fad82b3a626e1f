"""Recognises a model's training patients without storing who they are."""

import hashlib
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from omics.clinical.covariates import baseline_covariates, covariate_table
from omics.core.cohort import Cohort
from omics.preprocessing.identifiers import match_features

_CONSORTIUM_ID = re.compile(r"TCGA-\w\w-\w{4}|TARGET-\w\w-\w+|C3[LN]-\d+|DO\d{3,}")
_PROBED_FEATURES = 32


def fingerprints(cohort: Cohort, features: Mapping[str, pd.Index], salt: bytes) -> pd.Series:
    """Return salted one-way hashes, indexed by patient, several for each.

    One covers the identifier; a local one such as "P1", which two studies may both use, is hashed together with
    age and sex. The others each cover a few values of one layer, so that a renamed patient is recognised too.
    """
    traits = covariate_table(
        cohort.clinical, [c for c in baseline_covariates(cohort.clinical) if c.kind in ("age", "sex")]
    )
    messages = [
        (patient, repr([patient] if _CONSORTIUM_ID.fullmatch(str(patient)) else [patient, *values]).encode())
        for patient, values in zip(cohort.patients, np.floor(traits.to_numpy(float)).tolist(), strict=True)
    ]
    for name in features.keys() & cohort.layers.keys():
        layer = cohort.layers[name]
        positions = match_features(features[name][:_PROBED_FEATURES], layer.columns)
        if (positions >= 0).all():
            for patient, row in layer.iloc[:, positions].iterrows():
                if row.nunique() >= _PROBED_FEATURES / 4:
                    messages.append((patient, row.fillna(0).to_numpy("<f4").tobytes()))
    digests = [hashlib.blake2b(message, key=salt, digest_size=8).hexdigest() for _, message in messages]
    return pd.Series(digests, index=[patient for patient, _ in messages], dtype=object)
