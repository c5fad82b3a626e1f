from .fit import (
    CopyNumber as CopyNumber,
    Genome as Genome,
    fit_copy_number as fit_copy_number,
    survey_genome as survey_genome,
)
