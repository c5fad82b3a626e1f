"""Clinical covariates: which columns are known at baseline, what their values mean, and their design matrix."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from omics.clinical.names import is_known_later, is_outcome, rejoined, words
from omics.clinical.values import categories, category_key, parse_numbers, typed
from omics.core.columns import find_column
from omics.core.units import DAYS
from omics.errors import InputError

if TYPE_CHECKING:
    from omics.clinical.encoding.encoder import TableEncoder

_MAX_MISSING = 0.4
_MAX_CATEGORIES = 30
_MAX_GROUPS = 10
_NUMERALS = {"0": 0, "I": 1, "II": 2, "III": 3, "IV": 4, "1": 1, "2": 2, "3": 3, "4": 4}
_NOT_ASSESSED = re.compile(r"[CP]?(STAGE|GRADE|[GNRT])?\s*X|UNKNOWN|UNSTAGED|.*CANNOT BE ASSESSED", re.IGNORECASE)
_OLDEST = 130


def _age(text: str) -> float:
    match = re.fullmatch(r"(?:[>=≥ ]+(?=[89]\d))?(\d+(?:\.\d*)?)\s*(?:\+|Y|YRS?|YEARS?|OR OLDER)?", text)
    return float(match[1]) if match and match[1] not in ("999", "9999") else np.nan  # Registries' codes for unknown.


def _in_years(ages: pd.Series) -> pd.Series:
    """GDC gives ages in days. Among years, an age that nobody reaches is a slip, or else an adult's days."""
    is_days = (ages > 18 * DAYS["years"]) | (ages.dropna().gt(_OLDEST).mean() > 0.5)
    years = ages.mask(is_days, ages / DAYS["years"])
    return years.where(years <= _OLDEST)


def _sex(text: str) -> float:
    return {"F": 0.0, "FEMALE": 0.0, "WOMAN": 0.0, "M": 1.0, "MALE": 1.0, "MAN": 1.0}.get(text, np.nan)


def _stage(text: str) -> float:
    match = re.fullmatch(
        r"(?:AJCC|UICC|FIGO|Y?[CP])?\s*(?:STAGE)?[\s_:.-]*(IV|I{1,3}|[0-4])[\s_-]*([ABC])?[\dSE]?(?:,? NOS)?", text
    )
    return _NUMERALS[match[1]] + "ABC".find(match[2] or "A") / 3 if match else np.nan


def _grade(text: str) -> float:
    match = re.match(r"(?:GRADE|G)?\s*(IV|I{1,3}|[1-4])\b", text)
    named = {"LOW": 1.0, "WELL": 1.0, "INTERMEDIATE": 2.0, "MODERATE": 2.0, "HIGH": 3.0, "POOR": 3.0, "UNDIFF": 4.0}
    return _NUMERALS[match[1]] if match else next((named[word] for word in named if text.startswith(word)), np.nan)


