import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from omics import Cohort, read_cohort
from omics.clonality import DriverSelector, analyse_drivers, with_prevalence
from omics.clonality.prevalence.counted_calls import count_calls
from omics.core.outputs import write_table
from omics.core.storage import load_model, save_state
from omics.errors import InputError
from omics.io.formats.maf import read_mutations, tidy_mutations
from omics.io.formats.segments import tidy_segments
from omics.plots.drivers import plot_gene_prevalence
from pipelines import clonality
from pipelines.drivers import drivers
from pipelines.workflow.steps import gather

DRIVERS = ["D1", "D2", "D3"]


def cohort_of(calls, patients=None, **parts):
    mutations = tidy_mutations(pd.DataFrame(calls))
    index = pd.Index(patients or mutations["patient"].unique(), name="patient")
    return Cohort(pd.DataFrame(index=index), mutations=mutations, **parts)


def tumour(fractions, **columns):
    alt = np.round(np.array(fractions) * 400)
    calls = {"patient": "P", "gene": "G", "chrom": "1", "pos": np.arange(1, len(alt) + 1)}
    return calls | {"ref_counts": 400 - alt, "alt_counts": alt} | columns


def read(path):
    return pd.read_csv(path, sep="\t")


@pytest.fixture(scope="module")
def planted():
    """Three drivers, a subclonal gene, a long clonal passenger, and 10 hypermutators who alone share a gene."""
    rng, calls = np.random.default_rng(0), []
    lengths = np.append(rng.integers(600, 3000, 600), 60_000)
    for number in range(80):
        purity = rng.uniform(0.4, 0.9)
        hits = [(gene, 1 if rng.random() < 0.9 else 0.5, 1000, False) for gene in DRIVERS if rng.random() < 0.3]
        hits += [("LATE", 0.3, 1000, False)] * (rng.random() < 0.4) + [("MSI", 1, 1000, False)] * (number < 10)
        for gene in rng.choice(601, 400 if number < 10 else 12, p=lengths / lengths.sum()):
            name, clonal = "LONG" if gene == 600 else f"G{gene}", gene == 600 or rng.random() < 0.6
            hits.append((name, 1 if clonal else 0.3, lengths[gene], rng.random() < 0.28))
        for gene, prevalence, length, silent in hits:
            alt = rng.binomial(300, purity * prevalence / 2)
            kind, place = "Silent" if silent else "Missense_Mutation", rng.integers(1, length)
            calls.append((f"P{number}", gene, kind, f"c.{place}A>C", 300 - alt, alt))
    columns = ["patient", "Hugo_Symbol", "Variant_Classification", "HGVSc", "t_ref_count", "t_alt_count"]
    return with_prevalence(cohort_of(pd.DataFrame(calls, columns=columns), [f"P{n}" for n in range(82)]))


@pytest.fixture(scope="module")
def paad(shared):
    return with_prevalence(read_cohort(shared / "cohorts/tcga_paad", keep_flagged=True))


def test_default_is_not_fooled_and_the_papers_ranking_is(planted):
    assert sorted(DriverSelector(3).fit(planted).genes_) == DRIVERS
    paper = DriverSelector(3, preset="paper").fit(planted).ranking_.set_index("gene")
    assert paper.loc[["LONG", "MSI"], "rank"].max() < paper.loc[DRIVERS, "rank"].max()


def test_a_long_gene_shows_in_its_silent_calls_where_lengths_are_unknown(planted):
    blind = replace(planted, mutations=planted.mutations.assign(coding_position=np.nan))
    assert DriverSelector().fit(blind).ranking_.set_index("gene")["status"]["LONG"] == "possible passenger"


def test_the_plotted_points_are_those_that_were_averaged(planted):
    ranking = DriverSelector(3).fit(planted).ranking_
    points = plot_gene_prevalence(planted, ranking, most=1).lines[0].get_xdata()
    assert (len(points), points.mean()) == pytest.approx(tuple(ranking.loc[0, ["ranked_patients", "mean_prevalence"]]))


def test_unsequenced_patients_are_missing(planted):
    feature = DriverSelector(3).fit_transform(planted)["driver_mutated"]
    calls = planted.mutations
    assert feature.index[feature.isna()].tolist() == ["P80", "P81"]
    assert set(feature.index[feature == 1]) == set(calls["patient"][calls["gene"].isin(DRIVERS)])


def test_who_counts_as_wild_type():
    rows = {"mutated": ("A", "Missense_Mutation", "PASS", 1), "silent": ("A", "Silent", "PASS", 1)}
    rows |= {"no call": (None, None, None, None), "all failed": ("A", "Missense_Mutation", "oxog", 1)}
    rows |= {"not annotated": (None, None, "PASS", 1)}
    calls = pd.DataFrame(rows.values(), columns=["gene", "consequence", "filter", "pos"]).assign(patient=list(rows))
    cohort = cohort_of(calls)
    np.testing.assert_array_equal(
        DriverSelector(genes=["A"]).fit_transform(cohort).iloc[:, 0], [1, 0, 0, np.nan, np.nan]
    )
    outcomes = count_calls(cohort.mutations)["outcome"]
    assert sorted(outcomes) == ["counted", "filter: oxog", "no gene", "silent or non-coding"]


