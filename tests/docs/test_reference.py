"""The public functions and estimators list their parameters and returns, with an example that runs."""

import doctest
import inspect
import re
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from docs.reference import MODULES, public
from omics.errors import MissingExtraError

EXPLAINED_ONCE = {"seed", "random_state", "cores", "ax"}  # In api.md.
NEEDS = {
    r"wrappers\.r|cross_check": ("R", find_spec("rpy2")),
    r"deseq2": ("DESeq2", Path("/usr/lib/R/site-library/DESeq2").is_dir()),
    r"radiomics|detection|texture": ("the extra radiomics", find_spec("SimpleITK")),
    r"twins|plot_network": ("the extra twins", find_spec("sknetwork")),
    r"workflow": ("the extra workflow", find_spec("snakemake")),
}
PUBLIC, LACKING = {}, []
for module in MODULES:
    try:
        PUBLIC = {value: f"{module}.{name}" for name, value in public(module).items() if callable(value)} | PUBLIC
    except MissingExtraError as error:
        LACKING.append(pytest.param(None, id=module, marks=pytest.mark.skip(str(error))))


def is_function_or_estimator(value):
    return inspect.isfunction(value) or (hasattr(value, "fit") and not inspect.isabstract(value))


@pytest.mark.parametrize("value", [*filter(is_function_or_estimator, PUBLIC)], ids=PUBLIC.get)
def test_parameters_returns_and_an_example_are_given(value):
    _, *parts = re.split(r"\n(\w+)\n-{3,}\n", inspect.cleandoc(value.__doc__))
    sections, signature = dict(zip(parts[::2], parts[1::2], strict=True)), inspect.signature(value)
    listed = re.findall(r"\w+", " ".join(re.findall(r"^\S.*", sections.get("Parameters", ""), re.MULTILINE)))
    named = {name for name, one in signature.parameters.items() if one.kind is not one.VAR_KEYWORD}
    assert not named - EXPLAINED_ONCE - set(listed)
    assert "Returns" in sections or inspect.isclass(value) or signature.return_annotation is None
    assert ">>>" in sections.get("Examples", "")


@pytest.mark.parametrize("value", [one for one in PUBLIC if ">>>" in (one.__doc__ or "")] + LACKING, ids=PUBLIC.get)
def test_the_example_runs(value, needs, tmp_path, monkeypatch):
    for pattern, (name, found) in NEEDS.items():
        if re.search(pattern, PUBLIC[value]):
            needs(found, name)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    names = dict(vars(sys.modules[value.__module__]))
    example, report = doctest.DocTestParser().get_doctest(value.__doc__, names, PUBLIC[value], None, 0), []
    needs(not all(line.options.get(doctest.SKIP) for line in example.examples), "a portal or an outside tool")
    failed = doctest.DocTestRunner(verbose=False).run(example, out=report.append).failed
    plt.close("all")
    assert not failed, "".join(report)
