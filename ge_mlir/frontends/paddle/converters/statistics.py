"""Order statistics, running extremes, counts of equal elements, and special functions."""

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import normalize_axis
from ge_mlir.frontends.layers import arrays, guards, special, statistics, tensors
from ge_mlir.frontends.layers.operands import as_sizes
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.paddle.node import PaddleNode, converts

_SPECIAL = {
    "digamma": special.digamma,
    "erfinv": special.erfinv,
    "lgamma": special.lgamma,
}


@converts(*_SPECIAL)
def special_function(node: PaddleNode, b: Builder) -> Value:
    return _SPECIAL[node.op_type](Term(b, node[0])).to(node[0].type.dtype).value


@converts("copysign")
def copy_sign(node: PaddleNode, b: Builder) -> Value:
    size, sign = abs(Term(b, node[0])), Term(b, node[1])
    if not size.dtype.is_float:
        raise unsupported("integers")
    bits = sign.to(DType.F64).apply(ops.Bitcast, type=DType.I64)  # zeros and NaNs have signs too
    return (-size).where(bits < 0, size).value


@converts("median", "nanmedian")
def median(node: PaddleNode, b: Builder) -> tuple[Value, Value]:
    """In the mode `avg`, the mean of the two middle elements, and the indices of both."""
    shape, skips_nan = node[0].type.shape, node.op_type == "nanmedian"
    every_axis = range(len(shape))
    axes = [normalize_axis(axis, len(shape)) for axis in node.get("axis") or every_axis]
    others = [axis for axis in every_axis if axis not in axes]
    outer, length = [shape[axis] for axis in others], dims.product(shape[axis] for axis in axes)
    rows = Term(b, node[0]).transpose([*others, *axes]).reshape([*outer, length])
    if node.get("keepdim", False):
        outer = [1 if axis in axes else size for axis, size in enumerate(shape)]
    count, ranks = statistics.count_numbers(rows, -1), statistics.median_rank(rows, -1, skips_nan)
    is_mean = node.get("mode", "avg") == "avg"
    if is_mean:
        upper = count // 2 if skips_nan else (count // 2).maximum(ranks)
        ranks = ranks.like(b.concat([ranks.value, upper.value], -1))
    values, indices = map(rows.like, statistics.ranked(b, rows.value, -1, ranks))
    indices = indices.to(DType.I64).where(count > 0, -1) if skips_nan else indices.to(DType.I64)
    if not is_mean:
        return values.reshape(outer).value, indices.reshape(outer).value
    low, high = map(rows.like, tensors.unstack(b, values.value, -1))
    mean = low.where(low.equals(high), (low + high) / 2)
    return mean.reshape(outer).value, indices.reshape([*outer, 2]).value


@converts("mode")
def mode(node: PaddleNode, b: Builder) -> tuple[Value, Value]:
    axis = node.get("axis")
    found = statistics.mode(b, node[0], axis)
    values, indices = found if node.get("keepdim", False) else (b.squeeze(v, [axis]) for v in found)
    return values, b.cast(indices, DType.I64)


@converts("multinomial")
def multinomial(node: PaddleNode, b: Builder) -> Value:
    weights, (count,) = Term(b, node[0]).to(DType.F64), as_sizes(b, node[1])
    guards.holds(weights >= 0, "a probability must not be negative")
    is_repeating = node.get("replacement", False)
    possible = (weights > 0).to(DType.I64).reduce(ops.ReduceSum, [-1])
    guards.holds(possible >= (1 if is_repeating else count), "too few probabilities are above 0")
    shape = [*weights.shape[:-1], count] if is_repeating else list(weights.shape)
    draws = Term(b, arrays.random(b, True, shape, DType.F64))
    if is_repeating:
        return statistics.drawn_classes(weights, draws).to(DType.I64).value
    # Each class waits for an exponential time at its own rate, and the earliest are drawn.
    waits = -(1 - draws).apply(ops.Log) / weights
    return b.cast(b.results(ops.TopKV2, waits.value, count, largest=False)[1], DType.I64)


@converts("cummax", "cummin")
def running_extreme(node: PaddleNode, b: Builder) -> tuple[Value, Value]:
    op = ops.CumulativeMax if node.op_type == "cummax" else ops.CumulativeMin
    values, indices = statistics.running_extreme(b, op, node[0], node.get("axis"))
    return values, b.cast(indices, node.dtype(DType.I64))


@converts("logcumsumexp")
def running_log_sum_exp(node: PaddleNode, b: Builder) -> Value:
    flags = {name: node.get(name, False) for name in ("exclusive", "reverse")}
    x = b.reshape(node[0], [node[0].type.size]) if node.get("flatten", False) else node[0]
    return statistics.running_log_sum_exp(b, x, node.get("axis"), **flags)


@converts("bincount")
def bincount(node: PaddleNode, b: Builder) -> Value:
    weights = node.optional(1)
    if weights is not None and weights.type.dtype is not DType.F32:
        weights = b.cast(weights, DType.F64)
    return statistics.bincount(b, node[0], weights, as_sizes(b, node[2])[0])


@converts("unique", "unique_consecutive")
def unique(node: PaddleNode, b: Builder) -> tuple[Value, ...]:
    axes = node.get("axis")
    x, axis = (node[0], axes[0]) if axes else (b.reshape(node[0], [node[0].type.size]), 0)
    if node.op_type == "unique":
        values, *indices = statistics.unique(b, x, axis)
    else:
        values, _, *indices = statistics.unique_consecutive(b, x, axis)
    return values, *(b.cast(each, node.dtype(DType.I64)) for each in indices)
