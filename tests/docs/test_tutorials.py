"""What the tutorials conclude holds on the real cohorts that their figures show."""

import pytest

from benchmarks.tutorials import COHORTS, FIGURES
from omics import read_cohort
from omics.clonality import DriverSelector, with_prevalence
from omics.stats import cox_table, harrell_c
from omics.subtyping import Subtyper
from omics.survival import PrognosisModel
from tests.docs.manual import ROOT


@pytest.fixture
def real(shared):
    return lambda name: read_cohort(shared / COHORTS[name])


def test_uveal_subtypes_follow_the_loss_of_bap1_and_differ_in_survival(real):
    cohort = real("uvm")
    first = Subtyper(random_state=0).fit_predict(cohort) == 1
    lost, outcome = cohort.layers["cnv"]["BAP1"] < -0.2, cohort.outcome("OS")
    assert lost[first].mean() > 0.9 and lost[~first].mean() < 0.15
    assert (first.sum(), outcome["event"].sum(), outcome["event"][first].sum()) == (40, 23, 21)


def test_the_pancreatic_model_holds_in_australia(real):
    model = PrognosisModel(["OS"], subtyper=Subtyper(2, method="pca")).fit([real("paad"), real("paca_ca")])
    cohort = real("paca_au")
    table = cohort.outcome("OS").join(model.predict(cohort))
    for score, stated in {"risk": 0.70, "signature_risk": 0.67}.items():
        assert harrell_c(table["time"], table["event"], table[score]) == pytest.approx(stated, abs=0.02)


def test_gliomas_with_a_driver_live_longer(real):
    cohort = with_prevalence(real("lgg"))
    selector = DriverSelector().fit(cohort)
    assert list(selector.genes_) == ["IDH1", "TP53", "ATRX", "CIC", "FUBP1"]
    ratio = cox_table(selector.transform(cohort), cohort.outcome("OS"))["hazard_ratio"].iloc[-1]
    assert ratio == pytest.approx(0.17, abs=0.02)


def test_the_figures_are_small_and_can_be_redrawn():
    figures = list(ROOT.glob("docs/figures/*"))
    assert {figure.stem for figure in figures} == {name for names in FIGURES.values() for name in names}
    assert all(figure.stat().st_size < 150_000 for figure in figures)
