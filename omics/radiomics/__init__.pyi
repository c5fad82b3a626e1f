from .extraction import Settings as Settings, extract as extract
from .features import region_features as region_features, texture_map as texture_map
from .readers import compare_with_readers as compare_with_readers, weighted_kappa as weighted_kappa
from .selection import FeatureSelector as FeatureSelector
from .tables import add_radiomics as add_radiomics
