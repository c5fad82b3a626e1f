"""The report's section on what the subtypes mean."""

import pandas as pd

from omics.expression.differential import FDR
from omics.plots.expression import plot_enrichment, plot_markers, plot_volcano, short_name
from omics.preprocessing.depth import SEQUENCED_LAYERS, comparable_values
from pipelines.biology.analysis import GENE_LAYER, Biology
from pipelines.report import references
from pipelines.report.document import Report, Section

_HEAT_MAP_ROWS = 42
_NAMES_SHOWN = 5


def add_biology(report: Report, biology: Biology) -> None:
    """Add markers, gene sets and clinical variables by subtype. A cohort with a single subtype gets no section."""
    if biology.subtypes.nunique() < 2:
        return
    section = report.section("What the subtypes mean")
    section.caution(
        "The subtypes were found by clustering these same measurements, and clustering separates groups even in noise. "
        "The p-values of features and gene sets below are therefore too small: use them to rank, not as evidence that "
        "the subtypes are real. Confirm markers in another cohort."
    )
    for note in biology.notes:
        section.text(note)
    for name, differences in biology.differences.items():
        report.method(f"Features of {name} were compared between subtypes ({differences.test}).")
    if biology.differences:
        report.method("False discovery rates followed Benjamini and Hochberg.", references.FDR)
        _add_markers(section, biology)
    if biology.enrichment is not None:
        _add_enrichment(section, biology, biology.enrichment)
    if len(biology.clinical):
        _add_clinical(section, biology.clinical)


def _add_clinical(section: Section, clinical: pd.DataFrame) -> None:
    caption = "Subtypes against clinical variables, which clustering did not use: medians with quartiles, or shares."
    if (clinical["variable"] == "stage").any():
        caption += " Stages are numbers, with a third added for B and two thirds for C."
    section.table(clinical.rename(columns={"p_value": "p", "adjusted_p": "adjusted p"}), caption)
    if (clinical["adjusted_p"][clinical["variable"] == "purity"] <= FDR).any():
        section.caution(
            "The subtypes differ in tumour purity. Some of their markers will come from stromal and immune cells, "
            "not from the cancer cells."
        )


def _add_markers(section: Section, biology: Biology) -> None:
    markers, rows = biology.markers, []
    for name, differences in biology.differences.items():
        for subtype in sorted(biology.subtypes.dropna().unique()):
            found = markers["feature"][(markers["layer"] == name) & (markers["subtype"] == subtype)]
            best = ", ".join(map(short_name, found.head(_NAMES_SHOWN)))
            rows.append((name, differences.test, len(differences.features), subtype, len(found), best))
    section.table(
        pd.DataFrame(rows, columns=["layer", "test", "features tested", "subtype", "markers", "strongest"]),
        f"A marker is higher in its subtype than in each of the others, at a false discovery rate of {FDR:.0%}.",
    )
    name = GENE_LAYER if GENE_LAYER in biology.differences else next(iter(biology.differences))
    if len(biology.differences[name].table):
        caption = f"Subtype against subtype in the {name} layer ({biology.differences[name].test})."
        section.figure(plot_volcano(biology.differences[name]), "volcano", caption)
    if len(markers):
        heat_map = plot_markers(_marker_values(biology), biology.subtypes)
        section.figure(
            heat_map, "markers", "The strongest markers of each subtype in each layer. Grey is not measured."
        )


def _marker_values(biology: Biology) -> pd.DataFrame:
    groups = biology.markers.groupby(["subtype", "layer"], sort=False)
    shown = groups.head(max(_HEAT_MAP_ROWS // groups.ngroups, 1)).sort_values("subtype", kind="stable")
    columns: dict[int, pd.Series] = {}
    for name, features in shown.groupby("layer")["feature"]:
        layer, scale = biology.cohort.layers[name], biology.cohort.scales[name]
        source = layer if name in SEQUENCED_LAYERS or scale == "counts" else layer[features]  # Depth needs all counts.
        values = pd.DataFrame(
            comparable_values(source.to_numpy(), scale, sequenced=source is layer), source.index, source.columns
        )
        columns |= {row: values[feature].rename(f"{feature} ({name})") for row, feature in features.items()}
    return pd.concat([columns[row] for row in shown.index], axis=1)


def _add_enrichment(section: Section, biology: Biology, enrichment: pd.DataFrame) -> None:
    caption = (
        f"Gene sets among each subtype's mRNA markers, against the {len(biology.differences[GENE_LAYER].features):,} "
        "genes tested. Labels give markers over set size; pale bars are not significant."
    )
    section.figure(plot_enrichment(enrichment), "enrichment", caption)
    found = enrichment[enrichment["adjusted_p"] <= FDR].drop(columns="genes")
    if len(found):
        section.table(found, f"Enriched gene sets: {len(found):,}", folded=True)
    else:
        section.text(f"No gene set is enriched at a false discovery rate of {FDR:.0%}.")
