import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from omics import InputError, read_cohort

VALUES = pd.DataFrame(np.arange(36).reshape(12, 3) + 0.5, [f"G{n}" for n in range(12)], ["P1", "P2", "P3"])


def text(table, **options):
    return table.to_csv(sep="\t", **options)


def test_copy_number_and_protein_are_layers_and_never_counts(folder):
    copies = pd.DataFrame({"P1": [0] * 60, "P2": [2] * 60, "P3": [3] * 60}, [f"G{n}" for n in range(60)])
    cohort = read_cohort(folder(cnv=text(copies), protein=text((VALUES * 200).astype(int))))
    assert cohort.layers["cnv"]["G0"].to_dict() == {"P1": 0, "P2": 2, "P3": 3}
    assert "counts" not in (cohort.scales["cnv"], cohort.scales["protein"])


def test_files_that_look_like_a_layer_are_named(folder):
    notes = read_cohort(folder(rppa=text(VALUES), metabolites=text(VALUES), costs="item\tprice\na\t1\n")).notes
    assert [note for note in notes if "not read" in note] == [
        "metabolites.tsv is not read. To use it, name it in a YAML description.",
        "rppa.tsv is not read. To use it as 'protein', rename it to protein.tsv.",
    ]


@pytest.mark.parametrize("name", ["Detection Pval", "{}.Detection.Pval", "q_{}"])
def test_probabilities_among_the_samples_stay_out(folder, name):
    chances = (VALUES / 100).rename(columns=name.format)
    cohort = read_cohort(folder(mrna=text(pd.concat([VALUES, chances], axis=1))))
    assert cohort.layers["mrna"].T.equals(VALUES.astype(np.float32))
    assert len(cohort) == 4


@pytest.mark.parametrize("name", ["__no_feature", "X__ambiguous", "N_unmapped", "Unassigned_NoFeatures", "Summe"])
def test_totals_among_the_features_stay_out(folder, name):
    matrix = pd.concat([VALUES.sum().to_frame(name).T * (1 if name == "Summe" else 3), VALUES])
    assert list(read_cohort(folder(mrna=text(matrix))).layers["mrna"]) == list(VALUES.index)


@pytest.mark.parametrize("names", ["gene sample value", "Var1 Var2 value", "feature patient log_signal"])
@pytest.mark.parametrize("suffix", ["tsv", "parquet"])
def test_a_long_table_gives_the_matrix(folder, names, suffix):
    long = VALUES.stack().reset_index().set_axis(names.split(), axis=1).sample(frac=1, random_state=0)
    path = folder(mrna=None) / f"mrna.{suffix}"
    long.to_parquet(path, index=False) if suffix == "parquet" else path.write_text(text(long, index=False))
    assert read_cohort(path.parent).layers["mrna"].T.loc[VALUES.index].equals(VALUES.astype(np.float32))


def test_a_long_table_with_two_values_of_a_feature_is_refused(folder):
    with pytest.raises(InputError, match="several values for 'P1' and 'KRAS'"):
        read_cohort(folder(mrna="sample\tgene\tvalue\nP1\tKRAS\t1\nP1\tKRAS\t2\n"))


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(0, 5), st.integers(0, 6)), min_size=1, max_size=6))
def test_segments_give_each_gene_the_mean_over_its_bases(tmp_path_factory, pieces):
    folder, bases, rows = tmp_path_factory.mktemp("s"), [], ""
    for length, gap, copies in pieces:
        rows += f"P1\tchr2\t{len(bases) + 1}\t{len(bases) + length}\t{copies}\n"
        bases += [copies] * length + [np.nan] * gap
    (folder / "segments.tsv").write_text("sample\tchrom\tstart\tend\ttotal_cn\n" + rows)
    spans = {"A": (1, 10), "B": (8, 60), "C": (900, 950)}
    exon = 'chr2\t.\texon\t{}\t{}\t.\t+\t.\tgene_id "{name}"; transcript_id "{name}1"; gene_name "{name}";\n'
    (folder / "genes.gtf").write_text("".join(exon.format(*span, name=name) for name, span in spans.items()))
    means = pd.Series(
        {name: pd.Series(bases[start - 1 : end], dtype=float).mean() for name, (start, end) in spans.items()}
    )
    assert read_cohort(folder).layers["cnv"].loc["P1"].to_dict() == pytest.approx(means.dropna().to_dict(), abs=1e-4)


def test_real_segments_give_gistics_values(shared, write):
    study, genes = shared / "formats/cbioportal/paad_tcga", shared / "tools/annovar/refFlat_hg19.txt.gz"
    ours = read_cohort(write("a.yaml", f"segments: {study / 'data_cna_hg19.seg'}\ngenes: {genes}\n")).layers["cnv"]
    theirs = pd.read_table(shared / "wide/tcga_paad/cnv.tsv.gz", index_col=0).T
    ours, theirs = ours.align(theirs, "inner")
    assert ours.size > 10_000
    assert ours.stack().corr(theirs.stack()) > 0.98


def test_segments_and_genes_of_different_builds_give_no_layer(folder):
    segments = "sample\tchrom\tstart\tend\tseg.mean\nP1\t1\t1\t249200000\t0.5\n"
    cohort = read_cohort(
        folder(segments=segments, genes=f"id\tgene\tchrom\tchromStart\tchromEnd\nENSG{1:011d}\tA\tchr3\t1\t198200000\n")
    )
    assert "cnv" not in cohort.layers
    assert any("differ in build" in note for note in cohort.notes)
