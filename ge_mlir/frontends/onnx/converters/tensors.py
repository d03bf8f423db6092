"""Constants, shapes, and ops that rearrange a tensor."""

from itertools import accumulate
from typing import Any

import numpy as np

from ge_mlir.core import dims
from ge_mlir.core.checks import require_equal
from ge_mlir.core.dims import Dim
from ge_mlir.core.dtypes import DType
from ge_mlir.core.errors import unsupported
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import (
    dims_of,
    length_of,
    normalize_axes,
    normalize_axis,
    require,
)
from ge_mlir.frontends.onnx.node import Node, converts

_LITERALS = {
    "value": None,
    "value_float": DType.F32,
    "value_floats": DType.F32,
    "value_int": DType.I64,
    "value_ints": DType.I64,
}


@converts("Constant")
def constant(node: Node, b: Builder) -> Value:
    for name, dtype in _LITERALS.items():
        if name in node.attributes:
            return b.constant(node.get(name), dtype)
    raise unsupported(", ".join(node.attributes) or "no value")


@converts("ConstantOfShape")
def constant_of_shape(node: Node, b: Builder) -> Value:
    element = node.get("value", np.zeros(1, np.float32)).reshape(())
    if (shape := node.sizes(0)) is None:
        return b(ops.BroadcastTo, element, node[0])
    return b.full(shape, element, DType.of(element.dtype))


@converts("Shape")
def shape(node: Node, b: Builder) -> Value:
    return b.constant(node[0].type.shape[node.get("start", 0) : node.get("end", None)], DType.I64)


@converts("Size")
def size(node: Node, b: Builder) -> Value:
    return b.constant(node[0].type.size, DType.I64)


@converts("Reshape")
def reshape(node: Node, b: Builder) -> Value:
    return b(ops.Reshape, node[0], node.either("shape", 1), allowzero=node.get("allowzero", 0))


@converts("Flatten")
def flatten(node: Node, b: Builder) -> Value:
    sizes, axis = node[0].type.shape, node.get("axis", 1)
    require(abs(axis) <= len(sizes), f"axis {axis} is out of range for {len(sizes)} dimensions")
    return b.reshape(node[0], [dims.product(sizes[:axis]), dims.product(sizes[axis:])])


@converts("Squeeze")
def squeeze(node: Node, b: Builder) -> Value:
    ones = [axis for axis, size in enumerate(node[0].type.shape) if size == 1]
    return b.squeeze(node[0], node.ints("axes", 1) or ones)


@converts("Unsqueeze")
def unsqueeze(node: Node, b: Builder) -> Value:
    return b.unsqueeze(node[0], node.ints("axes", 1) or ())


@converts("Transpose")
def transpose(node: Node, b: Builder) -> Value:
    return b.transpose(node[0], node.get("perm", range(node[0].type.rank)[::-1]))


@converts("Expand")
def expand(node: Node, b: Builder) -> Value:
    return b(ops.BroadcastTo, node[0], node[1])


@converts("Tile")
def tile(node: Node, b: Builder) -> Value:
    return b(ops.Tile, node[0], node[1])


@converts("Range")
def arange(node: Node, b: Builder) -> Value:
    return b(ops.Range, node[0], node[1], node[2])


@converts("Concat")
def concat(node: Node, b: Builder) -> Value:
    return b.concat(node.values, node.get("axis", 1))


@converts("Split")
def split(node: Node, b: Builder) -> list[Value]:
    x, given = node[0], node.either("split", 1)
    axis = normalize_axis(node.get("axis", 0), x.type.rank)
    whole, count = x.type.shape[axis], node.get("num_outputs", node.output_count)
    if given is None:
        part = dims.ceildiv(whole, count)
        return [b.slice(x, axis, part * i, part * (i + 1)) for i in range(node.output_count)]
    sizes = given if isinstance(given, list) else dims_of(given)
    if sizes is None:
        raise unsupported("sizes computed at run time")
    require_equal(dims.total(sizes), whole, "the parts {} do not add up to {}", sizes, whole)
    ends: list[Dim] = list(accumulate(sizes))
    return [b.slice(x, axis, end - size, end) for size, end in zip(sizes, ends)]


@converts("Slice")
def strided_slice(node: Node, b: Builder) -> Value:
    bounds = (node.either(name, i) for i, name in enumerate(("starts", "ends", "axes", "steps"), 1))
    return b(ops.StridedSliceV2, node[0], *bounds)


@converts("Gather")
def gather(node: Node, b: Builder) -> Value:
    return b(ops.GatherV2, node[0], node[1], node.get("axis", 0), negative_index_support=True)


@converts("Pad")
def pad(node: Node, b: Builder) -> Value:
    x, rank = node[0], node[0].type.rank
    given: Any = node.either("pads", 1) or node.get("paddings")
    pads = b.constant(given, DType.I64) if isinstance(given, list) else given
    named = node.ints("axes", 3)
    axes = tuple(range(rank)) if named is None else normalize_axes(named, rank)
    require(length_of(pads) == 2 * len(axes), f"needs two pads for each of {len(axes)} axes")
    # ONNX lists all the starts and then all the ends; the axes that it leaves out get the added 0.
    order = [
        axes.index(axis) + side * len(axes) if axis in axes else 2 * len(axes)
        for axis in range(rank)
        for side in (0, 1)
    ]
    paddings = b(ops.GatherV2, b.concat([pads, b.constant([0], pads.type.dtype)], 0), order, 0)
    return b(ops.PadV3, x, paddings, node.either("value", 2), mode=node.get("mode", "constant"))
