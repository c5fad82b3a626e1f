"""Do both sides of a timing give the same answer? Each check takes our output folder, the peer's, and the inputs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from benchmarks import peers, toy_genes
from benchmarks.clonal_simulation import mean_error
from benchmarks.reads import same_state


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t")


def largest_error(ours: pd.Series, theirs: Path) -> float:
    """Return the largest relative error against the features that PyRadiomics wrote."""
    reference = pd.Series(json.loads(theirs.read_text()))
    return ((ours[reference.index] - reference).abs() / reference.abs().clip(lower=1e-6)).max()


def calls(ours: Path, theirs: Path, _: Path) -> str:
    rows = set()
    for name in ("calls.snp", "calls.indel"):
        command = [*peers.launcher("varscan"), "varscan", "processSomatic", name, "--min-tumor-freq", "0.08"]
        subprocess.run(command, cwd=theirs, check=True, capture_output=True)
        table = _read(theirs / f"{name}.Somatic.hc")
        rows |= set(map(tuple, table[["chrom", "position", "tumor_reads1", "tumor_reads2"]].to_numpy()))
    found = set(map(tuple, _read(ours / "somatic.tsv")[["chrom", "pos", "ref_counts", "alt_counts"]].to_numpy()))
    return (
        f"High-confidence calls: ours {len(found)}, VarScan's {len(rows)}, with equal read counts {len(found & rows)}"
    )


def segments(ours: Path, theirs: Path) -> str:
    from wrappers.sequenza import read_sequenza

    fit, reference = _read(ours / "purity.tsv").iloc[0], read_sequenza(theirs, "example")
    share = same_state(_read(ours / "segments.tsv").astype({"chrom": str}), reference.segments)
    return (
        f"Purity {fit['purity']} against {reference.purity}; ploidy {fit['ploidy']} against {reference.ploidy}; "
        f"the same state on {share:.1%} of the length"
    )


def prevalences(ours: Path, theirs: Path, tumour: Path) -> str:
    errors = (mean_error(_read(side / "result.tsv"), _read(tumour / "counts.tsv")) for side in (ours, theirs))
    return "Mean error against the truth: ours {:.3f}, PyClone-VI's {:.3f}".format(*errors)


def consequences(ours: Path, theirs: Path, _: Path) -> str:
    found, reference = _read(ours / "result.tsv"), toy_genes.read_csq(theirs / "csq.vcf")
    compared = reference["gene"].notna() & (reference["consequence"] != "splice_region_variant")
    same = ((found["consequence"] == reference["consequence"]) & (found["gene"] == reference["gene"]))[compared]
    kinds = same.groupby(
        np.where(found["ref"].str.len() == found["alt"].str.len(), "substitutions", "indels")[compared]
    )
    return "The same gene and consequence for " + ", ".join(f"{s.sum():,} of {len(s):,} {kind}" for kind, s in kinds)


def genes(ours: Path, theirs: Path, _: Path) -> str:
    results = np.load(ours / "result.npy"), pd.read_csv(theirs / "result.csv").to_numpy()
    found, reference = (false_discovery_control(np.nan_to_num(result[:, 2], nan=1)) <= 0.05 for result in results)
    change, wald, _ = np.nanquantile(np.abs(results[0] - results[1]), 0.99, axis=0)
    return (
        f"Genes at an FDR of 5%: ours {found.sum():,}, R's {reference.sum():,}, both {sum(found & reference):,};"
        f" 99% differ by under {change:.0e} in log2 fold change and {wald:.0e} in the Wald statistic"
    )


def tables(ours: Path, theirs: Path, _: Path) -> str:
    names = [path.relative_to(ours) for path in ours.rglob("*.tsv")]
    same = sum((ours / name).read_bytes() == (theirs / name).read_bytes() for name in names)
    return f"{same} of {len(names)} tables are equal on one core and on all"


def quality(ours: Path, theirs: Path, _: Path) -> str:
    from omics.synthesis import assess

    real = pd.read_csv(ours / "real.csv")
    found = [assess(real, pd.read_csv(side / "rows.csv"), outcome="outcome") for side in (ours, theirs)]
    scores, broken = [one.fidelity.score for one in found], [one.broken_rows for one in found]
    return "Quality score {:.3f} against SDV's {:.3f}; rows breaking a rule {:,} against {:,}".format(*scores, *broken)


def distances(ours: Path, theirs: Path, _: Path) -> str:
    return f"Largest difference {np.abs(np.load(ours / 'matrix.npy') - np.load(theirs / 'matrix.npy')).max():.0e}"


def features(ours: Path, theirs: Path, _: Path) -> str:
    return f"Largest relative error {largest_error(_read(ours / 'features.tsv').iloc[0], theirs / 'row.json'):.0e}"


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*map(Path, sys.argv[2:])))
