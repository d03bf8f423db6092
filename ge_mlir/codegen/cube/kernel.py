"""The loops around the microkernel. One work item is one block of one batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ge_mlir.analysis.kernel_form import Stage
from ge_mlir.codegen import primitives
from ge_mlir.codegen.addressing import LANES
from ge_mlir.codegen.cube import blocking
from ge_mlir.codegen.cube.microkernel import ROW_STRIDE, UNROLL, VECTOR, microkernel
from ge_mlir.codegen.cube.product import Panels, Product
from ge_mlir.codegen.entry import Entry, EntryBuilder, Schedule
from ge_mlir.codegen.llvm import VOID, Type, Value
from ge_mlir.codegen.nest import Nest
from ge_mlir.codegen.scope import Body, Scope
from ge_mlir.codegen.target import Target
from ge_mlir.core import dims
from ge_mlir.core.dims import Bindings
from ge_mlir.core.dtypes import DType
from ge_mlir.dialects.ascend.formula import Axis

_CACHE_LINE = 64


class Span(NamedTuple):
    begin: Value
    end: Value

    @property
    def length(self) -> Value:
        return self.end - self.begin


class Pass(NamedTuple):
    """A stretch of the depth."""

    taps: Span
    channels: Span
    start: Value
    depth: Value


class Strip(NamedTuple):
    """The panels that one tile spans, over the depth of one pass."""

    number: Value
    panels: Value
    data: Value
    panel_stride: Value
    ahead: Value | None
    """The weights that will be needed next."""


def cube_entry(
    stage: Stage, product: Product, panels: Panels | None, buffer_count: int, target: Target
) -> Entry:
    f = EntryBuilder(buffer_count, len(blocking.Blocking._fields))
    with f.loop(f.begin, f.end) as item:
        _Block(f, stage, product, panels, target, item).emit()
    counts = (product.batch_count, product.row_count, product.column_count)
    sizes = (*counts, product.tap_count, product.channel.extent)

    def schedule(bindings: Bindings, cores: int) -> Schedule:
        known = dims.evaluate_shape(sizes, bindings)
        if 0 in known[:3]:
            return Schedule(0, 1, blocking.Blocking(1, 1, 1, 1))
        chosen = blocking.choose_blocking(target, cores, *known)
        items = known[0] * chosen.row_blocks * chosen.column_blocks
        return Schedule(items, max(items // (16 * cores), 1), chosen)

    return f.entry("cube", schedule, microkernel(target))


class _Block:
    def __init__(
        self,
        f: EntryBuilder,
        stage: Stage,
        product: Product,
        panels: Panels | None,
        target: Target,
        item: Value,
    ) -> None:
        self.f, self.stage, self.product, self.panels, self.target = (
            f,
            stage,
            product,
            panels,
            target,
        )
        row_blocks, column_blocks = f.schedule[:2]
        self.strip_width = target.tile_panels * LANES
        self.panel_count = f.size(dims.ceildiv(product.column_count, LANES))
        self.channel_count = f.size(product.channel.extent)
        self.depth = f.size(product.tap_count * product.channel.extent)
        strips = f.size(dims.ceildiv(product.column_count, self.strip_width))
        self.strips = _share(strips, item % column_blocks, column_blocks)
        item = item // column_blocks
        self.rows = _share(f.size(product.row_count), item % row_blocks, row_blocks)
        self.batch = item // row_blocks

    def emit(self) -> None:
        with self._passes() as current:
            self._pack_rows(current)
            with self.f.loop(*self.strips) as number:
                self._multiply(current, self._strip(current, number))

    @contextmanager
    def _passes(self) -> Iterator[Pass]:
        f, taps = self.f, self.f.size(self.product.tap_count)
        known = dims.static((self.product.tap_count, self.product.channel.extent))
        steps = map(f.constant, blocking.pass_size(*known)) if known else f.schedule[2:]
        tap_step, channel_step = steps
        # A product of no depth still has a result, so there is always one pass.
        with (
            f.loop(0, f.maximum(taps, 1), tap_step) as tap,
            f.loop(0, f.maximum(self.channel_count, 1), channel_step) as channel,
        ):
            tap_span = Span(tap, f.minimum(tap + tap_step, taps))
            channels = Span(channel, f.minimum(channel + channel_step, self.channel_count))
            start = tap * self.channel_count + channel
            yield Pass(tap_span, channels, start, tap_span.length * channels.length)

    def _scope(self, nest: Nest, lane_axis: Axis, body: Body) -> None:
        nest.merge(self.product.rows)
        batch = (*self.product.batch, self.product.group)
        Scope.outermost(self.f, nest, lane_axis).locate(batch, self.batch, body)

    def _on_panel(self, scope: Scope, panel: Value, body: Body) -> None:
        product, origin = self.product, None
        if product.group.extent != 1:
            origin = scope.coordinates[product.group] * self.f.size(product.column_count)
        scope.with_lanes(panel * LANES, product.column_count, body, origin)

    def _pack_rows(self, current: Pass) -> None:
        f, product, left = self.f, self.product, self.product.left
        depth_axes: Sequence[Axis] = (*product.taps, product.channel)

        def pack_row(scope: Scope, row: Value) -> None:
            line = f.scratch.at("float", (row - self.rows.begin) * ROW_STRIDE - current.start)

            def pack_tap(scope: Scope, tap: Value) -> None:
                # Lanes beyond the last channel are overwritten by the next tap, or never read.
                with f.loop(*current.channels, LANES) as channel:
                    place = line.at("float", tap * self.channel_count + channel)
                    scope.with_lanes(
                        channel,
                        product.channel.extent,
                        lambda inner: place.store(f.splat(inner.value(left), LANES)),
                    )

            scope.walk(product.taps, current.taps, [left], pack_tap, [product.channel])

        with f.when(current.depth > 0):
            self._scope(
                Nest(left),
                product.channel,
                lambda scope: scope.walk(product.rows, self.rows, [left], pack_row, depth_axes),
            )

    def _strip(self, current: Pass, number: Value) -> Strip:
        f, first = self.f, number * self.target.tile_panels
        count = f.minimum(self.panel_count - first, self.target.tile_panels)
        data, ahead = f.scratch.at("float", blocking.RIGHT_OFFSET), None
        if self.panels and (element := self.product.right_element):
            stored, stride = primitives.stored_as(self.panels.dtype), self.panels.shape[3] * LANES
            matrix = f.buffers[element.buffer].at(stored, self.batch * self.panel_count * stride)
            source = matrix.at(stored, first * stride + current.start * LANES)
            if self.panels.dtype is DType.F32:
                next_pass = self.strips.begin * self.target.tile_panels * stride
                ahead = f.select(
                    number + 1 < self.strips.end,
                    source.at(stored, self.target.tile_panels * stride),
                    matrix.at(stored, next_pass + (current.start + current.depth) * LANES),
                )
                return Strip(number, count, source, f.constant(stride), ahead)
            with f.loop(0, count) as panel, f.loop(0, current.depth * LANES, LANES) as offset:
                narrow = source.at(stored, panel * stride + offset).load(Type(stored, LANES))
                wide = primitives.from_memory(narrow, self.panels.dtype)
                data.at("float", panel * blocking.PANEL_STRIDE + offset).store(wide)
        else:
            with f.when(current.depth > 0), f.loop(0, count) as panel:
                self._pack_panel(
                    current, first + panel, data.at("float", panel * blocking.PANEL_STRIDE)
                )
        return Strip(number, count, data, f.constant(blocking.PANEL_STRIDE), ahead)

    def _pack_panel(self, current: Pass, panel: Value, data: Value) -> None:
        f, product, right = self.f, self.product, self.product.right

        def pack_tap(scope: Scope, tap: Value) -> None:
            with f.loop(*current.channels) as channel:
                step = tap * self.channel_count + channel - current.start
                value = scope.at(product.channel, channel).value(right)
                data.at("float", step * LANES).store(f.splat(value, LANES))

        def pack(scope: Scope) -> None:
            scope.walk(product.taps, current.taps, [right], pack_tap, [product.channel])

        self._scope(Nest(right), product.column, lambda scope: self._on_panel(scope, panel, pack))

    def _multiply(self, current: Pass, strip: Strip) -> None:
        f, rows = self.f, self.rows.length
        tiles = (rows + (self.target.tile_rows - 1)) // self.target.tile_rows
        # Tiles of nearly equal height, as a short one has too few sums to keep the units busy.
        height, taller = rows // tiles, rows % tiles
        is_last = (current.start + current.depth).equals(self.depth)
        is_only = current.depth.equals(self.depth)
        strip_sums = (strip.number - self.strips.begin) * rows
        # Each tile prefetches its share of the next strip, so that memory is never waited for.
        ahead_step = f.minimum(f.constant(UNROLL * _CACHE_LINE) // tiles + 1, _CACHE_LINE)
        with f.loop(0, tiles) as tile:
            first = tile * height + f.minimum(tile, taller)
            count = height + (tile < taller).convert("zext", "i64")
            kept_at = f.select(is_only, 0, (strip_sums + first) * self.strip_width)
            sums = f.scratch.at("float", kept_at + blocking.SUMS_OFFSET)
            fetched = tile * ahead_step * (current.depth // UNROLL)
            ahead = strip.ahead.at("i8", fetched) if strip.ahead else strip.data
            left = f.scratch.at("float", first * ROW_STRIDE)
            f.call(
                microkernel(self.target).name,
                VOID,
                *(count, strip.panels, current.depth, left, strip.data, strip.panel_stride),
                *(sums, current.start, ahead, ahead_step if strip.ahead else f.constant(0)),
            )
            with f.when(is_last), f.loop(0, strip.panels) as panel:
                begin, number = self.rows.begin + first, strip.number * self.target.tile_panels
                self._finish(
                    Span(begin, begin + count), number + panel, sums.at("float", panel * LANES)
                )

    def _finish(self, rows: Span, panel: Value, sums: Value) -> None:
        """The epilogue, for some rows of one panel."""
        stage, product = self.stage, self.product

        def finish_row(scope: Scope, row: Value) -> None:
            total = sums.at("float", (row - rows.begin) * self.strip_width).load(VECTOR)
            scope.values[product.node] = total
            scope.store(stage.target, scope.value(stage.value))

        def finish(scope: Scope) -> None:
            scope.walk(product.rows, rows, [stage.value], finish_row)

        nest = Nest(stage.value, stage.target, given=product.node)
        self._scope(nest, product.column, lambda scope: self._on_panel(scope, panel, finish))


def _share(total: Value, number: Value, count: Value) -> Span:
    return Span(total * number // count, total * (number + 1) // count)
