"""Runs each statistic that the question and the data call for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from omics import stats
from omics.clinical.names import is_identifier, is_outcome
from omics.clinical.values import category_key
from omics.core.cohort import Cohort
from omics.core.display import Displayed
from omics.errors import InputError
from omics.stats.groups import LANDMARKS
from omics.stats.inputs import combine_groups, level_name
from pipelines.survival.variables import find_variable, is_marker, layer_values, read_onsets, rejoined

_QUANTILES = {"median": 2, "tertiles": 3, "quartiles": 4}


@dataclass(frozen=True)
class SurvivalSettings:
    """What to compare, and how. Each field is an option of ``prognomics survival``; times are in days."""

    by: Sequence[str] = ()
    endpoint: str | None = None
    cut: str | None = None
    reference: Sequence[str] = ()
    covariates: Sequence[str] = ()
    strata: Sequence[str] = ()
    subgroups: Sequence[str] = ()
    onset: Sequence[str] = ()
    time_unit: str | None = None
    screen: str | None = None
    landmarks: Sequence[float] = LANDMARKS
    until: float | None = None
    weighted: bool = False
    seed: int = 0


@dataclass(repr=False)
class SurvivalAnalysis(Displayed):
    """The results of `analyse_survival`. Each of the ``tables`` is written as ``NAME.tsv``."""

    cohort: Cohort
    endpoint: str
    settings: SurvivalSettings
    outcome: pd.DataFrame
    groups: pd.Series | None = None
    reference: object = None
    best_cut: stats.BestCut | None = None
    splines: dict[str, stats.Spline] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)


def analyse_survival(cohort: Cohort, settings: SurvivalSettings | None = None) -> SurvivalAnalysis:
    """Describe an endpoint, compare groups, and fit the models that the settings ask for.

    Parameters
    ----------
    cohort
        With endpoints. `omics.clinical.tables.with_endpoints` reads those of a plain table.
    settings
        By default, the first endpoint is described for all patients.

    Returns
    -------
    SurvivalAnalysis

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> analysis = analyse_survival(simulate_cohort(80), SurvivalSettings(by=["sex"], covariates=["age"]))
    >>> list(analysis.tables["groups"]["group"])
    ['female', 'male']
    """
    settings, cautions = settings or SurvivalSettings(), list[str]()
    if not cohort.endpoints:
        raise InputError(f"{cohort.name} shows no endpoint. Name its columns with `time` and `event`.")
    endpoint = cohort.endpoint_name(settings.endpoint or next(iter(cohort.endpoints)))
    outcome = cohort.outcome(endpoint)

    def variables(parameter: str) -> pd.DataFrame:
        names = rejoined(cohort, getattr(settings, parameter))
        found = [find_variable(cohort, name, endpoint, parameter, cautions) for name in names]
        return pd.DataFrame({one.name: one.reindex(outcome.index) for one in found}, outcome.index)

    by, covariates, strata, subgroups = map(variables, ("by", "covariates", "strata", "subgroups"))
    for name, values in [*by.items(), *strata.items()]:
        unknown = outcome.index.intersection(values.index[values.isna()])
        cohort, outcome = cohort.listing(unknown, f"{name} is unknown", endpoint), outcome.drop(unknown)
    by, covariates, subgroups = (one.loc[outcome.index] for one in (by, covariates, subgroups))
    if strata.shape[1]:
        outcome = outcome.assign(stratum=combine_groups(strata))
    analysis = SurvivalAnalysis(cohort, endpoint, settings, outcome, cautions=cautions)
    terms = _with_references(
        by.join(covariates.drop(columns=by.columns, errors="ignore")), by, outcome, settings.reference
    )
    _form_groups(analysis, by, terms)
    _describe(analysis, covariates)
    if outcome["event"].any():
        _compare(analysis, by)
        _regress(analysis, terms)
        if subgroups.shape[1]:
            _compare_subgroups(analysis, terms[by.columns], subgroups)
        if settings.screen:
            _screen(analysis, terms)
    else:
        cautions.append("No patient has had the event, so nothing can be tested.")
    return analysis


def _with_references(
    terms: pd.DataFrame, by: pd.DataFrame, outcome: pd.DataFrame, references: Sequence[str]
) -> pd.DataFrame:
    """Make categories of the groups' codes, and put each reference first: by default, the first level with events."""
    unused = {category_key(one) for one in references}
    for name, values in terms.items():
        if isinstance(values.dtype, pd.CategoricalDtype) or (name in by and not is_marker(values)):
            values = values.astype("category").cat.remove_unused_categories()
            events, wanted = outcome["event"].groupby(values, observed=True).any(), [*map(category_key, references)]
            levels = sorted(events.index, key=lambda one: (category_key(one) not in wanted, not events[one]))
            unused -= set(map(category_key, levels[:1]))
            terms[name] = values.cat.reorder_categories(levels).cat.rename_categories(level_name)
    if unused:
        raise InputError(f"`reference` names one level of each grouping, and '{min(unused)}' is not such a level.")
    return terms


def _form_groups(analysis: SurvivalAnalysis, by: pd.DataFrame, terms: pd.DataFrame) -> None:
    cut, columns = analysis.settings.cut, {}
    markers = [
        name
        for name, values in by.items()
        if values.dtype.kind in "iuf" and (is_marker(values) or (cut and len(by.columns) == 1))
    ]
    if cut and not markers:
        raise InputError("`cut` divides a number, and `by` names none.")
    for name, values in by.items():
        if values.nunique() < 2:
            raise InputError(f"'{name}' does not vary among the patients who have {analysis.endpoint}.")
        columns[name] = _cut(analysis, values) if name in markers else values
    if columns:
        analysis.groups = combine_groups(pd.DataFrame(columns)).astype("category").cat.remove_unused_categories()
        levels, first = analysis.groups.cat.categories, terms.iloc[:, 0].sort_values().iloc[0]
        analysis.reference = next((level for level in levels if not markers and level_name(level) == first), levels[0])


