"""Units of time. The library itself counts in days."""

from typing import Literal

Unit = Literal["days", "weeks", "months", "years"]
DAYS: dict[Unit, float] = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}
