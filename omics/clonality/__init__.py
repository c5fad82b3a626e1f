"""From tumour and normal reads to clonal driver genes: calls, copy number, prevalence, annotation and selection."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
