"""Running the microkernel down a block's packed rows, for one strip of columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ge_mlir.codegen.cube.microkernel import ROW_STRIDE, UNROLL, microkernel
from ge_mlir.codegen.entry import EntryBuilder
from ge_mlir.codegen.llvm import Operand, Value
from ge_mlir.codegen.target import Target

_CACHE_LINE = 64


class Span(NamedTuple):
    begin: Value
    end: Value

    @staticmethod
    def share(total: Value, number: Value, count: Value) -> Span:
        """Part `number` of `count` nearly equal parts."""
        return Span(total * number // count, total * (number + 1) // count)

    @property
    def length(self) -> Value:
        return self.end - self.begin


class Strip(NamedTuple):
    """The panels that one tile spans."""

    panels: Value
    data: Value
    panel_stride: int
    steps: Value
    ahead: Value | None = None
    """The weights that will be needed next."""


class Tiles:
    """Rows in tiles of nearly equal height, as a short one has too few sums to keep a core busy."""

    def __init__(self, f: EntryBuilder, rows: Value, target: Target, paired: bool = False) -> None:
        self._f, self._microkernel = f, microkernel(target, paired)
        self._count = (rows + (target.tile_rows - 1)) // target.tile_rows
        self._height, self._taller = rows // self._count, rows % self._count
        # Each tile prefetches its share of the next strip, so that memory is never waited for.
        share = f.constant(UNROLL * _CACHE_LINE) // self._count + 1
        self._ahead_step = f.minimum(share, _CACHE_LINE)

    def multiply(
        self,
        left: Value,
        strip: Strip,
        sums_of: Callable[[Value], Value],
        resume: Operand = 0,
        then: Callable[[Span, Value], object] = lambda rows, sums: None,
    ) -> None:
        """`sums_of` says where a row's sums are. `then` is given each tile's rows and sums."""
        f = self._f
        with f.loop(0, self._count) as tile:
            first = tile * self._height + f.minimum(tile, self._taller)
            height = self._height + (tile < self._taller).convert("zext", "i64")
            ahead, step = strip.data, f.constant(0)
            if strip.ahead:
                step = self._ahead_step
                ahead = strip.ahead.at("i8", tile * step * (strip.steps // UNROLL))
            sums = sums_of(first)
            f.call_helper(
                self._microkernel,
                *(height, strip.panels, strip.steps, left.at("float", first * ROW_STRIDE)),
                *(strip.data, strip.panel_stride, sums, resume, ahead, step),
            )
            then(Span(first, first + height), sums)
