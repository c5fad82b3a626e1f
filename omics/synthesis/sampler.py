"""Any generator as a step of an imbalanced-learn pipeline."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from omics.synthesis.generator import Generator
from omics.synthesis.generators.cart import SequentialTrees
from omics.synthesis.sizes import apportion, class_shares


@dataclass(eq=False, repr=False)
class SyntheticSampler(BaseEstimator):
    """Add synthetic patients to a training set. A pipeline skips this step when it predicts.

    Parameters
    ----------
    generator
        Fitted afresh on every training set. By default, `SequentialTrees`.
    rows
        How many rows to generate. By default as many as are real; "level" adds only what makes the classes equal.
    class_ratio
        Synthetic rows of each smaller class for one of the largest. By default they go where they best balance the
        result.
    keep_real
        Return the real rows, followed by the synthetic ones. Otherwise, only the synthetic ones.

    Attributes
    ----------
    generator_
        The fitted generator.
    sampling_strategy_
        The number of synthetic rows of each class.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> table = simulate_cohort().clinical
    >>> len(SyntheticSampler(rows=30).fit_resample(table[["age", "stage"]], table["sex"])[0])
    150
    """

    generator: Generator | None = None
    _: KW_ONLY
    rows: int | Literal["level"] | None = None
    class_ratio: float | None = None
    keep_real: bool = True

    def fit(self, X: ArrayLike, y: ArrayLike) -> "SyntheticSampler":
        """Fit the generator, and decide how many rows each class gets."""
        generator = (
            SequentialTrees(adjust=False, allow_copies=True) if self.generator is None else clone(self.generator)
        )
        self.generator_ = generator.fit(X, np.asarray(y))
        sizes = np.array([(np.asarray(y) == label).sum() for label in self.generator_.classes_])
        self.sampling_strategy_ = dict(zip(self.generator_.classes_, self._counts(sizes).tolist(), strict=True))
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return the augmented rows and outcomes, in the types that they came in."""
        self.fit(X, y)
        tables = [pd.DataFrame(X)] if self.keep_real else []
        outcomes = [pd.Series(y)] if self.keep_real else []
        if any(self.sampling_strategy_.values()):
            synthetic = self.generator_.sample(self.sampling_strategy_)
            tables.append(synthetic.iloc[:, :-1])
            outcomes.append(synthetic.iloc[:, -1].astype(pd.Series(y).dtype))
        table, outcome = pd.concat(tables, ignore_index=True), pd.concat(outcomes, ignore_index=True)
        return (
            table if isinstance(X, pd.DataFrame) else table.to_numpy(np.asarray(X).dtype),
            outcome.rename(y.name) if isinstance(y, pd.Series) else outcome.to_numpy(np.asarray(y).dtype),
        )

    def _counts(self, sizes: np.ndarray) -> np.ndarray:
        present = sizes * self.keep_real
        total = int((sizes.max() - present).sum() if self.rows == "level" else self.rows or sizes.sum())
        if self.class_ratio is not None:
            return apportion(total, class_shares(sizes, self.class_ratio))
        # Raise the smallest classes to a common level, as water fills a basin.
        level = ((total + np.sort(present).cumsum()) / np.arange(1, len(sizes) + 1)).min()
        return apportion(total, np.maximum(level - present, 0)) if total else np.zeros_like(sizes)
