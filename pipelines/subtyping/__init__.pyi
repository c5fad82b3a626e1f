from .analysis import SubtypeAnalysis as SubtypeAnalysis, analyse_subtypes as analyse_subtypes
from .job import subtype as subtype
