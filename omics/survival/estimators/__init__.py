"""Survival estimators on plain X and y, one to a file. `base` has their contract."""
