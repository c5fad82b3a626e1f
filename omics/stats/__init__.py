"""Statistics on plain arrays and tables. Time is in days, and a larger risk is worse."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
