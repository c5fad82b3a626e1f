"""A fitted classifier with everything that it needs to read a new table."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from omics.classification.classifiers import Classifier, class_log_odds
from omics.classification.cohorts import with_latent
from omics.clinical.covariates import Covariate
from omics.clinical.encoding.encoder import TableEncoder
from omics.clinical.labels import Outcome
from omics.core.cohort import Cohort
from omics.core.storage import State, load_model, save_state
from omics.errors import InputError

KIND = "classifier"


@dataclass(frozen=True, eq=False)
class TableModel:
    """Predicts an outcome's probability from a table's raw columns.

    Attributes
    ----------
    encoder, selected
        The fitted encoder, and the positions of the encoded columns that the classifier takes.
    shift
        Added to the classifier's log-odds, to undo rebalancing.
    threshold
        A probability at or above it is a positive call.
    subtyper, covariates
        For a model of a cohort: the source of its latent features, and its clinical variables.
    details
        Plain facts to keep with the model, such as the settings that its features were extracted with.
    """

    encoder: TableEncoder
    selected: np.ndarray
    classifier: Classifier
    shift: float
    outcome: Outcome
    threshold: float = 0.5
    subtyper: Any = None
    covariates: tuple[Covariate, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def sources(self) -> np.ndarray:
        """For each of the classifier's inputs, the table's column that it comes from."""
        return self.encoder.sources_[self.selected]

    def encode(self, table: pd.DataFrame, cohort: Cohort | None = None) -> np.ndarray:
        """Return the classifier's inputs for these rows."""
        return self.encoder.transform(with_latent(table, cohort, self.subtyper))[:, self.selected]

    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        """Return the outcome's log-odds for rows that are already encoded."""
        return class_log_odds(self.classifier, inputs) + self.shift

    def probability(self, table: pd.DataFrame, cohort: Cohort | None = None) -> np.ndarray:
        """Return the outcome's probability for each row."""
        return expit(self.log_odds(self.encode(table, cohort)))

    def save(self, path: str | Path) -> None:
        """Write the model to a folder, as plain data."""
        if not isinstance(self.classifier, Classifier):
            raise InputError(f"Only the built-in classifiers can be saved as data, not {self.classifier}.")
        parts = {name: getattr(self, name) for name in ("encoder", "classifier", "subtyper")}
        state = vars(self) | {name: None if part is None else part.to_state() for name, part in parts.items()}
        state |= {"outcome": asdict(self.outcome), "covariates": [asdict(one) for one in self.covariates]}
        save_state(path, KIND, {"holds_patient_rows": self.classifier.holds_patient_rows, **state})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model from its folder, or from the results folder that holds it."""
        return load_model(path, KIND, cls._rebuild)

    @classmethod
    def _rebuild(cls, state: State) -> Self:
        del state["holds_patient_rows"]
        if state["subtyper"]:
            from omics.subtyping import Subtyper

            state["subtyper"] = Subtyper.from_state(state["subtyper"])
        state["encoder"] = TableEncoder.from_state(state["encoder"])
        state["classifier"] = Classifier.from_state(state["classifier"])
        state["outcome"] = Outcome(**state["outcome"])
        state["covariates"] = tuple(Covariate(**one) for one in state["covariates"])
        model = cls(**state)
        blank = model.encoder.transform(pd.DataFrame(np.nan, index=[0], columns=model.encoder.columns_))
        model.classifier.decision_function(np.nan_to_num(blank[:, model.selected]))  # Fails unless the parts fit.
        return model
