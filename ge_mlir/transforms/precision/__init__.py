"""Choosing each op's float type."""