def _category(letter: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        match = re.match(rf"(?:Y?[CP]\s?)?{letter}\s?(\d)|([0-4])(?:[A-D]|MI)?$", text.replace("TIS", "T0"))
        return float(match[1] or match[2]) if match else np.nan

    return parse


# Each recognised variable: how its values are read, and its column in TCGA, cBioPortal, GDC and ICGC tables.
_RECOGNISED: dict[str, tuple[Callable[[str], float], str]] = {
    "age": (
        _age,
        "age age_years age_at_initial_pathologic_diagnosis diagnosis_age age_at_index donor_age_at_diagnosis "
        "age_at_diagnosis age_at_diagnosis_years age_in_years age_yrs age_at_dx age_at_surgery patient_age",
    ),
    "sex": (_sex, "sex gender sex_at_birth donor_sex patient_sex sex_m_f gender_m_f"),
    "stage": (
        _stage,
        "stage ajcc_pathologic_tumor_stage ajcc_pathologic_stage pathologic_stage tumor_stage tumour_stage ajcc_stage "
        "donor_tumour_stage_at_diagnosis figo_stage pathological_stage path_stage p_stage tnm_stage uicc_stage "
        "overall_stage stage_at_diagnosis neoplasm_disease_stage_american_joint_committee_on_cancer_code "
        "clinical_stage ajcc_clinical_stage",
    ),
    "grade": (_grade, "grade histological_grade tumor_grade tumour_grade neoplasm_histologic_grade histologic_grade"),
    "residual_tumor": (_category("R"), "residual_tumor residual_disease"),
    "t_stage": (_category("T"), "t_stage ajcc_tumor_pathologic_pt ajcc_pathologic_t path_t_stage pathologic_t"),
    "n_stage": (_category("N"), "n_stage ajcc_nodes_pathologic_pn ajcc_pathologic_n path_n_stage pathologic_n"),
}
_EXAMPLES = {
    "age": "an age in years, like those in training",
    "sex": "male or female",
    "stage": "a stage such as IIB or 2",
    "grade": "a grade such as G2 or 2",
    "residual_tumor": "R0, R1 or R2",
    "t_stage": "T0 to T4",
    "n_stage": "N0 to N3",
    "number": "a number like those in training",
    "category": "one of the training categories",
}
# Any other name is recognised if it has these words, and none besides but qualifiers.
_CORES = {
    "age": "age",
    "sex": "sex|gender",
    "stage": "[cp]? ?(stag(e|ing)|tnm)",
    "grade": "grad(e|ing)",
    "t_stage": "(stage )?y?[cp]? ?t( ?stage)?|stage",
    "n_stage": "(stage )?y?[cp]? ?n( ?stage)?|stage",
}
_QUALIFIERS = re.compile(
    r"\b(ajcc\d?|uicc|figo|who|american joint committee on|tnm(?= \w)|(?<=stage )tnm"
    r"|path(olog\w*)?|clin(ical)?|histolog\w*|tumou?r|cancer"
    r"|disease|neoplasm|lymph|nodes?|overall|group(ing)?|derived|combined|final|initial|primary|code|category|class(ification)?"
    r"|[5-9](th)?|ed(ition)?|(19|20)\d\d|at|of|in|the|time|diagnosis|dx|surgery|baseline|years|yrs?|y|patient|donor)\b"
)
_PARTS_OF_STAGE = ("t_stage", "n_stage")
_PAPER_COLUMNS = (
    "tobacco_smoking_history_indicator",
    "treatment_outcome_first_course",
    "primary_site_patient",
    "radiation_treatment_adjuvant",
    "diabetes_diagnosis_indicator",
)


@dataclass(frozen=True)
class Covariate:
    """A clinical column. ``kind`` is "number", "category", or the recognised variable that it holds."""

    column: str
    kind: str

    def __post_init__(self) -> None:
        if self.kind not in ("number", "category", *_RECOGNISED):
            raise InputError(f"'{self.kind}' is no kind of covariate")

    @property
    def name(self) -> str:
        """The name in results: the recognised variable, or else the column."""
        return self.kind if self.kind in _RECOGNISED else self.column

    def label(self, value: float | str) -> str:
        """Write one of the `values` as a clinician would."""
        if isinstance(value, str) or self.kind in ("number", "age"):
            return value if isinstance(value, str) else f"{value:g}"
        if self.kind == "stage":
            return ("0", "I", "II", "III", "IV")[int(value)] + ("", "B", "C")[round(value % 1 * 3)]
        return ("Female", "Male")[int(value)] if self.kind == "sex" else f"{self.kind[0].upper()}{value:g}"

    def find(self, clinical: pd.DataFrame) -> str | None:
        """Return this covariate's column in a clinical table, where a recognised variable may have another name."""
        first = None
        own = self.column if self.column in clinical else find_column(clinical, self.column)
        for column in chain([own], _columns_of(clinical, self.kind) if self.kind in _RECOGNISED else ()):
            if column and clinical[column].notna().any():
                return column
            first = first or column
        return first

    def values(self, clinical: pd.DataFrame) -> pd.Series:
        """Read this covariate from a clinical table."""
        if (column := self.find(clinical)) is None:
            raise InputError(f"The model needs the clinical column '{self.column}'. Add it; unknown values may be NA.")
        return _parse(clinical[column], self.kind).rename(self.name)


def _columns_of(clinical: pd.DataFrame, kind: str) -> Iterator[str]:
    """Yield the columns that may hold a variable: the portals' own, then others whose name and values both fit."""
    yield from filter(None, (find_column(clinical, name) for name in _RECOGNISED[kind][1].split()))
    cores = {name: " ".join(_QUALIFIERS.sub("", words(name)).split()) for name in clinical.columns if kind in _CORES}
    named = [name for name, core in cores.items() if re.fullmatch(_CORES[kind], core)]
    if kind in _PARTS_OF_STAGE:  # A plain "stage" is the whole stage, unless its values are written like T2 or N1.
        is_lettered = {name: clinical[name].astype(str).str.contains(rf"(?i){kind[0]}\d").any() for name in named}
        is_nodal = {name: kind == "n_stage" and "node" in words(name) for name in named}
        named = [name for name in named if cores[name] != "stage" or is_lettered[name] or is_nodal[name]]
    for name in sorted(named, key=lambda name: bool(re.search(r"\bc(lin\w*|[tn]|stage)?\b", words(name)))):
        is_unassessed = clinical[name].astype(str).str.strip().str.fullmatch(_NOT_ASSESSED)
        if _parse(clinical[name], kind).count() > 0.8 * clinical[name][~is_unassessed].count():
            yield name


def _parse(raw: pd.Series, kind: str) -> pd.Series:
    if kind == "number":
        return pd.Series(parse_numbers(raw), raw.index)
    texts = {cell: category_key(cell) for cell in raw.dropna().unique()}
    if kind == "category":
        return raw.astype(object).map(texts).astype(object)
    read = _RECOGNISED[kind][0]  # NFKC turns the Roman numerals of East Asian keyboards into letters.
    numbers = {cell: read(unicodedata.normalize("NFKC", text).upper()) for cell, text in texts.items()}
    values = raw.astype(object).map(numbers).astype(float)
    return _in_years(values) if kind == "age" else values


def choose_covariates(
    clinical: pd.DataFrame, names: Sequence[str] | None = None, *, preset: str = "default"
) -> tuple[list[Covariate], list[str]]:
    """Return the covariates to use, and a sentence on each one that is left out or needs care.

    Without ``names`` these are the recognised baseline variables; the paper's preset adds its other five.
    """
    chosen = (
        baseline_covariates(clinical)
        if names is None
        else [_named(clinical, name) for name in rejoined(clinical, names)]
    )
    if names is None and preset == "paper":
        chosen = [covariate for covariate in chosen if covariate.kind != "residual_tumor"]
        found = (find_column(clinical, name) for name in _PAPER_COLUMNS)
        chosen += [Covariate(column, "category") for column in found if column]
    kept: dict[str, Covariate] = {}
    notes = [] if names is not None else _passed_over(clinical, chosen)
    for covariate in chosen:
        if covariate.name in kept and kept[covariate.name] != covariate:
            covariate = _plain(clinical, covariate.column)
        if covariate.values(clinical).nunique() < 2:
            notes.append(f"The covariate '{covariate.column}' is left out: it is constant.")
            continue
        kept[covariate.name] = covariate
        if is_known_later(covariate.column):
            notes.append(f"The covariate '{covariate.column}' is known only after baseline, which flatters the scores.")
    return list(kept.values()), notes


def baseline_covariates(clinical: pd.DataFrame) -> list[Covariate]:
    """Return the recognised variables that most patients have, constant or not."""
    found: dict[str, Covariate] = {}
    for kind in _RECOGNISED:
        if kind in _PARTS_OF_STAGE and "stage" in found:
            continue
        for column in _columns_of(clinical, kind):
            covariate = _plain(clinical, column) if _is_coded(clinical[column], kind) else Covariate(column, kind)
            if _parse(clinical[column], covariate.kind).isna().mean() <= _MAX_MISSING:
                found[kind] = covariate
                break
    return list(found.values())


def _passed_over(clinical: pd.DataFrame, chosen: Sequence[Covariate]) -> list[str]:
    """Name each main variable that the table seems to hold, but that the baseline lacks."""
    used = " ".join(f"{covariate.name} {covariate.column}" for covariate in chosen)
    notes = []
    for word in ("age", "sex|gender", "[a-z]*stage[a-z]*", "[a-z]*grade"):
        mentions = re.compile(rf"(?<![a-z])({word})(?![a-z])", re.IGNORECASE).search
        named = (clinical[name] for name in clinical if mentions(str(name)))
        filled = (raw.name for raw in named if raw.isna().mean() <= _MAX_MISSING and raw.nunique() > 1)
        if not mentions(used) and (column := next(filled, None)):
            notes.append(f"The column '{column}' is not read as a baseline variable. To use it, name the covariates.")
    return notes


def _is_coded(raw: pd.Series, kind: str) -> bool:
    """Tell whether a recognised column holds the user's own coding: 0 and 1 for sex, a scaled age, or age groups."""
    read = _parse(raw, kind).count()
    if pd.api.types.is_numeric_dtype(raw):
        return read < raw.count() and not (kind == "age" and raw.median() > 10)  # There, -1 or 999 means unknown.
    return kind in ("age", "sex", "stage") and read < raw.count() / 2 and 1 < raw.nunique() <= _MAX_GROUPS


def _named(clinical: pd.DataFrame, name: str) -> Covariate:
    column = find_column(clinical, name)
    if column is None:
        for covariate in baseline_covariates(clinical):
            if find_column(pd.DataFrame(columns=[covariate.column, covariate.kind]), name):
                return covariate
        raise InputError(f"The clinical table has no column '{name}'. It has: {', '.join(map(str, clinical.columns))}")
    if is_outcome(column):
        raise InputError(f"The clinical column '{column}' is an outcome, so it cannot be a covariate.")
    raw = clinical[column]
    for kind in _RECOGNISED:
        is_readable = not _is_coded(raw, kind) and _parse(raw, kind).count() >= raw.count() / 2
        if is_readable and column in _columns_of(raw.to_frame(), kind):
            return Covariate(column, kind)
    return _plain(clinical, column)


def _plain(clinical: pd.DataFrame, column: str) -> Covariate:
    raw = clinical[column].dropna()
    is_number = pd.to_numeric(raw, errors="coerce").notna()
    if is_number.all() or pd.api.types.is_numeric_dtype(typed(raw)):
        return Covariate(column, "number")
    if raw.nunique() > _MAX_CATEGORIES:
        raise InputError(
            f"The clinical column '{column}' holds text such as '{raw[~is_number].iloc[0]}' and {raw.nunique()} "
            f"different values. A covariate holds numbers, or at most {_MAX_CATEGORIES} categories."
        )
    return Covariate(column, "category")


def covariate_table(clinical: pd.DataFrame, covariates: Sequence[Covariate]) -> pd.DataFrame:
    """Return the covariates' values: numbers, text for categories, and NaN where unknown."""
    return pd.DataFrame({covariate.name: covariate.values(clinical) for covariate in covariates}, index=clinical.index)


def readable_clinical(
    clinical: pd.DataFrame, covariates: Sequence[Covariate], encoder: "TableEncoder", notes: list[str], *, strict: bool
) -> pd.DataFrame:
    """Return a new clinical table with NaN for the values that a model cannot use, and note which those are.

    With ``strict``, a covariate whose column is absent, or mostly unreadable, is an error.
    """
    clinical = clinical.copy()
    for covariate in covariates:
        if not strict and covariate.find(clinical) is None:
            clinical[covariate.column] = np.nan
        # Where no value of a column is left, another column may hold the variable.
        while (column := covariate.find(clinical)) and len(cells := _unreadable(clinical[column], covariate, encoder)):
            levels = f" ({', '.join(encoder.levels_[covariate.name])})" if covariate.name in encoder.levels_ else ""
            fault = f"The clinical column '{column}' holds '{cells.iloc[0]}', not {_EXAMPLES[covariate.kind]}{levels}."
            if strict and len(cells) > clinical[column].count() / 2:
                raise InputError(f"{fault} Write it so, or as NA if it is unknown.")
            notes.append(f"{fault} Such values count as unknown, and so as average: {len(cells)}.")
            clinical[column] = clinical[column].mask(clinical.index.isin(cells.index))
    if unknown := [covariate.name for covariate in covariates if covariate.values(clinical).isna().all()]:
        notes.append(f"Not recorded in this cohort, so average for everyone: {', '.join(unknown)}.")
    return clinical


def _unreadable(raw: pd.Series, covariate: Covariate, encoder: "TableEncoder") -> pd.Series:
    """Return the cells that say something which the model cannot use: all of them, if most are unlike its own."""
    raw = raw.dropna()
    parsed = _parse(raw, covariate.kind)
    if covariate.name in encoder.levels_:
        return raw[~categories(parsed, encoder.levels_[covariate.name]).isin(encoder.levels_[covariate.name])]
    if covariate.kind in ("stage", "grade") and len(raw) >= 10 and set(raw) == {0, 1}:  # Such as early and late.
        return raw if dict(zip(encoder.numbers_, encoder.means_, strict=False)).get(covariate.name, 0) > 1 else raw[:0]
    # A stage or grade has one scale, so a cohort that lies far from the training one just has other patients.
    if covariate.kind in ("age", "number") and covariate.name in encoder.miscoded(parsed.to_frame(covariate.name)):
        return raw
    return raw[parsed.isna() & ~raw.astype(str).str.strip().str.fullmatch(_NOT_ASSESSED)]
