"""The converters, by family. Importing this package fills the table."""

from ge_mlir.frontends.pytorch.converters import (
    attention,
    control,
    creation,
    elementwise,
    indexing,
    normalization,
    products,
    recurrent,
    reductions,
    shapes,
    windows,
)

__all__ = [
    "attention",
    "control",
    "creation",
    "elementwise",
    "indexing",
    "normalization",
    "products",
    "recurrent",
    "reductions",
    "shapes",
    "windows",
]
