from .binary import auc as auc, score_predictions as score_predictions
from .cox import (
    CoxFit as CoxFit,
    fit_cox as fit_cox,
    hazard_ratios as hazard_ratios,
    proportional_hazards_test as proportional_hazards_test,
)
from .delong import delong_test as delong_test
from .engine import BUILTIN as BUILTIN, Engine as Engine
from .metrics import (
    Censoring as Censoring,
    brier_scores as brier_scores,
    harrell_c as harrell_c,
    integrated_brier_score as integrated_brier_score,
    time_dependent_auc as time_dependent_auc,
    uno_c as uno_c,
)
from .nonparametric import (
    LogRank as LogRank,
    SurvivalCurve as SurvivalCurve,
    kaplan_meier as kaplan_meier,
    logrank_test as logrank_test,
)
from .stepwise import stepwise_logistic as stepwise_logistic
