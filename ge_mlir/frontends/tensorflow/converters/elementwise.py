"""Elementwise ops and activations."""

from functools import reduce

import numpy as np

from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.base import OPS
from ge_mlir.frontends.layers import guards, special
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.tensorflow.node import Node, converts

_SAME_NAME = """Abs Acos Acosh Add Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil
Cos Cosh Elu Equal Erf Erfc Exp Expm1 Floor Greater GreaterEqual Invert IsInf IsNan Less LessEqual
Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul Neg NotEqual Reciprocal Relu Relu6
Round Rsqrt SelectV2 Sigmoid Sign Sin Sinh Softplus Sqrt Square SquaredDifference Sub Tan Tanh"""
_RENAMED = {name: OPS[name] for name in _SAME_NAME.split()} | {
    "AddV2": ops.Add,
    "Inv": ops.Reciprocal,
    "Rint": ops.Round,
}
_DIVISIONS = {name: OPS[name] for name in ("Div", "FloorDiv", "FloorMod", "Mod")} | {
    "RealDiv": ops.RealDiv,
    "TruncateDiv": ops.Div,
    "TruncateMod": ops.Mod,
}
_TRUNCATED_BITS = {
    (DType.F64, DType.F32): 29,
    (DType.F64, DType.F16): 42,
    (DType.F32, DType.F16): 13,
    (DType.F32, DType.BF16): 16,
}
"""How many bits of the fraction a `Cast` with `Truncate` clears first. Other casts ignore it."""
_SPECIAL = {
    "Digamma": special.digamma,
    "Erfinv": special.erfinv,
    "Lgamma": special.lgamma,
    "Ndtri": special.normal_quantile,
}
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@converts(*_RENAMED)
def renamed(node: Node, b: Builder) -> Value:
    return b(_RENAMED[node.op_type], *node.inputs)


@converts(*_SPECIAL)
def special_function(node: Node, b: Builder) -> Value:
    return _SPECIAL[node.op_type](Term(b, node[0])).to(node[0].type.dtype).value


@converts(*_DIVISIONS)
def divide(node: Node, b: Builder) -> Value:
    op_class, is_float = _DIVISIONS[node.op_type], node[0].type.dtype.is_float
    guards.integer_divisor(b, node[1])
    y = b(ops.Div if op_class is ops.RealDiv and not is_float else op_class, node[0], node[1])
    return b(ops.Trunc, y) if is_float and node.op_type == "TruncateDiv" else y


@converts("Pow")
def power(node: Node, b: Builder) -> Value:
    if node[1].type.dtype.is_integer:
        guards.not_negative(b, node[1], "the exponent of an integer")
    return b(ops.Pow, node[0], node[1])


@converts("LeftShift", "RightShift")
def shift(node: Node, b: Builder) -> Value:
    distance = b(ops.ClipByValue, node[1], 0, 8 * node[1].type.dtype.size - 1)
    return b(OPS[node.op_type], node[0], distance)


@converts("ClipByValue")
def clip(node: Node, b: Builder) -> Value:
    """Where the limits cross, the lower one wins."""
    low, high = Term(b, node[1]), Term(b, node[2])
    return b(ops.ClipByValue, node[0], low.value, low.where(high < low, high).value)


@converts("AddN", "AccumulateNV2")
def add_all(node: Node, b: Builder) -> Value:
    for term in node.inputs[1:]:
        guards.same_shape(b, node[0].type.shape, term.type.shape)
    total: Value = reduce(lambda x, y: b(ops.Add, x, y), node.inputs)
    return total


@converts("BiasAdd", "BiasAddV1")
def bias_add(node: Node, b: Builder) -> Value:
    x, bias = node[0], node[1]
    if node.get("data_format", "NHWC") == "NCHW":
        bias = b.unsqueeze(bias, range(1, x.type.rank - 1))
    return b(ops.Add, x, bias)


