"""What a column's name says: which endpoint it is about, whether it holds a time or a date, and in which unit."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from omics.core.columns import find_column, require_column
from omics.core.limits import TABLE_COLUMNS
from omics.core.units import Unit

DEATH = r"death|died|dead|deceased"
RELAPSE = r"(first |disease |tumou?r )?(relapsed?|recur(red|rence)?|progress(ed|ion))"
CONTACT = (
    r"(death or )?((last|latest) ?(contact|follow ?up|fu|visit|seen|news|known disease|(known |seen )?alive)"
    r"|last|follow ?up|censor(ing)?)( or death)?"
)
EITHER = rf"{RELAPSE} or ({DEATH})|({DEATH}) or {RELAPSE}"
ANY = ""
"""The endpoint of names such as "time" and "status", which could be of any."""
_SHORT = "os|dss|dfs|dfi|pfs|pfi|rfs|efs|mfs|dmfs|ttp|ttr"
_ENDPOINTS = {
    "OS": rf"(overall )?surv(ival)?|overall|vital|mortality|alive|living|survived|d|s|{DEATH}",
    "DSS": r"(disease|cancer) ?specific( ?survival)?|.* specific survival|css",
    "DFS": rf"disease ?free( ?survival)?|df|(?!.*progress)({EITHER})",
    "PFS": rf"progress(ion)? ?free( ?survival)?|pf|(first |disease )?progress(ed|ion)|{EITHER}",
    "RFS": rf"(relapse|recurrence) ?free( ?survival)?|r|{RELAPSE}",
    ANY: rf"|t|f|fu|followed|stop|tstop|exit|cens(ored|orship)?|cnsr|{CONTACT}",
}
_UNITS: dict[Unit, str] = {
    "days": "days?",
    "weeks": "weeks?|wks?",
    "months": "months?|mos?|mths",
    "years": "years?|yrs?",
}
_UNIT = "|".join(_UNITS.values())
_GLUED = re.compile(
    rf"\b({_SHORT}|overall|vital|surv(?:ival)?|fu|followup|event|[drsf](?=time))(time|stat(?:us)?|event|survival|{_UNIT})\b"
)
_TIME = "time|delay|duration|length"
_FILLER = re.compile(
    rf"\b(of|in|to|until|on|is|has|patient( s)?|date|dt|stat(us)?|event|ind(icator)?|flag|observed|occurred"
    rf"|(all|any) causes?|{_TIME}|{_UNIT})\b"
)
_REWORDINGS = {
    r"(?<=\w) at (the )?(last|latest|end)\b.*": "",
    r"\bevent ?free( survival)?": "efs status",
    rf"^[a-z ]+ (?:survival|free) ({_SHORT})\b|^({_SHORT}) [a-z ]*(?:survival|free)\b": r"\1\2",  # Spelt out as well.
    rf"^t (?=({_SHORT})\b)": "time ",
    rf"^e (?=({_SHORT})$)": "event ",
}
_OTHER_SURVIVAL = re.compile(r"(.*\b(recur|relaps|metasta|progress|fail)\w* free)( survival)?|(.* free) survival")
_LEGEND = re.compile(r"(\d)\s*[=:]\s*([^\W\d][^\d,;)/=]*)|([^\W\d]+(?: [^\W\d]+)?)\s*=\s*(\d)")
_BARE_LEGEND = re.compile(r"[(\[](\d)\W+([^\W\d][^\d,;/]*)[,;/ ]+(\d)\W+([^\W\d][^\d)\]]*)[)\]]")
_VAGUE = re.compile(
    r"year of\b.*|day|week|month|year|yr|length|last|[dfrs]|df|pf|fu|css|overall|efs|ttr"
)  # Two are genes.
_IDENTIFIER = re.compile(
    r"\b(id|uid|uuid|barcode|accession|nbr|identifier|seq ?no)$|^(sample|index|row|record|unnamed)( \d+)?$"
)
_ENTRY = re.compile(r"(delayed |late |study )?entry|(left )?trunc(ation)?|t? ?start|enrol+ment")
_EVENT = rf"({DEATH}|{RELAPSE}|event)"
_FOLLOW_UP = re.compile(
    rf"\b({_SHORT}|survival|surv|fu|{_EVENT}) (in )?(time|{_UNIT})\b|\bfollow ?up\b|\blast contact\b"
    rf"|^(time|{_UNIT}) (to|until) (last|{_EVENT}|new tumor)|\b(new tumor event|death)\b.* days to$"
)
_OUTCOME = re.compile(
    r"\b(vital|survival) status\b|\b(cause|date|year|age) (of|at) (death|last)\b"
    r"|\bdeath (cause|date|reason|classification)\b"
    r"|\bcod\b|\bdays to death\b|\bcompeting\b|^(efs|ttr)$"
)
_LATER = re.compile(
    rf"^(?!.*\b(prior|previous|history|score|risk)\b).*"
    rf"\b({RELAPSE}|outcome|adjuvant|new tumou?r|(tumou?r|cancer) status)\b"
    r"|^(redaction|sequence number|survival months flag)$|^total number of .*tumou?rs\b|\bfollow ?up recode\b"
)


class Role(NamedTuple):
    """What a name says. ``topic`` is its words without those for time, unit and status; None is no endpoint."""

    topic: str
    endpoint: str | None
    is_time: bool
    is_date: bool
    unit: Unit | None

    def is_about(self, pattern: str) -> bool:
        """Tell whether the topic is `DEATH`, `RELAPSE`, `CONTACT` or another pattern."""
        return bool(re.fullmatch(pattern, self.topic))


@lru_cache(maxsize=TABLE_COLUMNS, typed=True)
def words(name: object) -> str:
    """Return a column's name as lower-case words: "OS.time" is "os time", and "PatientID" is "patient id"."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))).strip().casefold()


