"""`kernel.window`: depthwise convolutions and pools, from a ring of padded image rows."""

from __future__ import annotations

from dataclasses import replace

from ge_mlir.codegen.emit.entry import Entry, EntryBuilder, Interval
from ge_mlir.codegen.emit.scope import Scope
from ge_mlir.codegen.emit.window_taps import FloatTaps, Taps, WordTaps
from ge_mlir.codegen.llvm.builder import PTR, Operand, Value
from ge_mlir.core.arithmetic import round_up
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.dialects.ascend.formula import Axis, Index
from ge_mlir.dialects.kernel.addressing import Address
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.ops import Window
from ge_mlir.dialects.kernel.ops.loop_nests import band_width
from ge_mlir.dialects.kernel.scratch import MAX_BAND_WIDTH, MAX_WINDOW_RUN
from ge_mlir.dialects.kernel.window import Sliding


def emit_window(op: Window, processor: Processor) -> Entry:
    f, window = EntryBuilder.of(op, parameter_count=1, processor=processor), op.sliding
    height, width = window.down.place.extent, window.across.place.extent
    channel_blocks = dims.ceildiv(window.channel.extent, LANES)
    bands_across = dims.ceildiv(width, MAX_BAND_WIDTH)
    (bands_down,) = f.split
    microkernel = op.microkernel
    top = Scope.outermost(f, Nest.of(op.stage), window.channel)
    # Channels change fastest, so that a core keeps to the rows that it had in the last kernel.
    with f.loop(*f.items) as item:
        band = item // f.size(channel_blocks)
        line = band // f.size(bands_across)
        rows = Interval.share(f.size(height), line % bands_down, bands_down)
        columns = Interval.share(f.size(width), band % f.size(bands_across), f.size(bands_across))

        def slide(scope: Scope) -> None:
            band = _Band(scope, window, op.run, columns)
            if microkernel:
                band.emit(rows, WordTaps(scope, window, band.weights, microkernel, processor))
            else:
                band.emit(rows, FloatTaps(scope, window, band.weights))

        plane = line // bands_down * f.size(channel_blocks) + item % f.size(channel_blocks)
        top.locate([*window.batch, window.channel], plane, slide)
    return f.entry(op)


class _Band:
    def __init__(self, scope: Scope, window: Sliding, run: int, columns: Interval) -> None:
        f, across = scope.f, window.across
        self.f, self.scope, self.window, self.run, self.columns = f, scope, window, run, columns
        self.line_length = across.reach(round_up(band_width(across.place.extent), run))
        self.line_count = window.down.reach(1)
        self.results = f.scratch.at("float", self.line_count * self.line_length * LANES)
        self.weights = self.results.at("float", (MAX_BAND_WIDTH + MAX_WINDOW_RUN) * LANES)
        self.left = columns.begin * across.stride + f.size(across.offset)
        """The image's column at the start of a line."""
        image_width = f.size(window.pixel.element.type.shape[3])
        edges = (0 - self.left, image_width - self.left)
        self.inside = Interval(*(f.minimum(f.maximum(edge, 0), self.line_length) for edge in edges))
        """The part of a line that is not padding."""

    def emit(self, rows: Interval, taps: Taps) -> None:
        f, window, down = self.f, self.window, self.window.down
        with f.loop(0, self.line_count) as number:
            self._fill(self._line(number), 0, self.inside.begin, taps)
            self._fill(self._line(number), self.inside.end, self.line_length, taps)
        self.scope.hoist(window.stage.roots, [down.place, window.across.place])
        taps.prepare_weights()
        copied = f.variable(0)
        lines = f.local_array(PTR, down.taps)
        with f.loop(*rows) as row:
            top = row * down.stride
            with f.loop(f.maximum(copied.get(), top), top + self.line_count) as number:
                self._copy_row(number + f.size(down.offset), self._line(number), taps)
            copied.set(top + self.line_count)
            with f.loop(0, down.taps) as y:
                lines.at("ptr", y).store(self._line(top + y * down.dilation))
            with f.loop(0, self.columns.length, self.run) as first:
                for place, total in enumerate(taps.sums(lines, first, self.run)):
                    self.results.at("float", (first + place) * LANES).store(total)
            self._finish(self.scope.at(down.place, row), taps)

    def _line(self, row: Value) -> Value:
        return self.f.scratch.at("float", row % self.line_count * (self.line_length * LANES))

    def _fill(self, line: Value, begin: Operand, end: Operand, taps: Taps) -> None:
        with self.f.loop(begin, end) as column:
            line.at("float", column * LANES).store(taps.padding)

    def _copy_row(self, row: Value, line: Value, taps: Taps) -> None:
        f, image = self.f, self.window.pixel.element
        y, x = map(Axis, image.type.shape[2:])
        source = replace(
            image, position=(*image.position[:2], Index.of(y), Index.of(x)), guarded=()
        )
        self.scope.nest.addresses[source] = Address.of(source)

        def pixel(column: Value) -> Value:
            return self.scope.at(y, row).at(x, self.left + column).load(source, None)

        reached = f.minimum(self.inside.end + (taps.per_lane - 1), self.line_length)
        f.branch(
            f.compare("ult", row, f.size(y.extent)),
            lambda: taps.copy(pixel, line, self.inside, reached),
            lambda: self._fill(line, self.inside.begin, reached, taps),
        )

    def _finish(self, scope: Scope, taps: Taps) -> None:
        window = self.window

        def finish(point: Scope, column: Value) -> None:
            taps.give_sum(point, self.results.at("float", (column - self.columns.begin) * LANES))
            point.finish(window.stage)

        scope.walk([window.across.place], self.columns, window.stage.roots, finish)
