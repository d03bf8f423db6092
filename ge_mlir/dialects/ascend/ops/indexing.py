"""Ops that cut, join, pad and pick from tensors."""

from typing import NamedTuple

import numpy as np

from ge_mlir.core.types import dims
from ge_mlir.core.types.checks import Misfit, require_at_most, require_equal
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import Array
from ge_mlir.core.types.formats import Format
from ge_mlir.dialects.ascend import formula
from ge_mlir.dialects.ascend.base import (
    AscendOp,
    NotNative,
    Reader,
    TensorType,
    ascend_op,
    operand,
    optional_operand,
    optional_parameter,
    parameter,
    unknown,
    unknown_shape,
    variadic_operand,
)
from ge_mlir.dialects.ascend.formula import ZERO, Index, Position, Scalar, index_value
from ge_mlir.dialects.ascend.rules import (
    common_dtype,
    constant_axis,
    dims_of,
    ints_of,
    length_of,
    normalize_axes,
    require,
    require_rank,
)
from ge_mlir.dialects.support.fields import Attr
from ge_mlir.dialects.support.kinds import BOOL, Choice

# Exporters write the limits of int32 or int64 for "to the end".
_FAR = 2**31 - 1
# Bounds that are sizes themselves can still double a size's text. A run-time symbol ends that.
_MAX_LENGTH_CHARACTERS = 1000


class Cut(NamedTuple):
    start: Dim
    step: int
    length: Dim


def _from_start(bound: Dim, size: Dim) -> Dim:
    """A bound as a place, which may lie outside the axis."""
    if isinstance(bound, int) and abs(bound) >= _FAR:
        return size if bound > 0 else -1
    if dims.provably_le(0, bound):
        return bound
    # The clamp is 1 for a negative bound, which counts from the end, and 0 otherwise.
    return bound + size * dims.minimum(dims.maximum(-bound, 0), 1)


def cut(size: Dim, begin: Dim, end: Dim, step: int) -> Cut:
    """What the Python slice `begin:end:step` takes from an axis."""
    require(step != 0, "a stride must not be 0")
    first, last = _from_start(begin, size), _from_start(end, size)
    low, high = (0, size) if step > 0 else (-1, size - 1)
    start = dims.minimum(dims.maximum(first, low), high)
    # In this form `size` mostly appears once, so a chain of slices does not double it each time.
    lower, upper = (first, last) if step > 0 else (last, first)
    distance = dims.minimum(upper - lower, upper - low, high - lower, size)
    taken = size if distance == size else dims.maximum(distance, 0)
    return Cut(start, step, dims.ceildiv(taken, abs(step)))


@ascend_op
class StridedSliceV2(AscendOp):
    """`x[begin:end:strides]` along each of `axes`, as in Python."""

    formats = (Format.ND, Format.NC1HWC0)
    fusion = "view"
    moves_elements = True
    x = operand()
    begin = parameter()
    end = parameter()
    axes = optional_parameter()
    strides = optional_parameter()

    def _axes(self) -> tuple[int, ...] | None:
        axes = range(length_of(self.begin)) if self.axes is None else ints_of(self.axes)
        return None if axes is None else normalize_axes(axes, self.x.type.rank)

    def cuts(self) -> list[Cut] | None:
        """What is taken from each axis, if that is known."""
        shape, axes = self.x.type.shape, self._axes()
        begin, end = dims_of(self.begin), dims_of(self.end)
        steps = (1,) * length_of(self.begin) if self.strides is None else ints_of(self.strides)
        if axes is None or begin is None or end is None or steps is None:
            return None
        cuts = [Cut(0, 1, size) for size in shape]
        for axis, *bounds, step in zip(axes, begin, end, steps):
            cuts[axis] = cut(shape[axis], bounds[0], bounds[1], step)
            if len(str(cuts[axis].length)) > _MAX_LENGTH_CHARACTERS + len(str(shape[axis])):
                return None
        return cuts

    def infer(self) -> TensorType:
        lengths = {length_of(value) for value in self.tensors[1:]}
        require(len(lengths) == 1, "begin, end, axes and strides differ in length")
        x, axes = self.x.type, self._axes()
        if (cuts := self.cuts()) is not None:
            return x.having(tuple(cut.length for cut in cuts))
        sizes = enumerate(x.shape)
        return x.having(tuple(unknown(a) if axes is None or a in axes else s for a, s in sizes))

    def compute(
        self, x: Array, begin: Array, end: Array, axes: Array | None, strides: Array | None
    ) -> Array:
        slices = [slice(None)] * x.ndim
        for i, axis in enumerate(
            normalize_axes(range(begin.size) if axes is None else axes.flat, x.ndim)
        ):
            step = 1 if strides is None else int(strides.flat[i])
            slices[axis] = slice(int(begin.flat[i]), int(end.flat[i]), step)
        return x[tuple(slices)] if slices else x

    def element(self, position: Position, read: Reader) -> Scalar:
        if (cuts := self.cuts()) is None:
            raise NotNative("its bounds are not known")
        return read(self.x, tuple(i * cut.step + cut.start for i, cut in zip(position, cuts)))