@lru_cache(maxsize=TABLE_COLUMNS)
def role(name: str) -> Role:
    """Take a name apart: "Months of disease-specific survival" is a time of DSS, and "os_event" is about OS."""
    said = _GLUED.sub(r"\1 \2", words(re.sub(r"[(\[][^()]*(=|\d ?:).*", "", _with_signs(name))))
    for pattern, replacement in _REWORDINGS.items():
        said = re.sub(pattern, replacement, said)
    if letter := re.fullmatch(rf"((?:{_SHORT}|survival|fu|follow ?up|time)(?: time)?) ([dwmy])", said):
        said = f"{letter[1]} {next(unit for unit in _UNITS if unit[0] == letter[2])}"
    topic = " ".join(_FILLER.sub("", said).split())
    about = re.sub(r" (cens(or|ored|oring|orship)?|cnsr)$", "", topic)
    endpoint = next((endpoint for endpoint, pattern in _ENDPOINTS.items() if re.fullmatch(pattern, about)), None)
    unit = next((unit for unit, pattern in _UNITS.items() if re.search(rf"\b({pattern})\b", said)), None)
    is_time = bool(unit or re.search(rf"\b({_TIME})\b", said))
    if _VAGUE.fullmatch(said) or not (topic or is_time or re.search("status|event", said)):
        endpoint = None
    elif re.fullmatch(_SHORT, about):
        endpoint = about.upper()
    elif endpoint is None and (other := _OTHER_SURVIVAL.fullmatch(about)):
        endpoint = "".join(word[0] for word in (other[1] or other[4]).upper().split()) + "S"
    return Role(topic, endpoint, is_time, bool(re.search(r"\b(date|dt)\b", said)), unit)


def legend(name: str) -> dict[str, str]:
    """Return the codes that a name such as "status (1=dead, 0=alive)" explains."""
    return {pair[0] or pair[3]: (pair[1] or pair[2]).strip().casefold() for pair in _LEGEND.findall(_with_signs(name))}


def _with_signs(name: str) -> str:
    """Write a legend such as "(1, dead; 0, alive)" with equals signs."""
    return _BARE_LEGEND.sub(r"(\1=\2, \3=\4)", unicodedata.normalize("NFKC", name))


def is_identifier(name: str) -> bool:
    """Tell whether a column is named like the identifier of anything."""
    return bool(_IDENTIFIER.search(words(name)))


def is_entry(name: str, time: str) -> bool:
    """Tell whether a column is named like the delayed entry that goes with a time: ``entry``, or X.entry for X.time."""
    topic = role(name).topic.removeprefix(f"{role(time).topic} ")
    is_named = _ENTRY.fullmatch(topic) or (role(name).is_time and re.search(r"\b(entry|enrol+ment)$", topic))
    return bool(is_named) and not role(name).is_date and not {"year", "age"} & set(words(name).split())


@lru_cache(maxsize=TABLE_COLUMNS)
def is_follow_up(name: str) -> bool:
    """Tell whether a column is named like a time or a date of follow-up, if its values are such."""
    said = words(name)
    return role(name).endpoint is not None or (bool(_FOLLOW_UP.search(said)) and not said.startswith("year of"))


def is_outcome(name: str) -> bool:
    """Tell whether a column is named like an endpoint's status or time, or a fact about the death."""
    return (role(name).endpoint is not None and words(name) != "t") or bool(_OUTCOME.search(words(name)))


def is_known_later(name: str) -> bool:
    """Tell whether a column is named like something that is not known at baseline."""
    return is_outcome(name) or bool(_LATER.search(words(name)))


def named_columns(table: pd.DataFrame, names: Sequence[str] | None, source: object) -> list[str]:
    """Return the columns with these names, as `rejoined` reads them."""
    return [
        name if name in table else require_column(table, name, source=str(source)) for name in rejoined(table, names)
    ]


def rejoined(table: pd.DataFrame, names: Sequence[str] | None) -> list[str]:
    """Join again the neighbours in a list that were one column's name, with a comma in it."""
    with_commas, found, rest = table.filter(like=","), [], list(names or ())
    while rest:
        count = next((n for n in range(min(len(rest), 9), 1, -1) if find_column(with_commas, ",".join(rest[:n]))), 1)
        found.append(",".join(rest[:count]))
        del rest[:count]
    return found
