"""The quantised ops. Their products are exact, in i32."""

from functools import partial

from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.folding import constant_scalar
from ge_mlir.dialects.ascend.integer_products import product_with_zero, weight_sums
from ge_mlir.dialects.ascend.ops.matmul import BYTES
from ge_mlir.dialects.ascend.rules import normalize_axis, require
from ge_mlir.frontends.layers import convolution, guards, quantization
from ge_mlir.frontends.layers.tensors import along, pad
from ge_mlir.frontends.layers.terms import Term, count_to
from ge_mlir.frontends.layers.windows import Window
from ge_mlir.frontends.onnx.converters.images import window_of
from ge_mlir.frontends.onnx.converters.narrow_weights import narrow_matrix
from ge_mlir.frontends.onnx.narrow_types import as_small_float
from ge_mlir.frontends.onnx.node import Narrow, Node, converts
from ge_mlir.frontends.onnx.reader import NARROW_INTEGERS, dtype_of, holder_of, type_name


def _spread(b: Builder, given: Value | None, x: Value, axis: int, block: int = 0) -> Value | None:
    """A scale or zero point for all of x, for each place on `axis`, or for each `block` on it."""
    if given is None or given.type.size == 1:
        return given and b.reshape(given, [])
    axis = normalize_axis(axis, x.type.rank)
    if block:
        return Term(b, given).take(count_to(b, x.type.shape[axis]) / block, axis).value
    return along(Term(b, given), axis, x.type.rank).value if given.type.rank == 1 else given


def _check_fit(b: Builder, given: Value | None, x: Value, axis: int, block: int) -> None:
    """Broadcasting would take many a wrong scale or zero point, and even grow the result."""
    if given is None or given.type.size == 1 or not (block or given.type.rank == 1):
        return
    require(block >= 0, f"its block_size is {block}")
    axis, shape = normalize_axis(axis, x.type.rank), list(x.type.shape)
    shape[axis] = dims.ceildiv(shape[axis], block or 1)
    expected = shape if block else [shape[axis]]
    fitting = f"a scale or zero point for {x.type.describe()} must be {dims.format_shape(expected)}"
    require(given.type.rank == len(expected), fitting)
    for sizes in zip(given.type.shape, expected):
        guards.sizes_equal(b, *sizes, fitting)


def _parameters(node: Node, b: Builder, x: Value) -> tuple[Value, Value | None]:
    axis, block = node.get("axis", 1), node.get("block_size", 0)
    for position in (1, 2):
        _check_fit(b, node.widened(position), x, axis, block)
    spread = partial(_spread, b, x=x, axis=axis, block=block)
    return spread(node.widened(1)) or node[1], spread(node.widened(2))


