"""What a task needs that depends on sizes: its row of a task list."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ge_mlir.analysis.work_split import Split, splitter_for
from ge_mlir.codegen.dispatch import HOST_ITEMS
from ge_mlir.codegen.emit.entry import Entry
from ge_mlir.core.errors import GeError
from ge_mlir.core.types.dims import Bindings, ceildiv, evaluate, evaluate_shape, provably_le
from ge_mlir.dialects.kernel.base import StageOp
from ge_mlir.dialects.kernel.bounds import reaches_of
from ge_mlir.dialects.kernel.routine import Routine


class Row(NamedTuple):
    items: int
    grain: int = 1
    """How many items a core takes at a time."""
    arguments: tuple[int, ...] = ()
    """They follow the addresses of the task's buffers."""
    room: int = 0
    """How many words of zeros come before those addresses."""


NOTHING_TO_DO = Row(0)
FOR_THE_HOST = Row(HOST_ITEMS)

RowRule: TypeAlias = Callable[[Bindings, int], Row]
"""Takes the sizes and the number of cores. It raises if the sizes are wrong."""


def row_rule(entry: Entry) -> RowRule:
    """It also makes the checks of bounds that the verifier had to leave until sizes are known."""
    if isinstance(entry.op, Routine):
        return _routine_rule(entry.op, entry)
    stages = [op.stage for op in entry.op.walk() if isinstance(op, StageOp)]
    reaches = [reach for stage in stages for reach in reaches_of(stage) if not reach.is_static]
    axes = [axis for stage in stages for axis in (*stage.axes, *stage.inner_axes)]
    may_be_negative = [axis for axis in axes if not provably_le(0, axis.extent)]
    result_shape = [axis.extent for axis in stages[-1].axes]
    split_for = splitter_for(entry.op)

    def row(bindings: Bindings, cores: int) -> Row:
        if any(extent <= 0 for extent in evaluate_shape(result_shape, bindings)):
            return NOTHING_TO_DO
        for axis in may_be_negative:
            if evaluate(axis.extent, bindings) < 0:
                raise GeError(f"%{axis.name} has a negative extent: {axis.extent}")
        for reach in reaches:
            reach.enforce(bindings)
        return _row(entry, split_for(bindings, cores), bindings)

    return row


def _routine_rule(op: Routine, entry: Entry) -> RowRule:
    limits, split_for = op.limits, splitter_for(op)

    def row(bindings: Bindings, cores: int) -> Row:
        for limit in limits:
            limit.enforce(bindings)
        return _row(entry, split_for(bindings, cores), bindings)

    return row


def _row(entry: Entry, split: Split, bindings: Bindings) -> Row:
    sizes = evaluate_shape(entry.sizes, bindings)
    if any(abs(size) >= 2**63 for size in sizes):
        raise GeError("a size in its formula does not fit 64 bits")
    return Row(
        split.items, max(split.grain, 1), (*split.parameters, *sizes), ceildiv(split.room, 8)
    )
