"""The ascend ops that the converters of ONNX Runtime's ops make, in ONNX's opsets from 13 on."""

import math
from collections.abc import Callable
from typing import Any

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.diagnose.mend.writer import Form, Writer
from ge_mlir.dialects.ascend import AscendOp, Builder, Value, ops
from ge_mlir.dialects.ascend.attention_steps import Attention
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.rules import ints_of

LOWEST_OPSET = 13
_HAS_LAYER_NORM = 17
_AXES_AS_INPUT = 18
"""For the reductions other than ReduceSum."""

_SAME_NAME = (
    *(ops.Abs, ops.Add, ops.Ceil, ops.Cos, ops.Div, ops.Equal, ops.Exp, ops.Floor, ops.Greater),
    *(ops.Less, ops.Mul, ops.Neg, ops.Relu, ops.Round, ops.Sigmoid, ops.Sin, ops.Softplus),
    *(ops.Sqrt, ops.Sub, ops.Tanh, ops.Range),
)
_RENAMED: dict[type[AscendOp], str] = {
    ops.BroadcastTo: "Expand",
    ops.GreaterEqual: "GreaterOrEqual",
    ops.LessEqual: "LessOrEqual",
    ops.LogicalAnd: "And",
    ops.LogicalNot: "Not",
    ops.LogicalOr: "Or",
    ops.Maximum: "Max",
    ops.Minimum: "Min",
    ops.RealDiv: "Div",
}


def _plain(name: str) -> Form:
    return lambda w, op: w(name, *op.tensors)


FORMS: dict[type[AscendOp], Form] = {op: _plain(op.kind()) for op in _SAME_NAME}
FORMS |= {op: _plain(name) for op, name in _RENAMED.items()}
FORMS |= {
    ops.Const: lambda w, op: w.array(_known(op.y)),
    ops.Dims: lambda w, op: w.cast(w.reshape(w.sizes(op.value), op.shape), op.dtype),
    ops.Reshape: lambda w, op: w.reshape(op.x, op.y.type.shape),
    ops.Transpose: lambda w, op: w("Transpose", op.x, perm=_ints(op.perm)),
    ops.ConcatV2: lambda w, op: w("Concat", *op.x, axis=_ints(op.concat_dim)[0]),
    ops.GatherV2: lambda w, op: w("Gather", op.x, op.indices, axis=_ints(op.axis)[0]),
    ops.GatherElements: lambda w, op: w("GatherElements", op.x, op.indices, axis=op.dim),
    ops.GatherNd: lambda w, op: w(
        "GatherND", op.x, w.cast(op.indices, DType.I64), batch_dims=op.batch_dims
    ),
    ops.NotEqual: lambda w, op: w("Not", w("Equal", op.x1, op.x2)),
    ops.Rsqrt: lambda w, op: w("Reciprocal", w("Sqrt", op.x)),
    ops.Square: lambda w, op: w("Mul", op.x, op.x),
    ops.SquaredDifference: lambda w, op: _squared(w, w("Sub", op.x1, op.x2)),
    ops.FloorMod: lambda w, op: w("Mod", op.x1, op.x2),
    ops.ClipByValue: lambda w, op: w("Clip", *op.tensors),
    ops.LeakyRelu: lambda w, op: w("LeakyRelu", op.x, alpha=op.negative_slope),
    ops.HardSigmoid: lambda w, op: w("HardSigmoid", op.x, alpha=op.alpha, beta=op.beta),
    ops.HardSwish: lambda w, op: w("Mul", op.x, w("HardSigmoid", op.x, alpha=1 / 6, beta=0.5)),
}


def _form(*classes: type[AscendOp]) -> Callable[[Form], Form]:
    def register(form: Form) -> Form:
        FORMS.update(dict.fromkeys(classes, form))
        return form

    return register


def _known(value: Value) -> Any:
    if (array := constant_array(value)) is None:
        raise unsupported("it needs a constant for one of its inputs")
    return array


def _ints(value: Value) -> list[int]:
    return list(ints_of(value) or _known(value).ravel().tolist())


def _squared(w: Writer, x: str) -> str:
    return w("Mul", x, x)


def _saturated(w: Writer, steps: Value | str, source: DType, dtype: DType) -> str:
    return w.cast(w("Clip", steps, *(w.number(limit, source) for limit in dtype.limits)), dtype)


@_form(ops.Cast)
def cast(w: Writer, op: ops.Cast) -> str:
    source, dtype = op.x.type.dtype, op.dst_type
    if source.is_float and dtype.is_integer and dtype.size < source.size:
        return _saturated(w, op.x, source, dtype)
    return w.cast(op.x, dtype)


