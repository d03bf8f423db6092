"""The experimental ops that ONNX has dropped. Old files have them, and ONNX Runtime runs them."""

from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require_rank
from ge_mlir.frontends.layers import guards
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.onnx.converters.ort_shared import standard
from ge_mlir.frontends.onnx.node import Node, converts


@converts("Affine")
def affine(node: Node, b: Builder) -> Value:
    return b(ops.Add, b(ops.Mul, node[0], node.get("alpha", 1.0)), node.get("beta", 0.0))


@converts("Scale")
def scale(node: Node, b: Builder) -> Value:
    return b(ops.Mul, node[0], node.get("scale", 1.0))


@converts("ImageScaler")
def scale_image(node: Node, b: Builder) -> Value:
    x = Term(b, node[0])
    bias = Term(b, b.constant(node.get("bias", [0.0]), x.dtype)).unsqueeze(1, 2)
    return (x * float(node.get("scale", 1.0)) + bias).value


@converts("ScaledTanh")
def scaled_tanh(node: Node, b: Builder) -> Value:
    return b(ops.Mul, b(ops.Tanh, b(ops.Mul, node[0], node.get("beta"))), node.get("alpha"))


@converts("ParametricSoftplus")
def scaled_softplus(node: Node, b: Builder) -> Value:
    return b(ops.Mul, b(ops.Softplus, b(ops.Mul, node[0], node.get("beta"))), node.get("alpha"))


@converts("DynamicSlice")
def dynamic_slice(node: Node, b: Builder) -> Value:
    y: Value = standard(b, "Slice", node.inputs)
    return y


@converts("Crop")
def crop(node: Node, b: Builder) -> Value:
    """`scale` is the result's height and width, and overrides the right and bottom borders."""
    x, (left, top, right, bottom) = node[0], node.get("border")
    _, _, height, width = require_rank(x, 4, "the image")
    rows, columns = node.get("scale", (height - top - bottom, width - left - right))
    for axis, start, count in ((2, top, rows), (3, left, columns)):
        guards.size_at_most(b, start + count, x.type.shape[axis], "the crop leaves the image")
        x = b.slice(x, axis, start, start + count)
    return x
