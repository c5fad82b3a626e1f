from .analysis import analyse_biology as analyse_biology
