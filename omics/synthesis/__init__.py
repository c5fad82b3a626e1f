"""Synthetic patients: generators, the rules that they keep, samplers for imbalanced-learn, and a quality report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
