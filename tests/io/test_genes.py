"""Names of genes and samples that are changed, doubtful or lost."""

import pandas as pd
import pytest

from omics import InputError, read_cohort
from omics.preprocessing.identifiers import match_features


@pytest.mark.parametrize(
    "dates",
    [
        ("1-Mar", "1-Mar", "5-Mar", "2-Sep", "15-Sep"),
        ("Mar-01", "Mar-02", "Mar-05", "Sep-02", "Sep-15"),
        ("2024-03-01", "2002-09-01", "2024-03-05", "2024-09-02", "2024-09-15"),
    ],
)
def test_genes_that_became_dates_are_restored_or_left_out(folder, dates):
    rows = "".join(f"{gene}\t{n}.5\t1\n" for n, gene in enumerate((*dates, "KRAS")))
    cohort = read_cohort(folder(mrna="gene\tP1\tP2\n" + rows))
    assert cohort.layers["mrna"].loc["P1"].to_dict() == {"MARCH5": 2.5, "SEPT2": 3.5, "SEP15": 4.5, "KRAS": 5.5}
    assert any(dates[0] in note and "left out" in note for note in cohort.notes)


def test_mutated_genes_that_became_dates_are_restored(folder):
    calls = "sample\tgene\tchrom\tpos\tref\talt\nP1\t9-Sep\t17\t5\tA\tC\nP2\tKRAS\t12\t5\tA\tC\n"
    assert read_cohort(folder(mutations=calls)).mutations["gene"].tolist() == ["SEPT9", "KRAS"]


def test_the_genes_that_were_renamed_for_it_match_their_old_names():
    old, new = pd.Index(["SEPT2", "MARCH1", "MARC1"]), pd.Index(["MTARC1", "MARCHF1", "SEPTIN2"])
    assert match_features(old, new).tolist() == [2, 1, 0]


@pytest.mark.parametrize("changed", ["1.00E+05\t7\t2.00E+12", "100000\t7.0\t2E+12", "X1E5\tX007\tX2E12"])
def test_patients_whose_names_became_numbers_are_matched(folder, changed):
    clinical = "patient\tage\n1E5\t50\n007\t60\n2E12\t70\n"
    cohort = read_cohort(folder(clinical=clinical, mrna=f"gene\t{changed}\nKRAS\t1.5\t2.5\t3.5\nTP53\t1\t1\t1\n"))
    assert cohort.layers["mrna"]["KRAS"].to_dict() == {"1E5": 1.5, "007": 2.5, "2E12": 3.5}


def test_a_sample_of_two_patients_is_refused(folder):
    cohort = folder(samples="sample\tpatient\ns1\tP1\ns1\tP2\n", mrna="gene\ts1\nKRAS\t1.5\n")
    with pytest.raises(InputError, match="gives the sample 's1' to both 'P1' and 'P2'"):
        read_cohort(cohort)


@pytest.mark.parametrize("text", ["P1\tP2\n1.5\t2.5\n3.25\t4\n", "gene\tP1\tP2\n\t1.5\t2.5\n\t3.25\t4\n"])
def test_a_matrix_without_names_for_its_rows_is_refused(folder, text):
    with pytest.raises(InputError, match="its rows"):
        read_cohort(folder(mrna=text))


def test_numbered_features_are_not_taken_for_numbered_patients(folder):
    clinical = "patient\tage\n" + "".join(f"{n}\t60\n" for n in range(1, 9))
    mrna = pd.DataFrame(0.5, index=range(1, 4), columns=range(1, 10))
    layer = read_cohort(folder(clinical=clinical, mrna=mrna.to_csv(sep="\t"))).layers["mrna"]
    assert list(layer.columns) == ["1", "2", "3"]


def test_decimals_name_rows_under_an_empty_heading_but_not_under_a_sample(folder):
    masses = read_cohort(folder(mrna="\tP1\tP2\n101.37\t1.5\t2\n212.09\t3\t4\n")).layers["mrna"]
    assert list(masses.columns) == ["101.37", "212.09"]
    with pytest.raises(InputError, match="no column that names its rows"):
        read_cohort(folder(mrna="P1\tP2\tP3\n101.37\t1.5\t2\n212.09\t3\t4\n"))


NCBI = """#tax_id	GeneID	Symbol	Synonyms	dbXrefs	Symbol_from_nomenclature_authority
9606	4297	KMT2A	MLL|HRX	HGNC:HGNC:7132|Ensembl:ENSG00000118058	KMT2A
9606	8085	KMT2D	MLL2|MLL4	-	KMT2D
9606	9757	KMT2B	MLL2|KRAS	-	KMT2B
9606	3845	KRAS	KRAS2	-	KRAS
9606	4535	ND1	-	-	MT-ND1
"""
HGNC = """hgnc_id	symbol	alias_symbol	prev_symbol	entrez_id	ensembl_gene_id
HGNC:7132	KMT2A	HRX	MLL	4297	ENSG00000118058
HGNC:7133	KMT2D	"MLL2|MLL4"		8085	-
HGNC:15840	KMT2B	"MLL2|KRAS"		9757	-
HGNC:6407	KRAS		KRAS2	3845	-
HGNC:7455	MT-ND1	ND1		4535	-
"""


@pytest.mark.parametrize("genes", [NCBI, HGNC])
def test_former_symbols_become_present_ones_where_one_gene_fits(folder, genes):
    names = {"MLL": "KMT2A", "MLL2": "MLL2", "KRAS": "KRAS", "KRAS2": "KRAS2", "ND1": "MT-ND1", "9757": "KMT2B|9757"}
    mrna = "gene\tP1\tP2\n" + "".join(f"{name}\t1.5\t2\n" for name in names)
    cohort = read_cohort(folder(mrna=mrna, genes=genes, mutations="sample\tgene\nP1\tMLL\n"))
    assert list(cohort.layers["mrna"]) == list(names.values())
    assert cohort.mutations["gene"].tolist() == ["KMT2A"]


@pytest.mark.parametrize("column", ["Gene.symbol", "HUGO.gene.symbol", "NCBI.gene.symbol"])
def test_probes_become_genes_under_the_headings_of_expression_sets(folder, column):
    cohort = folder(mrna="probe\tP1\tP2\nNM_000125\t1.5\t2.5\n", genes=f"probe\t{column}\nNM_000125\tESR1\n")
    assert list(read_cohort(cohort).layers["mrna"]) == ["ESR1"]
