"""Passes: the rewrite driver, the pipelines, and a folder of passes for each stage."""
