"""The Python names and the options of release 0.1.0, which users' programs rely on. These lists only grow."""

import pkgutil
import re

from tests.docs.test_names import OPTIONS

RELEASED_NAMES = """
omics: read_cohort assemble_cohort Cohort
omics.Cohort: outcome to_mudata
omics.classification: Recipe TableModel prepare_task run_study TableEncoder make_classifier score_predictions
    delong_test
omics.classification.TableModel: load save probability
omics.clonality: annotate_variants read_gene_model DriverSelector analyse_drivers with_prevalence call_somatic
    fit_copy_number survey_genome simulate_genome simulate_pair CallSettings
omics.clonality.DriverSelector: fit transform
omics.clonality.prevalence: infer_prevalence read_counts
omics.clonality.variants: read_variants
omics.expression: differential_expression over_representation read_gmt tumour_normal_genes
omics.io.fetch: fetch_cohort
omics.io.folder: write_cohort
omics.io.genes: read_gene_names
omics.io.matrices: read_matrix
omics.io.tables: read_table
omics.plots: plot_survival plot_volcano plot_forest save_figure plot_consensus plot_latent plot_auc_over_time plot_brier
    plot_calibration plot_clones plot_densities plot_density plot_enrichment plot_gene_prevalence plot_intervals
    plot_learning_curve plot_markers plot_model_comparison plot_neighbour_distances plot_network plot_oncoprint
    plot_purity plot_reliability plot_roc plot_shap plot_texture_map
omics.plots.drivers: plot_oncoprint plot_clones
omics.plots.twins: plot_network
omics.radiomics: Settings add_radiomics extract region_features
omics.simulation: simulate_cohort
omics.subtyping: Subtyper associations measure_stability nuisance_factors
omics.subtyping.Subtyper: fit_predict predict transform assign adapted to_state from_state
omics.survival: PrognosisModel Censoring hazard_ratios kaplan_meier logrank_test fit_cox proportional_hazards_test
    harrell_c uno_c time_dependent_auc integrated_brier_score
omics.survival.PrognosisModel: fit predict save load
omics.synthesis: CTGAN ConditionalVAE CopulaGAN DivideAndConquer IndependentColumns MultinomialMixture SMOTE
    SequentialTrees assess make_sampler
omics.twins: TwinClassifier gower_distances study_twins
omics.twins.TwinClassifier: predict_proba designs explain
pipelines.biology: analyse_biology
pipelines.clonality: estimate_prevalence prevalence_input
pipelines.cohorts: load_cohort load_table
pipelines.cross_check: cross_check
pipelines.detection: train_detector
pipelines.prognosis: run
pipelines.radiomics: extract_sheet
pipelines.reads: call call_part copy_number gather_calls
pipelines.subtyping: analyse_subtypes
pipelines.workflow.launch: run_workflow
wrappers.pyclone: run_pyclone run_pyclone_vi
wrappers.r: RError RSession RWarning as_matrix r_call
wrappers.r.cluster: kmeans
wrappers.r.expression: deseq2
wrappers.r.rds: read_rds write_rds
wrappers.r.survival: kaplan_meier logrank_test fit_cox hazard_ratios proportional_hazards_test stepwise_logistic
    harrell_c uno_c brier_scores integrated_brier_score
omics.preprocessing: ScaleMismatchError
"""
RELEASED_OPTIONS = """
run: out endpoint covariates layers k preset guided batch compare gene-sets folds repeats horizon engine cross-check
    exclude keep-flagged seed cores
train: out endpoint covariates layers k preset guided batch exclude keep-flagged seed cores
predict: out endpoint horizon adapt exclude keep-flagged
validate: out endpoint horizon adapt exclude keep-flagged seed cores
subtype: out k preset layers guided endpoint batch compare resamples fits exclude keep-flagged seed cores
inspect: json exclude keep-flagged
fetch: out data token-file url parallel
export: out results exclude keep-flagged
call: normal tumor tumour reference out targets sample preset min-tumor-frequency min-mapping-quality allow-unmatched
    engine launcher time-limit cores
copy-number: out normal tumor tumour reference varscan targets allow-unmatched sample sex genome purity ploidy preset
    engine launcher utils-launcher time-limit cores
doctor: launcher
prevalence: out engine purity segments sample sex launcher time-limit seed
annotate: genes out reference engine launcher time-limit
drivers: out top min-patients one-hot known preset endpoint exclude keep-flagged seed
workflow: cores profile skip-failed show-snakefile
init: out
demo: out reads tiny seed cores
classify: outcome out time horizon time-unit positive drop keep group covariates exclude keep-flagged models augment
    strategy class-ratio epochs test folds repeats leave-one-out trials threshold preset seed cores
synthesize: outcome out time horizon time-unit positive drop keep group covariates exclude keep-flagged method rows
    class-ratio strategy rule epochs holdout no-holdout allow-copies preset seed cores
twins: outcome out time horizon time-unit positive drop keep group covariates exclude keep-flagged predict patient
    method twins epochs learning-curve no-learning-curve size preset seed cores
radiomics extract: out label bin-width resample align-mask preset cores
radiomics map: out feature label bin-width resample align-mask preset
radiomics train: out time horizon time-unit positive drop keep group outcome confounder by readers controls test models
    trials threshold folds repeats cores seed preset
radiomics predict: out label align-mask cores
radiomics join: out
"""


def pairs(listing):
    entries = re.findall(r"^(\S.*):(.*(?:\n .*)*)", listing, re.MULTILINE)
    return [(owner, name) for owner, names in entries for name in names.split()]


def test_released_names_can_be_imported():
    assert [pair for pair in pairs(RELEASED_NAMES) if not hasattr(pkgutil.resolve_name(pair[0]), pair[1])] == []


def test_commands_keep_their_released_options():
    assert [pair for pair in pairs(RELEASED_OPTIONS) if f"--{pair[1]}" not in OPTIONS[tuple(pair[0].split())]] == []
