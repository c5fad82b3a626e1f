"""The times at which a cohort's follow-up can support a judgement."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from omics.errors import InputError

MIN_EVENTS = 10
"""An endpoint with fewer events is not modelled."""
FIVE_YEARS = 1826.0

_USUAL_HORIZONS = (FIVE_YEARS, 1096.0, 730.0, 365.0, 183.0)
_GRID_POINTS = 51


@dataclass(frozen=True)
class FollowUp:
    """A horizon for classification, and the grid of times over which prediction error is integrated."""

    horizon: float
    times: np.ndarray

    @classmethod
    def of(cls, outcome: pd.DataFrame | np.ndarray, horizon: float | None = None, *, until: float = np.inf) -> Self:
        """Choose both from an endpoint's follow-up.

        The horizon is the longest of 5, 3, 2 and 1 years and 6 months that a fifth of the patients are followed
        beyond, with some events before it; failing that, the median time. The grid runs from zero until a tenth
        of the patients remain. Neither passes ``until``, beyond which a saved model cannot predict.
        """
        time, event = np.asarray(outcome["time"]), np.asarray(outcome["event"])

        def is_supported(at: float, share: float) -> bool:
            return bool(np.mean(time > at) >= share and (event & (time <= at)).sum() >= min(5, event.sum()))

        if horizon is None:
            usual = (at for at in _USUAL_HORIZONS if at <= until and is_supported(at, 0.2))
            horizon = next(usual, min(float(np.median(time)), until))
        elif horizon > until:
            raise InputError(f"A horizon must lie between 0 and {until:g} days, the longest follow-up in training.")
        elif not is_supported(horizon, min(5 / len(time), 0.2)):
            raise InputError(
                f"The follow-up does not support a horizon of {horizon:g} days: {(time > horizon).sum()} patients are "
                f"followed beyond it, and {(event & (time <= horizon)).sum()} have an event before it. Five of each "
                "are needed."
            )
        grid = np.linspace(0, np.clip(np.quantile(time, 0.9), horizon, until), _GRID_POINTS)
        return cls(horizon, np.union1d(grid, [horizon]))

    @property
    def horizon_index(self) -> int:
        """The position of the horizon in ``times``."""
        return int(np.searchsorted(self.times, self.horizon))
