"""Measurements beside peers, and the real models that they and the model tests run."""
