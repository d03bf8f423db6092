"""Matrix products, convolutions, pools and normalisations."""

from typing import Any

from ge_mlir.core.dtypes import DType
from ge_mlir.core.errors import unsupported
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.folding import constant_scalar
from ge_mlir.dialects.ascend.rules import normalize_axis
from ge_mlir.frontends.onnx.node import Node, converts
from ge_mlir.frontends.onnx.reader import dtype_of

_PADDING_MODES = {
    "NOTSET": "CALCULATED",
    "VALID": "CALCULATED",
    "SAME_UPPER": "SAME",
    "SAME_LOWER": "SAME_LOWER",
}


@converts("MatMul")
def matmul(node: Node, b: Builder) -> Value:
    left, right = node[0], node[1]
    vector_axes = [axis for axis, value in ((-2, left), (-1, right)) if value.type.rank == 1]
    left = b.unsqueeze(left, [0]) if left.type.rank == 1 else left
    right = b.unsqueeze(right, [1]) if right.type.rank == 1 else right
    return b.squeeze(b(ops.BatchMatMulV2, left, right), vector_axes)


@converts("Gemm")
def gemm(node: Node, b: Builder) -> Value:
    def scaled(x: Value, factor: float) -> Value:
        return x if factor == 1 else b(ops.Mul, x, factor)

    flags = {"adj_x1": node.get("transA", 0), "adj_x2": node.get("transB", 0)}
    product = scaled(b(ops.BatchMatMulV2, node[0], node[1], **flags), node.get("alpha", 1.0))
    addend, beta = node.optional(2), node.get("beta", 1.0)
    return product if addend is None or beta == 0 else b(ops.Add, product, scaled(addend, beta))


def _as_image(x: Value, b: Builder) -> Value:
    """One spatial axis becomes an image that is one row high."""
    if x.type.rank not in (3, 4):
        raise unsupported(f"{x.type.rank - 2} spatial dimensions")
    return b.unsqueeze(x, [2]) if x.type.rank == 3 else x


def _like_input(image: Value, node: Node, b: Builder) -> Value:
    return b.squeeze(image, [2]) if node[0].type.rank == 3 else image


def _four(entries: list[int]) -> list[int]:
    return [1] * (4 - len(entries)) + entries


def _window(node: Node) -> dict[str, Any]:
    spatial, mode = node[0].type.rank - 2, node.get("auto_pad", "NOTSET") or "NOTSET"
    pads = node.get("pads", [0] * 2 * spatial) if mode == "NOTSET" else [0] * 2 * spatial
    return {
        "strides": _four(node.get("strides", [])),
        "dilations": _four(node.get("dilations", [])),
        "pads": [0, 0, *pads] if spatial == 1 else [pads[0], pads[2], pads[1], pads[3]],
        "padding_mode": _PADDING_MODES[mode],
    }


@converts("Conv")
def conv(node: Node, b: Builder) -> Value:
    x, filter, groups = _as_image(node[0], b), _as_image(node[1], b), node.get("group", 1)
    return _like_input(
        b(ops.Conv2D, x, filter, node.optional(2), groups=groups, **_window(node)), node, b
    )


@converts("MaxPool", "AveragePool")
def pool(node: Node, b: Builder) -> Value:
    x, ksize = _as_image(node[0], b), _four(node.get("kernel_shape"))
    attributes = _window(node) | {"ksize": ksize, "ceil_mode": node.get("ceil_mode", 0)}
    if node.op_type == "MaxPool":
        return _like_input(b(ops.MaxPoolV3, x, **attributes), node, b)
    exclusive = not node.get("count_include_pad", 0)
    return _like_input(b(ops.AvgPoolV2, x, exclusive=exclusive, **attributes), node, b)


@converts("BatchNormalization")
def batch_norm(node: Node, b: Builder) -> Value:
    if node.get("training_mode", 0):
        raise unsupported("training mode")
    return b(ops.BNInfer, *(node[i] for i in range(5)), epsilon=node.get("epsilon", 1e-5))


@converts("LayerNormalization")
def layer_norm(node: Node, b: Builder) -> list[Value]:
    x, shift, epsilon = node[0], node.optional(2), node.get("epsilon", 1e-5)
    axis = normalize_axis(node.get("axis", -1), x.type.rank)
    y = b(
        ops.LayerNorm,
        x,
        node[1],
        0 if shift is None else shift,
        begin_norm_axis=axis,
        epsilon=epsilon,
    )
    if node.output_count == 1:
        return [y]
    x, axes = b.cast(x, dtype_of(node.get("stash_type", 1))), range(axis, x.type.rank)
    mean = b(ops.ReduceMean, x, axes, keep_dims=True)
    variance = b(ops.ReduceMean, b(ops.SquaredDifference, x, mean), axes, keep_dims=True)
    return [y, mean, b(ops.Rsqrt, b(ops.Add, variance, epsilon))]


@converts("Dropout")
def dropout(node: Node, b: Builder) -> list[Value]:
    if (
        node.optional(2)
        and constant_scalar(node[2]) != 0
        and constant_scalar(node.optional(1)) != 0
    ):
        raise unsupported("training mode")
    mask_type = DType.BOOL if node.opset >= 10 else node[0].type.dtype
    return (
        [node[0], b.full(node[0].type.shape, 1, mask_type)] if node.output_count > 1 else [node[0]]
    )
