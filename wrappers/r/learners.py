"""R's survival learners as estimators, so that they run in this library's folds."""

from typing import Any

import numpy as np

from omics.stats.cox import fit_cox
from omics.stats.inputs import Outcome
from omics.survival.estimators.base import SurvivalEstimator
from wrappers.r.convert import RObject
from wrappers.r.session import r_call


class RLearner(SurvivalEstimator):
    """A survival model that R fits. Its curves come from a Cox model of its training risks.

    Parameters
    ----------
    learner
        R code for ``function(x, y, ...)``, where ``x`` is a matrix and ``y`` a ``Surv``. It returns the function that
        gives the risks of a new matrix, larger being worse. Called with no matrix, that may give held-out risks of the
        training patients, which a learner that overfits needs for its curves to be right.
    settings
        Further arguments of ``learner``.
    random_state
        R's seed.

    Examples
    --------
    >>> cox = RLearner("function(x, y) { b <- survival::coxph(y ~ x)$coef; function(new) new %*% b }")
    >>> outcome = np.array([(True, 2), (True, 1), (True, 3)], dtype=[("event", bool), ("time", float)])
    >>> cox.fit([[3], [2], [1]], outcome).predict([[1], [2]]).argmax().item()
    1
    """

    def __init__(self, learner: str, settings: dict[str, Any] | None = None, *, random_state: int = 0) -> None:
        self.learner, self.settings, self.random_state = learner, settings, random_state

    def _fit(self, X: np.ndarray, y: Outcome) -> None:
        time, event = y[:2]
        # R's learners refuse a time of zero.
        fitted = r_call(_FIT, self.learner, X, np.maximum(time, 1e-6), event, self.settings or {}, self.random_state)
        self.predictor_ = np.asarray(fitted["predictor"], np.uint8).tobytes()
        self.calibration_ = fit_cox(fitted["risks"], time, event)

    def _risk(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(r_call(_PREDICT, RObject("raw", self.predictor_, {}), X), dtype=float)

    def _survival(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self.calibration_.survival(self._risk(X)[:, None], times)


def glmnet(*, random_state: int = 0, **settings: float | bool | str) -> RLearner:
    """Return ``cv.glmnet``'s Cox model at its best penalty.

    Parameters
    ----------
    **settings
        Its own arguments.

    Returns
    -------
    RLearner

    Examples
    --------
    >>> glmnet(alpha=0.5).settings
    {'alpha': 0.5}
    """
    return RLearner(_GLMNET, settings, random_state=random_state)


def ranger(*, random_state: int = 0, **settings: float | bool | str) -> RLearner:
    """Return ``ranger``'s survival forest.

    Parameters
    ----------
    **settings
        Its own arguments.

    Returns
    -------
    RLearner

    Examples
    --------
    >>> ranger(**{"num.trees": 200}).settings
    {'num.trees': 200}
    """
    return RLearner(_RANGER, settings, random_state=random_state)


_NAMED = "colnames(x) <- paste0('x', seq_len(ncol(x)))"
_FIT = f"""function(code, x, time, event, settings, seed) {{
  set.seed(seed); {_NAMED}
  learner <- eval(str2expression(code), globalenv())
  predictor <- do.call(learner, c(list(x, survival::Surv(time, event)), settings))
  has_own <- !identical(formals(predictor)[[1]], quote(expr = ))
  list(predictor = serialize(predictor, NULL), risks = as.numeric(if (has_own) predictor() else predictor(x)))
}}"""
_PREDICT = f"function(predictor, x) {{ {_NAMED}; I(as.numeric(unserialize(predictor)(x))) }}"
_GLMNET = """function(x, y, ...) {
  fit <- glmnet::cv.glmnet(x, y, family = "cox", ...)
  slopes <- as.numeric(stats::coef(fit, s = "lambda.min"))
  function(new) new %*% slopes
}"""
_RANGER = """function(x, y, ...) {
  fit <- ranger::ranger(x = x, y = y, num.threads = 1, ...)
  function(new = NULL) {
    loadNamespace("ranger")
    log1p(rowSums(if (is.null(new)) fit$chf else rbind(stats::predict(fit, new, num.threads = 1)$chf)))
  }
}"""