@_form(ops.SelectV2)
def select(w: Writer, op: ops.SelectV2) -> str:
    if op.y.type.dtype is not DType.BOOL:
        return w("Where", *op.tensors)
    unless = w("And", w("Not", op.condition), op.otherwise)
    return w("Or", w("And", op.condition, op.then), unless)


@_form(ops.StridedSliceV2)
def strided_slice(w: Writer, op: ops.StridedSliceV2) -> str:
    return w("Slice", op.x, op.begin, op.end, op.axes or "", op.strides or "")


@_form(ops.PadV3)
def pad(w: Writer, op: ops.PadV3) -> str:
    margins = _ints(op.paddings)
    pads = w.sizes([*margins[::2], *margins[1::2]])
    return w("Pad", op.x, pads, op.constant_values or "", mode=op.mode)


def _reduced(w: Writer, name: str, x: Value | str, axes: list[int], keep: bool = True) -> str:
    if not axes:  # which to ONNX would mean all
        return w("Identity", x)
    if name == "ReduceSum" or w.s.opset >= _AXES_AS_INPUT:
        return w(name, x, w.sizes(axes), keepdims=int(keep))
    return w(name, x, axes=axes, keepdims=int(keep))


@_form(ops.ReduceMax, ops.ReduceMean, ops.ReduceMin, ops.ReduceSum)
def reduction(w: Writer, op: ops.Reduce) -> str:
    return _reduced(w, op.kind(), op.x, _ints(op.axes), op.keep_dims)


@_form(ops.ReduceAny)
def reduce_any(w: Writer, op: ops.Reduce) -> str:
    most = _reduced(w, "ReduceMax", w.cast(op.x, DType.I32), _ints(op.axes), op.keep_dims)
    return w.cast(most, DType.BOOL)


@_form(ops.SoftmaxV2)
def softmax(w: Writer, op: ops.SoftmaxV2) -> str:
    if len(op.axes) != 1:
        raise unsupported("it needs a softmax over several axes")
    return w("Softmax", op.x, axis=op.axes[0])


@_form(ops.Swish)
def swish(w: Writer, op: ops.Swish) -> str:
    return w("Mul", op.x, w("Sigmoid", w("Mul", op.x, w.number(op.scale, op.y.type.dtype))))


@_form(ops.Elu)
def elu(w: Writer, op: ops.Elu) -> str:
    dtype = op.y.type.dtype
    below = w("Elu", w("Mul", op.x, w.number(op.input_scale, dtype)), alpha=op.alpha)
    y = w("Where", w("Less", op.x, w.number(0, dtype)), below, op.x)
    return w("Mul", y, w.number(op.scale, dtype))


@_form(ops.GeluV2)
def gelu(w: Writer, op: ops.GeluV2) -> str:
    """In the forms that exporters write, which compilers know."""

    def by(name: str, x: Value | str, number: float) -> str:
        return w(name, x, w.number(number, op.y.type.dtype))

    if op.approximate == "tanh":
        cubic = w("Add", op.x, by("Mul", by("Pow", op.x, 3), 0.044715))
        curve = w("Tanh", by("Mul", cubic, math.sqrt(2 / math.pi)))
    else:
        curve = w("Erf", by("Div", op.x, math.sqrt(2)))
    return by("Mul", w("Mul", op.x, by("Add", curve, 1)), 0.5)


def _over_root_mean_square(w: Writer, x: str, axes: list[int], epsilon: float, wide: DType) -> str:
    power = _reduced(w, "ReduceMean", _squared(w, x), axes)
    return w("Div", x, w("Sqrt", w("Add", power, w.number(epsilon, wide))))


@_form(ops.RmsNorm)
def rms_norm(w: Writer, op: ops.RmsNorm) -> str:
    dtype, axes = op.y.type.dtype, list(range(-op.gamma.type.rank, 0))
    wide = dtype.arithmetic
    y = _over_root_mean_square(w, w.cast(op.x, wide), axes, op.epsilon, wide)
    return w("Mul", y if dtype is wide else w.cast(y, dtype), op.gamma)


@_form(ops.LayerNorm)
def layer_norm(w: Writer, op: ops.LayerNorm) -> str:
    dtype, axis = op.y.type.dtype, op.begin_norm_axis % op.x.type.rank
    is_by_row = op.gamma.type.shape == op.beta.type.shape == op.x.type.shape[axis:]
    if is_by_row and w.s.opset >= _HAS_LAYER_NORM:
        return w("LayerNormalization", *op.tensors, axis=axis, epsilon=op.epsilon)
    wide, axes = dtype.arithmetic, list(range(axis, op.x.type.rank))
    x = w.cast(op.x, wide)
    centred = w("Sub", x, _reduced(w, "ReduceMean", x, axes))
    y = _over_root_mean_square(w, centred, axes, op.epsilon, wide)
    return w("Add", w("Mul", y if dtype is wide else w.cast(y, dtype), op.gamma), op.beta)


