from .depth import working_scale as working_scale
from .layer import (
    LayerNormalizer as LayerNormalizer,
    ScaleMismatchError as ScaleMismatchError,
    select_features as select_features,
    usable_rows as usable_rows,
)
from .pooling import match_cohorts as match_cohorts, pool_cohorts as pool_cohorts, source_cohorts as source_cohorts
