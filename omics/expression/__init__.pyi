from .differential import (
    Differences as Differences,
    differential_expression as differential_expression,
    tumour_normal_genes as tumour_normal_genes,
)
from .enrichment import (
    over_representation as over_representation,
    read_gene_sets as read_gene_sets,
    read_gmt as read_gmt,
)
from .signatures import gene_set_scores as gene_set_scores, nearest_templates as nearest_templates
