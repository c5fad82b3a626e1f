"""Writes the inputs that `benchmarks.cases` names: ``python -m benchmarks.inputs NAME FOLDER COUNT SEED``."""

import gzip
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from scipy import ndimage
from scipy.special import expit

from benchmarks import clinical_tables, portals, toy_genes
from benchmarks.clonal_simulation import simulate_counts
from benchmarks.portals import series_matrix
from benchmarks.timing import DATA
from omics import Cohort
from omics.clonality.copy_number.seqz import write_seqz
from omics.clonality.reads.simulate import simulate_genome, simulate_pair
from omics.core.builds import BUILDS
from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort
from pipelines.workflow.example import simulate_reads, write_example_config

PAPER_FEATURES = {"mrna": 280, "mirna": 413, "methylation": 18_707}
GENES, MIRNAS, PROBES = 60_000, 1_881, 485_000
_DISTINCT = 8  # GDC's files of each kind that differ. The others are links to them, which saves 3 GB of disk.
_STATES = np.array([(1, 1), (1, 1), (1, 1), (2, 1), (1, 0), (2, 0), (2, 2)])


def _write(columns: dict, path: Path, preamble: str = "", header: bool = True) -> None:
    with path.open("wb") as file:
        file.write((preamble + ("\t".join(columns) + "\n") * header).encode())
        options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
        csv.write_csv(pa.table(columns), file, options)


def _write_cohort(cohort: Cohort, folder: Path) -> None:
    cohort.with_outcomes().drop(columns="true_subtype").to_csv(folder / "clinical.tsv", sep="\t")
    for name, layer in cohort.layers.items():
        values = dict(zip(layer.index, layer.to_numpy().round(4), strict=True))
        _write({"feature": layer.columns} | values, folder / f"{name}.tsv")


def _population(patients: int, seed: int) -> Cohort:
    """Return the patients that cohorts and models take theirs from, so that a model suits every cohort."""
    return simulate_cohort(2200, features=PAPER_FEATURES if patients >= 100 else None, seed=seed)


def cohort(folder: Path, patients: int, seed: int) -> None:
    population = _population(patients, seed)
    _write_cohort(population.subset(population.patients[:patients]), folder)


def model(folder: Path, patients: int, seed: int) -> None:
    from pipelines.prognosis.saved_models import train

    population = _population(patients, seed)
    train(population.subset(population.patients[-patients:]), folder)


def layers(folder: Path, patients: int, seed: int) -> None:
    simulated = simulate_cohort(patients, features=PAPER_FEATURES if patients >= 100 else None, seed=seed)
    _write_cohort(simulated, folder)
    np.savez(folder / ".layers.npz", *simulated.layers.values())


