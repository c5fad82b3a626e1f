from .extraction import extract as extract, extract_regions as extract_regions
from .features import region_features as region_features, texture_map as texture_map
from .params import read_params as read_params
from .readers import compare_with_readers as compare_with_readers, weighted_kappa as weighted_kappa
from .selection import FeatureSelector as FeatureSelector
from .settings import Settings as Settings
from .shape import shape_features as shape_features
from .stability import feature_stability as feature_stability
from .tables import add_radiomics as add_radiomics