def test_saved_selector_gives_the_same_feature(planted, tmp_path):
    selector = clone(DriverSelector(3, encoding="one-hot")).fit(planted)
    save_state(tmp_path, "test", selector.to_state())
    loaded = DriverSelector.from_state(load_model(tmp_path, "test", dict))
    pd.testing.assert_frame_equal(loaded.transform(planted), selector.transform(planted))
    assert sorted(loaded.transform(planted)) == [f"driver_{gene}" for gene in DRIVERS]
    assert loaded.transform(replace(planted, mutations=None)).isna().all(axis=None)
    assert '"P1' not in json.dumps(selector.to_state())


def test_a_patients_prevalence_does_not_depend_on_the_others(planted):
    few = planted.subset(["P20", "P21"])
    alone = with_prevalence(replace(few, mutations=few.mutations.drop(columns="prevalence")))
    np.testing.assert_array_equal(alone.mutations["scaled_prevalence"], few.mutations["scaled_prevalence"])
    assert with_prevalence(planted).notes == planted.notes


@pytest.mark.parametrize(("purity", "source"), [(0.6, "measured"), (0.9, "measured"), (np.nan, "estimated")])
def test_scaling_to_the_founder_mends_a_wrong_or_missing_purity(purity, source):
    table = pd.DataFrame({"patient": ["P"], "purity": purity, "ploidy": 2.0})
    cohort = with_prevalence(cohort_of(tumour([0.3] * 20 + [0.12] * 10), purity=table))
    assert cohort.mutations["scaled_prevalence"].iloc[[0, -1]].tolist() == pytest.approx([1, 0.4], abs=0.02)
    assert set(cohort.mutations["purity_source"]) == {source}
    assert any("purity was estimated" in note for note in cohort.notes) == (source == "estimated")


@pytest.mark.parametrize("copies", [{"major_cn": 3, "minor_cn": 3}, {"total_cn": 6}, {"log2_ratio": 1.0}])
def test_segments_of_each_kind_explain_a_low_allele_fraction(copies):
    segments = tidy_segments(pd.DataFrame([{"patient": "P", "chrom": "chr1", "start": 21, "end": 30, **copies}]))
    purity = pd.DataFrame({"patient": ["P"], "purity": 0.5, "ploidy": 2.0})
    calls = tumour([0.25] * 20 + [0.125] * 20, build="GRCh37")
    found = with_prevalence(cohort_of(calls, purity=purity, segments=segments)).mutations["scaled_prevalence"]
    assert found.iloc[25] > 0.85 > 0.6 > found.iloc[35]
    other = with_prevalence(cohort_of(calls, purity=purity, segments=segments.assign(build="GRCh38")))
    assert other.mutations["scaled_prevalence"].iloc[25] < 0.6
    assert "segments were not used" in other.notes[0]


@pytest.mark.parametrize("other", ["female", "male"])
def test_a_mans_x_has_one_copy(other):
    cohort = cohort_of(tumour([0.25] * 20 + [0.25] * 10, chrom=["1"] * 20 + ["X"] * 10), ["P", "Q"])
    cohort.clinical["sex"] = ["male", other]
    assert with_prevalence(cohort).mutations["scaled_prevalence"].iloc[-1] == pytest.approx(0.5, abs=0.05)


def test_paad_gives_the_known_drivers(paad):
    analysis = analyse_drivers(paad, endpoints=["OS"])
    assert {"KRAS", "TP53", "CDKN2A", "SMAD4"} < set(analysis.selector.genes_)
    assert not {"TTN", "MUC16"} & set(analysis.selector.genes_)
    assert analysis.patients.index[analysis.patients["hypermutated"]].tolist() == ["TCGA-IB-7651"]
    assert analysis.calls["calls"].sum() == len(paad.mutations)


def test_purity_adjusted_hazard_ratio_is_lifelines(paad):
    from lifelines import CoxPHFitter

    analysis = analyse_drivers(paad, endpoints=["OS"])
    table = paad.outcome("OS").join(analysis.patients["driver_mutated"].astype(float))
    table = table.join(paad.purity.set_index("patient")["purity"]).dropna()
    expected = CoxPHFitter().fit(table, "time", "event").hazard_ratios_["driver_mutated"]
    assert analysis.comparison["adjusted_hazard_ratio"][0] == pytest.approx(expected, rel=1e-3)


