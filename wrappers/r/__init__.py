"""R through rpy2, in a process of its own: sessions, ``.rds`` files, and the R engine's statistics."""

from wrappers.r.convert import as_matrix
from wrappers.r.session import RError, RSession, RWarning, r_call

__all__ = [
    "RError",
    "RSession",
    "RWarning",
    "as_matrix",
    "r_call",
]
