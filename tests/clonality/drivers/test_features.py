from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import median_abs_deviation

from omics import Cohort, read_cohort
from omics.clonality import DriverSelector, with_prevalence
from omics.clonality.drivers import clonal_features, copy_number_events, known_drivers
from omics.clonality.drivers.features import ClonalBlock
from omics.clonality.drivers.ranking import rank_genes
from omics.io.assemble import assemble_cohort
from omics.io.formats.maf import tidy_mutations
from omics.io.formats.segments import tidy_segments
from omics.plots.drivers import plot_oncoprint


@pytest.fixture(scope="module")
def acc(shared):
    cohort = with_prevalence(read_cohort(shared / "cohorts/tcga_acc"))
    return cohort, DriverSelector().fit(cohort)


def with_segments(rows, build="GRCh38", **parts):
    segments = pd.DataFrame(rows, columns=["sample", "chrom", "start", "end", "major_cn", "minor_cn"])
    calls = tidy_mutations(pd.DataFrame({"sample": segments["sample"].unique(), "gene": "OTHER"}))
    return assemble_cohort(mutations=calls, segments=tidy_segments(segments.assign(build=build)), **parts)


def test_events_have_a_direction_a_build_and_count_for_their_gene():
    smad4, myc = ("18", 51_000_000, 51_100_000), ("8", 127_000_000, 128_000_000)
    rows = [("A", *smad4, 0, 0), ("A", *myc, 0, 0), ("B", *smad4, 9, 1), ("B", *myc, 5, 1), ("C", *smad4, 1, 0)]
    cohort = with_segments(rows)
    assert copy_number_events(cohort).to_numpy().tolist() == [
        ["A", "SMAD4", "deep deletion"],
        ["B", "MYC", "amplification"],
    ]
    assert all(copy_number_events(with_segments(rows, build)).empty for build in ("GRCh37", None))
    selector = DriverSelector(genes=["SMAD4"]).fit(cohort)
    assert selector.transform(cohort)["driver_mutated"].tolist() == [1, 0, 0]
    del (first_format := selector.to_state())["settings"]["copy_number"]
    for other in (DriverSelector.from_state(first_format), DriverSelector(preset="paper", genes=["SMAD4"]).fit(cohort)):
        assert not other.transform(cohort)["driver_mutated"].any()
    gistic = {
        "layers": {"cnv": pd.DataFrame({"SMAD4": [-1, -2, 2]}, cohort.patients, dtype="float32")},
        "scales": {"cnv": "other"},
    }
    assert copy_number_events(replace(cohort, segments=None, **gistic))["patient"].tolist() == ["B"]


def test_the_altered_genome_is_weighed_by_length_and_about_the_ploidy():
    rows = [("A", "1", 1, 90, 2, 2), ("A", "2", 1, 10, 2, 0), ("B", "1", 1, 80, 1, 1), ("B", "2", 1, 20, 2, 1)]
    table = clonal_features(with_segments([*rows, ("B", "X", 1, 900, 1, 0)]))
    assert table[["fraction_genome_altered", "genome_doubled"]].to_numpy().tolist() == [[0.1, 1], [0.2, 0]]


def test_math_is_mrozs_and_a_patient_is_described_alone(acc):
    cohort, selector = acc
    table, patient = clonal_features(cohort, selector), cohort.patients[3]
    calls = cohort.mutations.query("patient == @patient and filter == 'PASS'")
    fraction = calls["alt_counts"] / (calls["alt_counts"] + calls["ref_counts"])
    assert table["math"][patient] == pytest.approx(
        100 * median_abs_deviation(fraction, scale="normal") / fraction.median(), 1e-4
    )
    pd.testing.assert_frame_equal(clonal_features(cohort.subset([patient]), selector), table.loc[[patient]])


def test_the_block_is_free_of_purity_and_needs_no_prevalence_beforehand(acc):
    cohort, selector = acc
    block, purity = ClonalBlock.fit(cohort, selector), clonal_features(cohort)["purity"]
    values = ClonalBlock(**block.to_state()).transform(cohort, selector)
    assert clonal_features(cohort).drop(columns="purity").corrwith(purity).abs().max() > 0.25
    assert values.corrwith(purity).abs().max() < 0.07
    few = cohort.subset(cohort.patients[:3])
    fresh = replace(few, mutations=few.mutations.drop(columns=["prevalence", "scaled_prevalence"]))
    pd.testing.assert_frame_equal(block.transform(fresh, selector), values[:3])
    assert not block.transform(replace(cohort, mutations=None), selector).any(axis=None)


@pytest.mark.parametrize(
    ("name", "clinical", "known", "first"),
    [
        ("tcga_lgg", {}, None, ["IDH1"]),
        ("read_counts", {}, None, []),
        ("paad", {"project_id": "TCGA-UVM"}, None, ["GNAQ"]),
        ("study", {"ONCOTREE_CODE": ["GBM", "LUAD"]}, None, []),
        ("paad", {}, "gbm", ["PTEN"]),
        ("paad", {}, ["MYC"], ["MYC"]),
    ],
)
def test_known_drivers_follow_the_cancer(name, clinical, known, first):
    cohort = Cohort(pd.DataFrame(clinical, pd.Index(["A", "B"], name="patient")), name=name)
    assert known_drivers(cohort, known)[:1] == first


def test_a_panels_drivers_do_not_raise_its_background():
    """Long genes that chance cannot explain only for their truncations or their hotspot, beside a far commoner one."""
    rng = np.random.default_rng(0)
    rows = [(p, f"G{rng.integers(50)}", rng.integers(1, 2000), "missense_variant") for p in rng.integers(100, size=150)]
    rows += [(p, "COMMON", rng.integers(1, 1000), "missense_variant") for p in range(95)]
    rows += [(p, "BROKEN", rng.integers(1, 9000), "stop_gained") for p in range(12)]
    rows += [(p, "HOTSPOT", 8000, "missense_variant") for p in range(10)]
    rows += [(p, "LONG", rng.integers(1, 9000), "missense_variant") for p in range(12)]
    calls = tidy_mutations(pd.DataFrame(rows, columns=["patient", "gene", "coding_position", "consequence"]))
    ranking = rank_genes(calls.assign(scaled_prevalence=1.0)).set_index("gene")
    assert set(ranking.index[ranking["rank"].notna()]) == {"COMMON", "BROKEN", "HOTSPOT"}
    assert ranking["expected_patients"]["COMMON"] < 3


def test_the_oncoprints_tracks_follow_their_patients(acc):
    cohort, selector = acc
    carries = selector.status(cohort, ["TP53"])["TP53"].dropna().map({0: "no", 1: "yes"})
    ax = plot_oncoprint(cohort, ["TP53"], tracks=carries.to_frame("Carrier")[::-1])
    genes, track = ax.images[0].get_array()
    assert ((track == track[0]).all(axis=1) == (genes != genes[-1]).any(axis=1)).all()
    assert "Carrier: yes" in [text.get_text() for text in ax.get_legend().get_texts()]
