"""What every part stands on: the Cohort, units, cells, storage, outputs, resampling and parallel work."""
