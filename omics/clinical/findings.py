"""What a reader decided, left out or found contradictory, and the decisions that it must leave to the user."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from omics.errors import InputError

logger = logging.getLogger(__name__)
Settings = Mapping[str, Any]


class OpenDecision(InputError):
    """The data allow several readings, with different results.

    Parameters
    ----------
    problem
        What is open, in a sentence or two.
    readings
        Each reading in a few words with its counts, and the settings that choose it.
    in_yaml
        Whether the settings are keys of ``cohort.yaml``, and not parameters of the call.

    Examples
    --------
    >>> print(OpenDecision("'t' states no unit.", {"up to 9 years": {"time_unit": "months"}}))
    't' states no unit. Choose a reading:
      `time_unit=months`  # up to 9 years
    """

    def __init__(self, problem: str, readings: Mapping[str, Settings] | None = None, *, in_yaml: bool = False) -> None:
        self.problem, self.readings, self.in_yaml = problem, dict(readings or {}), in_yaml
        spell = _as_yaml if in_yaml else _as_parameters
        lines = "".join(
            f"\n{spell(settings)}  # {' '.join(words.split())}" for words, settings in self.readings.items()
        )
        remedy = " Choose a reading, and add its line to cohort.yaml:" if in_yaml else " Choose a reading:"
        super().__init__(f"{problem}{remedy}{lines}" if lines else problem)

    def settled_by(self, change: Callable[[Settings], Settings], *, in_yaml: bool = False) -> "OpenDecision":
        """Return the same decision with each reading's settings as the caller's user must write them."""
        return OpenDecision(self.problem, {words: change(one) for words, one in self.readings.items()}, in_yaml=in_yaml)


def _as_parameters(settings: Settings) -> str:
    values = {name: value if isinstance(value, str) else ",".join(value) for name, value in settings.items()}
    return "  " + " ".join(f"`{name}={value}`" for name, value in values.items())


def _as_yaml(settings: Settings) -> str:
    import yaml

    line = yaml.safe_dump(dict(settings), default_flow_style=True, sort_keys=False, width=10**6, allow_unicode=True)
    return line.strip()[1:-1] if len(settings) == 1 else line.strip()


@dataclass
class Findings:
    """Collects a cohort's ``reading`` and ``notes``, and the rows of its ``exclusions`` and ``conflicts``."""

    exclusions: list[tuple[str, str, str]] = field(default_factory=list)
    conflicts: list[tuple[str, str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reading: list[str] = field(default_factory=list)

    def exclude(self, patients: Iterable[str], reason: str, scope: str) -> None:
        """List patients who are left out of the cohort, a layer or an endpoint."""
        self.exclusions += [(patient, reason, scope) for patient in patients]

    def conflict(self, patients: Iterable[str], endpoint: str, detail: str) -> None:
        """List patients whose records of an endpoint disagree."""
        self.conflicts += [(patient, endpoint, detail) for patient in patients]

    def warn(self, note: str) -> None:
        """Keep a note that the user should also see at once."""
        logger.warning(note)
        self.notes.append(note)
