"""Rewrites that turn several ops into one."""
