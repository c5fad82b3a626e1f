"""How well twins predict, beside their baselines and as the cohort grows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from scipy.stats import sem
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from omics.classification import Task, make_classifier
from omics.clinical.encoding.encoder import TableEncoder
from omics.core.display import Displayed
from omics.core.progress import track
from omics.errors import InputError
from omics.stats import delong_test, score_predictions
from omics.stats.binary import auc
from omics.stats.delong import AucDifference
from omics.synthesis.gower import nearest
from omics.twins.classifier import Explanation, TwinClassifier
from omics.twins.network import LARGE, Network, build_network
from omics.twins.voting import DESIGNS, Population, design_votes

RESAMPLES = 1000
_CONTROL = "shuffled_labels"
_SHUFFLES = 10
_SMALL = 1000
_REPEATS = 3
_FEWEST_A_CLASS = 5
_PAPER_EDGES = 1_000_000


@dataclass(frozen=True, eq=False)
class Trial:
    """One fit, and its predictions for test patients.

    Attributes
    ----------
    network
        Of the training patients or, under the paper's protocol, of the test patients.
    predictions
        Each method's probabilities, of shape (rows,) or (repeats, rows).
    communities
        The community of every test row, or -1.
    scored
        The test rows that the predictions are of: all, except under the paper's protocol.
    """

    model: TwinClassifier
    network: Network
    predictions: dict[str, np.ndarray]
    communities: np.ndarray
    scored: np.ndarray


@dataclass(frozen=True, eq=False)
class TwinStudy(Displayed):
    """What `study_twins` found.

    Attributes
    ----------
    metrics
        Each ``model``'s scores with bootstrap intervals, and ``auc_gain``: the paired lead of the twins over it.
    curve
        The AUC of each ``model`` by the number of training ``patients``, with DeLong's interval.
    last_gain
        The paired gain of the twins from the largest subset to all training patients, where it was measured.
    """

    train: Task
    test: Task
    paper: bool
    trial: Trial
    metrics: pd.DataFrame
    curve: pd.DataFrame
    last_gain: AucDifference | None

    @property
    def lead(self) -> str:
        """The name of the method that gives the twins' prediction."""
        return "design_D" if self.paper else "twins"


@dataclass(frozen=True, eq=False)
class TwinResults:
    """The study, the model that made the predictions, and the explanation of one patient's.

    ``patient`` is what the report calls that patient, which is an identifier only if one was asked for.
    """

    study: TwinStudy
    model: TwinClassifier
    predictions: pd.DataFrame
    patient: str
    probability: float
    explanation: Explanation | None
    held_out_of_training: bool


