"""Which values of a status column mean the event: from their words, their digits and the column's name."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from omics.clinical.barcodes import parse_barcode
from omics.clinical.findings import OpenDecision
from omics.clinical.names import ANY, RELAPSE, legend, role, words
from omics.clinical.values import categories, category_key, parse_numbers
from omics.core.cells import is_gap
from omics.errors import InputError

Sense = Literal["yes", "no", "death", "other", "relapse", "alive", "free", "lost"]
Meaning = Literal["event", "none", "competing"] | None

_UNKNOWN = re.compile(
    r"unk|unknown|not (known|recorded|reported|available|assessed|evaluable)|missing|pending|n [ak]|tbc"
)
_DENIED = re.compile(
    r"\b(not|non|no\b|no(?=re[cl]|prog|ev)|never|without|w o|free (of|from)) ?"
    r"(evidence of )?\w+( events?)?|\w+ ?free\b|\bned\b"
)
_SENSES: dict[Sense, re.Pattern[str]] = {
    "alive": re.compile(r"\b(alive|living|surviv(ed|or|ing)|awd)\b"),
    "death": re.compile(r"\b(dead|died|death|deceased|expired)|\b(doo?c|d[ow]d)\b"),
    "other": re.compile(r"\b(other|unrelated|intercurrent|competing|doo?c)\b"),
    "relapse": re.compile(
        r"recur|relaps|progress|metasta|\b(with|of) (the )?(disease|tumou?r|cancer)|\b(awd|d[ow]d)\b"
    ),
    "lost": re.compile(r"^(lost|ltfu|censor|withdr)"),
    "yes": re.compile(r"^(y|yes|true|t|checked|pos(itive)?|cases?|event|malignant)$"),
    "no": re.compile(r"^(no?|none|false|f|unchecked|neg(ative)?|controls?|normal|healthy|benign)$"),
}
_DIGIT = re.compile(r"(-?\d+)([.,]0*)?(e[+-]?0+)?(\s*[:=]|\s*[-.)]?\s+(?=[a-z])|[-_](?=[a-z])|$)")
_REVERSED = re.compile(
    r"(?<![a-z])(alive|living|surviv(ed|or|ing)|censored|censorship|cnsr)(?![a-z])|^(no|not|without) "
)
_TWO_WAYS = re.compile(r"\b(cens|censor|censoring)\b|(\bsurv(ival)?|free)( \d.*)?$")
_TELLING = re.compile(r"event|dea[dt]|died|deceased|mortal|exitus|fail|(recur|relaps|progress|metasta)(?!\w* ?free)")
_STATE, _SURVIVAL_STATUS = re.compile(r"vital|surv|free|patient|follow|life"), re.compile(r"(surv(ival)?|free) ?stat")
_KIN = "famil|history|[fm][ao]ther|parent|spouse|partner"
_ABOUT_DEATH = re.compile(rf"^(?!.*({_KIN})).*\b(dea[dt]h?|died|deceased|exitus|alive|vital)\b")
_MOST_READINGS, _MOST_AT_ODDS = 6, 0.2
# Gaps in mean rank, and their z-score. In TCGA's 33 cancers, the dead lead the living by 0.12 at most.
_FAR, _CLEAR, _SURE = 0.2, 0.15, 2.5


class Coding(NamedTuple):
    """A status column's labels. Those that are ``competing`` are among the ``negative``."""

    positive: list[str]
    negative: list[str]
    competing: list[str]


def known_labels(column: pd.Series, wanted: Sequence[str] = (), *, timed: bool = False) -> pd.Categorical:
    """Return a status column's labels. Those such as "unknown" are gaps, unless ``wanted``.

    Where the status is ``timed``, "lost to follow-up" is a censoring and not a gap, and 9 beside 0, 1 and 2 is a gap.
    """
    labels = categories(column, wanted)
    gaps = [
        label
        for label in labels.categories
        if is_gap(label) or _UNKNOWN.fullmatch(_words(label)) or (not timed and re.match("lost|ltfu", _words(label)))
    ]
    if timed and len(labels.categories) > 2 and all(re.fullmatch("[012]|-?9+", one) for one in labels.categories):
        gaps += [label for label in labels.categories if label.endswith("9")]
    return labels.remove_categories([label for label in gaps if label not in wanted])


