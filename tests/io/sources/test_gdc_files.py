from dataclasses import replace

import pandas as pd
import pytest

from omics.io.sources.gdc_files import noncoding_genes, read_quantification
from omics.io.tables.reader import open_table
from omics.simulation import simulate_cohort
from omics.subtyping.paper_features import PaperFeatures
from pipelines.cohorts import load_cohort
from pipelines.export import export
from wrappers.r.session import r_available


def test_star_files_say_which_genes_do_not_code(shared):
    [star] = (shared / "formats/gdc/star_counts").iterdir()
    genes = pd.read_csv(star, sep="\t", comment="#").dropna(subset="gene_type")
    found = noncoding_genes(star)
    assert len(found) == (genes["gene_type"] != "protein_coding").sum() > 0
    assert found < set(read_quantification(open_table(star)).features)
    assert not noncoding_genes(next((shared / "formats/gdc/htseq_counts").iterdir()))


def test_the_papers_preset_keeps_coding_genes_only():
    cohort = replace(simulate_cohort(30, features={"mrna": 3}), noncoding_genes=frozenset({"SIMGENE1"}))
    assert list(PaperFeatures.fit_transform(cohort)[0].features["mrna"]) == ["SIMGENE0", "SIMGENE2"]


@pytest.mark.parametrize("suffix", [".h5mu", ".rds"])
def test_gene_types_survive_export(needs, tmp_path, suffix):
    needs(r_available(), "R")
    cohort = replace(simulate_cohort(12, features={"mrna": 3}), noncoding_genes=frozenset({"SIMGENE1"}))
    [path] = export(cohort, tmp_path / f"cohort{suffix}")
    assert load_cohort(path).noncoding_genes == {"SIMGENE1"}