def study_twins(
    train: Task, test: Task, model: TwinClassifier, *, paper: bool = False, sizes: Sequence[int] | None = None
) -> TwinStudy:
    """Fit twins to one task and score them on another.

    Parameters
    ----------
    train, test, model
        Tasks from `omics.classification.prepare_task`, and an unfitted model.
    paper
        Follow the paper: the network is of the test patients, designs A, C, E and F vote with the outcomes of other
        test patients, and only those in large communities are scored.
    sizes
        Numbers of training patients for the learning curve. By default an eighth, a quarter and a half; empty for none.

    Returns
    -------
    TwinStudy
        The ``metrics`` of each method, and the learning ``curve``.

    Examples
    --------
    >>> from omics.classification import prepare_task
    >>> from omics.simulation import simulate_cohort
    >>> from omics.twins import TwinClassifier
    >>> task = prepare_task(simulate_cohort().clinical, "sex", positive=["male"])
    >>> first = np.arange(120) < 80
    >>> study = study_twins(task.subset(first), task.subset(~first), TwinClassifier(n_twins=500), sizes=[])
    """
    seed, lead = model.random_state, "design_D" if paper else "twins"
    test = replace(test, weights=np.ones(len(test))) if paper else test
    rng, sizes = np.random.default_rng(seed), _sizes(train, sizes)
    trial = _trial(train, test, model, paper)
    if not trial.scored.any():
        raise InputError(
            f"The network of the {len(test):,} hold-out patients has no community of {LARGE} or more, so the paper's "
            "protocol scores no one. Add patients, or leave out `preset=paper`."
        )
    scored = test.subset(trial.scored)
    predictions = trial.predictions | ({} if paper else {_CONTROL: _shuffled(train, test, model, rng)})
    metrics = _metrics(scored, predictions, lead, seed)
    lines, previous = [], None
    for size in track(sizes, "Learning curve"):
        # The paper's experiment shrinks the hold-out too.
        part = _sample(test, round(len(test) * size / len(train)), rng) if paper else test
        smaller = clone(model).set_params(n_twins=model.n_twins and max(model.n_twins * size // len(train), 100))
        smaller.set_params(calibrate=False)  # It cannot change an AUC.
        repeats = _REPEATS if size < _SMALL and not paper else 1
        trials = [_trial(_sample(train, size, rng), part, smaller, paper) for _ in range(repeats)]
        previous = {name: np.array([one.predictions[name] for one in trials]) for name in trial.predictions}
        lines += _curve_lines(size, part.subset(trials[0].scored), previous)
    lines += _curve_lines(len(train), scored, trial.predictions)
    curve = pd.DataFrame(lines, columns=["patients", "model", "scored", "auc", "auc_lower", "auc_upper"])
    last_gain = None if paper or previous is None else _difference(test, predictions[lead], previous[lead])
    return TwinStudy(train, test, paper, trial, metrics, curve, last_gain)


def paper_votes(
    model: TwinClassifier, features: pd.DataFrame, y: np.ndarray | None = None
) -> tuple[Network, pd.DataFrame]:
    """Build the network of hold-out patients, and poll its communities. Without ``y``, only B and D mean anything."""
    points, weights, seed = model.points(features), model.metric_.weights, model.random_state
    network = build_network(points, weights, neighbours=max(_PAPER_EDGES // len(points), 20), seed=seed)
    holdout = Population(points, np.zeros(len(points), int) if y is None else y)
    votes = design_votes(network, holdout, model.synthetic_, weights, seed=seed)
    return network, votes.mask(votes.isna() & (network.community >= 0)[:, None], model.real_.y.mean())


def _trial(train: Task, test: Task, model: TwinClassifier, paper: bool) -> Trial:
    model, new, train = clone(model), test.features, train if paper else train.completed(model.random_state)
    if paper:
        network, votes = paper_votes(model.fit_populations(train.features, train.y), new, test.y)
        shares = {}
    else:
        network, votes = model.fit(train.features, train.y, train.groups).network_, model.designs(new)
        shares = {"twins": model.predict_proba(new)[:, 1], "without_synthetic": model.vote_without_twins(new)}
    logistic = make_pipeline(TableEncoder(unskew=not paper), make_classifier("logistic"))
    logistic.fit(train.features, train.y)
    shares |= {"real_neighbours": _real_neighbours(model, train, new), "logistic": logistic.predict_proba(new)[:, 1]}
    shares |= {f"design_{design}": votes[design].to_numpy() for design in DESIGNS}
    scored = votes["D"].notna().to_numpy()
    predictions = {name: share[scored] for name, share in shares.items()}
    return Trial(model, network, predictions, votes["community"].to_numpy(), scored)


def _real_neighbours(model: TwinClassifier, train: Task, new: pd.DataFrame) -> np.ndarray:
    """Return the vote of the square root of n nearest training patients, by plain Gower distance."""
    columns = slice(model.n_features_in_)
    queries, points = (np.ascontiguousarray(part[:, columns]) for part in (model.points(new), model.real_.points))
    return train.y[nearest(queries, points, round(np.sqrt(len(train))))[0]].mean(axis=1)


def _shuffled(train: Task, test: Task, model: TwinClassifier, rng: np.random.Generator) -> np.ndarray:
    """Return the predictions of the whole method, refitted ten times to shuffled outcomes of up to 300 patients."""
    control = clone(model).set_params(generator=None, n_twins=600, calibrate=False)
    whole = train.completed(model.random_state)
    parts = [_sample(whole, 300, rng) for _ in range(_SHUFFLES)]
    fits = (control.fit(part.features, rng.permutation(part.y)) for part in parts)
    return np.array([fit.predict_proba(test.features)[:, 1] for fit in fits])


def _metrics(test: Task, predictions: dict[str, np.ndarray], lead: str, seed: int) -> pd.DataFrame:
    metrics = score_predictions(
        test.y, predictions, groups=test.groups, weights=test.weights, resamples=RESAMPLES, seed=seed
    ).set_index("model")
    gains = [_difference(test, predictions[lead], other) for other in predictions.values()]
    intervals = [[gain.difference, gain.low, gain.high] for gain in gains]
    metrics[["auc_gain", "auc_gain_lower", "auc_gain_upper"]] = intervals
    if _CONTROL in predictions:
        # The luck of the shuffles counts for more than the sampling of patients.
        luck = stdtrit(_SHUFFLES - 1, 0.975) * sem(
            [auc(test.y, shuffle, test.weights) for shuffle in predictions[_CONTROL]]
        )
        line = metrics.loc[_CONTROL]
        for score in ("auc", "auc_gain"):
            margin = np.hypot(luck, (line[f"{score}_upper"] - line[f"{score}_lower"]) / 2)
            metrics.loc[_CONTROL, [f"{score}_lower", f"{score}_upper"]] = line[score] - margin, line[score] + margin
    return metrics.reset_index()


def _sizes(train: Task, sizes: Sequence[int] | None) -> list[int]:
    rarer = min(train.y.mean(), 1 - train.y.mean())
    if sizes is None:
        return [size for size in (len(train) // 8, len(train) // 4, len(train) // 2) if size * rarer >= _FEWEST_A_CLASS]
    smallest = int(np.ceil(_FEWEST_A_CLASS / rarer))
    if wrong := [size for size in sizes if not smallest <= size <= len(train)]:
        raise InputError(f"The learning curve cannot use {wrong[0]:,} patients. Choose {smallest} to {len(train):,}.")
    return sorted(set(sizes) - {len(train)})


def _sample(task: Task, size: int, rng: np.random.Generator) -> Task:
    """Return up to this many rows, with the classes in proportion and never below what a generator needs."""
    classes = (rng.permutation(np.flatnonzero(task.y == label)) for label in (0, 1))
    rows = [members[: max(round(len(members) * size / len(task)), _FEWEST_A_CLASS)] for members in classes]
    return task.subset(np.sort(np.concatenate(rows)))


def _difference(task: Task, first: np.ndarray, second: np.ndarray) -> AucDifference:
    if len(set(task.y)) < 2:
        return AucDifference(np.nan, np.nan, np.nan, np.nan)
    return delong_test(task.y, first, second, groups=task.groups, weights=task.weights)


def _curve_lines(size: int, test: Task, predictions: dict[str, np.ndarray]) -> list[tuple[object, ...]]:
    leads = {name: _difference(test, values, np.zeros(len(test))) for name, values in predictions.items()}
    return [
        (size, name, len(test), 0.5 + lead.difference, np.clip(0.5 + lead.low, 0, 1), np.clip(0.5 + lead.high, 0, 1))
        for name, lead in leads.items()
    ]