def senses(label: str) -> set[Sense]:
    """Say what a label's words affirm. "0:DECEASED" is a death, and "No recurrence" is free."""
    said = _words(label)
    affirmed = said if said == "none" else _DENIED.sub("", said)
    found = {sense for sense, pattern in _SENSES.items() if pattern.search(affirmed)}
    if affirmed == said:
        return found
    denied = {sense for sense in ("death", "alive") if _SENSES[sense].search(said.removeprefix("non"))} - found
    if not found and re.fullmatch(r"ned|no evidence of \w+", said):
        return {"alive", "free"}
    return found | {"alive" if "death" in denied else "death" if denied else "free"}


def counts_relapses(column: pd.Series, endpoint: str | None) -> bool:
    """Tell whether a relapse is the event: as the endpoint has it, or else if labels tell of relapses and no death."""
    if endpoint:
        return endpoint not in ("OS", "DSS")
    found = set().union(*map(senses, categories(column).categories))
    return "relapse" in found and "death" not in found


def read_coding(
    column: pd.Series,
    endpoint: str | None,
    positive: Sequence[str] = (),
    competing: Sequence[str] = (),
    *,
    timed: bool = True,
    source: object = "The table",
) -> Coding:
    """Tell which labels mean the event, and which rule it out. Without ``positive``, they must allow one reading."""
    name = str(column.name)
    counts = known_labels(column, [category_key(label) for label in positive], timed=timed).value_counts()
    listed = ", ".join(f"{label} ({count})" for label, count in counts[:8].items()) or "only gaps"
    where = f"{source}, column '{name}' holds {listed}{' and more' * (len(counts) > 8)}."
    labels = list(counts.index)
    yes, rivals = _stated(labels, positive, "positive", where), _stated(labels, competing, "competing", where)
    if set(yes) & set(rivals):
        raise InputError(f"{where} None of these can be both `positive` and `competing`.")
    if yes:  # A death that is not the event rules it out.
        deaths = [label for label in labels if timed and senses(label) & {"death", "alive"} == {"death"}]
        rivals = rivals or [label for label in deaths if label not in yes]
    else:
        rest = [label for label in labels if label not in rivals]
        meant = _meanings(rest, name, endpoint, counts_relapses(column, endpoint), timed)
        yes = [label for label in rest if meant[label] == "event"]
        if None in meant.values():
            problem = (
                f"{where} Nothing shows which of these mark the event, the `positive` values; write NA if unknown."
            )
            if timed and len(labels) == 1:  # As a tick for the events.
                ticked = f"{counts.sum()} events of {len(column)}; those with an empty cell are censored"
                raise OpenDecision(problem, {ticked: {"positive": labels}})
            raise OpenDecision(problem, _readings(counts, meant, timed and not rivals))
        rivals += [label for label in rest if meant[label] == "competing"]
    return Coding(yes, [label for label in labels if label not in yes], rivals)


def is_vital_status(column: pd.Series) -> bool:
    """Tell whether a column's own labels say that the patient is alive or dead, with no time limit in its name."""
    if column.dtype != object or re.search(rf"\d|{_KIN}", words(column.name)) or column.nunique() > _MOST_READINGS:
        return False
    found = [senses(label) for label in known_labels(column).categories]
    return all(found) and {"alive", "death"} <= set().union(*found)


def is_by_convention(status: str, labels: Sequence[str]) -> bool:
    """Tell whether neither a status's name nor its labels say which of them is the event."""
    is_worded = any(senses(label) - {"yes", "no"} for label in labels)
    return not (is_worded or legend(status) or _TELLING.search(words(status)) or _REVERSED.search(words(status)))


