"""Simplifications that keep a graph in GE's plain ops."""
