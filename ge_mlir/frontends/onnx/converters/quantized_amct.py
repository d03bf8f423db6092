"""The deploy form that AMCT and msmodelslim write for ATC.

`AscendQuant` feeds a standard Conv, Gemm or MatMul with int8 data, int8 weights and an int32 bias,
and `AscendDequant` follows. The product does not state its `offset_x`: that is the quantiser's.
"""

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import AscendOp, Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.frontends.layers import quantization
from ge_mlir.frontends.layers.layouts import per_channel
from ge_mlir.frontends.onnx.node import Node, converts


def offset_of(node: Node) -> int | None:
    """The `offset_x` of a standard product. None unless that is of int8."""
    if node[0].type.dtype is not DType.I8:
        return None
    if offset := _offset_in(node[1]):
        message = f"its second operand has the offset {offset}, and only the first may have one"
        raise GeError(message, "quantise that operand symmetrically")
    return _offset_in(node[0])


def _offset_in(x: Value) -> int:
    source = x.owner
    while isinstance(source, AscendOp) and source.operands and source.y.type.dtype is DType.I8:
        if isinstance(source, ops.AscendQuant):
            require(source.offset % 1 == 0, f"its input's offset, {source.offset}, is not whole")
            return int(source.offset)
        if isinstance(source, ops.AscendRequant):
            return source.offset
        source = source.tensors[0].owner
    return 0


def _channel_layout(sums: Value) -> str:
    """Channels come first after a convolution, and last after a matrix product."""
    pending = [sums]
    for value in pending:
        if isinstance(source := value.owner, ops.Convolution):
            return "NCHW"
        if isinstance(source, ops.BatchMatMulV2):
            break
        if isinstance(source, AscendOp):
            pending += [x for x in source.tensors if x.type.dtype is DType.I32 and x not in pending]
    return "NHWC"


@converts("AscendQuant")
def quantize(node: Node, b: Builder) -> Value:
    if (bits := node.get("quant_bit", 8)) != 8:
        raise unsupported(f"quant_bit = {bits}")
    if (dst_type := node.get("dst_type", "INT8")) not in ("INT8", 2):  # GE's number for int8
        raise unsupported(f"dst_type = {dst_type}")
    return b(
        ops.AscendQuant,
        node[0],
        scale=float(node.get("scale")),
        offset=float(node.get("offset", 0)),
        sqrt_mode=bool(node.get("sqrt_mode", 0)),
        round_mode=node.get("round_mode", "Round"),
    )


@converts("AscendDequant")
def dequantize(node: Node, b: Builder) -> Value:
    sums, layout = node[0], _channel_layout(node[0])
    return quantization.dequantize_sums(
        b,
        sums,
        node[1],
        lambda vector: per_channel(b, vector, sums, layout),
        _float_type_before(sums),
        sqrt_mode=bool(node.get("sqrt_mode", 0)),
        relu_flag=bool(node.get("relu_flag", 0)),
    )


def _float_type_before(value: Value) -> DType:
    """A layer gives the type that it was given, which the file does not repeat."""
    while isinstance(source := value.owner, AscendOp) and source.operands:
        computed = (x for x in source.tensors if not isinstance(x.owner, ops.Const))
        value = next(computed, source.tensors[0])
        if value.type.dtype.is_float:
            return value.type.dtype
    return DType.F32


@converts("AscendRequant")
def requantize(node: Node, b: Builder) -> Value:
    sums, layout = node[0], _channel_layout(node[0])
    return quantization.requantize_sums(
        b,
        sums,
        node[1],
        lambda vector: per_channel(b, vector, sums, layout),
        relu_flag=bool(node.get("relu_flag", 0)),
    )


@converts("AscendAntiQuant")
def widen(node: Node, b: Builder) -> Value:
    return b(
        ops.AscendAntiQuant,
        node[0],
        scale=float(node.get("scale")),
        offset=float(node.get("offset", 0)),
        sqrt_mode=bool(node.get("sqrt_mode", 0)),
        dtype=_float_type_before(node[0]),
    )
