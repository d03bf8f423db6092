"""Grouping ops into kernels."""
