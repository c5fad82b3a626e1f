from .inference import (
    Prevalence as Prevalence,
    ReadCounts as ReadCounts,
    infer_prevalence as infer_prevalence,
    read_counts as read_counts,
)
