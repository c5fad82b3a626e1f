"""What a table's words and a sample's own name say of the sample: its kind, and whether it is from baseline."""

import re
from collections.abc import Iterable

import pandas as pd

from omics.clinical.barcodes import SampleKind
from omics.clinical.names import is_known_later, words

_KIND_WORDS: dict[SampleKind, re.Pattern[str]] = {
    "other": re.compile(
        r"cell.?line|xenograft|\bpdx\b|organoid|model|control analyte|\b[23]d\b|adherent|immortal|cultur"
    ),
    "normal": re.compile(
        r"(?<!ab)normal(?!.?like|i[sz])|(peri|para|non).?(tumo|cancer|carcino|neopla|malig|lesion)|healthy|adjacent"
        r"|control|benign|germline|uninvolved|^(n[tb]?|nat|norm|adj|ctrl|gtex)$"
    ),
    "metastasis": re.compile(r"(?<!non)(?<!non.)(?<!no )metasta|^(tm|mets?)$"),
    "recurrence": re.compile(r"(?<!non)(?<!non.)(?<!no )(recurr|relapse)|^tr$"),
}
_TUMOUR = re.compile(r"tumou?r|cancer|carcinoma|malignan|neoplas|lesion|abnormal|^(t|tu|tum|ca|rep|replicate)$")
_BASELINE = re.compile(r"primar|baseline|diagnos|initial|pre.?(treat|op|therap)|naive|untreated|^(pre|tp)$")
_DESCRIBING = re.compile(r"((bio)?specimen|sample|tissue)( (type|class|group|source|origin))?|tumou?r descriptor")
_MODEL = re.compile(r"(\w+ )?(cell.?line|xenograft)s?", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+|\d+")
_MOST_LABELS = 12


def sample_kind(description: object) -> SampleKind | None:
    """Classify a portal's words for a sample, such as "Solid Tissue Normal". Unknown words mean a primary tumour."""
    if not isinstance(description, str) or not description:
        return None
    return next((kind for kind, words in _KIND_WORDS.items() if words.search(description.casefold())), "primary")


def kind_by_name(name: str, patient: str = "", *, n_is_normal: bool = True) -> SampleKind:
    """Read a sample's kind from the words of its name that are not its patient's."""
    labels = name_labels(name, patient) - (set() if n_is_normal else {"n"})
    phrase = " ".join(word for word in _WORD.findall(words(name)) if word in labels)
    kinds = set(map(sample_kind, {*labels, phrase}))
    if fitness(labels)[1] and not re.search(r"non|p[ae]r[ia]|adj", phrase):  # A pair's name, as in T_vs_N.
        kinds.discard("normal")
    return next((kind for kind in _KIND_WORDS if kind in kinds), "primary")


def fitness(labels: Iterable[str]) -> tuple[int, bool]:
    """Say how often these labels tell of baseline, and whether any tells of a tumour."""
    baseline = sum(len(_BASELINE.findall(label)) for label in labels)
    return baseline, bool(baseline) or any(map(_TUMOUR.search, labels))


def name_labels(name: str, patient: str = "") -> frozenset[str]:
    """Return the words and numbers of a sample's name that are not its patient's: "n" for P001N of P001."""
    own, shared = (_WORD.findall(words(text)) for text in (name, patient))
    return frozenset(own) - frozenset(shared)


def described_samples(table: pd.DataFrame, patients: pd.Index) -> tuple[list[SampleKind | None], list[frozenset[str]]]:
    """Return the kind of each row's sample if the table tells it, and the labels that set it apart.

    Columns count that are named for the tissue, list models, or differ between the rows of most who have several.
    """
    is_shared = patients.duplicated(keep=False)
    kinds, labels = [], []
    for name in table.columns:
        is_text = table[name].dtype == object and words(name) != "sample"
        is_named = is_text and bool(_DESCRIBING.fullmatch(words(name)) or _lists_models(table[name]))
        if not is_named and (not is_shared.any() or is_known_later(name) or table[name].nunique() > _MOST_LABELS):
            continue
        texts = table[name].astype(str).str.strip().str.casefold().where(table[name].notna(), "").set_axis(patients)
        if is_named or (texts[is_shared].groupby(level=0).nunique() > 1).mean() > 0.5:
            labels.append(texts.to_numpy())
            if is_named or any(sample_kind(text) == "normal" or fitness([text])[1] for text in texts.unique()):
                kinds.append(texts.map(_column_kinds(texts)).to_numpy())
    found = ([one for one in (*_KIND_WORDS, "unclear", "primary") if one in row] for row in zip(*kinds, strict=True))
    return (
        [next(iter(row), None) for row in found] or [None] * len(table),
        [frozenset(filter(None, row)) for row in zip(*labels, strict=True)] or [frozenset()] * len(table),
    )


def _lists_models(column: pd.Series) -> bool:
    """Tell whether a column says what each row's material is, and calls some of it a cell line or a xenograft."""
    labels = column.unique()
    if len(labels) > _MOST_LABELS or not any(_MODEL.fullmatch(str(label)) for label in labels):
        return False
    return not (
        column.hasnans
        or re.search("deriv|establ|avail|model", words(column.name))
        or {"no", "none"} & set(map(words, labels))
    )


def _column_kinds(texts: pd.Series) -> dict[str, SampleKind | None]:
    """Classify a column's labels. An unknown word that mostly stands beside a patient's tumour is something else."""
    kinds = {text: sample_kind(text) for text in texts.unique()}
    is_tumour = texts.map({text: kind == "primary" and fitness([text])[1] for text, kind in kinds.items()})
    is_beside = (is_tumour.groupby(level=0).transform("any") & ~is_tumour).groupby(texts.to_numpy()).mean() > 0.5
    return {text: "unclear" if kind == "primary" and is_beside[text] else kind for text, kind in kinds.items()}