@converts("Cast")
def cast(node: Node, b: Builder) -> Value:
    x, dtype = Term(b, node[0]), node.dtype("DstT")
    if node.get("Truncate", False) and (cleared := _TRUNCATED_BITS.get((x.dtype, dtype))):
        bits = x.apply(ops.Bitcast, type=DType.I64 if x.dtype is DType.F64 else DType.I32)
        truncated = bits.apply(ops.BitwiseAnd, -1 << cleared).apply(ops.Bitcast, type=x.dtype)
        x = x.where(x.apply(ops.IsNan), truncated)
    return x.to(dtype).value


@converts("Select")
def select(node: Node, b: Builder) -> Value:
    """A vector of conditions chooses whole rows."""
    condition, rank = node[0], node[1].type.rank
    guards.same_shape(b, node[1].type.shape, node[2].type.shape)
    guards.same_shape(b, condition.type.shape, node[1].type.shape[: condition.type.rank])
    if condition.type.rank == 1:
        condition = b.unsqueeze(condition, range(1, rank))
    return b(ops.SelectV2, condition, node[1], node[2])


@converts("LeakyRelu")
def leaky_relu(node: Node, b: Builder) -> Value:
    return b(ops.LeakyRelu, node[0], negative_slope=node.get("alpha", 0.2))


@converts("Selu")
def selu(node: Node, b: Builder) -> Value:
    return b(ops.Elu, node[0], alpha=_SELU_ALPHA, scale=_SELU_SCALE)


@converts("Softsign")
def softsign(node: Node, b: Builder) -> Value:
    return b(ops.RealDiv, node[0], b(ops.Add, b(ops.Abs, node[0]), 1))


@converts("IsFinite")
def is_finite(node: Node, b: Builder) -> Value:
    return b(ops.Less, b(ops.Abs, node[0]), np.inf)


@converts("DivNoNan", "MulNoNan")
def zero_where_the_second_is(node: Node, b: Builder) -> Value:
    result = b(ops.RealDiv if node.op_type == "DivNoNan" else ops.Mul, node[0], node[1])
    return b(ops.SelectV2, b(ops.Equal, node[1], 0), 0, result)


@converts("Xlogy", "Xlog1py", "Xdivy")
def zero_where_the_first_is(node: Node, b: Builder) -> Value:
    x, y = node[0], node[1]
    if node.op_type == "Xdivy":
        result = b(ops.RealDiv, x, y)
    else:
        result = b(ops.Mul, x, b(ops.Log if node.op_type == "Xlogy" else ops.Log1p, y))
    return b(ops.SelectV2, b(ops.Equal, x, 0), 0, result)


@converts("Bitcast")
def bitcast(node: Node, b: Builder) -> Value:
    return b(ops.Bitcast, node[0], type=node.dtype("type"))


@converts("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quantize(node: Node, b: Builder) -> Value:
    """Rounds to the nearest of evenly spaced levels, moved so that zero is one of them.

    The order of the steps is TensorFlow's, as it decides which way a tie goes.
    """
    if node.op_type.endswith("Args"):
        limits = [b.constant(node.get(*a), DType.F32) for a in (("min", -6), ("max", 6))]
    else:
        limits = [node[1], node[2]]
    low, high = (Term(b, limit) for limit in limits)
    first, last = int(node.get("narrow_range", False)), 2 ** node.get("num_bits", 8) - 1
    step, levels_per_unit = (high - low) / (last - first), (last - first) / (high - low)
    zero = ((first - low / step).clip(first, last) + 0.5).floor()
    lowest, highest = (first - zero) * step, (last - zero) * step
    above_lowest = Term(b, node[0]).minimum(highest).maximum(lowest) - lowest
    levels_below_zero = (-lowest * levels_per_unit + 0.5).floor()
    level = (above_lowest * levels_per_unit - levels_below_zero + 0.5).floor()
    return b(ops.SelectV2, step.equals(0).value, 0, (level * step).value)
