from .analysis import (
    SurvivalAnalysis as SurvivalAnalysis,
    SurvivalSettings as SurvivalSettings,
    analyse_survival as analyse_survival,
)
from .report import write_survival as write_survival
