"""Converters from TensorFlow's ops, by family. Importing a module registers its own."""

from ge_mlir.frontends.tensorflow.converters import (
    control,
    elementwise,
    generators,
    images,
    indexing,
    layers,
    lists,
    recurrent,
    reductions,
    resampling,
    spectra,
    state,
    strings,
    tables,
    tensors,
)

__all__ = [
    "control",
    "elementwise",
    "generators",
    "images",
    "indexing",
    "layers",
    "lists",
    "recurrent",
    "reductions",
    "resampling",
    "spectra",
    "state",
    "strings",
    "tables",
    "tensors",
]
