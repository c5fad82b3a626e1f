from .classification import (
    plot_intervals as plot_intervals,
    plot_reliability as plot_reliability,
    plot_roc as plot_roc,
    plot_shap as plot_shap,
)
from .copy_number import plot_genome as plot_genome, plot_purity_ploidy as plot_purity_ploidy
from .drivers import (
    plot_clones as plot_clones,
    plot_gene_prevalence as plot_gene_prevalence,
    plot_oncoprint as plot_oncoprint,
    plot_purity as plot_purity,
)
from .evaluation import (
    plot_auc_over_time as plot_auc_over_time,
    plot_brier as plot_brier,
    plot_calibration as plot_calibration,
    plot_cohorts as plot_cohorts,
    plot_decision_curves as plot_decision_curves,
    plot_model_comparison as plot_model_comparison,
    plot_roc_curves as plot_roc_curves,
)
from .expression import plot_enrichment as plot_enrichment, plot_markers as plot_markers, plot_volcano as plot_volcano
from .forest import plot_forest as plot_forest, plot_spline as plot_spline
from .nomogram import plot_nomogram as plot_nomogram
from .radiomics import plot_texture_map as plot_texture_map
from .style import save_figure as save_figure
from .subtypes import plot_consensus as plot_consensus, plot_latent as plot_latent, plot_programs as plot_programs
from .survival import plot_survival as plot_survival
from .synthesis import (
    plot_densities as plot_densities,
    plot_density as plot_density,
    plot_neighbour_distances as plot_neighbour_distances,
)
from .twins import plot_learning_curve as plot_learning_curve, plot_network as plot_network
