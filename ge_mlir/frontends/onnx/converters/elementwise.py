"""Elementwise ops and activations."""

from functools import reduce

import ml_dtypes

from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import AscendOp, Builder, Value, ops
from ge_mlir.dialects.ascend.base import OPS
from ge_mlir.dialects.ascend.folding import constant_scalar
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.onnx import float_sizes
from ge_mlir.frontends.onnx.narrow_types import as_small_float
from ge_mlir.frontends.onnx.node import Narrow, Node, converts
from ge_mlir.frontends.onnx.reader import dtype_of, holder_of

_SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor HardSwish
Log Log1p Neg Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Sqrt Tan Tanh"""
_UNARY = {name: OPS[name] for name in _SAME_NAME.split()} | {
    "Not": ops.LogicalNot,
    "BitwiseNot": ops.Invert,
    "IsNaN": ops.IsNan,
}
_BINARY: dict[str, type[AscendOp]] = {
    "Add": ops.Add,
    "Sub": ops.Sub,
    "Mul": ops.Mul,
    "Div": ops.Div,
    "And": ops.LogicalAnd,
    "Or": ops.LogicalOr,
    "Xor": ops.NotEqual,
    "BitwiseAnd": ops.BitwiseAnd,
    "BitwiseOr": ops.BitwiseOr,
    "BitwiseXor": ops.BitwiseXor,
    "Equal": ops.Equal,
    "Less": ops.Less,
    "LessOrEqual": ops.LessEqual,
    "Greater": ops.Greater,
    "GreaterOrEqual": ops.GreaterEqual,
}
_VARIADIC: dict[str, type[AscendOp]] = {
    "Max": ops.Maximum,
    "Min": ops.Minimum,
}


@converts(*_UNARY)
def unary(node: Node, b: Builder) -> Value:
    return b(_UNARY[node.op_type], node[0])


def _aligned(node: Node, b: Builder) -> Value:
    """The second input. Before opset 7 it could be lined up with any axis of the first."""
    if node.opset >= 7 or "axis" not in node.attributes:
        return node[1]
    trailing = node[0].type.rank - node.get("axis") % node[0].type.rank - node[1].type.rank
    return b.reshape(node[1], node[1].type.shape + (1,) * trailing)


@converts(*_BINARY)
def binary(node: Node, b: Builder) -> Value:
    return b(_BINARY[node.op_type], node[0], _aligned(node, b))


@converts(*_VARIADIC)
def variadic(node: Node, b: Builder) -> Value:
    return reduce(lambda x, y: b(_VARIADIC[node.op_type], x, y), node.values)


@converts("Sum")
def add_all(node: Node, b: Builder) -> Value:
    return b(ops.AddN, node.values)


@converts("Mean")
def mean(node: Node, b: Builder) -> Value:
    total = reduce(Term.__add__, (Term(b, x).widened() for x in node.values))
    return (total / len(node.inputs)).to(node[0].type.dtype).value


@converts("Pow")
def power(node: Node, b: Builder) -> Value:
    base, exponent = node[0], _aligned(node, b)
    dtype, other, known = base.type.dtype, exponent.type.dtype, constant_scalar(exponent)
    is_small = known is not None and known % 1 == 0 and 0 <= known < 128  # any type holds it
    if other is dtype or is_small:
        common = dtype
    elif dtype.is_integer and other.is_integer:
        common = DType.I64
    else:  # rounding the exponent to the base's type could even make an odd one even
        common = DType.F32 if dtype.arithmetic is other.arithmetic is DType.F32 else DType.F64
    return b.cast(b(ops.Pow, b.cast(base, common), b.cast(exponent, common)), dtype)


@converts("Mod")
def modulo(node: Node, b: Builder) -> Value:
    return b(ops.Mod if node.get("fmod", 0) else ops.FloorMod, node[0], node[1])


@converts("Where")
def where(node: Node, b: Builder) -> Value:
    return b(ops.SelectV2, node[0], node[1], node[2])


@converts("Cast")
def cast(node: Node, b: Builder) -> Value | Narrow:
    x, code = node.widened(0) or node[0], node.get("to")
    if holder_of(code):
        return as_small_float(Term(b, x), code, node.get("saturate", 1))
    dtype = dtype_of(code)
    sizes = float_sizes.truncated(b, x) if dtype in (DType.I32, DType.I64) else None
    return b.cast(sizes or x, dtype)


@converts("BitCast")
def bit_cast(node: Node, b: Builder) -> Value:
    return b(ops.Bitcast, node[0], type=dtype_of(node.get("to")))


@converts("BitShift")
def bit_shift(node: Node, b: Builder) -> Value:
    op = {"LEFT": ops.LeftShift, "RIGHT": ops.RightShift}[node.get("direction")]
    return b(op, node[0], node[1])


@converts("CastLike")
def cast_like(node: Node, b: Builder) -> Value | Narrow:
    x = node.widened(0) or node[0]
    if isinstance(model := node.item(1), Narrow):
        return as_small_float(Term(b, x), model.code, node.get("saturate", 1))
    return b.cast(x, node[1].type.dtype)


@converts("Clip")
def clip(node: Node, b: Builder) -> Value:
    low, high = node.either("min", 1), node.either("max", 2)
    dtype = node[0].type.dtype
    lowest, highest = dtype.limits
    if dtype.is_float:  # a bound that is left out is finite
        highest = float(ml_dtypes.finfo(dtype.numpy).max)  # type: ignore[no-untyped-call]
        lowest = -highest
    return b(
        ops.ClipByValue, node[0], lowest if low is None else low, highest if high is None else high
    )


@converts("IsInf")
def is_inf(node: Node, b: Builder) -> Value:
    result = b(ops.IsInf, node[0])
    for flag, other_side in (("detect_negative", ops.Greater), ("detect_positive", ops.Less)):
        if not node.get(flag, 1):
            result = b(ops.LogicalAnd, result, b(other_side, node[0], 0))
    return result


@converts("LeakyRelu")
def leaky_relu(node: Node, b: Builder) -> Value:
    return b(ops.LeakyRelu, node[0], negative_slope=node.get("alpha", 0.01))


@converts("PRelu")
def prelu(node: Node, b: Builder) -> Value:
    x, slope = node[0], node[1]
    if node.opset < 7 and slope.type.rank == 1:
        slope = b.reshape(slope, slope.type.shape + (1,) * (x.type.rank - 2))
    return b(ops.SelectV2, b(ops.Less, x, 0), b(ops.Mul, x, slope), x)


@converts("ThresholdedRelu")
def thresholded_relu(node: Node, b: Builder) -> Value:
    return b(ops.SelectV2, b(ops.Greater, node[0], node.get("alpha", 1.0)), node[0], 0)


@converts("Shrink")
def shrink(node: Node, b: Builder) -> Value:
    dtype, bias, threshold = node[0].type.dtype, node.get("bias", 0.0), node.get("lambd", 0.5)
    x = Term(b, node[0]).to(dtype.arithmetic if dtype.is_float else DType.F64)
    is_low, is_high = x < -threshold, x > threshold
    if dtype.is_integer and bias % 1 == 0:  # f64 would round large integers
        x = Term(b, node[0]).to(DType.I64)
    y: Term = (x + bias).where(is_low, (x - bias).where(is_high, 0))
    return y.to(dtype).value


@converts("Elu")
def elu(node: Node, b: Builder) -> Value:
    return b(ops.Elu, node[0], alpha=node.get("alpha", 1.0))


@converts("Selu")
def selu(node: Node, b: Builder) -> Value:
    alpha, gamma = (
        node.get("alpha", 1.67326319217681884765625),
        node.get("gamma", 1.05070102214813232421875),
    )
    return b(ops.Elu, node[0], alpha=alpha, scale=gamma)


@converts("Celu")
def celu(node: Node, b: Builder) -> Value:
    alpha = node.get("alpha", 1.0)
    return b(ops.Elu, node[0], alpha=alpha, input_scale=1 / alpha if alpha else 0.0)


@converts("HardSigmoid")
def hard_sigmoid(node: Node, b: Builder) -> Value:
    return b(ops.HardSigmoid, node[0], alpha=node.get("alpha", 0.2), beta=node.get("beta", 0.5))


@converts("Softsign")
def softsign(node: Node, b: Builder) -> Value:
    return b(ops.RealDiv, node[0], b(ops.Add, b(ops.Abs, node[0]), 1))


@converts("Swish")
def swish(node: Node, b: Builder) -> Value:
    return b(ops.Swish, node[0], scale=node.get("alpha", 1.0))


@converts("Mish")
def mish(node: Node, b: Builder) -> Value:
    return b(ops.Mul, node[0], b(ops.Tanh, b(ops.Softplus, node[0])))


@converts("Gelu")
def gelu(node: Node, b: Builder) -> Value:
    return b(ops.GeluV2, node[0], approximate=node.get("approximate", "none"))
