"""Running the microkernel down a block's packed rows, for one strip of columns."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ge_mlir.codegen.emit.entry import EntryBuilder, Interval
from ge_mlir.codegen.llvm.builder import I64, Operand, Value
from ge_mlir.codegen.microkernels.product import UNROLL, TileArguments, TileTable
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types.dims import Dim, ceildiv
from ge_mlir.dialects.kernel.ops import Contract
from ge_mlir.dialects.kernel.scratch import ROW_STRIDE

_CACHE_LINE = 64
_SUMS_PER_RUN = 96  # vectors, which stay in the first-level cache until the epilogue


class Strip(NamedTuple):
    """The panels that one tile spans. Their stride and depth are in words."""

    panels: Value
    data: Value
    panel_stride: int
    depth: Value
    ahead: Value | None = None
    """The weights that will be needed next."""
    taps: int = 1
    tap_stride: int = 0
    """As in `TileArguments`."""
    may_underflow: Value | None = None
    """Whether its bf16 must be widened, as the dot product would drop subnormal numbers."""


class Sums(NamedTuple):
    """[panels, rows, 16]"""

    data: Value
    panel_stride: Value

    def at(self, panel: Operand, row: Operand) -> Value:
        return self.data.at("float", self.panel_stride * panel + row * LANES)


class BlockRows(NamedTuple):
    """The rows of a block, which is one of `blocks` nearly equal parts of `total`."""

    length: Value
    total: Dim
    blocks: int | None
    """None if only the run can tell."""

    def tile_heights(self, most: int) -> Collection[int]:
        """All that its tiles can have, as only those are compiled."""
        if not isinstance(self.total, int):
            return range(1, most + 1)
        if self.blocks is None:
            return range(1, min(most, self.total) + 1)
        blocks = _part_sizes(self.total, self.blocks)
        return {height for rows in blocks for height in _part_sizes(rows, ceildiv(rows, most))}


def _part_sizes(total: int, parts: int) -> set[int]:
    return {total // parts, ceildiv(total, parts)} - {0}


class RegisterTiles:
    """Rows in tiles of nearly equal height, as a short one has too few sums to keep a core busy."""

    def __init__(
        self, f: EntryBuilder, op: Contract, block: BlockRows, processor: Processor
    ) -> None:
        self._f, rows = f, block.length
        self._tile = tile = op.register_tile
        heights, has_gaps = block.tile_heights(tile.rows), op.algorithm == "banded"
        self._table = TileTable(op.microkernel, heights, _strip_widths(op), has_gaps, processor)
        self._widening_table = partial(_widening_table, op, processor)
        self._count = rows.ceildiv(f.constant(tile.rows))
        self._height = rows // self._count
        self._taller_count = rows % self._count
        # Each tile prefetches its share of the next strip, so that memory is never waited for.
        share = f.constant(UNROLL * _CACHE_LINE) // self._count + 1
        self._ahead_step = f.minimum(share, _CACHE_LINE)

    def _rows(self, tiles: Interval) -> Interval:
        firsts = (n * self._height + self._f.minimum(n, self._taller_count) for n in tiles)
        return Interval(*firsts)

    def multiply(
        self,
        left: Value,
        strip: Strip,
        sums_of: Callable[[Interval], Sums],
        resume: Operand = 0,
        before: Callable[[Interval], object] = lambda rows: None,
        then: Callable[[Interval, Sums], object] = lambda rows, sums: None,
    ) -> None:
        """In runs of a few tiles. `sums_of` says where a run's sums go, and `then` is given them.

        `before` comes ahead of each tile.
        """
        f = self._f
        run_length = max(_SUMS_PER_RUN // (self._tile.rows * self._tile.panels), 1)
        with f.loop(0, self._count, run_length) as first:
            tiles = Interval(first, f.minimum(first + run_length, self._count))
            run = self._rows(tiles)
            sums = sums_of(run)
            with f.loop(*tiles) as tile:
                rows = self._rows(Interval(tile, tile + 1))
                before(rows)
                ahead, ahead_step = self._prefetched(strip, tile)
                arguments = TileArguments(
                    depth=strip.depth,
                    left=left.at("float", rows.begin * ROW_STRIDE),
                    right=strip.data,
                    panel_stride=f.constant(strip.panel_stride),
                    sums=sums.at(0, rows.begin - run.begin),
                    sums_stride=sums.panel_stride,
                    resume=f.like(resume, I64),
                    ahead=ahead,
                    ahead_step=ahead_step,
                    taps=strip.taps,
                    tap_stride=strip.tap_stride,
                )
                self._call(rows.length, strip, arguments)
            then(run, sums)

    def _call(self, height: Value, strip: Strip, arguments: TileArguments) -> None:
        f = self._f

        def as_one_tile() -> None:
            self._table.call(f, height, strip.panels, arguments)

        def row_by_row() -> None:
            with f.loop(0, height) as row:
                left = arguments.left.at("float", row * ROW_STRIDE)
                own = arguments._replace(left=left, sums=arguments.sums.at("float", row * LANES))
                self._widening_table().call(f, f.constant(1), strip.panels, own)

        if strip.may_underflow:
            f.branch(strip.may_underflow, row_by_row, as_one_tile)
        else:
            as_one_tile()

    def _prefetched(self, strip: Strip, tile: Value) -> tuple[Value, Value]:
        """Where this tile's share of the next strip starts, and its step."""
        if strip.ahead is None:
            return strip.data, self._f.constant(0)
        start = tile * self._ahead_step * (strip.depth // UNROLL * strip.taps)
        return strip.ahead.at("i8", start), self._ahead_step


def _widening_table(op: Contract, processor: Processor) -> TileTable:
    """It is seldom used, and so has only the tiles that are quickest to compile."""
    microkernel = replace(op.microkernel, instruction="widened_bf16")
    return TileTable(microkernel, [1], _strip_widths(op), False, processor)


def _strip_widths(op: Contract) -> list[int]:
    """In panels: that of a tile, unless all are fewer, and those that the last strip may have."""
    panels, full = op.product.panel_count, op.register_tile.panels
    widths = {min(panels, full), panels % full} if isinstance(panels, int) else range(full + 1)
    return [width for width in widths if width > 0]
