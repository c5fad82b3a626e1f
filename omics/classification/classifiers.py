"""One scikit-learn estimator for every kind of binary classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from omics.classification.predictors import log_odds
from omics.classification.trainers import TRAINERS
from omics.classification.trees import between_values, check_trees
from omics.core.storage import State
from omics.errors import InputError
from omics.stats.inputs import in_order_of

CLASSIFIERS = tuple(TRAINERS)


class Classifier(ClassifierMixin, BaseEstimator):
    """A binary classifier of complete, numeric rows, such as `TableEncoder` makes.

    Parameters
    ----------
    name
        One of ``CLASSIFIERS``.
    random_state
        The same seed gives the same model.
    settings
        Hyperparameters that replace the defaults. Tree models take their library's own names.

    Attributes
    ----------
    predictor_
        The fitted model, as plain arrays.

    Examples
    --------
    >>> Classifier("l2_logistic").fit(np.arange(20.0)[:, None], [0] * 10 + [1] * 10).predict([[2], [17]]).tolist()
    [0, 1]
    """

    def __init__(self, name: str = "logistic", *, random_state: int = 0, settings: dict[str, Any] | None = None):
        self.name = name
        self.random_state = random_state
        self.settings = settings

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the model. The class that sorts last is the positive one.

        Only the relative sizes of the weights count.
        An SVM and a network hold rows out, for calibration and early stopping. Rows of one of the ``groups``, such as a
        patient's, are held out together.
        """
        check_name(self.name)
        if isinstance(X, pd.DataFrame) and X.index.inferred_type == "string":  # Patients' names, and no row numbers.
            y = in_order_of(X.index.to_series(), y, "label")
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        weights = np.ones(len(rows)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
        if weights.shape != (len(rows),) or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
            raise InputError("sample_weight needs one finite number, zero or more, for each row, and not all zero.")
        settings = dict(self.settings or {})
        if groups is not None and self.name in ("svm", "network"):
            settings["groups"] = np.asarray(groups)[weights > 0]
        if not weights.all():
            rows, labels, weights = rows[weights > 0], labels[weights > 0], weights[weights > 0]
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported: it needs two classes, not {len(self.classes_)} class(es)."
            )
        train = TRAINERS[self.name]
        if settings.get("n_estimators", 1) < 1:
            raise InputError("n_estimators must be at least 1.")
        # The rows have been checked. On a small table, checking them again would take longer than the fit.
        with config_context(assume_finite=True, skip_parameter_validation=settings.keys() <= {"n_estimators"}):
            self.predictor_ = train(rows, codes, weights / weights.mean(), self.random_state, **settings)
        if self.predictor_["form"] == "trees":
            self.predictor_ = between_values(self.predictor_, rows)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the log-odds of the positive class."""
        check_is_fitted(self)
        return log_odds(self.predictor_, validate_data(self, X, dtype=np.float64, reset=False))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class, shape (rows, 2)."""
        positive = expit(self.decision_function(X))
        return np.column_stack([1 - positive, positive])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the more probable class."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def holds_patient_rows(self) -> bool:
        """Whether the fitted model contains training rows: neighbours or support vectors."""
        return "rows" in self.predictor_

    def to_state(self) -> State:
        """Return the fitted model as plain data."""
        learned = {"classes": self.classes_.tolist(), "features": self.n_features_in_, "predictor": self.predictor_}
        return {"parameters": self.get_params(), "holds_patient_rows": self.holds_patient_rows, **learned}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted model."""
        model = cls(**state["parameters"])
        model.classes_, model.n_features_in_ = np.array(state["classes"]), state["features"]
        model.predictor_ = state["predictor"]
        if model.predictor_["form"] == "trees":
            check_trees(model.predictor_, model.n_features_in_)
        return model


def class_log_odds(classifier: BaseEstimator, X: np.ndarray) -> np.ndarray:
    """Return any fitted classifier's log-odds of the positive class."""
    if isinstance(classifier, Classifier):
        return log_odds(classifier.predictor_, X)
    return logit(classifier.predict_proba(X)[:, 1].clip(1e-12, 1 - 1e-12))


def make_classifier(name: str, *, seed: int = 0, **settings: Any) -> Classifier:
    """Return an unfitted classifier.

    Parameters
    ----------
    name
        One of the models of ``prognomics classify``, such as "logistic", "random_forest" or "svm".
    **settings
        Hyperparameters that replace its defaults.

    Returns
    -------
    Classifier

    Examples
    --------
    >>> make_classifier("svm", C=10).settings
    {'C': 10}
    """
    check_name(name)
    return Classifier(name, random_state=seed, settings=settings or None)


def check_name(name: str) -> None:
    """Refuse a name that is no classifier's."""
    if name not in TRAINERS:
        raise InputError(f"There is no classifier '{name}'. Choose from: {', '.join(CLASSIFIERS)}.")
