"""The survival analysis of a paper, for a table or a cohort: curves, tests, regression tables and a report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
