# A config for `prognomics workflow`. Paths are relative to this file. A key without a value takes its default.

# The omics layers and the clinical table: a folder with clinical.tsv and any of mrna.tsv, mirna.tsv and
# methylation.tsv, a portal's download, an .h5mu file, or a YAML file that names the parts.
cohort: cohort

# The sample sheet, with one row a tumour, or nf-core/sarek's. Paths in it are relative to the sheet.
#   patient            as in the clinical table
#   normal, tumor      sorted and indexed BAM or CRAM files, or in their place
#   variants           a VCF or MAF of somatic calls
#   indels             optional: a second such file
#   sample             the tumour's name, if the patient or a file has several
#   sample_type        optional: primary, recurrence or metastasis
#   purity, segments   optional: a number or a file, and a file; each replaces the estimate from the reads
#   sex                optional: female or male
# Without a sheet, the cohort's own mutations are used, if it has any.
samples: samples.tsv

out: results             # The folder for all results.

reference: reference.fa  # The FASTA that the reads were aligned to. Needed for BAM files.
genes: genes.gtf         # GTF, GFF3, refGene or refFlat. Needed unless every file of variants names its genes.
targets:                 # A BED of the captured regions. Without it, the whole genome is read.

exclude:                 # A file that lists patients to leave out.
accept_filters:          # Tags of the callers' FILTER column that do not set a call aside, such as [oxog].
skip_failed: false       # true: analyse the cohort without the patients who fail, and list them as excluded.

preset: default          # "paper" follows the published settings.
seed: 0
container:               # The image for --profile apptainer, such as prognomics.sif.

# Each of the next four steps has a choice of engine. `prognomics doctor` shows which outside tools are found.
call:
  engine: builtin        # or varscan
  launcher:              # Words to put before an outside tool, such as: conda run -n tools
  time_limit_hours: 24   # For one run of an outside tool.
  regions:               # Jobs for each patient. By default, one for every 4 GB of reads.
  allow_unmatched: false # true: accept a tumour and a normal that come from different people.
  panel_of_normals:      # A VCF of sites that are artefacts in other normals.
  population:            # A VCF of the population's allele frequencies.
  tumor_in_normal:       # The share of tumour to tolerate in the normal. By default, the preset's.
  artefact_filters:      # false: keep clustered calls and those of poor reads. By default, the preset's.

copy_number:
  engine: builtin        # or sequenza
  launcher:
  time_limit_hours: 24

prevalence:
  engine: builtin        # or pyclone, or pyclone-vi
  launcher:
  time_limit_hours: 24

annotate:
  engine: builtin        # or annovar, with `genes` naming its database, such as humandb/hg38_refGene.txt
  launcher:
  time_limit_hours: 24

# Drivers, subtypes and prognosis, as in `prognomics run`.
analysis:
  endpoints:             # Such as [OS, DFS]; the first leads. By default, all.
  covariates:            # Clinical columns. By default, the baseline variables that are recognised.
  layers:                # Such as [mrna, mirna]. By default, all.
  k:                     # The number of subtypes. By default, it is chosen from the data.
  guided: false          # true: let the outcome guide the subtypes.
  batch:                 # A clinical column of batches to correct for.
  site:                  # A clinical column of sites, each of which is left out in turn.
  signatures:            # A table of published signatures to test.
  scores:                # Clinical columns with scores of your own to test.
  known:                 # Known driver genes to compare with. By default, the cancer's.
  compare:               # A table of published subtypes to compare with.
  gene_sets:             # A GMT file of gene sets to test among the markers.
  folds: 5
  repeats: 5
  resamples:             # Refits that measure the subtypes' stability.
  horizon:               # Days, for AUC, accuracy and calibration. By default, from the follow-up.
  engine: builtin        # or r
  cross_check: false     # true: recompute the statistics in R.
  keep_flagged: false    # true: keep the patients that TCGA's own review set aside.
