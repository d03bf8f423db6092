"""Fourier transforms, of tensors whose last axis holds a real part, or both parts."""

from collections.abc import Sequence

import torch

from ge_mlir.dialects.ascend import Value
from ge_mlir.frontends.layers.fourier import of_pairs
from ge_mlir.frontends.pytorch.table import AtenBuilder, register_converter

torch.library.define(
    "ge_mlir::fourier",
    "(Tensor parts, int[] axes, int normalization, bool inverse, bool onesided) -> Tensor",
)
FOURIER = torch.ops.ge_mlir.fourier.default
"""Stands for ATen's three transforms in a graph whose complex tensors have been split."""


@register_converter(FOURIER)
def fourier(
    b: AtenBuilder, x: Value, axes: Sequence[int], normalization: int, inverse: bool, onesided: bool
) -> Value:
    signal_shape = b.shape if inverse else x.type.shape
    lengths = {axis: signal_shape[axis] for axis in axes}
    return of_pairs(b, x, lengths, normalization, inverse, onesided)