def test_a_selector_from_tcga_scores_icgc(shared, paad):
    path = next(shared.glob("formats/icgc/ESCA-CN/*"))
    raw, mutations = read(path), read_mutations(path)
    icgc = Cohort(pd.DataFrame(index=pd.Index(mutations["patient"].unique(), name="patient")), mutations=mutations)
    carriers = set(raw["icgc_donor_id"][(raw["gene_affected"] == "ENSG00000131864") & raw["aa_mutation"].notna()])
    selector = DriverSelector(genes=["USP29", "KRAS"], encoding="one-hot").fit(paad)
    found = selector.transform(icgc)
    assert set(found.index[found["driver_USP29"] == 1]) == carriers
    assert (found["driver_KRAS"] == 0).all()


def test_a_gene_that_cannot_be_matched_is_unknown(planted, caplog):
    selector = DriverSelector(genes=["D1"]).fit(planted)
    other = cohort_of({"patient": ["A", "B"], "gene_affected": ["ENSG00000000001.5", "ENSG00000000002"]})
    assert selector.transform(other)["driver_mutated"].isna().all()
    assert "status is therefore unknown" in caplog.text
    assert selector.transform(other, gene_names={"ENSG00000000001": "D1"})["driver_mutated"].tolist() == [1, 0]


def test_command(cli, shared, tmp_path):
    done = cli("drivers", shared / "cohorts/tcga_acc", "--out", tmp_path, "--endpoint", "os", "--one-hot", "--top", 2)
    assert done.code == 0
    genes, groups = read(tmp_path / "drivers.tsv"), read(tmp_path / "driver_groups.tsv")
    assert genes["gene"][genes["selected"]].tolist() == ["CTNNB1", "TP53"]
    assert ((groups["group"] == "driver mutated") == (groups["driver_CTNNB1"] + groups["driver_TP53"] > 0)).all()
    assert {"most frequent", "lowest prevalence", "known drivers"} < set(
        read(tmp_path / "driver_survival.tsv")["gene_set"]
    )
    assert {"oncoprint", "gene_prevalence", "driver_survival_os"} < {
        path.stem for path in (tmp_path / "figures").iterdir()
    }
    assert "adjusted for purity" in (tmp_path / "report.html").read_text()
    assert '"n_genes": 2' in (tmp_path / "provenance.json").read_text()


def test_cohorts_with_little_to_go_on(planted, tmp_path):
    without_counts = cohort_of({"patient": list("ABCDAB"), "gene": ["<b>$X$", "<b>$X$", "Z", "W", "V", "U"]})
    assert drivers(without_counts, tmp_path / "a").selector.genes_ == ["<b>$X$"]
    page = (tmp_path / "a/report.html").read_text()
    assert "no prevalence to rank by" in page and "<b>$" not in page
    assert drivers(planted.subset(["P20"]), tmp_path / "b").selector.genes_ == []
    with pytest.raises(InputError, match="has no mutations"):
        drivers(replace(planted, mutations=None), tmp_path / "c")


def test_patients_tables_join_into_a_cohort(tmp_path):
    (tmp_path / "genes.refFlat").write_text("GENE\tT1\tchr1\t+\t0\t300\t0\t300\t1\t0,\t300,\n")
    calls = pd.DataFrame(tumour([0.3] * 20 + [0.12] * 10, chrom="chr1", ref="A", alt="AC")).drop(
        columns=["patient", "gene"]
    )
    (tmp_path / "purity.tsv").write_text("sample\tpurity\tploidy\tstatus\ntumour\tNA\tNA\tnot_fitted\n")
    (tmp_path / "segments.tsv").write_text("sample\tchrom\tstart\tend\tmajor_cn\tminor_cn\n")
    patients = {}
    for patient, rows in {"01": calls, "02": calls[:0]}.items():
        somatic, counts, prevalence, genes = (tmp_path / f"{patient}.{step}.tsv" for step in range(4))
        write_table(rows, somatic)
        clonality.prevalence_input(somatic, tmp_path / "segments.tsv", tmp_path / "purity.tsv", counts, sample=patient)
        clonality.estimate_prevalence(counts, prevalence)
        clonality.annotate(somatic, genes, genes=tmp_path / "genes.refFlat")
        files = {"somatic": somatic, "annotation": genes, "prevalence": prevalence, "counts": counts}
        patients[patient] = [{"name": patient, "kind": None, "files": files}]
    gather(tmp_path / "all", patients, "base")
    clinical = pd.DataFrame(index=pd.Index(["01", "02", "03"], name="patient"))
    cohort = with_prevalence(Cohort(clinical, mutations=read_mutations(tmp_path / "all/mutations.tsv")))
    assert (
        cohort.mutations["prevalence"].dropna().tolist() == read(tmp_path / "01.2.tsv")["cellular_prevalence"].tolist()
    )
    assert "purity was estimated" in cohort.notes[0]
    np.testing.assert_array_equal(DriverSelector(min_patients=1).fit_transform(cohort).iloc[:, 0], [1, 0, np.nan])
