from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from omics import InputError
from omics.simulation import simulate_cohort
from pipelines.biology import analyse_biology
from pipelines.biology.analysis import load_gene_sets, write_biology
from pipelines.biology.report import add_biology
from pipelines.report.document import Report


def publish(biology, folder):
    write_biology(biology, folder)
    report = Report("Test", folder)
    add_biology(report, biology)
    return report.write().read_text(), {path.stem for path in folder.glob("figures/*.png")}


def test_tables_figures_and_the_caution(simulate_counts, tmp_path):
    cohort = simulate_cohort(60, subtypes=3)
    subtypes = cohort.clinical["true_subtype"].sort_values()
    counts, _, lifted = simulate_counts([20, 20, 20])
    counts = counts.set_axis(subtypes.index).rename(columns={"GENE0": r"$\bad$"})
    purity = (subtypes / 4).rename("purity").reset_index()
    layers = cohort.layers | {"mrna": counts, "mirna": cohort.layers["mirna"][5:]}
    cohort = replace(cohort, layers=layers, scales=cohort.scales | {"mrna": "counts"}, purity=purity)
    lines = [["<b>planted</b>", "", *lifted[:30]], ["unrelated", "", *counts.columns[200:240]]]
    (tmp_path / "sets.gmt").write_text("\n".join("\t".join(line) for line in lines))

    biology = analyse_biology(cohort, subtypes, gene_sets=load_gene_sets(tmp_path / "sets.gmt", cohort))
    page, figures = publish(biology, tmp_path)

    enriched = pd.read_csv(tmp_path / "enrichment.tsv", sep="\t").query("adjusted_p < 0.05")
    assert enriched[["subtype", "gene_set"]].to_numpy().tolist() == [[1, "<b>planted</b>"]]
    assert set(pd.read_csv(tmp_path / "markers.tsv", sep="\t")["layer"]) == set(layers)
    assert len(pd.read_csv(tmp_path / "differential_methylation.tsv", sep="\t")) == 3 * 900
    assert figures == {"volcano", "markers", "enrichment"}
    assert "clustering these same measurements" in page
    assert "differ in tumour purity" in page
    assert "&lt;b&gt;planted" in page


def test_subtypes_without_markers(tmp_path):
    cohort = simulate_cohort(40, separation=0)
    layers = cohort.layers | {"mirna": cohort.layers["mirna"][:4], "methylation": cohort.layers["methylation"] * 0}
    gene_sets = {"any": cohort.layers["mrna"].columns[:20]}
    biology = analyse_biology(replace(cohort, layers=layers), cohort.clinical["true_subtype"], gene_sets=gene_sets)
    page, figures = publish(biology, tmp_path)
    assert biology.markers.empty
    assert figures == {"volcano"}
    assert "no subtype has an mRNA marker" in page
    assert "in the mirna layer are not compared" in page


def test_one_subtype_has_no_section(tmp_path):
    cohort = simulate_cohort(30)
    page, figures = publish(analyse_biology(cohort, pd.Series(np.ones(30, int), cohort.patients)), tmp_path)
    assert "subtypes mean" not in page
    assert not figures


def test_gene_sets_are_checked_before_the_analysis(tmp_path):
    (tmp_path / "sets.gmt").write_text("set\t\tTP53\tKRAS\n")
    with pytest.raises(InputError, match="same kind of identifier"):
        load_gene_sets(tmp_path / "sets.gmt", simulate_cohort(20))
    with pytest.raises(InputError, match="'mrna' layer"):
        load_gene_sets(tmp_path / "sets.gmt", simulate_cohort(20, features={"mirna": 5}))
