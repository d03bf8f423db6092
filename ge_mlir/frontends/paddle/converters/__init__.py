"""The converters of Paddle's ops. Importing registers them.

A converter gives a tuple for several results. A list is one result, a vector of tensors.
"""

from ge_mlir.frontends.paddle.converters import (
    arithmetic,
    arrays,
    images,
    layers,
    pools,
    spectra,
    statistics,
    tensors,
)

__all__ = ["arithmetic", "arrays", "images", "layers", "pools", "spectra", "statistics", "tensors"]
