"""Whose sample an identifier names, and which one sample stands for each patient."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from omics.clinical.barcodes import SampleKind, parse_barcode, patient_id
from omics.clinical.findings import Findings
from omics.errors import InputError

_KIND_WORDS: dict[SampleKind, re.Pattern[str]] = {
    "other": re.compile(r"cell.?line|xenograft|organoid|model|control analyte|\b[23]d\b|adherent|immortal"),
    "normal": re.compile(r"(?<!ab)normal|peritumo|non.?tumo|healthy|adjacent|control|^n[tb]?$"),
    "metastasis": re.compile(r"metasta|^tm$"),
    "recurrence": re.compile(r"recurr|relapse|^tr$"),
}
_PREFERENCE = ("primary", "metastasis", "recurrence", "other", "normal")
_AMPLIFIED = ("G", "W", "X")
_NUMBER = re.compile(r"0*(?P<whole>[1-9]\d*|0)(\.0)?|\d{1,9}([.,]\d+)?e\+?\d\d?", re.ASCII)
_PUNCTUATION = re.compile(r"[\W_]")


class Sample(NamedTuple):
    """A sample. ``is_named`` is false if its identifier only names the patient."""

    name: str
    patient: str
    kind: SampleKind
    is_named: bool


def sample_kind(description: object) -> SampleKind | None:
    """Classify a portal's words for a sample, such as "Solid Tissue Normal". Unknown words mean a primary tumour."""
    if not isinstance(description, str) or not description:
        return None
    return next((kind for kind, words in _KIND_WORDS.items() if words.search(description.casefold())), "primary")


