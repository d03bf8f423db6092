"""The ops that ONNX Runtime's quantiser writes beside the standard ones.

Each is a standard op between a dequantisation and a quantisation.
"""

from dataclasses import replace
from functools import partial

from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.frontends.layers.layouts import channels_first
from ge_mlir.frontends.layers.quantization import dequantize, quantize, require_usable
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.onnx.converters.quantized import integer_matmul
from ge_mlir.frontends.onnx.node import Node, converts

_PREFIX = "com.microsoft.QLinear"
_OPERAND_COUNTS = {"Add": 2, "Mul": 2} | dict.fromkeys(
    ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax"), 1
)


def _real(node: Node, b: Builder, first: int) -> Value:
    """A quantised operand is three inputs: its elements, its scale and its zero point."""
    return dequantize(b, node[first], node[first + 1], node.optional(first + 2))


@converts(*(_PREFIX + name for name in _OPERAND_COUNTS))
def linear_op(node: Node, b: Builder) -> Value:
    if node.get("channels_last", 0):
        return channels_first(b, node[0], "NHWC", partial(_on_planes, node, b))
    op_type = node.op_type.removeprefix("QLinear")
    end = 3 * _OPERAND_COUNTS[op_type]
    inputs = [_real(node, b, first) for first in range(0, end, 3)]
    plain = replace(node, op_type=op_type, inputs=inputs, opset=node.get("opset", node.opset))
    y = converts[op_type](plain, b)
    return quantize(b, y, node[end], node.optional(end + 1), node[0].type.dtype)


def _on_planes(node: Node, b: Builder, x: Value) -> Value:
    attributes = {**node.attributes, "channels_last": 0}
    return linear_op(replace(node, inputs=[x, *node.inputs[1:]], attributes=attributes), b)


@converts(_PREFIX + "Concat")
def linear_concat(node: Node, b: Builder) -> Value:
    parts = [_real(node, b, first) for first in range(2, len(node.inputs), 3)]
    return quantize(b, b.concat(parts, node.get("axis")), node[0], node[1], node[1].type.dtype)


@converts("com.microsoft.QGemm")
def gemm(node: Node, b: Builder) -> Value:
    x, w = (
        b.transpose(node[position], [1, 0]) if node.get(flag, 0) else node[position]
        for position, flag in ((0, "transA"), (3, "transB"))
    )
    require_usable(node[1], node[4])
    total = integer_matmul(b, x, w, node.optional(2), node.optional(5))
    if (bias := node.optional(6)) is not None:
        total = b(ops.Add, total, bias)
    y = Term(b, total).to(DType.F32) * (Term(b, node[1]) * node[4] * float(node.get("alpha", 1)))
    return (
        quantize(b, y.value, node[7], node[8], node[8].type.dtype) if node.optional(7) else y.value
    )
