import pytest

from wrappers.r import r_available


@pytest.fixture(autouse=True, scope="session")
def _r(needs):
    needs(r_available("survival", "MASS", "pec"), "R")
