"""Frontends: a folder for each file format, which turns a file into the ascend dialect."""
