"""Simulated stand-ins for the files that the manual's examples name. Each maker writes the files that it lists."""

import gzip
from dataclasses import replace

import numpy as np
import pandas as pd

from omics.clonality import simulate_genome, simulate_pair
from omics.core.outputs import write_table
from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort
from pipelines.clonality import prevalence_input
from pipelines.reads import call, copy_number

MAKERS = {}
GENES = ["KRAS", "TP53", "CDKN2A", "SMAD4", "RNF43", "TTN", "GNAS", "ARID1A"]
FEATURES = {"mrna": 120, "mirna": 40, "methylation": 120}


def makes(*names):
    def register(maker):
        MAKERS.update(dict.fromkeys(names, maker))
        return maker

    return register


def cohorts():
    """Two cohorts of one disease, with TCGA's barcodes and with mutations."""
    rng, whole = np.random.default_rng(0), simulate_cohort(140, features=FEATURES, separation=1.5)
    names = {old: f"TCGA-Z{n % 3}-{n:04d}" for n, old in enumerate(whole.patients)}
    carriers, genes = np.nonzero(rng.random((len(names), len(GENES))) < np.linspace(0.5, 0.15, len(GENES)))
    alt = rng.binomial(100, np.where(genes % 3 == 2, 0.15, 0.35))
    calls = {"patient": np.array([*names.values()])[carriers], "gene": np.array(GENES)[genes], "chrom": "1"}
    calls |= {"pos": 10_000 * (genes + 1) + carriers, "ref": "C", "alt": "T", "consequence": "missense_variant"}
    whole = replace(
        whole,
        clinical=whole.clinical.rename(index=names),
        layers={name: layer.rename(index=names) for name, layer in whole.layers.items()},
        endpoints={name: outcome.rename(index=names) for name, outcome in whole.endpoints.items()},
        mutations=pd.DataFrame(calls | {"ref_counts": 100 - alt, "alt_counts": alt}),
    )
    return whole.subset(whole.patients[:80]), whole.subset(whole.patients[80:])


@makes("paad", "other_cohort", "new_patients", "clinical.tsv", "withdrawn.txt", "published_labels.tsv", "pathways.gmt")
def omics(folder):
    first, second = cohorts()
    write_cohort(first, folder / "paad")
    write_cohort(second, folder / "other_cohort")
    write_cohort(replace(second.subset(second.patients[:5]), endpoints={}), folder / "new_patients")
    (folder / "clinical.tsv").write_bytes((folder / "paad/clinical.tsv").read_bytes())
    (folder / "withdrawn.txt").write_text(f"{first.patients[-1]}\n")
    write_table(first.clinical[["true_subtype"]], folder / "published_labels.tsv", index=True)
    genes = first.layers["mrna"].columns
    sets = ["\t".join([f"pathway {n}", "simulated", *genes[n : n + 20]]) for n in range(0, 100, 10)]
    (folder / "pathways.gmt").write_text("\n".join(sets) + "\n")


@makes("followup.xlsx", "small_rna.parquet", "mirna_counts.tsv", "batch1.maf", "batch2.maf")
def parts(folder):
    cohort = cohorts()[0]
    relapse = cohort.outcome("DFS")
    table = pd.DataFrame({"weeks_to_relapse": relapse["time"] / 7, "relapsed": relapse["event"].astype(int)})
    table.rename_axis("Study number").to_excel(folder / "followup.xlsx")
    cohort.layers["mirna"].to_parquet(folder / "small_rna.parquet")
    write_table((2 ** cohort.layers["mirna"]).round(), folder / "mirna_counts.tsv", index=True)
    for batch, calls in cohort.mutations.groupby(cohort.mutations["patient"].isin(cohort.patients[:40])):
        write_table(calls, folder / f"batch{batch + 1}.maf")


