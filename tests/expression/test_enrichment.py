import gzip
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from omics import InputError
from omics.expression import over_representation, read_gmt
from omics.expression.clinical import clinical_associations

GMT = "Cell cycle\tR-1\tCDK1\tCCNB1\tTP53\nApoptosis, intrinsic\t\tBAX\tTP53\n"
SETS = {"Cell cycle": ["CDK1", "CCNB1", "TP53"], "Apoptosis, intrinsic": ["BAX", "TP53"]}


@pytest.mark.parametrize(
    "content",
    [
        GMT.encode(),
        GMT.strip().encode(),
        gzip.compress(GMT.encode(), mtime=0),
        GMT.replace("\n", "\t\t\r\n\r\n").encode("utf-8-sig"),
        f"My gene sets\n# from\ta\tcolleague\n{GMT}{GMT}".encode(),
        GMT.replace("Apoptosis, intrinsic", '"Apoptosis, intrinsic"').replace("BAX", " BAX \tBAX").encode(),
        GMT.replace("TP53", "TP53,1.0").encode(),
    ],
)
def test_gmt_files_as_people_save_them(content, tmp_path):
    (tmp_path / "sets.gmt").write_bytes(content)
    assert read_gmt(tmp_path / "sets.gmt") == SETS


@pytest.mark.parametrize(
    ("text", "cause"),
    [(GMT.replace("\t", ","), "no tabs"), ("a\tb\n", "no gene sets"), ("a\t\tX\na\t\tY\na\t\tZ\n", "named 'a'")],
)
def test_unusable_gmt_files(text, cause, tmp_path):
    (tmp_path / "sets.gmt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_gmt(tmp_path / "sets.gmt")


def test_the_background_is_the_measured_genes():
    measured = [f"G{number}|{number + 1000}" for number in range(200)]
    sets = {
        "hit": [f"g{number}" for number in [*range(12), *range(100, 108), *range(500, 900)]],
        "by entrez": [str(number + 1000) for number in range(150, 170)],
        "too small": ["G1", "G2"],
    }
    table = over_representation([*measured[:30], "never measured"], measured, sets).set_index("gene_set")
    expected = stats.fisher_exact([[12, 18], [8, 162]], alternative="greater").pvalue
    assert list(table.index) == ["hit", "by entrez"]
    assert table.loc["hit", "set_size":"adjusted_p"].tolist() == pytest.approx([20, 12, 3, 4, expected, 2 * expected])
    assert table.loc["by entrez", ["overlap", "p_value", "genes"]].tolist() == [0, 1, ""]


def test_identifiers_of_another_kind_are_refused():
    with pytest.raises(InputError, match=r"CDK1.*ENSG00000170312"):
        over_representation([], ["ENSG00000170312"], SETS)


def test_a_reactome_pathway_finds_itself(shared):
    sets = read_gmt(shared / "genesets" / "ReactomePathways.gmt")
    background = sorted({gene for genes in sets.values() for gene in genes})
    table = over_representation(sets["Collagen-formation"], background, sets)
    assert len(sets) == 2504
    assert table["gene_set"][0] == "Collagen-formation"


def test_clinical_variables():
    subtypes = pd.Series(np.repeat([1, 2], 12), [f"P{number}" for number in range(24)])
    site = np.repeat(["head", "tail", "body", "head", "tail", "body"], [8, 3, 1, 3, 5, 4])
    age = np.r_[np.nan, 61:72, 55:67]
    variables = pd.DataFrame({"age": age, "smoker": site == "head", "site": site, "same": 1}, subtypes.index)
    table = clinical_associations(variables[::-1], subtypes).set_index("variable")
    assert list(table.index) == ["age", "smoker", "site"]
    assert table.loc["age", ["patients", "subtype 1"]].tolist() == [23, "66 (63.5 to 68.5)"]
    assert table.loc["age", "p_value"] == pytest.approx(stats.kruskal(age[1:12], age[12:]).pvalue)
    assert table.loc["smoker", "p_value"] == pytest.approx(stats.fisher_exact([[8, 4], [3, 9]]).pvalue)
    exact = stats.chi2_contingency([[8, 3, 1], [3, 5, 4]], correction=False, method=stats.PermutationMethod(rng=0))
    assert table.loc["site", "p_value"] == pytest.approx(exact.pvalue, abs=0.02)


def test_a_stray_quote_swallows_no_genes(tmp_path):
    (tmp_path / "sets.gmt").write_text('"one, two"\t"5 prime end\tKRAS\t"TP53"\n')
    assert read_gmt(tmp_path / "sets.gmt") == {"one, two": ["KRAS", "TP53"]}


def test_a_gmt_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("omics.expression.enrichment.MAX_GMT_CHARACTERS", 100)
    (tmp_path / "sets.gmt").write_text("set\t\tKRAS\n" * 20)
    with pytest.raises(InputError, match="Keep those you need"):
        read_gmt(tmp_path / "sets.gmt")


@given(st.text('ab,"#\t\n\r\0 ', max_size=30))
def test_any_text_gives_gene_sets_or_a_clear_error(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("gmt") / "sets.gmt"
    path.write_text(text)
    with suppress(InputError):
        assert all(genes and all(genes) and len(set(genes)) == len(genes) for genes in read_gmt(path).values())