def probes(folder: Path, count: int, seed: int) -> None:
    features = {"mrna": count // 24, "mirna": 500, "methylation": count}
    _write_cohort(simulate_cohort(185, features=features, seed=seed), folder)


def series(folder: Path, samples: int, seed: int) -> None:
    cohort = simulate_cohort(max(samples, 12), features={"mrna": 55_000}, seed=seed)
    (folder / "GSE1_series_matrix.txt.gz").write_bytes(gzip.compress(series_matrix("GSE1", cohort).encode(), 1))


def mutations(folder: Path, patients: int, seed: int) -> None:
    """A cohort with about 100 calls a patient in 20,000 genes, a few of them often mutated, and measured purities."""
    rng, clinical = np.random.default_rng(seed), simulate_cohort(patients, seed=seed).with_outcomes()
    tumours = [simulate_counts(seed + n, mutations=100).assign(sample=name) for n, name in enumerate(clinical.index)]
    calls = pd.concat(tumours, ignore_index=True)
    often = (rng.random(len(calls)) < 0.03) & (calls["truth"] == 1)
    gene = np.where(often, rng.integers(0, 8, len(calls)), rng.integers(8, 20_000, len(calls)))
    calls = calls.assign(gene=[f"GENE{n}" for n in gene], chrom=gene % 22 + 1, ref="C", alt="T")
    calls = calls.assign(pos=gene * 2000 + rng.integers(1, 2000, len(calls)), consequence="missense_variant")
    purities = calls.groupby("sample")["tumour_content"].first().rename("purity")
    calls = calls.drop(columns=["mutation_id", "sample_id", "tumour_content", "truth"]).set_index("sample")
    for name, table in {"clinical": clinical, "mutations": calls, "purity": purities}.items():
        table.to_csv(folder / f"{name}.tsv", sep="\t")


def gdc(folder: Path, patients: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    names = {
        "mrna": "rna_seq.augmented_star_gene_counts.tsv",
        "mirna": "mirbase21.mirnas.quantification.txt",
        "methylation": "methylation_array.sesame.level3betas.txt",
    }
    genes = {"gene_id": [f"ENSG{n:011d}.1" for n in range(GENES)], "gene_name": [f"GENE{n}" for n in range(GENES)]}
    genes["gene_type"] = ["protein_coding"] * GENES
    probe_names, rows = [f"cg{n:08d}" for n in range(PROBES)], []
    for n in range(patients):
        paths = {layer: folder / f"{layer}-{n}" / f"{n}.{name}" for layer, name in names.items()}
        for layer, path in paths.items():
            path.parent.mkdir()
            rows.append((path.parent.name, path.name, layer, f"TCGA-ZZ-{n:04d}", f"TCGA-ZZ-{n:04d}-01A"))
            if n >= _DISTINCT:
                path.hardlink_to(folder / f"{layer}-{n % _DISTINCT}" / f"{n % _DISTINCT}.{names[layer]}")
        if n < _DISTINCT:
            reads = rng.poisson(rng.lognormal(3, 3, GENES))
            values = dict.fromkeys(("unstranded", "stranded_first", "stranded_second"), reads)
            values |= dict.fromkeys(("tpm_unstranded", "fpkm_unstranded", "fpkm_uq_unstranded"), (reads / 37).round(4))
            _write(genes | values, paths["mrna"], "# gene-model: GENCODE v36\n")
            _write({"miRNA_ID": [f"hsa-mir-{k}" for k in range(MIRNAS)], "read_count": reads[:MIRNAS]}, paths["mirna"])
            betas = pc.cast(pa.array(rng.random(PROBES).round(15), mask=rng.random(PROBES) < 0.15), pa.string())
            _write({"probe": probe_names, "beta": betas.fill_null("NA")}, paths["methylation"], header=False)
    sheet = pd.DataFrame(rows, columns=["File ID", "File Name", "Data Type", "Case ID", "Sample ID"])
    sheet.assign(**{"Sample Type": "Primary Tumor"}).to_csv(folder / "gdc_sample_sheet.tsv", sep="\t", index=False)


def portal(folder: Path, patients: int, seed: int) -> None:
    """Serve a GDC project on loopback until standard input closes. Its address and files are listed in the folder."""
    gdc(folder, patients, seed)
    kinds = {"mrna": "Gene Expression Quantification", "mirna": "miRNA Expression Quantification"}
    sheet = pd.read_csv(folder / "gdc_sample_sheet.tsv", sep="\t")
    with portals.serving() as server:
        for identifier, name, layer, _, sample, tissue in sheet.to_numpy():
            kind, content = kinds.get(layer, "Methylation Beta Value"), (folder / identifier / name).read_bytes()
            server.add_gdc_file(identifier, name, kind, [(sample, tissue)], content)
        server.add_gdc_project("TCGA-ZZ", [{"case_id": id, "submitter_id": id} for id in sheet["Case ID"].unique()])
        (folder / "url").write_text(server.url)
        (folder / "files").write_text("".join(f"url = {server.url}{path}\n" for path in server.files))
        print("Serving", flush=True)
        sys.stdin.read()


def icgc(folder: Path, donors: int, seed: int) -> None:
    owner = pa.array(np.repeat(np.arange(donors), GENES)).cast(pa.string())
    prefixes = {"icgc_donor_id": "DO", "icgc_specimen_id": "SP", "icgc_sample_id": "SA"}
    columns = {name: pc.binary_join_element_wise(prefix, owner, "") for name, prefix in prefixes.items()}
    columns["gene_id"] = pa.concat_arrays([pa.array([f"ENSG{n:011d}" for n in range(GENES)])] * donors)
    reads = np.random.default_rng(seed).poisson(500, len(owner))
    columns |= {"normalized_read_count": reads / 8, "raw_read_count": reads}
    _write(columns | {f"unused_{n}": pa.repeat("filler", len(owner)) for n in range(16)}, folder / "exp_seq.tsv")


def counts(folder: Path, samples: int, seed: int) -> None:
    """Each sample's group and counts, as a row of 32-bit integers, which R and NumPy read at once."""
    rng, genes = np.random.default_rng(seed), 20_000 if samples >= 100 else 200
    group, level = np.arange(samples) % 2, np.exp(rng.normal(5.5, 1.8, genes))
    dispersion = (0.25 + 3 / level) * np.exp(rng.normal(0, 0.6, genes))
    shift = rng.normal(0, 0.5, genes) * (rng.random(genes) < 0.2)
    means = np.exp(rng.normal(0, 0.3, (samples, 1)) + np.outer(group, shift)) * level
    rows = np.column_stack([group, rng.poisson(rng.gamma(1 / dispersion, dispersion * means))])
    np.concatenate([rows.shape, rows.ravel()]).astype(np.int32).tofile(folder / "counts")


def survival(folder: Path, patients: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    terms = pd.DataFrame(rng.normal(size=(patients, 10))).add_prefix("x")
    time = np.ceil(rng.exponential(900 * np.exp(-terms["x0"])))
    terms.assign(time=time, event=rng.random(patients) < 0.6).to_csv(folder / "table.csv", index=False)


def reads(folder: Path, kilobases: int, seed: int) -> None:
    chromosomes = max(kilobases // 1000, 1)
    targets = kilobases // chromosomes // 10
    genome = simulate_genome(
        folder, chromosomes=chromosomes, targets=targets, target_length=10_002, spacing=20_000, seed=seed
    )
    simulate_pair(genome, folder, depth=80, mutations=kilobases // 10, heterozygosity=0.001, seed=seed)


def seqz(folder: Path, rows: int, seed: int) -> None:
    """A tumour of purity 0.6 with four segments a chromosome. A tenth of the rows are heterozygous sites."""
    rng, parts, size = np.random.default_rng(seed), [], rows // 22
    for chrom, length in list(BUILDS["GRCh38"].lengths.items())[:22]:
        position = np.sort(rng.choice(length - 1, size, replace=False)) + 1
        major, minor = rng.choice(_STATES, 4)[4 * position // length].T
        copies, depth, het = 0.6 * (major + minor) + 0.8, rng.poisson(80, size) + 1, rng.random(size) < 0.1
        tumor = rng.poisson(40 * copies) + 1
        other = rng.binomial(tumor, (0.6 * minor + 0.4) / copies)
        columns = {"chrom": f"chr{chrom}", "pos": position, "normal_depth": depth, "ratio": tumor / depth}
        columns |= {"gc": rng.integers(35, 66, size), "reads": tumor * het, "alleles": np.where(het, "AG", "N")}
        parts.append(pd.DataFrame(columns | {"minor_reads": np.minimum(other, tumor - other) * het}))
    write_seqz(pd.concat(parts, ignore_index=True), folder / "sample.seqz.gz")


def tumour(folder: Path, count: int, seed: int) -> None:
    table = simulate_counts(seed, mutations=count)
    table.to_csv(folder / "counts.tsv", sep="\t", index=False)
    table.rename(columns={"alt_counts": "var_counts"}).to_csv(folder / "s0.tsv", sep="\t", index=False)
    (folder / "purity").write_text(str(table["tumour_content"].iloc[0]))


def variants(folder: Path, count: int, seed: int) -> None:
    genome = toy_genes.write_genes(folder, min(count // 2, 20_000), seed)
    toy_genes.write_variants(folder / "variants.vcf", genome, count, seed)


def study(folder: Path, patients: int, seed: int) -> None:
    """A cohort of 120, of whom some have reads. They take turns to link to four pairs."""
    simulated = simulate_cohort(120, seed=seed)
    write_cohort(simulated, folder / "cohort")
    simulate_reads(simulated, folder, patients=min(patients, 4), targets=480 if patients > 2 else 40, seed=seed)
    for number, patient in enumerate(simulated.patients[4:patients]):
        shutil.copytree(folder / simulated.patients[number % 4], folder / patient, copy_function=os.link)
    _write_sheet(folder, simulated.patients[:patients], "/")


def patient(folder: Path, targets: int, seed: int) -> None:
    simulated = simulate_cohort(120, seed=seed)
    write_cohort(simulated, folder / "cohort")
    simulate_reads(simulated, folder, patients=1, targets=targets // 6, passenger_share=0.1, seed=seed)
    _write_sheet(folder, simulated.patients[:1], "/")


def sheet(folder: Path, patients: int, seed: int) -> None:
    """A study whose files are empty, for a dry run."""
    simulated = simulate_cohort(patients, seed=seed)
    write_cohort(simulated, folder / "cohort")
    for name in (*_write_sheet(folder, simulated.patients, "-").stack(), "ref.fa", "targets.bed", "genes.refFlat"):
        (folder / name).touch()


def _write_sheet(folder: Path, patients: pd.Index, separator: str) -> pd.DataFrame:
    files = pd.DataFrame({name: patients + f"{separator}{name}.bam" for name in ("normal", "tumor")}, patients)
    files.to_csv(folder / "samples.tsv", sep="\t")
    write_example_config(folder, {"cohort": "cohort"})
    return files


def table(folder: Path, rows: int, seed: int) -> None:
    """Six measurements and eight categories that depend on each other, with missing values in two."""
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(rows, 3)) @ rng.normal(0, 0.5, (3, 14)) + rng.normal(size=(rows, 14))
    numbers = pd.DataFrame(np.hstack([60 + 8 * hidden[:, :3], np.exp(hidden[:, 3:6] / 2)]).round(1)).add_prefix("lab")
    codes = pd.DataFrame({f"finding{n}": pd.qcut(hidden[:, 6 + n], 2 + n // 2, False) for n in range(8)})
    whole = numbers.join(codes.map("abcdef".__getitem__))
    whole.to_csv(folder / "complete.csv", index=False)
    np.save(folder / "codes.npy", numbers.join(codes).to_numpy(float))
    risk = expit(0.4 * hidden[:, ::3].sum(axis=1) + 0.3 * hidden[:, 1] * hidden[:, 7] - 1.2)
    holes = {name: whole[name].mask(rng.random(rows) < 0.05) for name in ("lab1", "finding4")}
    whole.assign(**holes, outcome=rng.binomial(1, risk)).to_csv(folder / "table.csv", index=False)


def save_scan(folder: Path, image: np.ndarray, mask: np.ndarray, spacing: tuple[float, ...]) -> list[str]:
    """Write ``image.nii.gz`` and ``mask.nii.gz``."""
    import SimpleITK as sitk

    paths = [str(folder / f"{name}.nii.gz") for name in ("image", "mask")]
    for array, path in zip((image, mask.astype(np.uint8)), paths, strict=True):
        volume = sitk.GetImageFromArray(array)
        volume.SetSpacing(spacing)
        sitk.WriteImage(volume, path)
    return paths


def scan(folder: Path, millilitres: int, seed: int, shape: tuple[int, ...] = ()) -> None:
    """A noisy scan with an ellipsoid in its middle, by default cropped around it."""
    rng, steps = np.random.default_rng(seed), np.array([1, 0.75, 0.75])
    radii = np.array([16, 19, 62.8]) * (millilitres / 80) ** (1 / 3) / steps
    shape = shape or tuple(int(2.6 * radius) for radius in radii)
    planes = [ndimage.gaussian_filter(rng.normal(80, 70, shape[1:]), 0.8).astype(np.int16) for _ in range(shape[0])]
    axes = zip(np.ogrid[tuple(map(slice, shape))], shape, radii, strict=True)
    mask = sum((((index - size / 2) / radius) ** 2).astype("f4") for index, size, radius in axes) <= 1
    save_scan(folder, np.array(planes), mask, tuple(steps[::-1]))


def whole_scan(folder: Path, slices: int, seed: int) -> None:
    scan(folder, 80, seed, (slices, 512, 512))


def features(folder: Path, scans: int, seed: int) -> None:
    """A table of features, and the same scans with the noise of another segmentation."""
    rng = np.random.default_rng(seed)
    loadings = np.random.default_rng(0).normal(0, 0.5, (8, 88))
    values = rng.normal(size=(scans, 8)) @ loadings + rng.normal(size=(scans, 88))
    columns = {"patient": [f"SIM-{n + 1:04d}" for n in range(scans)], "thickness": rng.choice([1, 3], scans)}
    columns["outcome"] = rng.binomial(1, expit(0.6 * values[:, :4].sum(axis=1)))
    named = pd.DataFrame(values).add_prefix("original_glcm_Feature")
    for name, measured in {"table": named, "again": named + rng.normal(0, 0.5, named.shape)}.items():
        pd.DataFrame(columns).join(measured).to_csv(folder / f"{name}.csv", index=False)


def detector(folder: Path, scans: int, seed: int) -> None:
    from pipelines.detection import train_detector

    features(folder, scans, seed + 1)
    train_detector(folder / "table.csv", folder / "trained", trials=1)


def clinical(folder: Path, *_: int) -> None:
    """Three quarters of each real table, for generators to learn from."""
    for name in clinical_tables.SYNTHESIS_TABLES:
        clinical_tables.split(name)[0].to_csv(folder / f"{name}.csv", index=False)


def diabetes(folder: Path, patients: int, seed: int) -> None:
    rows = pd.read_csv(DATA / "tabular/diabetes130.csv.gz", dtype=str, keep_default_na=False)
    rows.drop_duplicates("patient_nbr").sample(patients, random_state=seed).to_csv(folder / "table.csv", index=False)


more_diabetes = diabetes

if __name__ == "__main__":
    name, folder, count, seed = sys.argv[1:]
    globals()[name](Path(folder).absolute(), int(count), int(seed))