@ascend_op
class ConcatV2(AscendOp):
    """The operands, joined along one axis."""

    formats = (Format.ND, Format.NC1HWC0)
    moves_elements = True
    x = variadic_operand()
    concat_dim = parameter()

    @property
    def axis(self) -> int:
        return constant_axis(self.concat_dim, self.x[0].type.rank)

    def infer(self) -> TensorType:
        require(self.x, "needs an operand")
        common_dtype(*self.x)
        first, axis = self.x[0].type, self.axis
        shapes = [require_rank(value, first.rank, "each operand") for value in self.x]
        result: list[Dim] = []
        for place, sizes in enumerate(zip(*shapes)):
            result.append(dims.total(sizes) if place == axis else min(sizes, key=_vagueness))
            for size in () if place == axis else sizes:
                require_equal(size, result[-1], "cannot join {} along axis {}", shapes, axis)
        return first.having(tuple(result))

    def compute(self, x: tuple[Array, ...], concat_dim: Array) -> Array:
        return np.concatenate(x, self.axis)


def _vagueness(size: Dim) -> int:
    return 0 if isinstance(size, int) else len(size.text)


@ascend_op
class PadV3(AscendOp):
    """x with margins. `paddings` is before and after for each axis in turn.

    Negative ones crop, and the others then extend what is left.
    """

    formats = (Format.ND, Format.NC1HWC0)
    fusion = "source"
    x = operand()
    paddings = parameter()
    constant_values = optional_operand()
    mode = Attr(Choice("constant", "reflect", "edge", "symmetric", "wrap"), "constant")

    def margins(self) -> list[tuple[Dim, Dim]] | None:
        paddings = dims_of(self.paddings)
        return None if paddings is None else list(zip(paddings[::2], paddings[1::2]))

    def infer(self) -> TensorType:
        x, fill = self.x.type, self.constant_values
        common_dtype(self.x, fill)
        require(fill is None or fill.type.size == 1, "the fill must be one value")
        require(length_of(self.paddings) == 2 * x.rank, "needs two paddings for each axis")
        if (margins := self.margins()) is None:
            return x.having(unknown_shape(x.rank))
        shape = tuple(size + before + after for size, (before, after) in zip(x.shape, margins))
        for size, margin, padded in zip(x.shape, margins, shape):
            require_at_most(0, padded, "paddings {} crop more than all of {}", margins, x.shape)
            if self.mode != "constant":
                require_at_most(
                    dims.minimum(padded, 1), _left(size, *margin), "cannot extend an empty axis"
                )
        return x.having(shape)

    def compute(self, x: Array, paddings: Array, constant_values: Array | None) -> Array:
        margins = paddings.reshape(-1, 2).astype(np.int64)
        if x.ndim == 0:
            return x
        crops = tuple(slice(before, -after or None) for before, after in (-margins).clip(0))
        if self.mode != "constant":
            return np.pad(x[crops], margins.clip(0), self.mode)  # type: ignore[call-overload,no-any-return]
        fill = x.dtype.type(0) if constant_values is None else constant_values.flat[0]
        return np.pad(x, margins.clip(0), constant_values=fill)[crops]

    def _folded_back(self, index: Index, size: Dim, margin: Dim) -> Index:
        if _stays_below(index, size):
            return index
        place, last = index_value(index), index_value(size - 1)
        if self.mode == "edge":
            return Index.of(formula.clamp(place, 0, last))
        if self.mode == "reflect" and dims.provably_le(margin, size - 1):  # without dividing
            return Index.of(last - abs(last - abs(place)))
        if self.mode == "wrap" and dims.provably_le(margin, size):
            inside = formula.select(place < 0, index_value(index + size), place)
            return Index.of(formula.select(place > last, index_value(index - size), inside))
        period = {"reflect": 2 * size - 2, "symmetric": 2 * size, "wrap": size}[self.mode]
        length = index_value(dims.maximum(period, 1))
        place = (place % length + length) % length
        mirrored = index_value(period - (self.mode == "symmetric")) - place
        return Index.of(formula.select(place > last, mirrored, place))

    def element(self, position: Position, read: Reader) -> Scalar:
        if (margins := self.margins()) is None:
            raise NotNative("its paddings are not known")
        source = [index - before for index, (before, _) in zip(position, margins)]
        padded = [axis for axis, margin in enumerate(margins) if margin != (0, 0)]
        if self.mode != "constant":
            for axis in padded:
                dropped = dims.maximum(-margins[axis][0], 0)
                left = _left(self.x.type.shape[axis], *margins[axis])
                widest = dims.maximum(*margins[axis])
                source[axis] = self._folded_back(source[axis] - dropped, left, widest) + dropped
            return read(self.x, tuple(source))
        fill = formula.constant(0, self.x.type.dtype)
        if self.constant_values is not None:
            fill = read(self.constant_values, (ZERO,) * self.constant_values.type.rank)
        return read.padded(self.x, tuple(source), padded, fill)


