"""Slices, gathers and scatters."""

from typing import Any

import ml_dtypes
import numpy as np

from ge_mlir.core.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import dims_of, normalize_axis
from ge_mlir.frontends.layers import strided, tensors
from ge_mlir.frontends.layers.terms import Term, count_to
from ge_mlir.frontends.tensorflow.node import Node, converts
from ge_mlir.frontends.tensorflow.writes import SCATTERS

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
_SEGMENTS = {"Sum": "add", "Prod": "mul", "Max": "max", "Min": "min"}


def _sliced(node: Node, b: Builder, x: Value) -> Value:
    masks = strided.Masks(*(node.get(name, 0) for name in _MASKS))
    return strided.strided_slice(b, x, node[1], node[2], node[3], masks)


@converts("StridedSlice")
def strided_slice(node: Node, b: Builder) -> Value:
    return _sliced(node, b, node[0])


@converts("TensorStridedSliceUpdate")
def update_slice(node: Node, b: Builder) -> Value:
    shape, size = node[0].type.shape, node[0].type.size
    places = _sliced(node, b, b.reshape(tensors.iota(b, [size], 0), shape))
    updates = b.reshape(b(ops.BroadcastTo, node[4], list(places.type.shape)), [places.type.size])
    places = b.reshape(places, [places.type.size, 1])
    return b.reshape(b(ops.ScatterNdUpdate, b.reshape(node[0], [size]), places, updates), shape)


@converts("Slice")
def slice_(node: Node, b: Builder) -> Value:
    x: Value = node[0]
    sizes = dims_of(node[2])
    if sizes is None or dims_of(node[1]) is not None:
        return strided.window_slice(b, x, node[1], node[2])
    # Only the offsets vary, so the result can keep a known shape.
    for axis, size in enumerate(sizes):
        offset = b(ops.GatherV2, b.cast(node[1], DType.I64), axis, 0)
        if size == -1:
            x = b(ops.StridedSliceV2, x, b.reshape(offset, [1]), [x.type.shape[axis]], [axis])
        elif size != x.type.shape[axis]:
            x = b(ops.GatherV2, x, b(ops.Add, tensors.iota(b, [size], 0), offset), axis)
    return x


def gathered(b: Builder, x: Value, indices: Value, axis: int, batch_rank: int) -> Value:
    """Along the first `batch_rank` axes, each slice of `x` has indices of its own."""
    axis, batch = (
        normalize_axis(axis, x.type.rank),
        batch_rank + indices.type.rank * (batch_rank < 0),
    )
    if not batch:
        return b(ops.GatherV2, x, indices, axis)
    between, after = range(batch, axis), range(axis + 1, x.type.rank)
    x = b.transpose(x, [*range(batch), axis, *between, *after])
    y = b(ops.GatherNd, x, b.unsqueeze(indices, [-1]), batch_dims=batch)
    picked, end = indices.type.rank, indices.type.rank + len(between)
    order = [*range(batch), *range(picked, end), *range(batch, picked), *range(end, y.type.rank)]
    return b.transpose(y, order)


@converts("Gather", "GatherV2")
def gather(node: Node, b: Builder) -> Value:
    (axis,) = node.ints(2) if node.op_type == "GatherV2" else (0,)
    return gathered(b, node[0], node[1], axis, node.get("batch_dims", 0))


@converts("GatherNd")
def gather_nd(node: Node, b: Builder) -> Value:
    return b(ops.GatherNd, node[0], node[1])


def scattered(b: Builder, op_type: str, x: Value, indices: Value, updates: Value) -> Value:
    how = next(ending for ending in SCATTERS if op_type.endswith(ending))
    if how == "Sub":
        updates = b(ops.Neg, updates)
    if not updates.type.rank:
        updates = b(ops.BroadcastTo, updates, list(b(ops.GatherNd, x, indices).type.shape))
    return b(ops.ScatterNdUpdate, x, indices, updates, reduction=SCATTERS[how])


@converts(*(f"TensorScatter{how}" for how in SCATTERS))
def scatter(node: Node, b: Builder) -> Value:
    return scattered(b, node.op_type, node[0], node[1], node[2])


@converts("ScatterNd")
def scatter_into_zeros(node: Node, b: Builder) -> Value:
    zeros = b.full(tensors.sizes_in(b, node[2]), 0, node[1].type.dtype)
    return scattered(b, "Add", zeros, node[0], node[1])


@converts(*(f"UnsortedSegment{how}" for how in _SEGMENTS))
def segments(node: Node, b: Builder) -> Value:
    """A negative segment is dropped, by way of a spare one."""
    x, ids, (count,) = node[0], Term(b, node[1]), tensors.sizes_in(b, node[2])
    combine, dtype = _SEGMENTS[node.op_type.removeprefix("UnsortedSegment")], x.type.dtype
    limits = (ml_dtypes.finfo if dtype.is_float else np.iinfo)(dtype.numpy)
    start: Any = {"add": 0, "mul": 1, "max": limits.min, "min": limits.max}[combine]
    empty = b.full([count + 1, *x.type.shape[len(ids.shape) :]], start, dtype)
    places = ids.where(ids >= 0, count).unsqueeze(-1).value
    return b.slice(b(ops.ScatterNdUpdate, empty, places, x, reduction=combine), 0, 0, count)


@converts("Where")
def where(node: Node, b: Builder) -> Value:
    return b(ops.NonZero, node[0])


@converts("ReverseSequence")
def reverse_sequence(node: Node, b: Builder) -> Value:
    x, shape = node[0], node[0].type.shape
    time, batch = (normalize_axis(node.get(n, 0), len(shape)) for n in ("seq_dim", "batch_dim"))
    steps = Term(b, tensors.iota(b, shape, time))
    lengths = tensors.along(Term(b, node[1]).to(DType.I64), batch, len(shape))
    places = (lengths - 1 - steps).where(steps < lengths, steps).value
    return b(ops.GatherElements, x, b(ops.BroadcastTo, places, list(shape)), dim=time)


@converts("Roll")
def roll(node: Node, b: Builder) -> Value:
    x, shifts = Term(b, node[0]), Term(b, node[1]).to(DType.I64).reshape([node[1].type.size])
    for position, axis in enumerate(node.ints(2)):
        size = x.shape[normalize_axis(axis, len(x.shape))]
        x = x.take((count_to(b, size) - shifts.take(shifts.like(position), 0)) % size, axis)
    return x.value
