"""What a reader left out, found contradictory or had to assume."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

logger = logging.getLogger(__name__)


@dataclass
class Findings:
    """Collects the rows of a cohort's ``exclusions`` and ``conflicts``, and its ``notes``."""

    exclusions: list[tuple[str, str, str]] = field(default_factory=list)
    conflicts: list[tuple[str, str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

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
