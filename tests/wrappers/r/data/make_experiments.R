# Writes this folder's .rds files with Bioconductor's SummarizedExperiment: Rscript make_experiments.R
# The values and patients are simulated. The layout is that which TCGAbiolinks' GDCprepare() builds.
library(SummarizedExperiment)

barcodes <- sprintf("TCGA-ZZ-%s-11R-A000-07", c("0001-01A", "0001-11A", "0002-01A", "0003-01A", "0003-06A"))
samples <- DataFrame(
  barcode = barcodes,
  patient = substr(barcodes, 1, 12),
  sample = substr(barcodes, 1, 16),
  shortLetterCode = c("TP", "NT", "TP", "TP", "TM"),
  sample_type = c("Primary Tumor", "Solid Tissue Normal", "Primary Tumor", "Primary Tumor", "Metastatic"),
  gender = factor(c("female", "female", "male", "male", "male")),
  age_at_index = c(61L, 61L, NA, 70L, 70L),
  ajcc_pathologic_stage = Rle(c("Stage IIB", "Stage IA"), c(3, 2)),
  vital_status = c("Dead", "Dead", "Alive", "Dead", "Dead"),
  days_to_death = c(300L, 300L, NA, 120L, 120L),
  days_to_last_follow_up = c(100L, 100L, 845L, NA, NA),
  primary_site = I(as.list(rep("Pancreas", 5))),
  treatments = I(rep(list(data.frame(treatment_type = c("Radiation Therapy, NOS", "Pharmaceutical Therapy, NOS"))), 5)),
  row.names = barcodes
)

ids <- sprintf("ENSG%011d.%d", 1:4, 4:1)
genes <- GRanges("chr1", IRanges(1:4 * 100, width = 50, names = ids), gene_id = ids, gene_name = paste0("GENE", 1:4))
counts <- matrix(1:20 * 10L, 4)
assays <- list(tpm_unstrand = counts / 7, unstranded = counts, stranded_first = counts %/% 2L)
saveRDS(SummarizedExperiment(assays, rowRanges = genes, colData = samples), "star_counts.rds")

beta <- matrix(c(NA, 2:15 / 16), 3, dimnames = list(sprintf("cg%08d", 1:3), barcodes))
saveRDS(SummarizedExperiment(beta, colData = samples), "methylation.rds")
