"""Lowering the peak of the memory that intermediate values take."""
