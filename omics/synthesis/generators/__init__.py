"""The kinds of `omics.synthesis.Generator`: trees, networks, a mixture, plain baselines, and wrappers of any."""
