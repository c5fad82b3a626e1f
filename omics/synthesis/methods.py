"""Generators and samplers by name."""

import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from omics.core.storage import State, load_model
from omics.errors import InputError
from omics.synthesis.effects import Roles
from omics.synthesis.generator import KIND, Generator
from omics.synthesis.sampler import SyntheticSampler
from omics.synthesis.schema import ColumnType, table_from_state

_CLASSES = {
    "cart": "SequentialTrees",
    "vae": "ConditionalVAE",
    "ctgan": "CTGAN",
    "copulagan": "CopulaGAN",
    "mpom": "MultinomialMixture",
    "smote": "SMOTE",
    "independent": "IndependentColumns",
}
METHODS = tuple(_CLASSES)
Strategy = Literal["whole", "divide", "conditional"]


def make_generator(
    method: str = "cart",
    *,
    seed: int = 0,
    preset: str = "default",
    strategy: Strategy = "whole",
    epochs: int | None = None,
    rules: Sequence[str] = (),
    types: Mapping[Any, ColumnType] | None = None,
    allow_copies: bool = False,
) -> Generator:
    """Return an unfitted generator.

    Parameters
    ----------
    method
        One of `METHODS`.
    preset
        "paper" gives the networks and the mixture their published settings.
    strategy
        "divide" wraps the generator in `DivideAndConquer`, and "conditional" in `ConditionalSampling`.
    epochs
        Passes over the data, for the networks.
    seed, rules, types, allow_copies
        As in `Generator`.

    Returns
    -------
    Generator

    Examples
    --------
    >>> make_generator("ctgan", epochs=100).epochs
    100
    """
    if method not in _CLASSES:
        raise InputError(f"There is no generator '{method}'. Choose one of: {', '.join(METHODS)}.")
    package = importlib.import_module("omics.synthesis")
    generator = getattr(package, _CLASSES[method])()
    accepted = generator.get_params()
    if epochs is not None and "epochs" not in accepted:
        raise InputError(f"The generator '{method}' trains no network, so it takes no number of epochs.")
    settings: dict[str, Any] = {"preset": preset, "epochs": epochs}
    generator.set_params(**{name: value for name, value in settings.items() if name in accepted})
    if strategy not in get_args(Strategy):
        raise InputError(f"There is no strategy '{strategy}'. Choose one of: {', '.join(get_args(Strategy))}.")
    if strategy != "whole":
        generator = (package.DivideAndConquer if strategy == "divide" else package.ConditionalSampling)(generator)
    adjust = method == "cart" and preset != "paper"
    return generator.set_params(random_state=seed, rules=rules, types=types, adjust=adjust, allow_copies=allow_copies)


def load_generator(path: str | Path) -> Generator:
    """Read a generator that `Generator.save` wrote. It draws the same patients as it did after its fit.

    Parameters
    ----------
    path
        Its folder.

    Returns
    -------
    Generator

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.simulation import simulate_cohort
    >>> make_generator().fit(simulate_cohort().clinical).save(folder := mkdtemp())
    >>> len(load_generator(folder).sample(50))
    50
    """
    package = importlib.import_module("omics.synthesis")

    def build(described: State) -> Generator:
        if described["class"] not in (*_CLASSES.values(), "DivideAndConquer", "ConditionalSampling"):
            raise ValueError("it names no generator")
        parameters = described["parameters"] | {"types": dict(described["parameters"]["types"])}
        inner = {"generator": build(described["inner"])} if described["inner"] else {}
        return getattr(package, described["class"])(**parameters, **inner)

    def rebuild(state: State) -> Generator:
        return build(state["generator"]).fit_roles(
            table_from_state(state["table"]), Roles(**state["roles"]), state["networks"]
        )

    return load_model(path, KIND, rebuild)


def make_sampler(
    method: str = "cart",
    *,
    seed: int = 0,
    preset: str = "default",
    rows: int | None = None,
    class_ratio: float | None = None,
    strategy: Strategy = "whole",
    keep_real: bool = True,
    epochs: int | None = None,
) -> SyntheticSampler:
    """Return a sampler for an imbalanced-learn pipeline.

    SMOTE adds rows only until the classes are equal. The paper's preset makes the synthetic rows themselves balanced.

    Parameters
    ----------
    method, preset, strategy, epochs
        As in `make_generator`.
    rows, class_ratio, keep_real
        As in `SyntheticSampler`.

    Returns
    -------
    SyntheticSampler

    Examples
    --------
    >>> make_sampler("smote").rows
    'level'
    """
    generator = make_generator(method, seed=seed, preset=preset, strategy=strategy, epochs=epochs, allow_copies=True)
    generator.adjust = False
    if preset == "paper" and method != "smote" and class_ratio is None:
        class_ratio = 1.0
    level = method == "smote" and keep_real and rows is None
    return SyntheticSampler(generator, rows="level" if level else rows, class_ratio=class_ratio, keep_real=keep_real)
