"""Choosing how tensors are stored."""
