"""Passes on the collectives of a graph that runs on several ranks."""
