from .comparison import cross_validate as cross_validate
from .core.cohort import Cohort as Cohort
from .errors import InputError as InputError
from .io.assemble import assemble_cohort as assemble_cohort
from .io.read import read_cohort as read_cohort
