"""Turns a float product of dequantised operands into the int8 product that it stands for."""

import math
from dataclasses import dataclass

import numpy as np

from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.integer_products import product_with_zero
from ge_mlir.dialects.ascend.narrow import NarrowArrays
from ge_mlir.transforms.infra.driver import Rewriter, pattern
from ge_mlir.transforms.infra.matching import either_order, producer, sole_producer
from ge_mlir.transforms.infra.passes import FusionPass
from ge_mlir.transforms.quantization.quantizers import Dequantized, are_ordinary

_LARGEST_SUM = 2**31 - 1
_ROUNDING = 2.0**-22
"""What a bias may have lost by being dequantised in f32."""


def _by_column(parameter: Array, axis: int) -> Array | None:
    """A weight's parameter as a vector, unless it varies along another axis than the columns'."""
    is_by_column = parameter.ndim >= -axis and parameter.size == parameter.shape[axis]
    return parameter.reshape(-1) if parameter.size == 1 or is_by_column else None


def _bias_in_steps(bias: Value, scale: Array, room: Array) -> Array | None:
    """The i32 bias that a quantiser has made this one from, if there is one within `room`."""
    if (array := constant_array(bias)) is None:
        return None
    with np.errstate(all="ignore"):
        exact = array.astype(np.float64) / scale
        steps = np.rint(exact)
        is_whole = (abs(exact - steps) <= _ROUNDING * abs(exact)) & (abs(steps) <= room)
    return steps.astype(np.int32) if is_whole.all() else None


def _largest_step(x: Dequantized) -> int:
    low, high = x.steps.type.dtype.limits
    return int(np.maximum(high - x.zero, x.zero - low).max(initial=0))


def _room_for_bias(x: Dequantized, w: Dequantized, axis: int, largest: int) -> Array:
    """In each column. Quantisers give a column of tiny weights a bias at the very end of i32."""
    if (steps := constant_array(w.steps)) is None:
        return np.asarray(_LARGEST_SUM - largest)
    others = tuple(np.delete(np.arange(steps.ndim), axis))
    magnitudes = abs(steps - w.zero.astype(np.int16)).sum(others, np.int64)
    return np.asarray(_LARGEST_SUM - magnitudes * _largest_step(x))


@pattern(ops.Conv2D, ops.BatchMatMulV2)
def quantize_product(op: ops.Conv2D | ops.BatchMatMulV2, b: Rewriter) -> Value | None:
    x, w = Dequantized.per_tensor(op.tensors[0]), Dequantized.of(op.tensors[1])
    # Attention's two products of activations are faster in floats, as one kernel.
    if x is None or w is None or not producer(w.steps, ops.Const):
        return None
    shape = dims.evaluate_shape(w.steps.type.shape, {})
    if isinstance(op, ops.Conv2D):
        axis, depth = -4, math.prod(shape[1:])
    else:
        axis, depth = (-2, shape[-1]) if op.adj_x2 else (-1, shape[-2])
    column = [-1, 1, 1] if isinstance(op, ops.Conv2D) else [-1]
    w_scale, w_zero = _by_column(w.scale, axis), _by_column(w.zero, axis)
    if w_scale is None or w_zero is None or 0 in shape:
        return b.decline()
    x_scale, offset_x, _ = x.grid
    scale = w_scale * np.float32(x_scale)
    largest = depth * _largest_step(x) * _largest_step(w)
    if not are_ordinary(scale) or largest > _LARGEST_SUM:
        return b.decline()

    def multiply(weight: Value) -> Value:
        operands = dict(zip((field.name for field in op.operand_fields), (x.steps, weight, None)))
        return b.remake(op, **operands, offset_x=offset_x).y

    is_grouped = isinstance(op, ops.Conv2D) and op.groups > 1
    zero = b.constant(w_zero.reshape(column))
    sums = product_with_zero(b, multiply, w.steps, zero, None if is_grouped else axis)
    bias = None
    if op.bias is not None:
        bias = _bias_in_steps(op.bias, scale, _room_for_bias(x, w, axis, largest))
    if bias is not None:
        sums = b(ops.Add, sums, bias.reshape(column))
    y = b(ops.AscendDequant, sums, scale.reshape(column))
    if op.bias is None or bias is not None:
        return y
    return b(ops.Add, y, b.reshape(op.bias, [op.bias.type.size, *column[1:]]))


@pattern(ops.BatchMatMulV2)
def multiply_floats_by_steps(op: ops.BatchMatMulV2, b: Rewriter) -> Value | None:
    """Where only the weight is quantised, the product unpacks it as it goes."""
    w = Dequantized.of(op.x2)
    if w is None or (steps := constant_array(w.steps)) is None or steps.ndim != 2:
        return None
    axis = -2 if op.adj_x2 else -1
    scale, zero = _by_column(w.scale, axis), _by_column(w.zero, axis)
    if scale is None or zero is None:
        return b.decline()
    lowest = int(w.steps.type.dtype.limits[0])
    fields = (steps if op.adj_x2 else steps.T).view(np.uint8) + np.uint8(-lowest)
    zero_field = (zero - lowest).astype(np.uint8)
    arrays = NarrowArrays.of_fields(fields, scale[:, None], zero_field[:, None], 8, fields.shape[1])
    return arrays.constants(b).product(b, op.x1, op.bias, op.adj_x1) if arrays else None


@pattern(ops.AvgPoolV2)
def quantize_average(op: ops.AvgPoolV2, b: Rewriter) -> Value | None:
    """As a depthwise convolution with ones, where all windows have one divisor."""
    x, channels = Dequantized.per_tensor(op.x), op.x.type.shape[1]
    if x is None or not isinstance(channels, int):
        return None
    is_padded = op.padding_mode != "CALCULATED" or any(op.pads)
    taps = math.prod(op.ksize[2:])
    if op.ceil_mode or (op.exclusive and is_padded) or taps * _largest_step(x) > _LARGEST_SUM:
        return b.decline()
    scale, offset_x, _ = x.grid
    ones = b.full([*op.ksize[2:], channels, 1], 1, DType.I8)
    names = ("strides", "dilations", "pads", "padding_mode")
    window = {name: getattr(op, name) for name in names}
    sums = b(ops.DepthwiseConv2D, x.steps, ones, offset_x=offset_x, **window)
    return b(ops.AscendDequant, sums, np.float32(scale / taps))


def _are_quantized_sums(value: Value) -> bool:
    """Whether it is a quantised product, perhaps less the terms of its zero points."""
    while isinstance(op := value.owner, ops.Sub | ops.Add):
        value = op.x1
    return isinstance(op, ops.Convolution | ops.BatchMatMulV2) and op.offset_x is not None


@pattern(ops.Mul)
def recognize_dequant(op: ops.Mul, b: Rewriter) -> Value | None:
    """Dynamic quantisation spells it as a cast, and a scale that is computed as the model runs."""
    for floats, scale in either_order(op):
        cast = sole_producer(floats, ops.Cast)
        if cast and cast.dst_type is DType.F32 and _are_quantized_sums(cast.x):
            return b(ops.AscendDequant, cast.x, scale)
    return None


@dataclass(frozen=True)
class QuantizeProducts(FusionPass):
    """Makes products, convolutions and average pools of dequantised operands sum in i32, with an
    `AscendDequant` after them. A product of floats reads a quantised matrix itself."""

    name = "ge-quantize-products"
    patterns = (quantize_product, multiply_floats_by_steps, quantize_average, recognize_dequant)
