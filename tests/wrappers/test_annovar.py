import sys

import pandas as pd
import pytest

from omics.clonality.variants import read_variants
from omics.errors import InputError, ToolError
from wrappers.annovar import read_multianno, run_annovar


def test_flanking_genes_are_not_mutated_and_repeats_count_once(shared):
    example = read_multianno(shared / "tools/annovar/intervar_example.hg19_multianno.txt")
    assert example["gene"].isna().tolist() == (example["region"] == "intergenic").tolist()
    civic = read_multianno(shared / "tools/annovar/cancervar_civic.hg19_multianno.txt")
    assert civic.loc[2, ["gene", "region", "consequence", "protein_change"]].tolist() == [
        *("NT5C2", "exonic", "missense_variant", "p.K359Q")
    ]
    assert civic["problem"].count() == 8


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("exonic A;B stopgain A:t:exon1:c.C4T:p.Q2X,B:u:exon1:c.C7T:p.Q3X", ["A", "stop_gained", "B", "p.Q2X"]),
        ("exonic A;B stopgain B:u:exon1:c.C7T:p.Q3X", ["B", "stop_gained", "", "p.Q3X"]),
        ("ncRNA_exonic;splicing LINC1;F . .", ["F", "splice_site_variant", "", ""]),
        ("exonic G unknown UNKNOWN", ["G", "coding_sequence_variant", "", ""]),
    ],
)
def test_lists_of_genes(tmp_path, cells, expected):
    header = "Chr Start End Ref Alt Func.refGene Gene.refGene ExonicFunc.refGene AAChange.refGene"
    (tmp_path / "t.txt").write_text(f"{header}\n1 5 5 C T {cells}\n".replace(" ", "\t"))
    found = read_multianno(tmp_path / "t.txt").iloc[0]
    assert found[["gene", "consequence", "other_genes", "protein_change"]].fillna("").tolist() == expected


def replay(folder, text):
    """Return a gene database, and a launcher that answers for ANNOVAR with a recorded table."""
    database = folder / "my $db"
    database.mkdir()
    for name in ("hg19_refGeneWithVer.txt", "hg19_refGeneWithVerMrna.fa"):
        (database / name).touch()
    (folder / "replay.py").write_text(
        "import os, sys\nprint('Version: $Date: 2020-06-07 23:56:37 $')\n"
        "if sys.argv[2:] and os.path.exists('humandb/hg19_refGeneWithVer.txt'):\n"
        f"    open('out.hg19_multianno.txt', 'w').write({text.replace('.refGene', '.refGeneWithVer')!r})\n"
    )
    return database / "hg19_refGeneWithVer.txt", [sys.executable, str(folder / "replay.py")]


def test_annovar_wrapper_on_a_recorded_output(shared, tmp_path):
    folder = shared / "tools/annovar"
    table = read_variants(folder / "docs_ex1.avinput")
    genes, launcher = replay(tmp_path, (folder / "intervar_example.hg19_multianno.txt").read_text())
    result = run_annovar(pd.concat([table, table.iloc[[8]]]).drop(index=7), genes, tmp_path / "log", launcher=launcher)
    assert result.engine == "ANNOVAR 2020-06-07"
    assert result.variants["gene"].fillna("").tolist()[4:8] == ["DNASE2B", "", "", "IL23R"]
    assert result.variants["protein_change"].iloc[-1] == "p.R381Q"
    assert "my $db" not in (tmp_path / "log").read_text()
    with pytest.raises(ToolError, match="lacks 1 of 1 variants"):
        run_annovar(table[:1].assign(pos=5, end=5), genes, tmp_path / "log", launcher=launcher)
    (genes.parent / "hg19_refGeneWithVerMrna.fa").unlink()
    with pytest.raises(InputError, match=r"Mrna\.fa"):
        run_annovar(table, genes, tmp_path / "log", launcher=launcher)
