"""The names under which UCSC Xena's GDC, TCGA and ICGC hubs hand out their tables."""

from omics.io.files import Patterns

XENA_FILES: Patterns = {
    "survival": (r"survival",),
    "clinical": (r"\.clinical\.", r"phenotype", r"clinicalMatrix"),
    "mrna": (r"\.star_counts\.", r"\.htseq_counts\.", r"\.star_tpm\.", r"_fpkm-uq\.", r"_fpkm\.", r"HiSeqV2(\.gz)?$"),
    "mirna": (r"\.mirna\.", r"miRNA_HiSeq_gene", r"miRNA_GA_gene"),
    "methylation": (r"methylation450", r"methylation_?epic", r"methylation27"),
    "mutations": (r"\.somaticmutation_wxs\.", r"\.mutect2_snv\.", r"_mc3\.txt"),
    "segments": (r"\.allele_cnv_ascat3\.", r"\.allele_cnv_ascat2\.", r"\.masked_cnv", r"SNP6_nocnv_genomicSegment"),
    "genes": (r"probemap",),
}
