"""Which values of a status column mean the event: from their words, their digits and the column's name."""

import re
from collections.abc import Sequence
from typing import Literal

import pandas as pd

from omics.clinical.names import ANY, role, words
from omics.clinical.values import categories, category_key
from omics.core.cells import is_gap
from omics.errors import InputError

Sense = Literal["yes", "no", "death", "relapse", "alive", "free", "lost"]

_UNKNOWN = re.compile(
    r"unk|unknown|not (known|recorded|reported|available|assessed|evaluable)|missing|pending|n [ak]|tbc"
)
_DENIED = re.compile(r"\b(no|not|non|never|without|free (of|from)) ?(evidence of )?\w+( events?)?|\w+ ?free\b|\bned\b")
_SENSES: dict[Sense, re.Pattern[str]] = {
    "alive": re.compile(r"\b(alive|living|surviv(ed|or|ing)|awd)\b"),
    "death": re.compile(r"\b(dead|died|death|deceased|expired|do[dc]|dwd)"),
    "relapse": re.compile(r"recur|relaps|progress|\b(with|of) (the )?(disease|tumou?r|cancer)|\b(awd|dod|dwd)\b"),
    "lost": re.compile(r"^(lost|ltfu|censor)"),
    "yes": re.compile(r"^(y|yes|true|t|pos\w*|cases?|event|malignant)$"),
    "no": re.compile(r"^(no?|none|false|f|neg\w*|controls?|normal|healthy|benign)$"),
}
_DIGIT = re.compile(r"(-?\d+)([.,]0*)?(e[+-]?0+)?(\s*:|$)")
_REVERSED = re.compile(r"\b(alive|living|survived|censored|censorship|cnsr)\b")
_TWO_WAYS = re.compile(r"\b(cens|censor|censoring)\b|\b(survival|free)$")


def known_labels(column: pd.Series, wanted: Sequence[str] = (), *, timed: bool = False) -> pd.Categorical:
    """Return a status column's labels. Those such as "unknown" are gaps, unless ``wanted``.

    "Lost to follow-up" is a censoring where the status is ``timed``, and otherwise a gap.
    """
    labels = categories(column, wanted)
    gaps = [
        label
        for label in labels.categories
        if is_gap(label) or _UNKNOWN.fullmatch(words(label)) or (not timed and re.match("lost|ltfu", label))
    ]
    return labels.remove_categories([label for label in gaps if label not in wanted])


def senses(label: str) -> set[Sense]:
    """Say what a label's words affirm. "0:DECEASED" is a death, and "No recurrence" is free."""
    said = words(_DIGIT.sub("", label, count=1))
    affirmed = _DENIED.sub("", said) if said != "none" else said
    found = {sense for sense, pattern in _SENSES.items() if pattern.search(affirmed)}
    if affirmed == said:
        return found
    denied = {sense for sense in ("death", "alive") if _SENSES[sense].search(re.sub(r"^non", "", said))} - found
    return found | {"alive" if "death" in denied else "death" if denied else "free"}


def counts_relapses(column: pd.Series, endpoint: str | None) -> bool:
    """Tell whether a relapse is the event: as the endpoint has it, or else if labels tell of relapses and no death."""
    if endpoint:
        return endpoint not in ("OS", "DSS")
    found = set().union(*map(senses, categories(column).categories))
    return "relapse" in found and "death" not in found


def split_labels(
    column: pd.Series, endpoint: str | None, positive: Sequence[str], *, timed: bool, source: object
) -> tuple[list[str], list[str]]:
    """Return the labels that mean the event, and the others. Without ``positive``, they must allow one reading."""
    yes = sorted({category_key(label) for label in positive})
    labels = list(known_labels(column, yes, timed=timed).categories)
    listed = ", ".join(labels[:8]) if len(labels) <= 8 else f"{len(labels):,} different values"
    where = f"{source}, column '{column.name}' holds {listed or 'only gaps'}."
    if not set(yes) <= set(labels):
        raise InputError(f"{where} `positive` must name some of these, not '{', '.join(positive)}'.")
    if not yes:
        meant = _meanings(labels, str(column.name), counts_relapses(column, endpoint), timed)
        if None in meant.values():
            raise InputError(f"{where} Say which of them mark the event with `positive`, and write NA if unknown.")
        yes = [label for label in labels if meant[label]]
    return yes, [label for label in labels if label not in yes]


def _meanings(labels: list[str], name: str, relapses: bool, timed: bool) -> dict[str, bool | None]:
    """Say of each label whether it is the event, or None if that is open. A word goes before its digit."""
    found = {label: senses(label) for label in labels}
    digits = {label: int(match[1]) for label in labels if (match := _DIGIT.match(label))}
    meant = {label: _by_words(found[label], label, name, relapses, timed) for label in labels}
    if len(labels) == len(digits) == 2 and not timed and role(name).endpoint is None:  # Two classes, not a status.
        digits = {label: int(digit == max(digits.values())) for label, digit in digits.items()}
    if set(digits.values()) <= {0, 1}:
        agrees = {meant[label] == digit for label, digit in digits.items() if meant[label] is not None}
        one = agrees.pop() if len(agrees) == 1 else _yes_is_event(name, timed, is_word=False)
        meant |= {label: digit == one for label, digit in digits.items() if not found[label] and one is not None}
    if len(labels) == 2:  # One of two labels tells the other, though a patient who is not "alive" may have withdrawn.
        for label, other in (labels, labels[::-1]):
            is_silent = meant[label] is None and found[label] <= {"free"} and label not in digits
            if is_silent and meant[other] is not None and not (timed and found[other] & {"alive", "lost"}):
                meant[label] = not meant[other]
    return meant


def _by_words(found: set[Sense], label: str, name: str, relapses: bool, timed: bool) -> bool | None:
    if found & {"yes", "no"}:
        one = label == "event" or _yes_is_event(name, timed, is_word=label not in ("true", "false"))
        return None if one is None else one == ("yes" in found)
    if relapses and "relapse" in found:
        return True
    if found & {"alive", "lost"}:
        return False
    if "death" in found:
        is_other = "free" in found or "other" in label
        return not (is_other and role(name).endpoint == "DSS")
    return False if "free" in found and (relapses or not role(name).endpoint or "event" in label) else None


def _yes_is_event(name: str, timed: bool, *, is_word: bool) -> bool | None:
    """Say whether 1 or "yes" marks the event in a column of this name, or None if it is used both ways."""
    said, about = words(name), role(name)
    if not timed:
        return True
    if _REVERSED.search(said):
        return None if re.search(r"\b(status|event)\b", said) else False
    is_survival = about.endpoint not in (None, ANY) and not re.search(r"event|dea[dt]|died|deceased|mortal", said)
    is_survival &= "free" in said or not _SENSES["relapse"].search(said)
    return None if _TWO_WAYS.search(said) or (is_word and is_survival) else True
