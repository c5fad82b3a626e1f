from .layer import ScaleMismatchError as ScaleMismatchError
from .pooling import match_cohorts as match_cohorts, pool_cohorts as pool_cohorts
