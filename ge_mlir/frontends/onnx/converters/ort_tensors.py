"""ONNX Runtime's small ops, most of which stood in for ones that ONNX has since got."""

from dataclasses import replace

from ge_mlir.core.errors import unsupported
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import normalize_axis, require
from ge_mlir.frontends.layers import guards, sampling, tensors
from ge_mlir.frontends.layers.layouts import reordered
from ge_mlir.frontends.layers.terms import Term, count_to
from ge_mlir.frontends.onnx.converters.ort_shared import ORT, as_standard, standard
from ge_mlir.frontends.onnx.node import Node, converts

_BLOCKED_OPS = (
    *("ReorderInput", "ReorderOutput", "Conv", "Upsample"),
    *("AveragePool", "GlobalAveragePool", "MaxPool", "GlobalMaxPool"),
)


@converts(ORT + "GatherND", ORT + "GridSample", ORT + "Trilu")
def now_standard(node: Node, b: Builder) -> Value:
    y: Value = as_standard(node, b, node.op_type, node.inputs)
    return y


@converts(ORT + "Range")
def steps(node: Node, b: Builder) -> Value:
    bounds = (node[0], node[1], node.optional(2) or b.constant(1, node[0].type.dtype))
    y: Value = as_standard(node, b, "Range", [b.reshape(bound, []) for bound in bounds])
    return y


@converts(ORT + "Pad")
def pad(node: Node, b: Builder) -> Value:
    margins, fill = b.reshape(node[1], [node[1].type.size]), node.optional(2)
    y: Value = as_standard(node, b, "Pad", [node[0], margins, fill and b.reshape(fill, [])])
    return y


@converts(ORT + "ExpandDims")
def expand_dims(node: Node, b: Builder) -> Value:
    return b.unsqueeze(node[0], node.ints(1))


@converts(ORT + "Inverse")
def inverse(node: Node, b: Builder) -> Value:
    return b(ops.MatrixInverse, node[0])


@converts(ORT + "CDist")
def distances(node: Node, b: Builder) -> Value:
    if (metric := node.get("metric", "sqeuclidean")) not in ("sqeuclidean", "euclidean"):
        raise unsupported(f"metric {metric!r}")
    squares = Term(b, node[0]).unsqueeze(1).apply(ops.SquaredDifference, node[1])
    total = squares.reduce(ops.ReduceSum, [-1])
    return (total.apply(ops.Sqrt) if metric == "euclidean" else total).value


@converts(ORT + "ConvTransposeWithDynamicPads")
def conv_transpose(node: Node, b: Builder) -> Value:
    pads = list(node.ints(2)) if node.optional(2) else []
    padded = replace(node, attributes={**node.attributes, "pads": pads})
    y: Value = as_standard(padded, b, "ConvTranspose", [node[0], node[1], node.optional(3)])
    return y


@converts(ORT + "CropAndResize")
def crop_and_resize(node: Node, b: Builder) -> Value:
    if (mode := node.get("mode", "bilinear").lower()) not in ("bilinear", "nearest"):
        raise unsupported(f"mode {mode!r}")
    images, fill = reordered(b, node[0], "NCHW", "NHWC"), node.get("extrapolation_value", 0.0)
    is_nearest = mode == "nearest"
    crops = sampling.crop_and_resize(b, images, node[1], node[2], node.ints(3), is_nearest, fill)
    return reordered(b, crops, "NHWC", "NCHW")


@converts(ORT + "Unique")
def unique(node: Node, b: Builder) -> list[Value]:
    y, _, places, counts = standard(b, "Unique", node.inputs, sorted=0)
    return [y, places, counts]


@converts(ORT + "UnfoldTensor")
def unfold(node: Node, b: Builder) -> Value:
    x, size, step = node[0], node.get("size"), node.get("step", 1)
    axis = normalize_axis(node.get("dim", -1), x.type.rank)
    require(size > 0 and step > 0, "size and step must be positive")
    guards.size_at_most(b, size, x.type.shape[axis], "the window is longer than the axis")
    starts = count_to(b, (x.type.shape[axis] - size) // step + 1) * step
    windows = Term(b, x).take(starts.unsqueeze(1) + count_to(b, size), axis)
    return tensors.move_axis(b, windows.value, axis + 1, -1)


@converts(*(f"{ORT}nchwc.{op_type}" for op_type in _BLOCKED_OPS))
def blocked(node: Node, b: Builder) -> Value:
    """The weights are in blocks of 8 or 16 channels, and the file does not say which."""
    raise unsupported("its layout is one processor's; save the model at ORT_ENABLE_EXTENDED")
