"""Runs each page's examples, in order, in a folder of simulated files. `fetch` goes to a loopback stand-in."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import yaml

from benchmarks import portals
from omics.io.fetch import cbioportal, gdc, geo, icgc
from pipelines.workflow.settings import check_settings
from tests.docs.inputs import MAKERS, cohorts
from tests.docs.manual import PAGES, ROOT, examples, words

BIN = Path(sys.executable).parent
HAS_R = importlib.util.find_spec("rpy2") is not None
NEEDS = {
    r"library\(prognomics|--engine r\b|--cross-check|prognomics export|exported/|wrappers\.r": ("R", HAS_R),
    r"deseq2": ("DESeq2", Path("/usr/lib/R/site-library/DESeq2").is_dir()),
    r"--engine varscan": ("VarScan", shutil.which("varscan")),
}
# These need a container engine, a cluster or a tool that CI cannot install. test_names.py checks their options.
ELSEWHERE = r"^(docker|apptainer) |^apiVersion:|--profile slurm|--engine (annovar|sequenza|pyclone)"
# These take the checkout, not a folder of inputs. `.ci/run` runs them, or tests/benchmarks a tiny case of them.
IN_CHECKOUT = r"^make |python -m benchmarks"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("inputs")


@pytest.fixture(scope="module")
def portal():
    first, second = cohorts()
    with portals.serving() as portal:
        portals.publish_gdc(portal, "TCGA-PAAD", first)
        portals.publish_cbioportal(portal, "paad_tcga", first)
        portals.publish_icgc(portal, "PACA-AU", second.subset(second.patients[::2]))
        portals.publish_icgc(portal, "PACA-CA", second.subset(second.patients[1::2]))
        portals.publish_geo(portal, "GSE62452", second)
        yield portal


@pytest.fixture
def run(store, portal, cli, tmp_path, monkeypatch):
    """run(language, code) runs an example, after providing the inputs that it names."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("no_proxy", "*")
    for source, url in (
        (gdc, portal.url),
        (cbioportal, portal.url),
        (geo, portal.url),
        (icgc, portal.url + portals.BUCKET),
    ):
        monkeypatch.setattr(source, "URL", url)
    namespace = {}

    def provide(code):
        code += " normal.bam tumor.bam" * ("samples.tsv" in code)
        for name in MAKERS.keys() & set(re.findall(r"(?<!--out )(?<![\w.-])[\w.]*\w", code)):
            if not (store / name).exists():
                MAKERS[name](store)
            for path in store.glob(f"{name}*") if "." in name else [store / name]:  # A file comes with its index.
                if not (tmp_path / path.name).exists():
                    (shutil.copytree if path.is_dir() else shutil.copy2)(path, tmp_path / path.name)

    def command(line):
        program, *arguments = words(re.sub(r"fetch gdc \S+", "fetch gdc TCGA-PAAD", line))  # The stand-in's project.
        if program != "prognomics":
            return subprocess.run(["bash", "-c", line], check=True)
        outcome = cli(*arguments)
        assert outcome.code == 0, f"{line}\n{outcome.err}"
        assert "--out" not in arguments or Path(arguments[arguments.index("--out") + 1]).exists()

    def config(code):
        if named := re.match(r"# (\S+\.yaml)\n", code):
            Path(named[1]).write_text(code, encoding="utf-8")
        else:  # A part of a workflow's config.
            check_settings({"cohort": ".", **yaml.safe_load(code)}, tmp_path / "config.yaml")

    def r_script(code):
        (library := store / "r-library").mkdir(exist_ok=True)
        monkeypatch.setenv("R_LIBS", str(library))
        if not any(library.iterdir()):
            subprocess.run(["R", "CMD", "INSTALL", "--no-docs", ROOT / "r"], check=True)
        subprocess.run(["Rscript", "-"], input=code, text=True, check=True)

    runners = {
        "sh": command,
        "python": lambda code: exec(code, namespace),
        "r": r_script,
        "yaml": config,
        "text": lambda code: None,
    }

    def example(language, code):
        provide(code)
        with warnings.catch_warnings():
            warnings.simplefilter("error", FutureWarning)
            runners[language](code)

    yield example
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))])
def test_the_examples_of_a_page_run(page, run, needs):
    lacking = set()
    for language, code in examples(page):
        absent = {name for pattern, (name, found) in NEEDS.items() if re.search(pattern, code) and not found}
        if not absent and not re.search(f"{ELSEWHERE}|{IN_CHECKOUT}", code):
            run(language, code)
        lacking |= absent
    for name in sorted(lacking):
        needs(False, name)


def test_ci_runs_the_commands_that_open_the_readme():
    commands = [" ".join(words(code)) for language, code in examples("README") if code.startswith("make ")]
    assert commands == ["make demo", "make test"]
    assert all(re.search(rf"{command}$", (ROOT / ".ci/run").read_text(), re.MULTILINE) for command in commands)
