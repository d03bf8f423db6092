"""Converters from TensorFlow's ops, by family. Importing a module registers its own."""

from ge_mlir.frontends.tensorflow.converters import (
    control,
    elementwise,
    images,
    indexing,
    layers,
    lists,
    recurrent,
    reductions,
    resampling,
    state,
    strings,
    tables,
    tensors,
)

__all__ = [
    "control",
    "elementwise",
    "images",
    "indexing",
    "layers",
    "lists",
    "recurrent",
    "reductions",
    "resampling",
    "state",
    "strings",
    "tables",
    "tensors",
]
