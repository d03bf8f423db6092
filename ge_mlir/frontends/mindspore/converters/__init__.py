"""The converters of MindSpore's primitives. Importing registers them."""

from ge_mlir.frontends.mindspore.converters import (
    arithmetic,
    images,
    indexing,
    layers,
    reductions,
    sequences,
    spectra,
    statistics,
    subscripts,
    tensors,
)

__all__ = [
    "arithmetic",
    "images",
    "indexing",
    "layers",
    "reductions",
    "sequences",
    "spectra",
    "statistics",
    "subscripts",
    "tensors",
]
