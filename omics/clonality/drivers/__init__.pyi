from .events import copy_number_events as copy_number_events
from .features import clonal_features as clonal_features
from .known import known_drivers as known_drivers
from .selection import DriverSelector as DriverSelector
