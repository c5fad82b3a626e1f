"""A layer as scores that each depend on one patient, and as components of those."""
