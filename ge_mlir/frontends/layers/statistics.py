"""Order statistics, running extremes and counts of equal elements.

Sorting is stable and puts NaN last, which decides the index that comes with a value.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import AscendOp, Builder, Value, ops
from ge_mlir.frontends.layers import arrays, control, guards, special, tensors
from ge_mlir.frontends.layers.terms import Term, count_to


def _positions(x: Term, axis: int) -> Term:
    return x.like(tensors.iota(x.b, x.shape, axis))


def _at(x: Term, places: Term, axis: int) -> Term:
    return x.apply(ops.GatherElements, places, dim=axis)


def _sorted(x: Term, axis: int) -> list[Term]:
    return [x.like(result) for result in arrays.sort(x.b, x.value, axis, descending=False)]


def _previous(x: Term, axis: int) -> Term:
    """The first element stands for the one before it."""
    return x.take((count_to(x.b, x.shape[axis]) - 1).maximum(0), axis)


def _differs_from_previous(x: Term, axis: int) -> Term:
    return x.apply(ops.NotEqual, _previous(x, axis))


def count_numbers(x: Term, axis: int) -> Term:
    """How many elements along `axis` are not NaN. The axis stays, with a size of 1."""
    return x.equals(x).to(DType.I64).reduce(ops.ReduceSum, [axis], keep=True)


def ranked(b: Builder, x: Value, axis: int, ranks: Term) -> list[Value]:
    """The elements that sorting would put at `ranks` along `axis`, and their indices."""
    return [_at(result, ranks, axis).value for result in _sorted(Term(b, x), axis)]


def kth_smallest(b: Builder, x: Value, k: Dim, axis: int) -> list[Value]:
    """The value and its index, with `axis` kept. `k` counts from 1."""
    guards.size_at_most(b, 1, k, "k must be at least 1")
    smallest = b.results(ops.TopKV2, x, k, dim=axis, largest=False)
    return [b.slice(result, axis, k - 1, k) for result in smallest]


def median_rank(x: Term, axis: int, skips_nan: bool) -> Term:
    """The rank of the lower median or, unless `skips_nan`, of the first NaN if there is one."""
    count = count_numbers(x, axis)
    middle = (count - 1).maximum(0) // 2
    return middle if skips_nan else middle.where(count.equals(x.shape[axis]), count)


def median_of_all(b: Builder, x: Value, skips_nan: bool) -> Value:
    """The lower median, which is NaN for no elements."""
    flat, dtype = Term(b, x).reshape([x.type.size]), x.type.dtype
    beyond = b.full([1], math.nan if dtype.is_float else dtype.limits[1], dtype)
    return ranked(b, b.concat([flat.value, beyond], 0), 0, median_rank(flat, 0, skips_nan))[0]


def mode(b: Builder, x: Value, axis: int) -> list[Value]:
    """The smallest of the most frequent values and its last index, with `axis` kept."""
    values, indices = _sorted(Term(b, x), axis)
    positions = _positions(values, axis)
    starts = positions.where(_differs_from_previous(values, axis), 0)
    repeats = positions - starts.like(b(ops.CumulativeMax, starts.value, axis))
    best = values.like(b(ops.ArgMaxV2, repeats.value, axis)).unsqueeze(axis)
    return [_at(values, best, axis).value, _at(indices, best, axis).value]


def running_extreme(b: Builder, op: type[AscendOp], x: Value, axis: int) -> list[Value]:
    """The values of `CumulativeMax` or `CumulativeMin`, and the last index at which each stood."""
    row = Term(b, x)
    is_record = row.equals(b(op, x, axis)) | row.apply(ops.NotEqual, row)
    indices = b(ops.CumulativeMax, _positions(row, axis).where(is_record, 0).value, axis)
    return [_at(row, row.like(indices), axis).value, indices]


def running_log_sum_exp(
    b: Builder, x: Value, axis: int, exclusive: bool = False, reverse: bool = False
) -> Value:
    if reverse:
        sums = running_log_sum_exp(b, tensors.flip(b, x, [axis]), axis, exclusive)
        return tensors.flip(b, sums, [axis])
    if exclusive:
        row = Term(b, x)
        x = _previous(row, axis).where(_positions(row, axis) > 0, -math.inf).value
    return _log_sums_by_doubling(b, x, axis)


def _log_sums_by_doubling(b: Builder, x: Value, axis: int) -> Value:
    """Each turn doubles the span that an element has summed.

    One shift for a whole row, as in `logsumexp`, would let a late element wipe out early ones.
    """
    row, size = Term(b, x).widened(), x.type.shape[axis]

    def is_unfinished(values: Sequence[Value]) -> Value:
        return (Term(b, values[0]) < size).value

    def double(values: Sequence[Value]) -> list[Value]:
        span, sums = (Term(b, value) for value in values)
        earlier = sums.take((count_to(b, size) - span).maximum(0), axis)
        joined = special.log_add_exp(sums, earlier).where(_positions(row, axis) >= span, sums)
        return [(span * 2).value, joined.value]

    sums = control.loop(b, [b.constant(1, DType.I64), row.value], is_unfinished, double)[1]
    return b.cast(sums, x.type.dtype)


class Groups(NamedTuple):
    """Groups of equal slices. A NaN equals nothing, and so is a group of its own."""

    values: Value
    firsts: Value
    """Where each group first appears."""
    inverse: Value
    """The group of each slice."""
    counts: Value


def _rows(b: Builder, x: Value, axis: int) -> Term:
    moved = Term(b, tensors.move_axis(b, x, axis, 0))
    return moved.reshape([moved.shape[0], dims.product(moved.shape[1:])])


def unique_consecutive(b: Builder, x: Value, axis: int) -> Groups:
    """The runs of equal slices along `axis`."""
    size = x.type.shape[axis]
    differs = _differs_from_previous(_rows(b, x, axis), 0).reduce(ops.ReduceAny, [1])
    is_first = differs | count_to(b, size).equals(0)
    firsts = Term(b, b.squeeze(b(ops.NonZero, is_first.value), [1]))
    inverse = Term(b, b(ops.Cumsum, is_first.to(DType.I64).value, 0)) - 1
    bounds = Term(b, b.concat([firsts.value, b.constant([size], DType.I64)], 0))
    counts = bounds.take(count_to(b, firsts.shape[0]) + 1, 0) - firsts
    return Groups(Term(b, x).take(firsts, axis).value, firsts.value, inverse.value, counts.value)


def unique(b: Builder, x: Value, axis: int) -> Groups:
    """The distinct slices along `axis`, in ascending order."""
    keys = x if x.type.rank == 1 else b.results(ops.Unique, _rows(b, x, axis).value)[2]
    order = _sorted(Term(b, keys), 0)[1].to(DType.I64)
    runs = unique_consecutive(b, Term(b, x).take(order, axis).value, axis)
    inverse = b(ops.ScatterElements, runs.inverse, order.value, runs.inverse)
    return runs._replace(firsts=order.take(Term(b, runs.firsts), 0).value, inverse=inverse)


def unique_as_they_come(b: Builder, vector: Value) -> Groups:
    """The distinct elements, in the order of their first appearance."""
    x, keys = Term(b, vector), vector
    if x.dtype.is_float:  # no NaN equals another, so each goes by its place
        is_number, wide = x.equals(x), x.to(DType.F64)
        places = wide.like(-1).where(is_number, count_to(b, x.shape[0], DType.F64))
        keys = tensors.stack(b, [wide.where(is_number, 0).value, places.value], 1)
    _, firsts, inverse, counts = b.results(ops.Unique, keys, sorted=False)
    return Groups(b(ops.GatherV2, vector, firsts, 0), firsts, inverse, counts)


def bincount(b: Builder, x: Value, weights: Value | None, least_bins: Dim) -> Value:
    """How often each number from 0 on is in the vector `x`, or the sum of its weights."""
    guards.not_negative(b, x, "a number to count")
    numbers = Term(b, x).to(DType.I64).maximum(0)
    needs = b.concat([(numbers + 1).value, b.constant([least_bins], DType.I64)], 0)
    (bins,) = tensors.sizes_in(b, b(ops.ReduceMax, needs, [0]))
    if weights is None:
        weights = b.full(x.type.shape, 1, DType.I64)
    zeros = b.full([bins], 0, weights.type.dtype)
    return b(ops.ScatterElements, zeros, numbers.value, weights, reduction="add")


def drawn_classes(weights: Term, draws: Term) -> Term:
    """The class that each uniform number in a row of `draws` picks from that row of `weights`."""
    b, classes = weights.b, weights.shape[-1]
    ends = Term(b, b(ops.Cumsum, weights.to(DType.F64).value, -1))
    total = b.slice(ends.value, -1, classes - 1, classes)
    # A draw is below 1, so it never picks a class without weight at the end of a row.
    picks = (ends / total).apply(ops.SearchSorted, draws.to(DType.F64), right=True)
    return picks.minimum(classes - 1)
