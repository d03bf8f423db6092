"""Seeded random ONNX graphs. `python -m support.random_graphs FIRST COUNT` checks many."""
