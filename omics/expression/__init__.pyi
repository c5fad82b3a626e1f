from .clinical import clinical_associations as clinical_associations
from .differential import (
    Differences as Differences,
    differential_expression as differential_expression,
    tumour_normal_genes as tumour_normal_genes,
)
from .enrichment import over_representation as over_representation, read_gmt as read_gmt
