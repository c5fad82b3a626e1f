import numpy as np
import pandas as pd
import pytest

from omics import InputError, read_cohort
from omics.expression import gene_set_scores, nearest_templates, read_gene_sets

LAYER = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (200, 80))).add_prefix("G")
SETS = {"a": [f"G{n}" for n in range(10)], "b": [f"g{n}" for n in range(10, 20)], "short": ["G1", "absent"]}


def test_a_sample_scores_the_same_alone_and_on_any_scale():
    scores = gene_set_scores(LAYER, SETS)
    assert scores["b"].to_numpy() == pytest.approx(LAYER.rank(axis=1).iloc[:, 10:20].mean(axis=1) / 80 - 81 / 160)
    pd.testing.assert_frame_equal(gene_set_scores(2 ** LAYER[:1], SETS), scores[["a", "b"]][:1])


def test_templates_of_noise_are_not_clear():
    assert 0.01 < (nearest_templates(LAYER, "log", SETS, ["a", "b"])["p_value"] < 0.05).mean() < 0.1


@pytest.mark.parametrize(
    ("names", "cause"), [(["a"], "two or more"), (["a", "c"], "two or more"), (["a", "short"], "has 1")]
)
def test_unusable_templates_are_named(names, cause):
    with pytest.raises(InputError, match=cause):
        nearest_templates(LAYER, "log", SETS, names)


@pytest.mark.parametrize(
    "text", ["x\t-\tA\tB\ny\t-\tC\n", "set\tgene\nx\tA\nx\tB\ny\tC\n", "Gene;Term\nA;x\nC;y\nB;x\n"]
)
def test_gene_sets_are_read_from_gmt_or_a_table(tmp_path, text):
    (tmp_path / "sets.txt").write_text(text)
    assert read_gene_sets(tmp_path / "sets.txt") == {"x": ["A", "B"], "y": ["C"]}


def test_moffitts_templates_give_tcgas_labels(shared):
    cohort, sets = read_cohort(shared / "wide/tcga_paad"), read_gene_sets(shared / "genesets/published_signatures.tsv")
    found = nearest_templates(cohort.layers["mrna"], "linear", sets, ["Moffitt.Basal.25", "Moffitt.Classical.25"])
    published = cohort.clinical["subtype_moffitt"][found.index].str.contains("basal")
    assert (found["template"].str.contains("Basal") == published).mean() > 0.85
