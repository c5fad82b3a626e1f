"""What a clinical column means: patients, samples, outcomes, units, covariates, leaks, and their encoding."""
