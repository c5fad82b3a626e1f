"""What a clinical column means: patients, samples, outcomes, units, covariates, leaks, and their encoding."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