def check_coding(
    table: pd.DataFrame, status: str, coding: Coding, endpoint: str | None, source: object, time: str | None = None
) -> None:
    """Ask about a status without telling words if the table speaks against its coding, or nothing speaks for it.

    1 is the event in R's ``status``, TCGA's ``OS`` and cBioPortal's ``OS_STATUS``. A patient's state has no one
    convention: registries write a vital status of 1 for the living (NAACCR item 1760), and most others for the dead.
    """
    labels = known_labels(table[status], timed=True)
    if any(senses(label) - {"yes", "no"} for label in labels.categories):
        return
    is_death = endpoint in ("OS", ANY, None) and role(status).endpoint in ("OS", ANY)
    events, others = labels.isin(coding.positive), labels.isin(coding.negative)
    deaths = {
        name: _says_dead(table[name])
        for name in table.columns.drop([status, *filter(None, [time])])
        if is_death and _ABOUT_DEATH.search(words(name))
    }
    problems = [
        f"would censor {count} patients who died according to '{name}'"
        for name, died in deaths.items()
        if (count := (died & others).sum()) > max(2, _MOST_AT_ODDS * died.sum())
    ]
    is_confirmed = any((died & events).sum() > 2 * (died & others).sum() for died in deaths.values())
    is_curated = time == f"{status}.time" and parse_barcode(str(next(iter(table.index), "")))
    if is_by_convention(status, list(labels.categories)) and not (is_confirmed or is_curated):
        lead, error = _lead_in_follow_up(table[time], events, others) if time else (0, 1)
        is_spelt = _SURVIVAL_STATUS.search(words(status))  # As cBioPortal and GEO have it. Less doubt is enough.
        if lead > (max(_CLEAR, 1.645 * error) if is_spelt else max(_FAR, _SURE * error)):
            problems.append("would have those with the event followed for longer than the others")
        elif _STATE.search(words(status)) and not is_spelt and lead > -max(_CLEAR, _SURE * error):
            problems.append("does not say which code is the event, and such columns are coded both ways")
    if problems:
        readings = {
            f"{own[0]}: {labels.isin(own).sum()} events of {len(table)}": {"positive": own} for own in coding[:2] if own
        }
        raise OpenDecision(f"{source}: column '{status}' {problems[0]}.", readings)


