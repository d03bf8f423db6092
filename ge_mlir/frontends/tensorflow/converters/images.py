"""Patches and boxes of images, their contrast, and choosing among boxes."""

from collections.abc import Sequence

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require_rank
from ge_mlir.frontends.layers import arrays, patches, picking, sampling, tensors
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.layers.windows import Window
from ge_mlir.frontends.tensorflow.node import Node, converts


def _windows(node: Node, b: Builder, x: Value, kernel: Sequence[Dim]) -> Value:
    """[N, rows, columns, *kernel, C], with zeros for padding."""
    mode = "SAME" if node.get("padding") == "SAME" else "CALCULATED"
    window = Window(node.get("strides")[1:3], node.get("rates")[1:3], mode=mode)
    slides = window.slides(require_rank(x, 4, "the images")[1:3], kernel)
    return b.transpose(patches.windows(b, x, slides, 1), [0, 1, 3, 2, 4, 5])


@converts("ExtractImagePatches")
def extract_patches(node: Node, b: Builder) -> Value:
    return picking.flatten(b, _windows(node, b, node[0], node.get("ksizes")[1:3]), 3)


@converts("Dilation2D")
def dilate(node: Node, b: Builder) -> Value:
    x, kernel = node[0], node[1].type.shape[:2]
    sums: Term = Term(b, _windows(node, b, x, kernel)) + node[1]
    is_inside = _windows(node, b, b.full([1, *x.type.shape[1:3], 1], 1, DType.BOOL), kernel)
    return (
        sums.where(Term(b, is_inside), x.type.dtype.limits[0]).reduce(ops.ReduceMax, [3, 4]).value
    )


@converts("AdjustContrastv2")
def adjust_contrast(node: Node, b: Builder) -> Value:
    mean = b(ops.ReduceMean, node[0], [-3, -2], keep_dims=True)
    return arrays.lerp(b, mean, node[0], b.cast(node[1], mean.type.dtype))


@converts("CropAndResize")
def crop_and_resize(node: Node, b: Builder) -> Value:
    is_nearest, fill = node.get("method", "") == "nearest", node.get("extrapolation_value", 0.0)
    return sampling.crop_and_resize(b, node[0], node[1], node[2], node.ints(3), is_nearest, fill)


@converts(*(f"NonMaxSuppressionV{version}" for version in range(2, 6)))
def suppress(node: Node, b: Builder) -> Sequence[Value]:
    has_scores = node.op_type.endswith("V5")
    if has_scores and node.number(5):
        raise unsupported("soft suppression")
    boxes, scores = b.unsqueeze(node[0], [0]), b.unsqueeze(node[1], [0, 1])
    rows = b(ops.NonMaxSuppression, boxes, scores, node[2], node[3], node.optional(4))
    chosen, count = b.cast(b(ops.GatherV2, rows, 2, 1), DType.I32), rows.type.shape[0]
    results = [chosen, b(ops.GatherV2, node[1], chosen, 0)][: 1 + has_scores]
    if node.get("pad_to_max_output_size", False):
        (most,) = tensors.sizes_in(b, node[2])
        results = [tensors.pad(b, result, {0: (0, most - count)}) for result in results]
    return [*results, b.constant(count, DType.I32)]
