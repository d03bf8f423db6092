"""The array functions that frameworks have in common with NumPy."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import AscendOp, Builder, Value, ops
from ge_mlir.dialects.ascend.base import known_sizes
from ge_mlir.dialects.ascend.rules import dims_of, length_of, normalize_axis
from ge_mlir.frontends.layers import assumed, guards, tensors
from ge_mlir.frontends.layers.layouts import pairs
from ge_mlir.frontends.layers.operands import as_scalar, as_sizes, as_tensor
from ge_mlir.frontends.layers.picking import coordinates
from ge_mlir.frontends.layers.terms import Term, count_to

_PAD_MODES = {"replicate": "edge", "circular": "wrap"}


def reduce(b: Builder, op: type[AscendOp], x: Value, axes: Sequence[int], keep: bool) -> Value:
    """Without axes, over all of them."""
    if op in (ops.ReduceAll, ops.ReduceAny):
        x = b.cast(x, DType.BOOL)
    return b(op, x, list(axes if axes and x.type.rank else range(x.type.rank)), keep_dims=keep)


def arg_extreme(
    b: Builder, op: type[AscendOp], x: Value, axis: int | None, keep: bool, dtype: DType
) -> Value:
    """Without an axis, the place in the flattened tensor."""
    if axis is None:
        index = b(op, b.reshape(x, [x.type.size]), 0, dtype=dtype)
        return b.reshape(index, [1] * x.type.rank) if keep else index
    index = b(op, x, axis, dtype=dtype)
    return b.unsqueeze(index, [axis]) if keep else index


def norm(b: Builder, x: Value, order: float, axes: Sequence[int], keep: bool) -> Value:
    sizes = abs(Term(b, x).widened())
    if math.isinf(order):
        return reduce(b, ops.ReduceMax if order > 0 else ops.ReduceMin, b(ops.Abs, x), axes, keep)
    powers = (sizes > 0).to(sizes.dtype) if order == 0 else sizes.apply(ops.Pow, order)
    total = reduce(b, ops.ReduceSum, powers.value, axes, keep)
    return b.cast(b(ops.Pow, total, 1 / order) if order else total, x.type.dtype)


def log_sum_exp(b: Builder, x: Value, axes: Sequence[int], keep: bool) -> Value:
    largest = Term(b, reduce(b, ops.ReduceMax, x, axes, True))
    shift = largest.where(abs(largest) < math.inf, 0).value
    total = reduce(b, ops.ReduceSum, b(ops.Exp, b(ops.Sub, x, shift)), axes, keep)
    return b(ops.Add, b(ops.Log, total), b.reshape(shift, total.type.shape))


def variance(b: Builder, x: Value, axes: Sequence[int], correction: int, keep: bool) -> Value:
    squares = b(ops.SquaredDifference, x, reduce(b, ops.ReduceMean, x, axes, True))
    count = dims.product(x.type.shape[axis] for axis in axes or range(x.type.rank))
    return (Term(b, reduce(b, ops.ReduceSum, squares, axes, keep)) / (count - correction)).value


def sort(b: Builder, x: Value, axis: int, descending: bool) -> list[Value]:
    return b.results(ops.TopKV2, x, x.type.shape[axis], dim=axis, largest=descending)


def full(b: Builder, shape: Any, value: Any, dtype: DType) -> Value:
    return b(ops.BroadcastTo, as_scalar(b, value, dtype), list(as_sizes(b, shape)))


def arange(b: Builder, bounds: Sequence[Any], dtype: DType) -> Value:
    wide = dtype if dtype.is_float else DType.I64
    start, end, step = (as_scalar(b, bound, wide) for bound in bounds)
    return b.cast(b(ops.Range, start, end, step), dtype)


def linspace(b: Builder, start: Any, stop: Any, count: Dim, dtype: DType) -> Value:
    first, last = (Term(b, as_scalar(b, bound, DType.F64)) for bound in (start, stop))
    steps = count_to(b, count, DType.F64) / dims.maximum(count - 1, 1)
    return (first + (last - first) * steps).to(dtype).value


def eye(b: Builder, rows: Dim, columns: Dim, dtype: DType) -> Value:
    return count_to(b, rows).unsqueeze(1).equals(count_to(b, columns)).to(dtype).value


def expand(b: Builder, x: Value, shape: Any) -> Value:
    """A size of -1 keeps the one that `x` has."""
    return b(ops.BroadcastTo, x, [1 if size == -1 else size for size in as_sizes(b, shape)])


def tile(b: Builder, x: Value, multiples: Any) -> Value:
    """`x` and `multiples` are lined up at their ends."""
    times = as_sizes(b, multiples)
    x = b.unsqueeze(x, range(len(times) - x.type.rank))
    return b(ops.Tile, x, [*[1] * (x.type.rank - len(times)), *times])


def reshape(b: Builder, x: Value, shape: Any, allowzero: bool = True) -> Value:
    """Sizes that are known stay so, even beside some that only a run can tell."""
    target = as_tensor(b, shape, DType.I64)
    y = assumed.reshape(b, x, b.reshape(target, [length_of(target)]), allowzero)
    if known_sizes(target) is not None or not isinstance(shape, list | tuple):
        return y
    stated: list[Dim] = []
    for item in shape:
        part = as_tensor(b, item, DType.I64)
        stated += dims_of(part) or [-1] * length_of(part)
    least = 0 if allowzero else 1  # a smaller entry is no size
    sizes = zip(stated, y.type.shape)
    return b.reshape(y, [own if dims.provably_le(least, own) else found for own, found in sizes])


def repeat(b: Builder, x: Value, times: Dim, axis: int) -> Value:
    """Each slice along `axis`, `times` times in a row."""
    return Term(b, x).take(count_to(b, x.type.shape[axis] * times) // times, axis).value


def repeat_each(b: Builder, x: Value, times: Value, axis: int) -> Value:
    """Slice `i` along `axis`, `times[i]` times in a row."""
    guards.not_negative(b, times, "a number of repeats")
    counts = b(ops.BroadcastTo, Term(b, times).to(DType.I64).maximum(0).value, [x.type.shape[axis]])
    places = count_to(b, as_sizes(b, b(ops.ReduceSum, counts, [0]))[0])
    sources = b(ops.SearchSorted, b(ops.Cumsum, counts, 0), places.value, right=True)
    return b(ops.GatherV2, x, sources, axis)


def diagonal(b: Builder, x: Value, offset: int = 0, first: int = -2, second: int = -1) -> Value:
    """That of the axes `first` and `second`, which becomes the last axis."""
    axes = [normalize_axis(axis, x.type.rank) for axis in (first, second)]
    x = b.transpose(x, [*(axis for axis in range(x.type.rank) if axis not in axes), *axes])
    (*batch, rows, columns), top, left = x.type.shape, max(-offset, 0), max(offset, 0)
    length = dims.maximum(dims.minimum(rows - top, columns - left), 0)
    places = count_to(b, length) * (columns + 1) + (top * columns + left)
    return Term(b, x).reshape([*batch, rows * columns]).take(places, -1).value


def diagonal_matrix(b: Builder, x: Value, offset: int = 0, padding: Any = 0) -> Value:
    """Square matrices, whose diagonal `offset` places right of the main is the last axis of `x`."""
    rows = tensors.pad(b, x, {-1: (max(-offset, 0), max(offset, 0))})
    places = count_to(b, rows.type.shape[-1])
    is_diagonal = (places - places.unsqueeze(1)).equals(offset)
    return Term(b, rows).unsqueeze(-1).where(is_diagonal, padding).value


def random(b: Builder, is_uniform: bool, shape: Any, dtype: DType, *seeds: int) -> Value:
    """From 0 to 1, or standard normal. The seeds do not give any framework's own numbers."""
    seed = sum(part * 1_000_003**place for place, part in enumerate(reversed(seeds))) % 2**31
    op = ops.RandomUniform if is_uniform else ops.RandomStandardNormal
    return b(op, shape, dtype=dtype, seed=seed)


