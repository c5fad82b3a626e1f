from .fit import CopyNumber as CopyNumber, fit_copy_number as fit_copy_number
from .genome import Genome as Genome, survey_genome as survey_genome
