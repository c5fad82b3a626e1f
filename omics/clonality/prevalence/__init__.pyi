from .inference import (
    Prevalence as Prevalence,
    ReadCounts as ReadCounts,
    check_counts as check_counts,
    infer_prevalence as infer_prevalence,
    read_counts as read_counts,
)
