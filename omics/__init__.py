"""The Prognomics library: tables in, estimators and results out. For research, not clinical use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