def _cut(analysis: SurvivalAnalysis, marker: pd.Series) -> pd.Series:
    settings = analysis.settings
    if (cut := (settings.cut or "median").casefold()) in _QUANTILES:
        return stats.cut_marker(marker, _QUANTILES[cut])
    if cut == "best":
        if len(settings.by) > 1 or settings.strata or "patient" in analysis.outcome:
            raise InputError("The best cut is sought for one marker that does not change, and without `strata`.")
        analysis.best_cut = stats.best_cut(marker, analysis.outcome, seed=settings.seed)
        return stats.cut_marker(marker, at=[analysis.best_cut.cut])
    try:
        points = [float(one) for one in cut.split(",")]
    except ValueError:
        raise InputError(f"`cut` is median, tertiles, quartiles, best or numbers, not '{settings.cut}'.") from None
    return stats.cut_marker(marker, at=points)


def _describe(analysis: SurvivalAnalysis, covariates: pd.DataFrame) -> None:
    outcome, groups, tables = analysis.outcome, analysis.groups, analysis.tables
    tables["groups"] = stats.survival_table(outcome, groups, landmarks=analysis.settings.landmarks)
    tables["incidence"] = stats.cumulative_incidence(outcome, groups)
    if groups is not None:
        groups = groups.cat.reorder_categories(sorted(groups.cat.categories, key=lambda one: one != analysis.reference))
    tables["restricted_means"] = stats.restricted_means(outcome, groups, until=analysis.settings.until)
    if covariates.shape[1]:
        first = (
            outcome.sort_values("time")
            .reset_index(names="row")
            .drop_duplicates("patient" if "patient" in outcome else "row")
        )
        tables["characteristics"] = stats.characteristics(covariates.loc[first["row"]], analysis.groups)


def _compare(analysis: SurvivalAnalysis, by: pd.DataFrame) -> None:
    settings, outcome, best = analysis.settings, analysis.outcome, analysis.best_cut
    if best:  # Any other test of these groups would ignore the search.
        row = {"test": "Best cut", "groups": "all", "statistic": best.statistic, "p_value": best.p_value}
        analysis.tables["tests"] = pd.DataFrame([row | {"permutations": best.permutations}])
        analysis.tables["restricted_means"][["lower", "upper", "p_value"]] = float("nan")
        analysis.cautions.append(
            f"The cut is the best of {best.candidates}. Its p-value allows for that, but the curves are further apart "
            "than they will be in other patients. The hazard ratios and the spline use the whole marker."
        )
    elif analysis.groups is not None:
        tests = stats.compare_groups(outcome, analysis.groups, weighted=settings.weighted, seed=settings.seed)
        analysis.tables["tests"] = tests
    for name, values in by.items():
        if is_marker(values):
            try:
                analysis.splines[name] = stats.spline_effect(values, outcome)
            except InputError as error:
                analysis.cautions.append(str(error))


def _regress(analysis: SurvivalAnalysis, terms: pd.DataFrame) -> None:
    settings, outcome = analysis.settings, analysis.outcome
    if settings.onset:
        changes = read_onsets(analysis.cohort, settings.onset, settings.time_unit)
        terms, outcome = stats.split_follow_up(terms.assign(**dict.fromkeys(changes.columns[1:], 0)), outcome, changes)
    if not terms.shape[1]:
        return
    models = {"univariable": stats.cox_table(terms, outcome, univariable=True)}
    if terms.shape[1] > 1:
        models["multivariable"] = stats.cox_table(terms, outcome)
        if lost := terms.index[terms.isna().any(axis=1)].unique().tolist():
            analysis.cohort = analysis.cohort.listing(lost, "a covariate is unknown", "multivariable model")
    if "competing" in outcome and outcome["competing"][terms.notna().all(axis=1)].any():
        models["competing_event"] = stats.cox_table(terms, outcome.assign(event=outcome["competing"]))
        if "entry" in outcome or "stratum" in outcome:
            analysis.cautions.append(
                "The Fine-Gray model is left out: it takes no strata, entry or changing covariates."
            )
        else:
            models["fine_gray"] = stats.fine_gray(terms, outcome)
    analysis.tables["cox"] = table = pd.concat(models, names=["model"]).reset_index(0).reset_index(drop=True)
    ages = [
        name for name, one in terms.select_dtypes("number").items() if name.casefold() == "age" and one.median() > 10
    ]
    table.loc[table["variable"].isin(ages), "level"] = "per year"
    analysis.tables["proportional_hazards"] = stats.proportional_hazards_test(terms, outcome)


def _compare_subgroups(analysis: SurvivalAnalysis, effect: pd.DataFrame, subgroups: pd.DataFrame) -> None:
    if effect.shape[1] != 1:
        raise InputError("`subgroups` show one effect. Name it with `by`.")
    levels = subgroups.assign(**{name: stats.cut_marker(one) for name, one in subgroups.items() if is_marker(one)})
    analysis.tables["subgroups"] = stats.subgroup_table(effect.iloc[:, 0], levels, analysis.outcome)


def _screen(analysis: SurvivalAnalysis, terms: pd.DataFrame) -> None:
    cohort, layer = analysis.cohort, str(analysis.settings.screen)
    if layer == "clinical":
        features = cohort.clinical.select_dtypes("number")
        features = features[
            [name for name in features if not (is_outcome(name) or is_identifier(name) or name in terms)]
        ]
    else:
        features = layer_values(cohort, layer)
    analysis.tables["screen"] = stats.screen_features(features, analysis.outcome, covariates=terms)
