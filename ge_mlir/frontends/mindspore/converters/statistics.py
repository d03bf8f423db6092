"""Order statistics, running extremes, counts of equal elements, and special functions."""

from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.frontends.layers import arrays, guards, picking, special, statistics
from ge_mlir.frontends.layers.operands import as_sizes, promoted
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.mindspore.node import MindNode, converts

_SPECIAL = {"Digamma": special.digamma, "Erfinv": special.erfinv, "Lgamma": special.lgamma}


@converts(*_SPECIAL)
def special_function(node: MindNode, b: Builder) -> Value:
    x = Term(b, node[0])
    return _SPECIAL[node.op_type](x).to(x.dtype if x.dtype.is_float else DType.F32).value


@converts("Hypot")
def hypot(node: MindNode, b: Builder) -> Value:
    x, y = (Term(b, value) for value in promoted(b, node.tensors))
    return special.hypot(x, y).to(x.dtype).value


@converts("Cummax", "Cummin", "CumminExt")
def running_extreme(node: MindNode, b: Builder) -> list[Value]:
    op = ops.CumulativeMax if node.op_type == "Cummax" else ops.CumulativeMin
    values, indices = statistics.running_extreme(b, op, node[0], node.arg(1, "axis"))
    return [values, b.cast(indices, DType.I32 if node.op_type == "Cummin" else DType.I64)]


@converts("CumulativeLogsumexp")
def running_log_sum_exp(node: MindNode, b: Builder) -> Value:
    flags = {name: node.get(name, False) for name in ("exclusive", "reverse")}
    return statistics.running_log_sum_exp(b, node[0], node.number(1), **flags)


def _picked(b: Builder, found: list[Value], axis: int, keep: bool) -> list[Value]:
    """`found` is a value and its index, with `axis` kept."""
    values, indices = (each if keep else b.squeeze(each, [axis]) for each in found)
    return [values, b.cast(indices, DType.I64)]


@converts("Median", "MedianDim", "MedianExt")
def median(node: MindNode, b: Builder) -> Value | list[Value]:
    x, skips_nan = node[0], node.get("ignore_nan", False)
    if node.op_type == "MedianExt" or node.get("global_median", False):
        value = b.reshape(statistics.median_of_all(b, x, skips_nan), [])
        return value if node.op_type == "MedianExt" else [value, b.constant(0, DType.I64)]
    axis = node.arg(1, "axis", 0)
    found = statistics.ranked(b, x, axis, statistics.median_rank(Term(b, x), axis, skips_nan))
    return _picked(b, found, axis, node.arg(2, "keep_dims", False))


@converts("Kthvalue")
def kth_smallest(node: MindNode, b: Builder) -> list[Value]:
    (k,), axis = as_sizes(b, node[1]), node.optional(2, -1)
    return _picked(b, statistics.kth_smallest(b, node[0], k, axis), axis, node.optional(3, False))


@converts("Unique")
def unique_as_they_come(node: MindNode, b: Builder) -> list[Value]:
    groups = statistics.unique_as_they_come(b, node[0])
    is_wide = node[0].type.dtype is DType.I64
    return [groups.values, b.cast(groups.inverse, DType.I64 if is_wide else DType.I32)]


@converts("Unique2", "UniqueDim", "UniqueConsecutive")
def unique(node: MindNode, b: Builder) -> list[Value]:
    x, axis = node[0], None if node.op_type == "Unique2" else node.optional(3)
    group = statistics.unique_consecutive if "Consecutive" in node.op_type else statistics.unique
    if axis is not None:
        values, _, inverse, counts = group(b, x, axis)
        return [values, inverse, counts]
    values, _, inverse, counts = group(b, picking.flatten(b, x, 0), 0)
    return [values, b.reshape(inverse, x.type.shape), counts]


@converts("Multinomial")
def multinomial(node: MindNode, b: Builder) -> Value:
    """With replacement. The weights need not add up to 1."""
    weights, seeds = Term(b, node[0]), (node.get("seed", 0), node.get("seed2", 0))
    guards.holds(weights >= 0, "a probability must not be negative")
    shape = [*weights.shape[:-1], *as_sizes(b, node[1])]
    draws = Term(b, arrays.random(b, True, shape, DType.F64, *seeds))
    return statistics.drawn_classes(weights, draws).to(node.dtype(2, DType.I32)).value
