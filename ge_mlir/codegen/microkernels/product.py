"""The innermost loop of every product: a tile of sums that stays in registers.

It sees both operands as words of 32 bits, whatever types they hold. Only its step knows those.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from ge_mlir.codegen.emit.entry import EntryBuilder
from ge_mlir.codegen.llvm.builder import I64, PTR, VOID, Function, Operand, Type, Unit, Value
from ge_mlir.codegen.llvm.closures import Table
from ge_mlir.codegen.microkernels.steps import STEPS, dot_i16
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.hardware.targets import LANES, Microkernel
from ge_mlir.dialects.kernel.scratch import ROW_STRIDE

UNROLL = 4
_SMALL_TILE = 6  # unrolling a larger one would gain nothing, and take long to compile
_GAP = -(1 << 31)  # the bits of -0.0


class TileArguments(NamedTuple):
    """Strides and the depth are in words."""

    depth: Value
    left: Value
    """[rows, depth], with `ROW_STRIDE` between rows."""
    right: Value
    """[panels, depth, 16]"""
    panel_stride: Value
    sums: Value
    """[panels, rows, 16]"""
    sums_stride: Value
    resume: Value
    """If it is not 0, the products are added to the sums that are there."""
    ahead: Value
    ahead_step: Value
    """On every fourth step a line of each panel at `ahead` is prefetched, which then moves on by
    so many bytes."""
    taps: Operand = 1
    tap_stride: Operand = 0
    """The panels are `taps` times as deep. For each stretch, the left operand starts again, so much
    further on."""


_ARGUMENT_TYPES = [I64, PTR, PTR, I64, PTR, I64, I64, PTR, I64, I64, I64]


def word_of(kind: Microkernel) -> str:
    """LLVM's type for a word of the sums, and so for the operands' words too."""
    return "float" if kind.accumulator.is_float else "i32"


@cache
def tile_unit(
    kind: Microkernel, rows: int, panels: int, has_gaps: bool, processor: Processor
) -> Unit:
    """Takes `TileArguments`. With `has_gaps`, a weight of -0.0 stands for none: see `Bands`."""
    f = Function(VOID, _ARGUMENT_TYPES)
    tile = _Tile(f, kind, panels, processor)
    sums = tile.multiply(rows)
    if has_gaps:
        # A gap does harm only when it meets an infinity or a NaN, and it then gives NaN.
        total = sum(list(sums.values())[1:], sums[0, 0])
        has_nan = f.any_lane(f.compare("uno", total, total))
        f.branch(has_nan, lambda: tile.multiply_around_gaps(rows), lambda: tile.store(sums))
    else:
        tile.store(sums)
    f.finish()
    return Unit.of(f, f"tile_{rows}x{panels}")


class TileTable:
    """The functions for tiles of some heights and widths. Only these may be called."""

    def __init__(
        self,
        kind: Microkernel,
        heights: Collection[int],
        widths: Collection[int],
        has_gaps: bool,
        processor: Processor,
    ) -> None:
        self._line = max(heights, default=0) + 1
        units = [
            tile_unit(kind, rows, panels, has_gaps, processor)
            if rows in heights and panels in widths
            else None
            for panels in range(max(widths, default=0) + 1)
            for rows in range(self._line)
        ]
        self._table = Table(tuple(units))

    def call(self, f: EntryBuilder, rows: Value, panels: Value, arguments: TileArguments) -> None:
        f.call_one_of(self._table, panels * f.constant(self._line) + rows, *arguments)


class _Tile:
    def __init__(self, f: Function, kind: Microkernel, panels: int, processor: Processor) -> None:
        self.f, self.panels, self.processor = f, panels, processor
        self.given = TileArguments(*f.parameters)
        self.step, self.word = STEPS[kind.instruction], word_of(kind)
        self.vector = Type(self.word, LANES)
        # LLVM reorders integer additions that stand alone, and then runs out of registers.
        self.most_unrolled = _SMALL_TILE // 2 if self.step is dot_i16 else _SMALL_TILE

    def _panel(self, panel: Operand) -> Value:
        return self.given.right.at(self.word, self.given.panel_stride * panel)

    def _home(self, row: Operand, panel: Operand) -> Value:
        panel_sums = self.given.sums.at(self.word, self.given.sums_stride * panel)
        return panel_sums.at(self.word, row * LANES)

    def multiply(self, rows: int) -> dict[tuple[int, int], Value]:
        """The sums, by row and panel."""
        f, given, word = self.f, self.given, self.word
        cells = [(row, panel) for row in range(rows) for panel in range(self.panels)]
        totals = {cell: f.variable(f.constant(0, self.vector)) for cell in cells}

        def take_steps(first: Value, count: int) -> None:
            factors = left.at(word, first)
            lines = [panel.at(word, first * LANES) for panel in panels]
            for step in range(count):
                columns = [line.at(word, step * LANES).load(self.vector) for line in lines]
                for row in range(rows):
                    factor = factors.at(word, row * ROW_STRIDE + step).load(Type(word))
                    spread = f.splat(factor, LANES)
                    for panel, column in enumerate(columns):
                        total = totals[row, panel]
                        total.set(self.step(spread, column, total.get(), self.processor))

        unrolled_depth = given.depth & -UNROLL
        next_line, taps_left = f.variable(given.ahead), f.variable(given.taps)
        tap_left, tap_right = f.variable(given.left), f.variable(given.right)
        with f.repeat() as go_on_while:
            left = tap_left.get()
            panels = [tap_right.get().at(word, given.panel_stride * n) for n in range(self.panels)]
            with f.loop(0, unrolled_depth, UNROLL) as first:
                if len(cells) <= self.most_unrolled:
                    take_steps(first, UNROLL)
                else:
                    with f.loop(0, UNROLL) as step:
                        take_steps(first + step, 1)
                for panel in range(self.panels):
                    next_line.get().at(word, given.panel_stride * panel).prefetch(level=2)
                next_line.set(next_line.get().at("i8", given.ahead_step))
            with f.loop(unrolled_depth, given.depth) as first:
                take_steps(first, 1)
            taps_left.set(taps_left.get() - 1)
            go_on_while(taps_left.get() > 0)
            tap_left.set(left.at(word, given.tap_stride))
            tap_right.set(panels[0].at(word, given.depth * LANES))
        return {cell: total.get() for cell, total in totals.items()}

    def store(self, sums: dict[tuple[int, int], Value]) -> None:
        self._add_up([(self._home(*cell), value) for cell, value in sums.items()])

    def _add_up(self, sums: list[tuple[Value, Value]]) -> None:
        """Earlier passes' sums come last, as small terms added one by one to them would drift."""
        totals = [(home, self.f.variable(value)) for home, value in sums]
        with self.f.when(self.given.resume > 0):
            for home, total in totals:
                total.set(total.get() + home.load(self.vector))
        for home, total in totals:
            home.store(total.get())

    def multiply_around_gaps(self, rows: int) -> None:
        """Slowly, a vector of sums at a time."""
        f, given, word = self.f, self.given, self.word
        with f.loop(0, rows) as row, f.loop(0, self.panels) as panel:
            total = f.variable(f.constant(0, self.vector))
            with f.loop(0, given.depth) as step:
                factor = given.left.at(word, row * ROW_STRIDE + step).load(Type(word))
                column = self._panel(panel).at(word, step * LANES).load(self.vector)
                added = self.step(f.splat(factor, LANES), column, total.get(), self.processor)
                is_gap = column.convert("bitcast", "i32").equals(_GAP)
                total.set(f.select(is_gap, total.get(), added))
            self._add_up([(self._home(row, panel), total.get())])
