"""Prognostic models and their evaluation. Time is in days, and a larger risk is worse."""

from omics.stats import (
    Censoring as Censoring,
    CoxFit as CoxFit,
    LogRank as LogRank,
    SurvivalCurve as SurvivalCurve,
    brier_scores as brier_scores,
    fit_cox as fit_cox,
    harrell_c as harrell_c,
    hazard_ratios as hazard_ratios,
    integrated_brier_score as integrated_brier_score,
    kaplan_meier as kaplan_meier,
    logrank_test as logrank_test,
    proportional_hazards_test as proportional_hazards_test,
    stepwise_logistic as stepwise_logistic,
    time_dependent_auc as time_dependent_auc,
    uno_c as uno_c,
)
from omics.survival.estimators.adapter import Adapter as Adapter
from omics.survival.estimators.base import SurvivalEstimator as SurvivalEstimator
from omics.survival.estimators.cox import CoxModel as CoxModel
from omics.survival.estimators.horizon import HorizonClassifier as HorizonClassifier
from omics.survival.estimators.integrated import IntegratedCox as IntegratedCox
from omics.survival.estimators.kaplan_meier import KaplanMeier as KaplanMeier
from omics.survival.model import PrognosisModel as PrognosisModel
