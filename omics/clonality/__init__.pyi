from .annotation.annotate import annotate_variants as annotate_variants, read_gene_model as read_gene_model
from .copy_number.fit import fit_copy_number as fit_copy_number
from .copy_number.genome import survey_genome as survey_genome
from .copy_number.seqz import read_profile as read_profile
from .drivers.comparison import analyse_drivers as analyse_drivers
from .drivers.features import clonal_features as clonal_features
from .drivers.selection import DriverSelector as DriverSelector
from .prevalence.cohort import with_prevalence as with_prevalence
from .prevalence.inference import infer_prevalence as infer_prevalence
from .reads.calling import call_somatic as call_somatic
from .reads.simulate import simulate_genome as simulate_genome, simulate_pair as simulate_pair
from .reads.somatic import CallSettings as CallSettings
