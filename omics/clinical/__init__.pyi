from .findings import OpenDecision as OpenDecision
from .tables import table_cohort as table_cohort, with_endpoints as with_endpoints
