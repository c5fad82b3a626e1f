"""Samples that their submitters describe in words of their own, as in GEO and ArrayExpress."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from omics.clinical.patients import ClinicalTable, may_identify
from omics.clinical.tissues import fitness, sample_kind
from omics.core.columns import column_key
from omics.errors import InputError
from omics.io.assemble import Parts
from omics.io.tables.reader import tidy_table

_PATIENT = re.compile(
    r"(patient|individual|subject|donor|case|participant)(id(entifier)?|number|no|code|name)?|ptid|pid"
)
_MATERIAL = re.compile(
    r"(tissue|sample|specimen|biopsy|cell|material)(type|class|source|origin|status)?|samplingsite|type"
)
# These also group tumours by what became of them ("relapse"), so they can only show that a sample is no tumour.
_CONDITION = re.compile(
    r"disease(state|status)?|diagnosis|histology|pathology|condition|(sample)?group|tumou?r(type|normal|status)?"
    r"|organismpart|sourcename|title"
)
_NO_TUMOUR = ("normal", "other")


def add_characteristics(parts: Parts, table: pd.DataFrame, other_names: pd.DataFrame, source: str) -> None:
    """Add the tumours' rows as clinical data, and all rows as samples.

    Both tables are indexed by sample. ``other_names`` holds texts by which a matrix may label the samples.
    """
    units, samples = table.attrs.get("units"), table.index.to_numpy()
    table = tidy_table(table.reset_index(drop=True), text=lambda name: bool(_PATIENT.fullmatch(column_key(name))))
    table = table.dropna(axis=1, how="all")
    kinds, telling = _kinds(table)
    is_tumour = ~kinds.isin(_NO_TUMOUR)
    if not is_tumour.any():
        raise InputError(
            f"{source} holds no patient's tumour: its samples are cell lines, models or normal tissue "
            f"('{telling}' is '{table[telling].iloc[0]}')."
        )
    if telling:
        parts.findings.notes.append(f"By '{telling}', {is_tumour.sum()} of the {len(table)} samples are tumours.")
    named = (name for name in table if _PATIENT.fullmatch(column_key(name)))
    patient = next((name for name in named if table[name].nunique() > max(is_tumour.sum() / 5, 2)), None)
    patients = table[patient].fillna(pd.Series(samples)) if patient else samples
    words = kinds.replace({"other": "cell line"})
    owners = pd.DataFrame({"patient": patients, "sample": samples, "sample_type": words})
    # Where words set a patient's "tumours" apart, they are no replicates, and those words must choose.
    texts = table.select_dtypes(object).loc[:, lambda own: own.nunique() <= is_tumour.sum() / 2]
    apart = texts.loc[:, texts[is_tumour].groupby(owners["patient"]).nunique().gt(1).mean() > 0.1]
    if apart.shape[1]:
        owners["sample_type"] = words.mask(words == "primary")
    parts.samples.append(ClinicalTable(owners.join(apart.add_suffix(" (given)")), source))
    names = table.loc[:, table.nunique() == len(table)].select_dtypes(object).set_axis(samples)
    parts.other_names.append(pd.DataFrame(np.hstack([other_names, names]), samples))
    own = table.drop(columns=patient or []).rename(columns=lambda name: f"{name} (given)" if _clashes(name) else name)
    clinical = pd.concat([owners, own], axis=1)[is_tumour]
    clinical = clinical.drop(columns=[] if clinical["sample_type"].nunique() > 1 else "sample_type")
    clinical.attrs = {"units": units} if units else {}
    parts.clinical.append(ClinicalTable(clinical, source))


def name_samples(parts: Parts) -> None:
    """Where a matrix labels its samples by their titles or other texts, label them by their own names."""
    for name, matrix in parts.layers.items():
        for names in parts.other_names:
            if any(labels.isin(names.index).any() for labels in matrix.axes):
                continue
            fields = [names.index.to_series(), *(field for _, field in names.items())]
            axes = [axis for axis in (0, 1) if matrix.shape[axis] <= 20 * len(names)]
            tried = [(axis, _matches(matrix.axes[axis], field)) for axis in axes for field in fields]
            axis, found = max(tried, key=lambda pair: len(pair[1]), default=(0, {}))
            if len(found) >= max(2, min(len(names), matrix.shape[axis]) / 2):
                labels = matrix.axes[axis]
                if others := int((~labels.isin(found)).sum()):
                    parts.findings.warn(f"{name}: {others} columns name no sample of the study, and are not used.")
                kept = matrix.loc[labels.isin(found)] if axis == 0 else matrix.loc[:, labels.isin(found)]
                parts.layers[name] = kept.rename(found, axis=axis)


def _matches(labels: pd.Index, texts: pd.Series) -> dict[str, str]:
    """Pair each label with the one sample whose text it equals, begins with, or is a run of words in."""

    def words(text: object) -> tuple[str, ...]:
        return tuple(re.findall(r"[^\W_]+", re.sub(r"^x(?=\d)", "", str(text).casefold())))

    whole, within = defaultdict(set), defaultdict(set)
    for sample, said in texts.dropna().map(words).items():
        whole[said].add(sample)
        for start in range(min(len(said), 30)):
            for end in range(start + 1, min(start + 8, len(said)) + 1):
                within[said[start:end]].add(sample)
    found = {}
    for label in labels:
        said = words(label)
        longer = (whole.get(said[:end]) for end in range(len(said) - 1, 0, -1))
        is_word = bool(said) and not "".join(said).isdigit()
        samples = whole.get(said) or (within.get(said) if is_word else None) or next(filter(None, longer), set())
        if said and len(samples) == 1:
            found[label] = next(iter(samples))
    claims = pd.Series(found, dtype=object)
    return claims[~claims.duplicated(keep=False)].to_dict()


def _kinds(table: pd.DataFrame) -> tuple[pd.Series, str | None]:
    """Return each sample's kind, from the first column about its material that tells some from the others."""
    material = [name for name in table if _MATERIAL.fullmatch(column_key(name))]
    condition = sorted((name for name in table if _CONDITION.fullmatch(column_key(name))), key="title".__eq__)
    kinds, telling = pd.Series("primary", table.index), None
    for name in material + condition:
        texts = table[name].astype(str).str.casefold()
        if name not in material and not fitness(texts.unique())[1] and "disease" not in name.lower():
            texts = texts.str.replace("control", "")  # Beside cases or treated tumours, controls are tumours too.
        said = texts.map(sample_kind)
        said = said.where(said.isin(_NO_TUMOUR) | (name in material), "primary").fillna("primary")
        if said.nunique() > 1 or (name in material and (said == "other").all()):
            kinds, telling = kinds.where(kinds != "primary", said), telling or name
            if (said == "normal").any():
                break
    if (line := next((name for name in table if column_key(name) == "cellline"), None)) is not None:
        is_line = table[line].notna() & ~table[line].astype(str).str.fullmatch(
            r"(?i)no(ne|t.*)?|.*(tissue|tumou?r).*|-*"
        )
        kinds, telling = kinds.mask(is_line, "other"), telling or (line if is_line.any() else None)
    return kinds, telling


def _clashes(name: str) -> bool:
    return may_identify(name) or column_key(name) in ("sampletype", "specimentype", "tissuetype")
