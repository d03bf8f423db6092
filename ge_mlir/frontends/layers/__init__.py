"""Layers that several frameworks have, spelled in ascend ops.

Each function takes the builder first. Images are channels-first, [N, C, *spatial], with any number
of spatial axes, and any size may be symbolic.
"""
