import pytest

from wrappers.r.session import r_available


@pytest.fixture(autouse=True, scope="session")
def _r(needs):
    needs(r_available("survival", "MASS", "pec"), "R")
