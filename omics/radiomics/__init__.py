"""CT radiomics: features of a masked region, and models that detect disease from them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
