from .artefacts import associations as associations, nuisance_factors as nuisance_factors
from .meaning import ProgramSummary as ProgramSummary, describe_programs as describe_programs
from .outcomes import OutOfFold as OutOfFold, out_of_fold as out_of_fold
from .stability import Stability as Stability, measure_stability as measure_stability
from .subtyper import Subtyper as Subtyper
