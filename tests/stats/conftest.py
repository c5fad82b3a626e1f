import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def r():
    """What data/reference.R recorded."""
    return json.loads((Path(__file__).parent / "data/reference.json").read_text())


@pytest.fixture(scope="session")
def study(shared):
    """study("lung") is one of R's tables, with the columns of an outcome."""

    def read(name):
        table = pd.read_csv(shared / f"tabular/r_survival/{name}.csv", index_col=0)
        if name == "mgus2":
            progressed = table["pstat"] == 1
            time = np.where(progressed, table["ptime"], table["futime"])
            return table.assign(time=time, event=progressed, competing=~progressed & (table["death"] == 1))
        if name == "myeloid":
            return table.assign(time=table["futime"], event=table["death"])
        table = table.assign(event=table["status"] == table["status"].max())
        return table.assign(competing=table["status"] == 1) if name == "pbc" else table

    return read
