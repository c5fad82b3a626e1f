from .binary import score_predictions as score_predictions
from .competing import (
    absolute_risk as absolute_risk,
    cumulative_incidence as cumulative_incidence,
    gray_test as gray_test,
)
from .cox import (
    CoxFit as CoxFit,
    fit_cox as fit_cox,
    hazard_ratios as hazard_ratios,
    proportional_hazards_test as proportional_hazards_test,
)
from .cox_tables import (
    cox_table as cox_table,
    fine_gray as fine_gray,
    split_follow_up as split_follow_up,
    subgroup_table as subgroup_table,
)
from .delong import delong_test as delong_test
from .engine import BUILTIN as BUILTIN, Engine as Engine
from .groups import (
    compare_groups as compare_groups,
    restricted_means as restricted_means,
    survival_table as survival_table,
)
from .markers import (
    BestCut as BestCut,
    Spline as Spline,
    best_cut as best_cut,
    cut_marker as cut_marker,
    spline_effect as spline_effect,
)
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
from .patients import characteristics as characteristics
from .screen import screen_features as screen_features
from .stepwise import stepwise_logistic as stepwise_logistic
from .utility import net_benefit as net_benefit, roc_table as roc_table
