from .analysis import (
    SubtypeAnalysis as SubtypeAnalysis,
    analyse_subtypes as analyse_subtypes,
    reference_labels as reference_labels,
    write_subtypes as write_subtypes,
)
from .job import subtype as subtype
from .report import add_subtypes as add_subtypes