@_form(ops.BatchMatMulV2)
def product(w: Writer, op: ops.BatchMatMulV2) -> str:
    def factor(x: Value, is_transposed: bool) -> str:
        *batch, rows, columns = range(x.type.rank)
        name = w.cast(x, op.y.type.dtype)
        return w("Transpose", name, perm=[*batch, columns, rows]) if is_transposed else name

    left = factor(op.x1, op.adj_x1)
    if op.offset_x:
        left = w("Sub", left, w.number(op.offset_x, DType.I32))
    y = w("MatMul", left, factor(op.x2, op.adj_x2))
    return y if op.bias is None else w("Add", y, w.cast(op.bias, op.y.type.dtype))


@_form(ops.FusedInferAttentionScore)
def attention(w: Writer, op: ops.FusedInferAttentionScore) -> str:
    return w[Attention.of(op).steps(Builder(w.graph, before=op), minds_underflow=False).result]


@_form(ops.WeightQuantBatchMatmulV2)
def narrow_product(w: Writer, op: ops.WeightQuantBatchMatmulV2) -> str:
    """ATC takes no such weights from ONNX, so they become floats."""
    stored = (x and _known(x) for x in (op.weight, op.antiquant_scale, op.zero_point))
    columns = op.dequantized(*stored, slice(None))  # type: ignore[call-arg, arg-type]
    dtype = op.y.type.dtype
    y = w("MatMul", op.x, w.array(columns.reshape(len(columns), -1).T.astype(dtype.numpy)))
    return y if op.bias is None else w("Add", y, w.cast(op.bias, dtype))


def _window(op: ops.Conv2D | ops.MaxPoolV3) -> dict[str, Any]:
    placing: dict[str, Any] = {"pads": [*op.pads[::2], *op.pads[1::2]]}
    if op.padding_mode != "CALCULATED":
        placing = {"auto_pad": "SAME_UPPER" if op.padding_mode == "SAME" else op.padding_mode}
    return {"strides": op.strides[2:], "dilations": op.dilations[2:], **placing}


@_form(ops.Conv2D)
def conv(w: Writer, op: ops.Conv2D) -> str:
    if not op.y.type.dtype.is_float:
        raise unsupported("it needs a convolution of integers")
    operands = (w.cast(x, op.y.type.dtype) for x in op.tensors)
    kernel = dims.static(op.filter.type.shape[2:])
    return w("Conv", *operands, group=op.groups, kernel_shape=kernel, **_window(op))


@_form(ops.MaxPoolV3)
def max_pool(w: Writer, op: ops.MaxPoolV3) -> str:
    return w("MaxPool", op.x, kernel_shape=op.ksize[2:], ceil_mode=int(op.ceil_mode), **_window(op))


# The importer makes the quantisation ops without `sqrt_mode`, `relu_flag` and `round_mode`.


@_form(ops.AscendQuant)
def quantize(w: Writer, op: ops.AscendQuant) -> str:
    scaled = w("Mul", w.cast(op.x, DType.F32), w.number(op.scale))
    return _saturated(w, w("Round", w("Add", scaled, w.number(op.offset))), DType.F32, op.dst_type)


@_form(ops.AscendRequant)
def requantize(w: Writer, op: ops.AscendRequant) -> str:
    steps = w("Round", w("Mul", w.cast(op.x, DType.F32), op.req_scale))
    return _saturated(w, w("Add", steps, w.number(op.offset)), DType.F32, op.dst_type)


@_form(ops.AscendDequant)
def dequantize_sums(w: Writer, op: ops.AscendDequant) -> str:
    return w.cast(w("Mul", w.cast(op.x, DType.F32), op.deq_scale), op.dtype)


@_form(ops.AscendAntiQuant, ops.AscendAntiQuantV2)
def dequantize(w: Writer, op: ops.AscendAntiQuant | ops.AscendAntiQuantV2) -> str:
    scale, offset = (w.number(x) if isinstance(x, float) else x for x in (op.scale, op.offset))
    steps = w.cast(op.x, DType.F32)
    assert scale is not None
    return w.cast(w("Mul", w("Add", steps, offset) if offset else steps, scale), op.dtype)
