"""The innermost loop of every product: a tile of accumulators that stays in registers."""

from functools import cache

from ge_mlir.codegen.addressing import LANES
from ge_mlir.codegen.entry import Unit
from ge_mlir.codegen.llvm import F32, I32, I64, PTR, VOID, Function, Type, Value, Variable
from ge_mlir.codegen.target import Target
from ge_mlir.codegen.vector_math import fma

VECTOR = Type("float", LANES)
UNROLL = 4
MAX_DEPTH = 512
ROW_STRIDE = MAX_DEPTH + LANES
"""Floats between packed rows: an odd number of cache lines, so that they fall in different sets."""


@cache
def microkernel(target: Target) -> Unit:
    """`tile(rows, panels, depth, left, right, panel_stride, sums, resume, ahead, ahead_step)`.

    `sums` is [rows, tile_panels, 16], and is added to if `resume`. On every fourth step it
    prefetches the line at `ahead`, which then moves on by `ahead_step` bytes.
    """
    f = Function(VOID, [I64, I64, I64, PTR, PTR, I64, PTR, I64, PTR, I64])
    rows, panels = f.parameters[:2]
    for panel_count in range(target.tile_panels, 0, -1):
        for row_count in range(target.tile_rows, 0, -1):
            with f.when(rows.equals(row_count) & panels.equals(panel_count)):
                _tile(f, row_count, panel_count, target.tile_panels)
                f.leave()
    f.finish()
    return Unit.of(f, "tile")


def _tile(f: Function, rows: int, panels: int, width: int) -> None:
    depth, left, right, panel_stride, sums, resume, ahead, ahead_step = f.parameters[2:]
    cells = [(row, panel) for row in range(rows) for panel in range(panels)]
    homes = {(row, panel): sums.at("float", (row * width + panel) * LANES) for row, panel in cells}
    totals: dict[tuple[int, int], Variable] = {c: f.variable(f.constant(0, VECTOR)) for c in cells}
    with f.when(resume > 0):
        for cell in cells:
            totals[cell].set(homes[cell].load(VECTOR))
    starts = [right.at("float", panel_stride * panel) for panel in range(panels)]

    def steps(first: Value, count: int) -> None:
        factors = left.at("float", first)
        lines = [start.at("float", first * LANES) for start in starts]
        for step in range(count):
            columns = [line.at("float", step * LANES).load(VECTOR) for line in lines]
            for row in range(rows):
                factor = f.splat(factors.at("float", row * ROW_STRIDE + step).load(F32), LANES)
                for panel, column in enumerate(columns):
                    totals[row, panel].set(fma(factor, column, totals[row, panel].get()))

    even, next_line = depth & -UNROLL, f.variable(ahead)
    with f.loop(0, even, UNROLL) as first:
        steps(first, UNROLL)
        for panel in range(panels):
            _prefetch(next_line.get().at("float", panel_stride * panel))
        next_line.set(next_line.get().at("i8", ahead_step))
    with f.loop(even, depth) as first:
        steps(first, 1)
    for cell in cells:
        homes[cell].store(totals[cell].get())


def _prefetch(pointer: Value) -> None:
    for_reading, to_second_level, as_data = (pointer.function.constant(n, I32) for n in (0, 2, 1))
    pointer.function.call("llvm.prefetch.p0", VOID, pointer, for_reading, to_second_level, as_data)
