from .annotate import Annotation as Annotation, annotate_variants as annotate_variants