def _lead_in_follow_up(times: pd.Series, events: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """Return by how much the events' mean rank in time exceeds the others', and the standard error of that."""
    ranks = pd.Series(parse_numbers(times)).where(events | others).rank(pct=True)
    one, other = ranks[events].dropna(), ranks[others].dropna()
    if not (len(one) and len(other)):
        return 0, 1
    return one.mean() - other.mean(), np.sqrt((1 / len(one) + 1 / len(other)) / 12)


def _says_dead(column: pd.Series) -> np.ndarray:
    """Return a mask of the rows in which a status of any name, or a cause or a time of death, tells of a death."""
    labels, said = known_labels(column, timed=True), words(column.name)
    found = {label: senses(label) for label in labels.categories[:50]}
    if any(own & {"alive", "death"} for own in found.values()):
        return labels.isin([label for label, own in found.items() if "death" in own and "alive" not in own])
    if all(own & {"yes", "no"} or label in ("0", "1") for label, own in found.items()):
        is_yes = labels.isin([label for label, own in found.items() if "yes" in own or label == "1"])
        is_plain = not re.search(r"status|vital|=", f"{said} {column.name}")
        return is_plain & ~labels.isna() & (is_yes != bool(_REVERSED.search(said)))
    is_fact = re.search(r"cause|reason|date|day|month|year|time|age", said) and not re.search("alive|last|or ", said)
    is_filled = ~labels.isna() & ~labels.isin([label for label, own in found.items() if own & {"no", "free"}])
    return is_filled & bool(is_fact and is_filled.mean() < 0.85)


def _words(label: str) -> str:
    return words(label[digit.end() :] if (digit := _DIGIT.match(label)) else label)


def _stated(labels: list[str], values: Sequence[str], parameter: str, where: str) -> list[str]:
    """Return the labels that the user names: whole, in pieces between commas, or by their digit or their words."""
    found, wanted = set(), [category_key(value) for value in values]
    for value in wanted:
        pieces = [one for one in labels if value in (own := re.split(r"\s*,\s*", one)) and set(own) <= set(wanted)]
        parts = [one for one in labels if value in (_words(one), (digit := _DIGIT.match(one)) and digit[1])]
        alike = [one for one in labels if senses(one) == senses(value) in ({"yes"}, {"no"})]  # YAML reads No as false.
        if not (named := [value] * (value in labels) or pieces or parts or alike[:1]):
            raise InputError(f"{where} `{parameter}` must name some of these, not '{value}'.")
        found.update(named)
    return sorted(found)


def _meanings(labels: list[str], name: str, endpoint: str | None, relapses: bool, timed: bool) -> dict[str, Meaning]:
    """Say what each label means, or None if that is open. A word goes before its digit."""
    texts = {label: legend(name).get(label, label) for label in labels}
    found = {label: senses(text) for label, text in texts.items()}
    digits = {label: int(match[1]) for label in labels if (match := _DIGIT.match(label))}
    meant = {label: _by_words(text, name, endpoint, relapses, timed) for label, text in texts.items()}
    if endpoint == "DSS" and any({"death", "relapse"} <= one for one in found.values()):
        meant |= {label: None for label in labels if found[label] == {"death"}}  # Of what, where others say?
    if len(labels) == len(digits) == 2 and not timed and role(name).endpoint is None:  # Two classes, not a status.
        digits = {label: int(digit == max(digits.values())) for label, digit in digits.items()}
    if bare := {label: digit for label, digit in digits.items() if not found[label]}:
        agrees = {(meant[label] == "event") == digit for label, digit in digits.items() if meant[label] and digit < 2}
        is_worded = timed and any(re.search(r"[^\W\d]{2}", _words(texts[label])) for label in bare)  # In unknown words.
        one = agrees.pop() if len(agrees) == 1 else None if is_worded else _yes_is_event(name, timed, is_word=False)
        if set(bare.values()) <= {0, 1} and one is not None:
            meant |= {label: "event" if digit == one else "none" for label, digit in bare.items()}
    if len(labels) == 2:  # One of two labels tells the other, though a patient who is not "alive" may be lost.
        for label, other in (labels, labels[::-1]):
            is_telling = found[other] and meant[other] and not (timed and found[other] & {"alive", "lost"})
            if meant[label] is None and found[label] <= {"free"} and is_telling:
                meant[label] = "none" if meant[other] == "event" else "event"
    return meant


def _by_words(label: str, name: str, endpoint: str | None, relapses: bool, timed: bool) -> Meaning:
    found = senses(label)
    if found & {"yes", "no"}:
        if (
            timed
            and re.match("pos|neg|case|control|normal|healthy|benign|malig", _words(label))
            and role(name).endpoint in (ANY, "OS")
        ):
            return None  # These describe the patient, not what befell them.
        one = _words(label) == "event" or _yes_is_event(name, timed, is_word=label not in ("true", "false"))
        return None if one is None else "event" if one == ("yes" in found) else "none"
    if relapses and "relapse" in found:
        return "event"
    if found & {"alive", "lost"}:
        return "none"
    if "death" in found:
        is_relapse_alone = endpoint in ("DFI", "PFI", "TTP", "TTR") or role(name).is_about(RELAPSE)
        return "competing" if is_relapse_alone or (endpoint == "DSS" and found & {"free", "other"}) else "event"
    return "none" if "free" in found and (relapses or not endpoint or "event" in label) else None


def _yes_is_event(name: str, timed: bool, *, is_word: bool) -> bool | None:
    """Say whether 1 or "yes" marks the event in a column of this name, or None if the name is used both ways."""
    said = words(name)
    if not timed:
        return True
    if _REVERSED.search(said):
        return None if re.search(r"status|event|dead|died", said) else False
    is_survival = role(name).endpoint not in (None, ANY) and not re.search(r"event|dea[dt]|died|deceased|mortal", said)
    is_survival &= "free" in said or not _SENSES["relapse"].search(said)
    return None if _TWO_WAYS.search(said) or (is_word and (is_survival or said == "status")) else True


def _readings(counts: pd.Series, meant: dict[str, Meaning], may_compete: bool) -> dict[str, dict[str, list[str]]]:
    """List the likely codings of a status, each with its number of events."""
    sure, unsure = ([label for label in meant if meant[label] == meaning] for meaning in ("event", None))
    choices = [sure, sure + unsure, *([label] for label in unsure)] if sure else [[label] for label in unsure[::-1]]
    codings = [{"positive": labels} for labels in choices]
    causes = [label for label in sure + unsure if label != "0"]
    if len(meant) == 3 and len(causes) == 2:
        codings = [{"positive": causes}, *({"positive": [label]} for label in causes)]
        codings += [{"positive": [one], "competing": [other]} for one, other in (causes, causes[::-1])] * may_compete
    readings = {}
    for coding in codings[:_MOST_READINGS]:
        rivals = f", {counts[coding['competing']].sum()} competing" if "competing" in coding else ""
        readings[
            f"{' or '.join(coding['positive'])}: {counts[coding['positive']].sum()} events of {counts.sum()}{rivals}"
        ] = coding
    return readings
