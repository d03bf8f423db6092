"""A kernel's region as scalar formulas over loop axes: the form that native code is made from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Block, BlockArgument

from ge_mlir.core.dims import Dim
from ge_mlir.core.dtypes import DType
from ge_mlir.core.formats import Format
from ge_mlir.dialects.ascend import AscendOp, TensorType, Value, ops
from ge_mlir.dialects.ascend.base import NotNative
from ge_mlir.dialects.ascend.formula import Axis, Index, Position, Scalar, nodes
from ge_mlir.dialects.ascend.ops.structure import yielded


@dataclass(frozen=True, eq=False)
class Element:
    """A place in one of the kernel's buffers, which are numbered inputs first."""

    buffer: int
    type: TensorType
    position: Position
    guards: tuple[tuple[Index, Dim], ...] = ()
    """Indices that may leave their bounds. The load then gives its last argument instead."""


@dataclass(frozen=True, eq=False)
class Stage:
    """Stores `value` at `target`, for every point of `axes`."""

    axes: tuple[Axis, ...]
    value: Scalar
    target: Element

    @property
    def product(self) -> Scalar | None:
        """The matrix product that the stage is built around, if the cube can run it."""
        folds = [node for node in nodes(self.value) if node.kind in ("contract", "reduce")]
        if len(folds) == 1 and folds[0].kind == "contract" and folds[0].dtype is DType.F32:
            return folds[0] if folds[0].detail[1] in self.axes else None
        return None


class _Reader:
    def __init__(self) -> None:
        self._elements: dict[tuple[Value, Position], Scalar] = {}

    def __call__(self, value: Value, position: Position) -> Scalar:
        if (value, position) not in self._elements:
            self._elements[value, position] = self._read(value, position)
        return self._elements[value, position]

    def _read(self, value: Value, position: Position) -> Scalar:
        if isinstance(value, BlockArgument):
            return _load(Element(value.index, value.type, position))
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
        guards = tuple((position[axis], value.type.shape[axis]) for axis in axes)
        return _load(Element(value.index, value.type, position, guards), fill)


def _load(element: Element, *fill: Scalar) -> Scalar:
    indirect = tuple(scalar for index in element.position for scalar in index.scalars)
    return Scalar("load", element.type.dtype, (*indirect, *fill), element)


def _stage(value: Value, buffer: int, type: TensorType, start: Sequence[Dim]) -> Stage:
    axes = tuple(map(Axis, value.type.shape))
    position = tuple(map(Index.of, axes))
    target = Element(buffer, type, tuple(index + offset for index, offset in zip(position, start)))
    stage = Stage(axes, _Reader()(value, position), target)
    for node in nodes(stage.value):
        if node.kind == "contract" and node.detail[0].group and stage.product is None:
            raise NotNative("a grouped convolution is native only in floats of up to 32 bits")
    return stage


def stages_of(kernel: Block) -> list[Stage]:
    """The loops that compute the kernel's results. Raises `NotNative` if there are none."""
    if not all(op.is_pure for op in list(kernel.ops)[:-1] if isinstance(op, AscendOp)):
        raise NotNative("it has side effects")
    stages = []
    for buffer, result in enumerate(yielded(kernel), len(kernel.args)):
        if result.type.format in (Format.FRACTAL_Z, Format.FRACTAL_NZ):
            raise NotNative("only constants are converted to a weight format natively")
        start: list[Dim] = [0] * result.type.rank
        if not isinstance(concat := result.owner, ops.ConcatV2):
            stages.append(_stage(result, buffer, result.type, start))
            continue
        for part in concat.x:
            stages.append(_stage(part, buffer, result.type, start))
            start[concat.axis] += part.type.shape[concat.axis]
    return stages


def engine_for(kernel: Block) -> tuple[str, str]:
    """The engine that can run the kernel and, for the AI CPU, why no other can."""
    try:
        stages = stages_of(kernel)
    except NotNative as reason:
        return "aicpu", str(reason)
    return ("cube" if any(stage.product for stage in stages) else "vector"), ""
