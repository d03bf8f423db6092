"""Folds what surrounds a convolution into its filter, bias and padding."""

from dataclasses import dataclass

import numpy as np

from ge_mlir.core.dims import static
from ge_mlir.core.dtypes import Array
from ge_mlir.core.formats import Format
from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.dialects.ascend.folding import constant_array, constant_scalar
from ge_mlir.transforms.driver import Rewriter, pattern
from ge_mlir.transforms.matching import either_order, per_channel, producer, sole_producer
from ge_mlir.transforms.passes import PatternPass


def _with_affine(
    value: Value, scale: Array | None, shift: Array | float, b: Rewriter
) -> Value | None:
    """`value * scale + shift` for each channel, as one convolution, if `value` is one."""
    conv = sole_producer(value, ops.Convolution)
    if conv is None or not value.type.dtype.is_float or conv.filter.type.format is not Format.ND:
        return None
    dtype, filter = value.type.dtype, constant_array(conv.filter)
    bias = np.zeros(()) if conv.bias is None else constant_array(conv.bias)
    if bias is None or (scale is not None and filter is None):
        return None
    changes = {}
    with np.errstate(all="ignore"):
        if scale is not None and filter is not None:
            column = (-1, 1) if isinstance(conv, ops.DepthwiseConv2D) else (-1, 1, 1, 1)
            factors = scale.astype(dtype.arithmetic.numpy).reshape(column)
            scaled = (filter.astype(factors.dtype, copy=False) * factors).astype(
                dtype.numpy, copy=False
            )
            if not np.isfinite(scaled).all():
                return None
            changes["filter"], bias = b.constant(scaled), bias.astype(np.float64) * scale
        changes["bias"] = b.constant(bias.astype(np.float64) + shift, dtype)
    return b.remake(conv, **changes).y


@pattern(ops.BNInfer)
def fold_batch_norm(op: ops.BNInfer, b: Rewriter) -> Value | None:
    arrays = [a.astype(np.float64) for v in op.tensors[1:] if (a := constant_array(v)) is not None]
    if len(arrays) < 4:
        return None
    scale, offset, mean, variance = arrays
    with np.errstate(all="ignore"):
        factor = scale / np.sqrt(variance + op.epsilon)
        return _with_affine(op.x, factor, offset - mean * factor, b)


@pattern(ops.Mul, ops.Add)
def fold_scale_or_bias(op: ops.Binary, b: Rewriter) -> Value | None:
    for x, other in either_order(op):
        if producer(x, ops.Convolution) and (column := per_channel(other, x, 1)) is not None:
            column = column.astype(np.float64)
            if isinstance(op, ops.Mul):
                return _with_affine(x, column, 0.0, b)
            return _with_affine(x, None, column, b)
    return None


@pattern(ops.Convolution)
def absorb_pad(conv: ops.Convolution, b: Rewriter) -> Value | None:
    pad = producer(conv.x, ops.PadV3)
    if pad is None or pad.mode != "constant" or conv.padding_mode != "CALCULATED":
        return None
    margins = static(size for margin in pad.margins() or () for size in margin)
    is_zero = pad.constant_values is None or constant_scalar(pad.constant_values) == 0
    # A negative margin crops, which a convolution's own padding cannot do.
    if not margins or not is_zero or any(margins[:4]) or min(margins) < 0:
        return None
    result = b.remake(conv, x=pad.x, pads=[a + b for a, b in zip(conv.pads, margins[4:])]).y
    return result if result.type == conv.y.type else None


@dataclass(frozen=True)
class FuseConv(PatternPass):
    """Folds BatchNorm, per-channel scales and biases, and zero padding into convolutions."""

    name = "ge-fuse-conv"
    patterns = (fold_batch_norm, fold_scale_or_bias, absorb_pad)