def lerp(b: Builder, start: Value, end: Value, weight: Value) -> Value:
    return ((Term(b, end) - start) * weight + start).value


def is_close(b: Builder, x: Value, y: Value, rtol: float, atol: float, equal_nan: bool) -> Value:
    """With `rtol`, any number is close to an infinite `y`."""
    first, second = Term(b, x), Term(b, y)
    close = (abs(first - second) <= abs(second) * rtol + atol) | first.equals(second)
    if equal_nan:
        close |= first.apply(ops.IsNan) & second.apply(ops.IsNan)
    return close.value


def meshgrid(b: Builder, vectors: Sequence[Value]) -> list[Value]:
    shape = [vector.type.size for vector in vectors]
    spread = (tensors.along(Term(b, v), axis, len(shape)) for axis, v in enumerate(vectors))
    return [b(ops.BroadcastTo, term.value, shape) for term in spread]


def pad_from_last(b: Builder, x: Value, margins: Any, mode: str, value: Any = None) -> Value:
    """`margins` has what goes before and after the last axis, then the one before it, and so on."""
    by_axis = {-1 - place: pair for place, pair in enumerate(pairs(as_sizes(b, margins)))}
    fill = None if value is None or mode != "constant" else as_scalar(b, value, x.type.dtype)
    return tensors.pad(b, x, by_axis, fill, _PAD_MODES.get(mode, mode))


def put(b: Builder, x: Value, indices: Sequence[Value], values: Value, adds: bool) -> Value:
    """`x[indices] = values`, for an integer tensor for each leading axis, or for one mask."""
    if indices[0].type.dtype is DType.BOOL:
        places = b(ops.NonZero, indices[0])
    else:
        places = coordinates(b, indices)
    *picked, depth = places.type.shape
    updates = b(ops.BroadcastTo, values, [*picked, *x.type.shape[dims.evaluate(depth, {}) :]])
    return b(ops.ScatterNdUpdate, x, places, updates, reduction="add" if adds else "none")


def assign_to_view(b: Builder, x: Value, view: Callable[[Value], Value], values: Value) -> Value:
    """`view(x)[...] = values`, where `view` only picks elements."""
    places = view(count_to(b, x.type.size).reshape(x.type.shape).value)
    extra = range(values.type.rank - places.type.rank)
    flat = put(b, b.reshape(x, [x.type.size]), [places], b.squeeze(values, extra), adds=False)
    return b.reshape(flat, x.type.shape)