@converts("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize(node: Node, b: Builder) -> Value | Narrow:
    (scale, zero_point), given = _parameters(node, b, node[0]), node.item(2)
    if code := node.get("precision", 0):
        scale = b.cast(scale, dtype_of(code))
    code = given.code if isinstance(given, Narrow) else node.get("output_dtype", 0)
    if (holder := holder_of(code)) is None:
        dtype = zero_point.type.dtype if zero_point else dtype_of(code) if code else DType.U8
        return quantization.quantize(b, node[0], scale, zero_point, dtype)
    if (limits := NARROW_INTEGERS.get(type_name(code))) is None:
        quantization.require_usable(scale)
        scaled = (Term(b, node[0]).to(scale.type.dtype) / scale).widened()
        if zero_point is not None and constant_scalar(zero_point) != 0:
            scaled += b.cast(zero_point, scaled.dtype)
        return as_small_float(scaled, code, node.get("saturate", 1))
    steps = quantization.quantize(b, node[0], scale, zero_point, holder)
    return Narrow(b(ops.ClipByValue, steps, *limits), code)


@converts("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize(node: Node, b: Builder) -> Value:
    x = node.widened(0) or node[0]
    if node.item(1) is not None and (matrix := narrow_matrix(node, b)):
        return matrix
    scale, zero_point = _parameters(node, b, x)
    if code := node.get("output_dtype", 0):
        scale = b.cast(scale, dtype_of(code))
    return quantization.dequantize(b, x, scale, zero_point)


@converts("DynamicQuantizeLinear")
def dynamic_quantize(node: Node, b: Builder) -> list[Value]:
    """A NaN does not count for the range, as in ONNX Runtime. Kokoro relies on that."""
    x, axes = Term(b, node[0]), range(node[0].type.rank)
    low = x.where(x < 0, 0).reduce(ops.ReduceMin, axes).minimum(0)
    high = x.where(x > 0, 0).reduce(ops.ReduceMax, axes).maximum(0)
    # ONNX's function for this op divides by 0 when every element is 0.
    scale = ((high - low) / 255).where(high > low, 1)
    zero_point = quantization.quantize(b, (-low).value, scale.value, None, DType.U8)
    y = quantization.quantize(b, x.value, scale.value, zero_point, DType.U8)
    return [y, scale.value, zero_point]


def _offset(x: Value, zero_point: Value | None) -> int | None:
    """The zero point, if a product can take it as its `offset_x`."""
    require(x.type.dtype in BYTES, f"takes 8-bit integers, not {x.type.dtype}")
    number = 0 if zero_point is None else constant_scalar(zero_point)
    return None if number is None else int(number)


def integer_matmul(
    b: Builder, x: Value, w: Value, x_zero: Value | None, w_zero: Value | None
) -> Value:
    """(x - x_zero) @ (w - w_zero). A vector of zero points is for x's rows, or w's columns."""
    vector_axes = [axis for axis, value in ((-2, x), (-1, w)) if value.type.rank == 1]
    x, w = b.unsqueeze(x, [0] * (x.type.rank == 1)), b.unsqueeze(w, [1] * (w.type.rank == 1))
    offset, w_zero = _offset(x, x_zero), _spread(b, w_zero, w, -1)

    def multiply(weight: Value) -> Value:
        return b(ops.BatchMatMulV2, x, weight, offset_x=offset or 0)

    sums = product_with_zero(b, multiply, w, w_zero, column_axis=-1)
    if offset is None:
        sums = _less_zero(b, sums, _spread(b, x_zero, x, -2), weight_sums(b, w, w_zero, [-2]))
    return b.squeeze(sums, vector_axes)


def _less_zero(b: Builder, sums: Value, x_zero: Value | None, column_sums: Value) -> Value:
    assert x_zero is not None
    return b(ops.Sub, sums, b(ops.Mul, column_sums, b.cast(x_zero, DType.I32)))


def _integer_conv(
    node: Node, b: Builder, x: Value, w: Value, x_zero: Value | None, w_zero: Value | None
) -> Value:
    rank, groups, offset = x.type.rank, node.get("group", 1), _offset(x, x_zero)
    window = window_of(node).over(rank - 2)
    if offset is None:  # the padding stands for zeros, and so must hold the zero point
        x_zero = x_zero and b.reshape(x_zero, [])
        slides = window.slides(x.type.shape[2:], w.type.shape[2:])
        margins = {axis: (slide.before, slide.after) for axis, slide in enumerate(slides, 2)}
        x, window = pad(b, x, margins, x_zero), Window(window.strides, window.dilations)

    def multiply(weight: Value) -> Value:
        return convolution.conv(b, x, weight, None, window, groups, offset or 0)

    sums = product_with_zero(b, multiply, w, _spread(b, w_zero, x, 1), 0 if groups == 1 else None)
    if offset is not None:
        return sums
    filter_sums = weight_sums(b, w, _spread(b, w_zero, w, 0), range(1, rank))
    return _less_zero(b, sums, x_zero, b.squeeze(filter_sums, [1]))


@converts("MatMulInteger")
def matmul_integer(node: Node, b: Builder) -> Value:
    return integer_matmul(b, node[0], node[1], node.optional(2), node.optional(3))


@converts("ConvInteger")
def conv_integer(node: Node, b: Builder) -> Value:
    return _integer_conv(node, b, node[0], node[1], node.optional(2), node.optional(3))


def _requantized(node: Node, b: Builder, total: Value, x_axis: int, w_axis: int) -> Value:
    quantization.require_usable(node[1], node[4], node[6])
    x_scale, w_scale, y_scale = (
        Term(b, _spread(b, node[position], total, axis) or node[position]).widened()
        for position, axis in ((1, x_axis), (4, w_axis), (6, x_axis))
    )
    factor = x_scale * w_scale / y_scale
    offset, dtype = constant_scalar(node[7]), node[7].type.dtype
    if offset is not None and factor.dtype is DType.F32:
        return b(ops.AscendRequant, total, factor.value, offset=int(offset), dst_type=dtype)
    steps = (Term(b, total).to(factor.dtype) * factor).apply(ops.Round)
    zero_point = Term(b, _spread(b, node[7], total, x_axis) or node[7])
    return (steps + zero_point.to(steps.dtype)).to(zero_point.dtype).value


@converts("QLinearMatMul")
def linear_matmul(node: Node, b: Builder) -> Value:
    return _requantized(node, b, integer_matmul(b, node[0], node[3], node[2], node[5]), -2, -1)


@converts("QLinearConv")
def linear_conv(node: Node, b: Builder) -> Value:
    total = _integer_conv(node, b, node[0], node[3], node[2], node[5])
    if (bias := node.optional(8)) is not None:
        total = b(ops.Add, total, _spread(b, bias, total, 1))
    return _requantized(node, b, total, 1, 1)
