from .analysis import (
    analyse_biology as analyse_biology,
    load_gene_sets as load_gene_sets,
    write_biology as write_biology,
)
from .report import add_biology as add_biology
