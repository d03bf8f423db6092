"""The loops around the microkernel, for one block of one batch of a product."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ge_mlir.codegen import primitives
from ge_mlir.codegen.addressing import LANES
from ge_mlir.codegen.cube import blocking
from ge_mlir.codegen.cube.microkernel import ROW_STRIDE, VECTOR
from ge_mlir.codegen.cube.panels import Panels
from ge_mlir.codegen.cube.product import Product
from ge_mlir.codegen.cube.tiles import Span, Strip, Tiles
from ge_mlir.codegen.cube.transpose import transposer
from ge_mlir.codegen.entry import EntryBuilder
from ge_mlir.codegen.llvm import Type, Value
from ge_mlir.codegen.nest import Nest
from ge_mlir.codegen.scope import Body, Scope
from ge_mlir.codegen.target import Target
from ge_mlir.core import dims
from ge_mlir.core.dtypes import DType
from ge_mlir.dialects.ascend.formula import Scalar


class Pass(NamedTuple):
    """A stretch of the depth."""

    taps: Span
    channels: Span
    start: Value
    depth: Value


class Block:
    """`panels` is the layout of the right operand, if that is a weight."""

    def __init__(
        self, f: EntryBuilder, target: Target, product: Product, panels: Panels | None = None
    ) -> None:
        self.f, self.target, self.product, self.panels = f, target, product, panels
        self.paired = bool(panels and panels.paired)
        self.strip_width = target.tile_panels * LANES
        self.strip_count = f.size(dims.ceildiv(product.column_count, self.strip_width))
        self.panel_count = f.size(dims.ceildiv(product.column_count, LANES))
        self.channel_count = f.size(product.channel.extent)
        self.depth = f.size(product.tap_count * product.channel.extent)
        known = dims.static((product.tap_count, product.channel.extent))
        self.pass_size = blocking.pass_size(*known) if known else None
        self.is_one_pass = known is not None and self.pass_size == known

    def emit(self, batch: Value, rows: Span, strips: Span, pass_size: Sequence[Value]) -> None:
        f, self.batch, self.rows, self.strips = self.f, batch, rows, strips
        tiles = Tiles(f, rows.length, self.target, self.paired)
        with self._passes(pass_size) as current:
            with f.when(current.depth > 0):
                self._pack_rows(current)
            with f.loop(*strips) as number:
                self._multiply(tiles, current, number)

    @contextmanager
    def _passes(self, pass_size: Sequence[Value]) -> Iterator[Pass]:
        f, taps = self.f, self.f.size(self.product.tap_count)
        if self.is_one_pass:
            zero = f.constant(0)
            yield Pass(Span(zero, taps), Span(zero, self.channel_count), zero, self.depth)
            return
        tap_step, channel_step = map(f.constant, self.pass_size) if self.pass_size else pass_size
        # A product of no depth still has a result, so there is always one pass.
        with (
            f.loop(0, f.maximum(taps, 1), tap_step) as tap,
            f.loop(0, f.maximum(self.channel_count, 1), channel_step) as channel,
        ):
            tap_span = Span(tap, f.minimum(tap + tap_step, taps))
            channels = Span(channel, f.minimum(channel + channel_step, self.channel_count))
            start = tap * self.channel_count + channel
            yield Pass(tap_span, channels, start, tap_span.length * channels.length)

    def _in_batch(self, scope: Scope, body: Body) -> None:
        scope.nest.merge(self.product.rows)
        scope.locate((*self.product.batch, self.product.group), self.batch, body)

    def _pack_line(self, scope: Scope, operand: Scalar, current: Pass, line: Value) -> None:
        """Copy the pass's stretch of one row or column of `operand`."""
        f, product = self.f, self.product
        dtype = DType.BF16 if self.paired else DType.F32

        extent = product.channel.extent
        width = next((n for n in (4, 8) if dims.provably_le(extent, n)), LANES)

        def pack_tap(scope: Scope, tap: Value) -> None:
            def pack(inner: Scope) -> None:
                value = primitives.to_memory(f.splat(inner.value(operand), LANES), dtype)
                step = tap * self.channel_count + channel - current.start
                line.at(value.type.element, step).store(f.shuffle(value, value, range(width)))

            # Lanes beyond the last channel are overwritten by the next tap, or never read.
            with f.loop(*current.channels, LANES, unrolled=width < LANES) as channel:
                scope.with_lanes(channel, extent, pack)

        def pack_numbered(scope: Scope) -> None:
            tap = f.constant(0)
            for axis in product.taps:
                tap = tap * f.size(axis.extent) + scope.coordinates[axis]
            pack_tap(scope, tap)

        def pack_all(scope: Scope) -> None:
            scope.each(product.taps, [operand], pack_numbered, [product.channel])

        if self.is_one_pass and width < LANES:  # a first layer, whose lines are mostly overhead
            scope.by_interior(product.depth, [operand], pack_all)
        else:
            scope.walk(product.taps, current.taps, [operand], pack_tap, [product.channel])

    def _pack_rows(self, current: Pass) -> None:
        f, product, left = self.f, self.product, self.product.left

        def pack_row(scope: Scope, row: Value) -> None:
            line = f.scratch.at("float", (row - self.rows.begin) * ROW_STRIDE)
            self._pack_line(scope, left, current, line)

        self._in_batch(
            Scope.outermost(f, Nest(left), product.channel),
            lambda scope: scope.walk(product.rows, self.rows, [left], pack_row, product.depth),
        )

    def _strip(self, current: Pass, number: Value) -> Strip:
        f, first = self.f, number * self.target.tile_panels
        count = f.minimum(self.panel_count - first, self.target.tile_panels)
        data = f.scratch.at("float", blocking.RIGHT_OFFSET)
        if not (self.panels and (element := self.product.right_element)):
            with f.when(current.depth > 0), f.loop(0, count) as panel:
                home = data.at("float", panel * blocking.PANEL_STRIDE)
                self._pack_panel(current, first + panel, home)
            return Strip(count, data, blocking.PANEL_STRIDE, current.depth)
        stored, stride = primitives.stored_as(self.panels.dtype), self.panels.panel_size
        matrix = f.buffer(element.buffer).at(stored, self.batch * self.panel_count * stride)
        source = matrix.at(stored, first * stride + current.start * LANES)
        next_pass = self.strips.begin * self.target.tile_panels * stride
        ahead = f.select(
            number + 1 < self.strips.end,
            source.at(stored, self.target.tile_panels * stride),
            matrix.at(stored, next_pass + (current.start + current.depth) * LANES),
        )
        if self.paired or self.panels.dtype is DType.F32:
            per_step = 1 + self.paired
            return Strip(count, source, stride // per_step, current.depth // per_step, ahead)
        with f.loop(0, count) as panel, f.loop(0, current.depth * LANES, LANES) as offset:
            narrow = source.at(stored, panel * stride + offset).load(Type(stored, LANES))
            wide = primitives.from_memory(narrow, self.panels.dtype)
            data.at("float", panel * blocking.PANEL_STRIDE + offset).store(wide)
        return Strip(count, data, blocking.PANEL_STRIDE, current.depth, ahead)

    def _pack_panel(self, current: Pass, panel: Value, home: Value) -> None:
        f, product, right = self.f, self.product, self.product.right
        nest = Nest(right)
        lane = nest.best_lane([product.channel, product.column]) or product.column

        def pack_tap(scope: Scope, tap: Value) -> None:
            with f.loop(*current.channels) as channel:
                step = tap * self.channel_count + channel - current.start
                value = scope.at(product.channel, channel).value(right)
                home.at("float", step * LANES).store(f.splat(value, LANES))

        def by_steps(scope: Scope) -> None:
            product.on_panel(
                scope,
                panel,
                lambda s: s.walk(product.taps, current.taps, [right], pack_tap, product.depth),
            )

        def by_columns(scope: Scope) -> None:
            lines, last = (
                f.scratch.at("float", blocking.COLUMNS_OFFSET),
                f.size(product.column_count - 1),
            )
            with f.loop(0, LANES) as number:
                column = f.minimum(panel * LANES + number, last) + (product.origin(scope) or 0)
                line = lines.at("float", number * ROW_STRIDE)
                self._pack_line(scope.at(product.column, column), right, current, line)
            f.call_helper(transposer(), lines, home, current.depth)

        self._in_batch(
            Scope.outermost(f, nest, lane), by_steps if lane is product.column else by_columns
        )

    def _multiply(self, tiles: Tiles, current: Pass, number: Value) -> None:
        f, strip = self.f, self._strip(current, number)
        is_only = current.depth.equals(self.depth)

        def sums_of(row: Value) -> Value:
            kept_at = ((number - self.strips.begin) * self.rows.length + row) * self.strip_width
            return f.scratch.at("float", f.select(is_only, 0, kept_at) + blocking.SUMS_OFFSET)

        def finish(rows: Span, sums: Value) -> None:
            is_last = (current.start + current.depth).equals(self.depth)
            with f.when(is_last), f.loop(0, strip.panels) as panel:
                self._epilogue(
                    Span(rows.begin + self.rows.begin, rows.end + self.rows.begin),
                    number * self.target.tile_panels + panel,
                    sums.at("float", panel * LANES),
                )

        tiles.multiply(f.scratch, strip, sums_of, current.start, finish)

    def _epilogue(self, rows: Span, panel: Value, sums: Value) -> None:
        product = self.product

        def finish_row(scope: Scope, row: Value) -> None:
            product.finish(
                scope, sums.at("float", (row - rows.begin) * self.strip_width).load(VECTOR)
            )

        def finish(scope: Scope) -> None:
            scope.walk(product.rows, rows, [product.stage.value], finish_row)

        self._in_batch(
            product.epilogue(self.f), lambda scope: product.on_panel(scope, panel, finish)
        )
