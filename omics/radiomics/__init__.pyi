from .extraction import extract as extract
from .features import region_features as region_features
from .params import read_params as read_params
from .settings import Settings as Settings
from .shape import shape_features as shape_features
from .stability import feature_stability as feature_stability
from .tables import add_radiomics as add_radiomics