class Registry:
    """The known patients and samples, to which the identifiers of each file are matched.

    An identifier that is not known as it stands matches a known one that differs only by what R and spreadsheets
    do to names: letter case, punctuation, an ``X`` before a digit, leading zeros, ``1.00E+05`` for ``1E5``.

    Attributes
    ----------
    labels
        The labels of the layers, which show where a table without a telling column name has its identifiers.
    """

    def __init__(self, labels: Iterable[str] = ()) -> None:
        self.labels = set(labels)
        self._patients: set[str] = set()
        self._samples: dict[str, tuple[str, SampleKind | None]] = {}
        self._spellings: dict[str, set[str]] = {}
        self._claims: dict[str, tuple[str, set[str]]] = {}

    def add_patient(self, patient: str) -> None:
        """Record a patient."""
        self._patients.add(patient)
        self._spellings.setdefault(_loose(patient), set()).add(patient)

    def add_sample(self, name: str, patient: str, kind: SampleKind | None = None, source: str = "") -> None:
        """Record whose sample a name is. The first source to give a name counts, and must not contradict itself."""
        self._samples.setdefault(name, (patient, kind))
        first, owners = self._claims.setdefault(name, (source, set()))
        if source and source == first:
            owners.add(patient)
        self._spellings.setdefault(_loose(name), set()).add(name)

    def share_known(self, names: pd.Index) -> float:
        """Return the share of these identifiers, judged on an even sample, that name a patient or a sample."""
        tried = names[:: len(names) // 2000 + 1]
        return sum(_loose(name) in self._spellings or bool(parse_barcode(name)) for name in tried) / max(len(tried), 1)

    def identify(self, names: Sequence[str], *, are_patients: bool = False) -> list[Sample]:
        """Say whose sample each identifier of one file is. An unknown one is a patient of its own."""
        present = set(names)
        spelt = {name: self._known_spelling(name, present) for name in present}
        are_patients = are_patients or self._are_patients(set(spelt.values()))
        samples = []
        for name in names:
            known = spelt[name]
            patient, kind = patient_id(known if known in self._patients else name), None
            if not are_patients:
                patient, kind = self._samples.get(known, (patient, kind))
                self._check_owner(known)
            barcode = parse_barcode(name)
            is_named = bool(barcode.sample_type) if barcode else known != patient
            kind = (barcode.kind if barcode else None) or kind or "primary"
            samples.append(Sample(str(barcode) if barcode and is_named else name, patient, kind, is_named))
        return samples

    def _check_owner(self, name: str) -> None:
        source, owners = self._claims.get(name, ("", set()))
        if len(owners) > 1:
            one, other = sorted(owners)[:2]
            raise InputError(f"{source} gives the sample '{name}' to both '{one}' and '{other}'. Correct one of them.")

    def _known_spelling(self, name: str, present: set[str]) -> str:
        alike = self._spellings.get(_loose(name), set())
        return next(iter(alike)) if len(alike) == 1 and not alike & present else name

    def _are_patients(self, names: set[str]) -> bool:
        """Where one patient's name is another's sample, as when both are numbered, tell which these names are."""
        patients, samples = names & self._patients, names & self._samples.keys()
        clashes = sorted(name for name in patients & samples if self._samples[name][0] != name)
        if clashes and len(patients) == len(samples):
            raise InputError(
                f"'{clashes[0]}' names a patient, and also a sample of patient '{self._samples[clashes[0]][0]}', so "
                "the files cannot be matched safely. Give the samples other names, or remove the column of samples."
            )
        return bool(clashes) and len(patients) > len(samples)


def preference(samples: Sequence[Sample]) -> list[int]:
    """Order the positions of samples from the most to the least fit to stand for their patient.

    Primary tumours come first. Among replicates: DNA that was not amplified, the first vial, then the last portion
    and plate, which TCGA ran to replace the earlier ones. Other identifiers go by alphabet.
    """

    def key(position: int) -> tuple[object, ...]:
        sample = samples[position]
        rank, barcode = _PREFERENCE.index(sample.kind), parse_barcode(sample.name)
        if barcode is None:
            return (rank, False, sample.name, [])
        latest_first = [-ord(character) for character in barcode.portion + barcode.plate]
        return (rank, barcode.analyte in _AMPLIFIED, barcode.sample_type + barcode.vial, latest_first)

    return sorted(range(len(samples)), key=key)


def choose_samples(samples: Sequence[Sample], scope: str, source: str, findings: Findings) -> dict[str, int]:
    """Pick the position of one tumour sample for each patient, and list the others.

    A patient without a primary tumour is left out, unless most of the patients are like that (as in melanoma).
    """
    bare = Counter(sample.patient for sample in samples if not sample.is_named)
    if repeated := [patient for patient, count in bare.items() if count > 1]:
        raise InputError(
            f"{source} has the duplicate identifier '{repeated[0]}'. Remove one of the two, or give each sample "
            "its own name and list the samples in samples.tsv (columns: sample, patient, sample_type)."
        )
    tumours = {sample.patient for sample in samples if sample.kind not in ("normal", "other")}
    primaries = {sample.patient for sample in samples if sample.kind == "primary"}
    usable = {"primary"}
    if len(primaries) < len(tumours) / 2:
        usable |= {"metastasis", "recurrence"}
        findings.notes.append(f"{scope}: most patients have no primary tumour, so a later tumour stands for them.")
    chosen: dict[str, int] = {}
    for position in preference(samples):
        sample = samples[position]
        if sample.kind in usable and sample.patient not in chosen:
            chosen[sample.patient] = position
        elif sample.patient not in chosen:
            findings.exclude([sample.patient], f"no primary tumour: sample {sample.name} is {_said(sample)}", scope)
        elif sample.kind != "normal":
            used = samples[chosen[sample.patient]].name
            findings.exclude([sample.patient], f"sample {sample.name} is {_said(sample)}; {used} is used", scope)
    return dict(sorted(chosen.items()))


def some(identifiers: Iterable[object]) -> str:
    """Quote the first identifier, to show in a message how a file spells them."""
    return repr(str(next(iter(identifiers), "")))


def _said(sample: Sample) -> str:
    words = {"primary": "a replicate", "normal": "normal tissue", "other": "a cell line, xenograft or control"}
    return words.get(sample.kind, f"a {sample.kind}")


@lru_cache(maxsize=50_000)
def _loose(name: str) -> str:
    name = name.strip().casefold()
    name = name[1:] if name[:1] == "x" and name[1:2].isdigit() else name
    if number := _NUMBER.fullmatch(name):
        return number["whole"] or f"{float(name.replace(',', '.')):.15g}"
    return _PUNCTUATION.sub("-", name)
