"""One reader for each format of genomics."""
