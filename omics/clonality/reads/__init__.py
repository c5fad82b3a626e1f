"""Somatic calls from a tumour's and its normal's reads."""
