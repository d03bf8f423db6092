"""A kernel's region as stages: the ops' `element` methods, composed into one formula per loop nest.

Buffers are numbered as the kernel's inputs, and then its results.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xdsl.ir import Block, BlockArgument

from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.core.types.formats import Format
from ge_mlir.dialects.ascend import AscendOp, TensorType, Value, ops
from ge_mlir.dialects.ascend.base import NotNative
from ge_mlir.dialects.ascend.formula import (
    Axis,
    Checked,
    Contraction,
    Index,
    Position,
    Scalar,
    checked_index,
    index_value,
    primitive,
)
from ge_mlir.dialects.ascend.ops.structure import yielded
from ge_mlir.dialects.kernel.product import contractions_of
from ge_mlir.dialects.kernel.stage import Element, Stage, load


def _in_range(index: Index, size: Dim) -> Index:
    """An index that an op has computed is checked as the kernel runs, as none can be proved."""
    if all(isinstance(scalar, Checked) for scalar in index.scalars):
        return index
    is_scalar = index == Index.of(index.scalars[0])
    return checked_index(index.scalars[0] if is_scalar else index_value(index), size)


class _Reader:
    def __init__(self) -> None:
        self._elements: dict[tuple[Value, Position], Scalar] = {}

    def __call__(self, value: Value, position: Position) -> Scalar:
        if (value, position) not in self._elements:
            self._elements[value, position] = self._read(value, position)
        return self._elements[value, position]

    def _read(self, value: Value, position: Position) -> Scalar:
        if isinstance(value, BlockArgument):
            return load(_element(value, position))
        op = value.owner
        assert isinstance(op, AscendOp)
        if len(op.results) > 1:
            raise NotNative(f"{op.kind()} has several results")
        if not op.regions and op.is_data_dependent:
            raise NotNative(f"the shape of {op.kind()}'s result depends on data")
        return op.element(position, self)

    def padded(self, value: Value, position: Position, axes: Sequence[int], fill: Scalar) -> Scalar:
        if not axes:
            return self(value, position)
        if not isinstance(value, BlockArgument):
            raise NotNative("it pads a value that is not in memory")
        return load(_element(value, position, tuple(axes)), fill)


def _element(
    value: BlockArgument[TensorType], at: Position, guarded: tuple[int, ...] = ()
) -> Element:
    position = tuple(
        index if dimension in guarded else _in_range(index, size)
        for dimension, (index, size) in enumerate(zip(at, value.type.shape))
    )
    return Element(value.index, value.type, position, guarded)


def _stage(value: Value, buffer: int, type: TensorType, start: Sequence[Dim]) -> Stage:
    axes = tuple(map(Axis, value.type.shape))
    position = tuple(map(Index.of, axes))
    target = Element(buffer, type, tuple(index + offset for index, offset in zip(position, start)))
    stage = Stage(axes, _Reader()(value, position), target)
    is_grouped = any(isinstance(fold, Contraction) and fold.group for fold in stage.reductions)
    if is_grouped and not contractions_of(stage):
        raise NotNative("a grouped convolution is native only in floats of up to 32 bits, or int8")
    return stage


def _row_parts(op: object) -> Sequence[Dim]:
    """If it extends rows with their own elements, the widths of its margins and of what is between.

    That part is then a plain copy, and only the margins are gathers.
    """
    if not isinstance(op, ops.PadV3) or op.mode == "constant" or op.y.type.format is not Format.ND:
        return ()
    before, after = (op.margins() or [(0, 0)])[-1]
    if (before, after) == (0, 0) or not dims.provably_le(0, dims.minimum(before, after)):
        return ()
    return [width for width in (before, op.x.type.shape[-1], after) if width != 0]


def _column_stage(value: Value, buffer: int, first: Dim, width: Dim) -> Stage:
    """Stores a part of each row."""
    axes = tuple(map(Axis, (*value.type.shape[:-1], width)))
    position = (*map(Index.of, axes[:-1]), Index.of(axes[-1]) + first)
    return Stage(axes, _Reader()(value, position), Element(buffer, value.type, position))


def _parts(value: Value) -> Iterator[tuple[Value, Sequence[Dim]]]:
    """Those that it is joined from, or itself, each with its first position."""
    start: list[Dim] = [0] * value.type.rank
    if not isinstance(join := value.owner, ops.ConcatV2):
        yield value, start
        return
    for part in join.x:
        yield part, tuple(start)
        start[join.axis] += part.type.shape[join.axis]


def _scatter_stage(scatter: ops.Scatter, buffer: int, part: Value, start: Sequence[Dim]) -> Stage:
    """Stores a part of the updates, into a buffer that already holds x."""
    read, type = _Reader(), scatter.y.type
    axes = tuple(map(Axis, part.type.shape))
    position = tuple(map(Index.of, axes))
    in_updates = tuple(index + offset for index, offset in zip(position, start))
    target = Element(buffer, type, scatter.destination(in_updates, read))
    value = read(part, position)
    if scatter.reduction != "none":
        if type.dtype.arithmetic is not type.dtype or type.dtype is DType.BOOL:
            raise NotNative(f"it combines updates of {type.dtype}")
        if not (isinstance(scatter.indices, BlockArgument) and target.scalars):
            raise NotNative("it combines all its updates in one place")
        value = primitive(scatter.reduction, load(target), value)
    return Stage(axes, value, target, tuple(axes[axis] for axis in scatter.meeting_axes))


def stages_of(kernel: Block) -> list[Stage]:
    """The loops that compute the kernel's results. Raises `NotNative` if there are none."""
    if not all(op.is_pure for op in list(kernel.ops)[:-1] if isinstance(op, AscendOp)):
        raise NotNative("it has side effects")
    stages = []
    for buffer, result in enumerate(yielded(kernel), len(kernel.args)):
        if result.type.format in (Format.FRACTAL_Z, Format.FRACTAL_NZ):
            raise NotNative("only constants are converted to a weight format natively")
        start: list[Dim] = [0] * result.type.rank
        last = result.owner
        if isinstance(last, ops.Scatter):
            stages.append(_stage(last.x, buffer, result.type, start))
            stages += [_scatter_stage(last, buffer, *part) for part in _parts(last.updates)]
        elif widths := _row_parts(last):
            for width in widths:
                stages.append(_column_stage(result, buffer, start[-1], width))
                start[-1] += width
        else:
            stages += [_stage(part, buffer, result.type, at) for part, at in _parts(result)]
    return stages
