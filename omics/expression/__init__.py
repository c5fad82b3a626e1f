"""What subtypes mean: differential expression, markers, gene-set enrichment and links with clinical variables."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
