"""The names under which UCSC Xena's GDC, TCGA and ICGC hubs hand out their tables."""

from pathlib import Path

from omics.io.assemble import Parts
from omics.io.files import Patterns, files_below, match_roles
from omics.io.folder import plain_files
from omics.io.layers import LAYERS
from omics.io.sources.portal import Portal

_FILES: Patterns = {
    "survival": (r"survival",),
    "clinical": (r"\.clinical\.", r"phenotype", r"clinicalMatrix"),
    "mrna": (r"\.star_counts\.", r"\.htseq_counts\.", r"\.star_tpm\.", r"_fpkm-uq\.", r"_fpkm\.", r"HiSeqV2(\.gz)?$"),
    "mirna": (r"\.mirna\.", r"miRNA_HiSeq_gene", r"miRNA_GA_gene"),
    "methylation": (r"methylation450", r"methylation_?epic", r"methylation27"),
    "cnv": (
        *(rf"\.gene-level_{method}\." for method in ("ascat3", "ascat2", "ascat-ngs", "absolute")),
        *(r"Gistic2_all_data_by_genes", r"all_thresholded\.by_genes", r"\.gistic\."),
    ),
    "protein": (r"\.protein\.", r"RPPA(\.gz)?$", r"RPPA_RBN"),
    "mutations": (r"\.somaticmutation_wxs\.", r"\.mutect2_snv\.", r"_mc3\.txt"),
    "segments": (r"\.allele_cnv_ascat3\.", r"\.allele_cnv_ascat2\.", r"\.masked_cnv", r"SNP6_nocnv_genomicSegment"),
    "genes": (r"(gencode|hugo).*probemap", r"probemap"),
}


def _find_files(parts: Parts, path: Path) -> dict[str, Path] | None:
    if not path.is_dir():
        return None
    plain = plain_files(path)
    others = [file for file in files_below(path, 0) if file not in plain.values()]
    # Beside a user's own layers, names such as "survival" and "phenotype" alone do not make a folder Xena's.
    if plain.keys() & LAYERS and not match_roles(others, {"mrna": _FILES["mrna"]}).keys() - plain.keys():
        return None
    return match_roles(others, _FILES) or None


PORTAL = Portal("Xena", _find_files)