@makes("patients.csv", "later.csv", "new_patients.csv", "lung.csv", "export.txt")
def tables(folder):
    rng, size = np.random.default_rng(0), 420
    stage, age, smoker = rng.integers(4, size=size), rng.normal(65, 9, size).round(), rng.random(size) < 0.6
    columns = {"age": age, "stage": np.array(["I", "II", "III", "IV"])[stage], "smoker": np.where(smoker, "yes", "no")}
    columns |= {"pack_years": smoker * rng.integers(1, 60, size), "marker": rng.lognormal(size=size).round(2)}
    table = pd.DataFrame(columns, pd.Index([f"P{n:03d}" for n in range(size)], name="patient"))
    event, last = rng.exponential(900 / np.exp(0.6 * stage + 0.04 * (age - 65) - 1)), rng.uniform(300, 3000, size)
    followed = table.assign(recurrence=(event < last).astype(int), days_to_recurrence=np.minimum(event, last).round())
    followed[:300].to_csv(folder / "patients.csv")
    followed[300:].to_csv(folder / "later.csv")
    table[300:320].to_csv(folder / "new_patients.csv")
    table.assign(died=(event < 600).astype(int)).to_csv(folder / "lung.csv")
    listing = {"Age recode": [f"{years:.0f} years" for years in age], "Stage": columns["stage"]}
    listing["Survival months"] = [f"{days / 30.4375:04.0f}" for days in followed["days_to_recurrence"]]
    listing["Vital status recode (study cutoff used)"] = np.where(event < last, "Dead", "Alive")
    pd.DataFrame(listing).to_csv(folder / "export.txt", index=False)


@makes("trial.csv")
def trial(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"months": rng.integers(1, 90, 150), "status": rng.integers(3, size=150)})
    table = table.assign(arm=["A", "B"] * 75, centre=[1, 2, 3] * 50, sex=rng.choice(["F", "M"], 150))
    table = table.assign(age=rng.integers(40, 80, 150), transplant_months=table["months"][::4] // 2)
    table.to_csv(folder / "trial.csv", index_label="patient")


@makes("normal.bam", "tumor.bam", "genome.fa", "exome.bed", "genes.gtf.gz", "somatic.vcf", "counts.tsv", "samples.tsv")
def reads(folder):
    genome = simulate_genome(folder, targets=20)
    pair = simulate_pair(genome, folder, mutations=30)
    reference, targets = genome.reference.rename(folder / "genome.fa"), genome.targets.rename(folder / "exome.bed")
    (folder / "ref.fa.fai").rename(folder / "genome.fa.fai")
    line = '{0.chrom}\tsim\t{1}\t{2}\t{0.end}\t.\t+\t0\tgene_id "ENSG{0.Index:011d}"; gene_name "{0.gene}"; '
    line += 'transcript_id "ENST{0.Index:011d}";\n'
    text = "".join(
        line.format(row, kind, row.start + 1) for row in genome.table.itertuples() for kind in ("gene", "exon", "CDS")
    )
    (folder / "genes.gtf.gz").write_bytes(gzip.compress(text.encode()))
    out = folder / "calls"
    call(pair.normal, pair.tumor, reference, out, targets=targets)
    copy_number(out / "sample.seqz.gz", out)
    prevalence_input(out / "somatic.tsv", out / "segments.tsv", out / "purity.tsv", folder / "counts.tsv")
    (out / "somatic.vcf").rename(folder / "somatic.vcf")
    (folder / "samples.tsv").write_text(f"patient\tnormal\ttumor\n{cohorts()[0].patients[0]}\tnormal.bam\ttumor.bam\n")


@makes("ct.nii.gz", "pancreas.nii.gz", "cases.csv", "redrawn.csv", "healthy.csv")
def scans(folder):
    import SimpleITK as sitk

    rng, rows = np.random.default_rng(0), []
    z, y, x = np.indices((12, 20, 20))

    def save(array, name):
        sitk.WriteImage(sitk.GetImageFromArray(array.astype(np.int16)), folder / name)
        return name

    mask = save((z - 6) ** 2 + (y - 10) ** 2 + (x - 10) ** 2 < 25, "pancreas.nii.gz")
    for n, patient in enumerate(cohorts()[0].patients):
        cancer = n % 2 * (n < 60)
        image = save(rng.normal(80, rng.normal(30 + 8 * cancer, 5), z.shape), f"ct.{n}.nii.gz" if n else "ct.nii.gz")
        ratings = np.clip(rng.normal(2 + 1.5 * cancer, 1, 2).round(), 1, 5)
        rows.append((patient, folder / image, folder / mask, cancer, *ratings))
    sheet = pd.DataFrame(rows, columns=["case", "image", "mask", "cancer", "R1", "R2"])
    sheet[:60].to_csv(folder / "cases.csv", index=False)
    redrawn = save((z - 6) ** 2 + (y - 10) ** 2 + (x - 9) ** 2 < 25, "redrawn.nii.gz")
    sheet[:20].assign(mask=folder / redrawn).to_csv(folder / "redrawn.csv", index=False)
    sheet[["case", "image", "mask"]][60:].to_csv(folder / "healthy.csv", index=False)