def _stays_below(index: Index, size: Dim) -> bool:
    axis, first = (index - index.offset).axis, index.offset
    if axis is None:
        return False
    return dims.provably_le(0, first) and dims.provably_le(first + axis.extent, size)


def _left(size: Dim, before: Dim, after: Dim) -> Dim:
    return size + dims.minimum(before, 0) + dims.minimum(after, 0)


def check_indices(indices: Array, size: int, axis: int, from_end: bool) -> None:
    outside = (indices < (-size if from_end else 0)) | (indices >= size)
    if outside.any():
        raise Misfit(
            f"index {indices[outside].flat[0]} is out of range for axis {axis}, of size {size}",
            "check the input that the indices come from",
        )


@ascend_op
class GatherV2(AscendOp):
    """The slices of x at `indices` along `axis`. An index out of range is an error."""

    formats = (Format.ND, Format.NC1HWC0, Format.FRACTAL_NZ)
    fusion = "source"
    moves_elements = True
    x = operand()
    indices = operand()
    axis = parameter()
    negative_index_support = Attr(BOOL, False)

    @property
    def index_axes(self) -> range:
        """Those of the result that are the indices' own."""
        axis = constant_axis(self.axis, self.x.type.rank)
        return range(axis, axis + self.indices.type.rank)

    def infer(self) -> TensorType:
        x, indices = self.x.type, self.indices.type
        axis = constant_axis(self.axis, x.rank)
        require(indices.dtype.is_integer, f"indices must be integers, not {indices.dtype}")
        require_at_most(dims.minimum(indices.size, 1), x.shape[axis], "cannot index an empty axis")
        require(indices.format is not Format.FRACTAL_NZ, "indices cannot be stored as FRACTAL_NZ")
        shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
        if x.format is Format.FRACTAL_NZ:  # an embedding that a product reads too
            return TensorType.of(shape, x.dtype)
        require(x.format is Format.ND or indices.rank == 1, "an NC1HWC0 result must have rank 4")
        return x.having(shape)

    def compute(self, x: Array, indices: Array, axis: Array) -> Array:
        along = constant_axis(self.axis, x.ndim)
        check_indices(indices, x.shape[along], along, self.negative_index_support)
        return np.asarray(x.take(indices.astype(np.intp), along), x.dtype)

    def element(self, position: Position, read: Reader) -> Scalar:
        axis, end = self.index_axes.start, self.index_axes.stop
        picked = formula.checked_index(
            read(self.indices, position[axis:end]),
            self.x.type.shape[axis],
            self.negative_index_support,
        )
        return read(self.x, (*position[:axis], picked, *position[end:]))
