"""Whose sample an identifier names, and which one sample stands for each patient."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from omics.clinical.barcodes import SampleKind, parse_barcode, patient_id
from omics.clinical.findings import Findings, OpenDecision
from omics.clinical.tissues import fitness, kind_by_name, name_labels
from omics.errors import InputError

_PREFERENCE = ("primary", "metastasis", "recurrence", "unclear", "other", "normal")
REPLICATES = "any"
_MOST_UNDECIDED, _MOST_STRAYS = 0.1, 0.25
# What varies between patients' names: the numbers, the words with a digit, or all of a name that has one.
_FORMS = (re.compile(r"\d+"), re.compile(r"[^-]*\d[^-]*"), re.compile(r".*\d.*"))
_AMPLIFIED = ("G", "W", "X")
_NUMBER = re.compile(r"0*(?P<whole>[1-9]\d*|0)(\.0)?|\d{1,9}([.,]\d+)?e\+?\d\d?", re.ASCII)
_PUNCTUATION = re.compile(r"[\W_]")
_JOINT = re.compile(r"[\W_]+|(?<=\d)(?=[^\W\d_])|(?<=[^\W\d_])(?=\d)")


class Sample(NamedTuple):
    """A sample. ``is_named`` is false if its identifier only names the patient. ``said`` is what tables call it."""

    name: str
    patient: str
    kind: SampleKind
    is_named: bool
    said: frozenset[str] = frozenset()

    @property
    def labels(self) -> frozenset[str]:
        """What tables call it, and the words of its name."""
        return self.said | name_labels(self.name, self.patient)


class Registry:
    """The known patients and samples, to which the identifiers of each file are matched.

    An identifier that is not known as it stands matches a known one that differs only by what R and spreadsheets
    do to names: letter case, punctuation, an ``X`` before a digit, leading zeros, ``1.00E+05`` for ``1E5``.

    Attributes
    ----------
    labels
        The labels of the layers, which show where a table without a telling column name has its identifiers.
    wanted
        The labels of the samples to use, as the user gives them. "any" says that a patient's samples are replicates.
    """

    def __init__(self, labels: Iterable[str] = (), wanted: Iterable[str] = ()) -> None:
        self.wanted = {label.casefold() for label in wanted}
        self.labels = set(labels)
        self._patients: set[str] = set()
        self._samples: dict[str, tuple[str, SampleKind | None, frozenset[str]]] = {}
        self._spellings: dict[str, set[str]] = {}
        self._claims: dict[str, tuple[str, set[str]]] = {}

    def add_patient(self, patient: str) -> None:
        """Record a patient."""
        self._patients.add(patient)
        self._spellings.setdefault(_loose(patient), set()).add(patient)

    def add_sample(
        self,
        name: str,
        patient: str,
        kind: SampleKind | None = None,
        source: str = "",
        said: frozenset[str] = frozenset(),
    ) -> None:
        """Record whose sample a name is. The first source to give a name counts, and must not contradict itself."""
        self._samples.setdefault(name, (patient, kind, said))
        first, owners = self._claims.setdefault(name, (source, set()))
        if source and source == first:
            owners.add(patient)
        self._spellings.setdefault(_loose(name), set()).add(name)

    def share_known(self, names: pd.Index) -> float:
        """Return the share of these identifiers, judged on an even sample, that name a patient or a sample."""
        tried = names[:: len(names) // 2000 + 1]
        return sum(_loose(name) in self._spellings or bool(parse_barcode(name)) for name in tried) / max(len(tried), 1)

    def identify(self, names: Sequence[str], *, are_patients: bool = False) -> list[Sample]:
        """Say whose sample each identifier of one file is. An unknown one is mostly a patient of its own."""
        present = set(names)
        spelt = {name: self._known_spelling(name, present) for name in present}
        are_patients = are_patients or self._are_patients(set(spelt.values()))
        samples: list[Sample] = []
        strangers, loose = [], {_loose(name) for name in present}
        for name in names:
            known, barcode = spelt[name], parse_barcode(name)
            patient, kind, said = patient_id(known if known in self._patients else name), None, frozenset[str]()
            if not are_patients:
                patient, kind, said = self._samples.get(known, (patient, kind, said))
                self._check_owner(known)
            if not (are_patients or barcode or known in self._patients or known in self._samples):
                strangers.append(len(samples))
                samples.append(self._stranger(name, loose))
                continue
            is_named = bool(barcode.sample_type) if barcode else known != patient
            if not barcode and is_named and kind is None:
                kind = self._kind_by_name(name, patient, loose)
            kind = (barcode.kind if barcode else None) or kind or "primary"
            samples.append(Sample(str(barcode) if barcode and is_named else name, patient, kind, is_named, said))
        if any(samples[n].is_named and samples[n].kind == "primary" for n in strangers):  # P1_blood beside P1_tumour.
            stems = loose | self._spellings.keys()
            for n in (n for n in strangers if not samples[n].is_named):
                samples[n] = self._stranger(names[n], stems)
        return self.as_wanted(samples)

    def strays(self, samples: Sequence[Sample]) -> list[str]:
        """Return the few that no table lists and that are not named as the others are, such as pools and blanks."""
        tumours = [one.patient for one in samples if one.kind == "primary"]
        unlisted = [name for name in tumours if name not in self._patients and not parse_barcode(name)]
        # Without a table, an odd name may be another centre's, so only one that bears no number stands out.
        known, patterns = ([*self._patients, *self._samples], _FORMS) if self._patients else (tumours, _FORMS[-1:])
        for pattern in patterns if unlisted else ():
            forms = Counter(pattern.sub("0", _loose(name)) for name in known)
            if sum(count == 1 for count in forms.values()) <= _MOST_STRAYS * len(known):
                strays = [name for name in unlisted if forms[pattern.sub("0", _loose(name))] <= (known is tumours)]
                return strays if len(strays) <= _MOST_STRAYS * len(samples) else []
        return []

    def oddly_named(self, samples: Sequence[Sample]) -> list[str]:
        """Where no table lists the patients, return the few whose names differ from the others' in more than digits."""
        names = [] if self._patients else [one.patient for one in samples if not parse_barcode(one.name)]
        forms = [_FORMS[0].sub("0", _loose(name)) for name in names]
        usual = Counter(forms).most_common(1)
        odd = [name for name, form in zip(names, forms, strict=True) if form != usual[0][0]]
        return odd if len(odd) <= _MOST_UNDECIDED * len(names) else []

    def as_wanted(self, samples: list[Sample]) -> list[Sample]:
        """Let the user's choice overrule the kinds of a file's samples, if any of them has a wanted label."""
        if REPLICATES in self.wanted:
            samples = [sample._replace(said=sample.said | {"primary"}) for sample in samples]
        if not self.wanted or not any(sample.labels & self.wanted for sample in samples):
            return samples
        others = (one._replace(kind="unclear") if one.is_named and one.kind != "normal" else one for one in samples)
        return [one._replace(kind="primary") if one.labels & self.wanted else one for one in others]

    def _kind_by_name(self, name: str, patient: str, present: set[str]) -> SampleKind:
        """Read a sample's kind from its name. A lone N means normal only beside the same name without it, or with T."""
        twins = {re.sub(r"(?<![a-z])n(?![a-z])", letter, _loose(name)).strip("-") for letter in ("", *"tpc")}
        has_twin = any(twin in present or twin in self._spellings for twin in twins - {_loose(name)})
        return kind_by_name(name, patient, n_is_normal=has_twin or (bool(patient) and _loose(patient) in _loose(name)))

    def _stranger(self, name: str, present: set[str]) -> Sample:
        """Place an identifier that no table lists. It may be a known one with a word added, as P001_Normal is."""
        cuts = [(name[: joint.start()], name[joint.end() :]) for joint in _JOINT.finditer(name)][::-1]
        for stem, added in [*cuts, *((stem, added) for added, stem in cuts[::-1])]:
            if len(alike := self._spellings.get(_loose(stem), set())) == 1:
                known, kind = min(alike), kind_by_name(added)
                patient = self._samples[known][0] if known in self._samples else known
                if kind != "primary" or (fitness(name_labels(added))[1] and _loose(stem) not in present):
                    return Sample(name, patient, kind, is_named=True)
                if _loose(stem) in present and name.startswith(stem) and not stem.isalpha():
                    return Sample(name, patient, "unclear", is_named=True)
        is_normal = self._kind_by_name(name, "", present) == "normal"
        return Sample(name, name.strip(), "normal" if is_normal else "primary", is_normal)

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

    Primary tumours come first, led by those that are said to be. Among replicates: DNA that was not amplified, the
    first vial, then the last portion and plate, which TCGA ran to replace the earlier ones; or else the first by name.
    """

    def key(position: int) -> tuple[object, ...]:
        sample = samples[position]
        rank, barcode = _PREFERENCE.index(sample.kind), parse_barcode(sample.name)
        if barcode is None:
            return (rank, [-score for score in fitness(sample.labels)], False, sample.name, [])
        latest_first = [-ord(character) for character in barcode.portion + barcode.plate]
        return (rank, [0, 0], barcode.analyte in _AMPLIFIED, barcode.sample_type + barcode.vial, latest_first)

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
    tumours = {sample.patient for sample in samples if sample.kind in _PREFERENCE[:3]}
    primaries = {sample.patient for sample in samples if sample.kind == "primary"}
    usable = {"primary"}
    if len(primaries) < len(tumours) / 2:
        usable |= {"metastasis", "recurrence"}
        findings.notes.append(f"{scope}: most patients have no primary tumour, so a later tumour stands for them.")
    chosen: dict[str, int] = {}
    rivals: dict[str, list[Sample]] = {}
    for position in preference(samples):
        sample = samples[position]
        if sample.kind in usable and sample.patient not in chosen:
            chosen[sample.patient] = position
        elif sample.patient not in chosen:
            findings.exclude([sample.patient], f"no primary tumour: sample {sample.name} is {_said(sample)}", scope)
        elif _is_undecided(used := samples[chosen[sample.patient]], sample):
            rivals.setdefault(sample.patient, [used]).append(sample)
        elif sample.kind != "normal":
            findings.exclude([sample.patient], f"sample {sample.name} is {_said(sample)}; {used.name} is used", scope)
    if len(rivals) > _MOST_UNDECIDED * len(chosen):
        raise _which_sample(rivals, source)
    if rivals:
        findings.exclude(rivals, "nothing tells which of the patient's samples to use", scope)
        findings.warn(
            f"{_which_sample(rivals, source).problem} So can 'use_samples' in cohort.yaml. They are left out."
        )
    return {patient: position for patient, position in sorted(chosen.items()) if patient not in rivals}


def _is_undecided(used: Sample, other: Sample) -> bool:
    """Tell whether only the alphabet would choose between two samples, and nothing says that they are replicates."""
    baseline, is_tumour = fitness(used.labels)
    if (
        other.kind != "primary"
        or other.name == used.name
        or parse_barcode(used.name)
        or fitness(other.labels) != (baseline, is_tumour)
    ):
        return False
    is_called_alike = not fitness(used.said ^ other.said)[0]
    return not ((baseline and is_called_alike) or (is_tumour and used.said == other.said))


def _which_sample(rivals: dict[str, list[Sample]], source: str) -> OpenDecision:
    telling = Counter(
        label
        for own in rivals.values()
        for label, count in Counter(label for one in own for label in one.labels).items()
        if count == 1
    )
    common = sorted(telling.items(), key=lambda item: (-item[1], item[0]))[:6]
    readings = {
        f"those called '{label}', which {count} of these patients have": label
        for label, count in common
        if count >= len(rivals) / 2
    }
    readings["they are replicates, and the first by name is used"] = REPLICATES
    return OpenDecision(
        f"{source} has several samples of {len(rivals)} patients, and nothing tells which is the primary tumour. "
        "A column 'sample_type' in samples.tsv can say so.",
        {words: {"use_samples": [label]} for words, label in readings.items()},
        in_yaml=True,
    )


def some(identifiers: Iterable[object]) -> str:
    """Quote the first identifier, to show in a message how a file spells them."""
    return repr(str(next(iter(identifiers), "")))


def _said(sample: Sample) -> str:
    words = {
        "primary": "a replicate"
        if fitness(sample.labels)[0] or parse_barcode(sample.name)
        else "another tumour sample",
        "normal": "normal tissue",
        "other": "a cell line, xenograft or control",
    }
    words |= {"unclear": "not the one that is called the tumour"}
    return words.get(sample.kind, f"a {sample.kind}")


@lru_cache(maxsize=50_000)
def _loose(name: str) -> str:
    name = name.strip().casefold()
    name = name[1:] if name[:1] == "x" and name[1:2].isdigit() else name
    if number := _NUMBER.fullmatch(name):
        return number["whole"] or f"{float(name.replace(',', '.')):.15g}"
    return _PUNCTUATION.sub("-", name)
