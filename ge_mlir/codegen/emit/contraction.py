"""`kernel.contract`, direct or banded: the loops around the microkernel.

A work item is one block of one batch. For each pass over the depth, the block's rows are copied
into scratch memory. Each strip of columns is then multiplied with them, a tile at a time, and after
the last pass the epilogue takes each run of finished tiles to the result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ge_mlir.codegen.emit import primitives
from ge_mlir.codegen.emit.columns import epilogue_scope, finish_sums, first_column, on_panel
from ge_mlir.codegen.emit.entry import Entry, EntryBuilder, Interval
from ge_mlir.codegen.emit.im2col import DepthPass, LineCopier
from ge_mlir.codegen.emit.register_tiles import BlockRows, RegisterTiles, Strip, Sums
from ge_mlir.codegen.emit.scope import Body, Scope
from ge_mlir.codegen.emit.subnormals import least_exponent, may_underflow
from ge_mlir.codegen.llvm.builder import I32, Operand, Type, Value
from ge_mlir.codegen.microkernels.product import word_of
from ge_mlir.codegen.microkernels.transpose import transposer
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.dialects.ascend.formula import Scalar
from ge_mlir.dialects.kernel import scratch
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.ops import Contract
from ge_mlir.dialects.kernel.ops.products import BF16_TYPES
from ge_mlir.dialects.kernel.packings import Panels, Shifted


def emit_contraction(op: Contract, processor: Processor) -> Entry:
    return emit_blocks(op, lambda f: ProductEmitter(f, op, processor))


def emit_blocks(op: Contract, emitter_for: Callable[[EntryBuilder], ProductEmitter]) -> Entry:
    f = EntryBuilder.of(op, parameter_count=4)
    row_blocks, column_blocks, *pass_size = f.split
    emitter = emitter_for(f)
    emitter.row_blocks = op.blocks[0] if op.blocks and op.algorithm != "sliding" else None
    with f.loop(*f.items) as item:
        strips = Interval.share(emitter.strip_count, item % column_blocks, column_blocks)
        line = item // column_blocks
        rows = Interval.share(f.size(emitter.product.row_count), line % row_blocks, row_blocks)
        emitter.emit_block(line // row_blocks, rows, strips, pass_size)
    return f.entry(op)


class ProductEmitter:
    def __init__(self, f: EntryBuilder, op: Contract, processor: Processor) -> None:
        self.f, self.op, self.processor = f, op, processor
        self.product = product = op.product
        f.features = processor.features
        self.tile, self.microkernel = op.register_tile, op.microkernel
        packing = op.packing if op.is_packed else None
        self.panels = packing.panels if packing else None
        """The layout of the right operand, if that is packed."""
        self.is_shifted = isinstance(packing, Shifted)
        self.strip_count = f.size(dims.ceildiv(product.panel_count, self.tile.panels))
        self.panel_count = f.size(product.panel_count)
        self.channel_count = f.size(product.channel.extent)
        self.depth = f.size(product.depth_count)
        self.is_one_pass = product.is_one_pass(op.deepest_pass)
        self.row_blocks: int | None = None
        """How many nearly equal blocks the rows are cut into, if that is static."""

    def emit_block(
        self, batch: Value, rows: Interval, strips: Interval, pass_size: Sequence[Value]
    ) -> None:
        """`pass_size` is the taps and channels of a pass, for a depth that is symbolic."""
        ProductBlock(self, batch, rows, strips).emit(pass_size)


class ProductBlock:
    def __init__(self, whole: ProductEmitter, batch: Value, rows: Interval, strips: Interval):
        self.whole, self.batch, self.rows, self.strips = whole, batch, rows, strips
        self.f, self.product, self.tile = whole.f, whole.product, whole.tile

    def emit(self, pass_size: Sequence[Value]) -> None:
        f = self.f
        rows = BlockRows(self.rows.length, self.product.row_count, self.whole.row_blocks)
        tiles = RegisterTiles(f, self.whole.op, rows, self.whole.processor)
        with self._passes(pass_size) as current:
            with f.when(current.depth > 0):
                f.part("im2col", lambda: self._copy_rows(current))
            least = None
            if self.whole.op.types == BF16_TYPES:
                count, words = self._copied_lines(current)
                least = least_exponent(f, f.scratch, count, scratch.ROW_STRIDE, words)
            with f.loop(*self.strips) as number:
                strip = self._strip(current, number)
                if least:
                    is_small = may_underflow(least, self._least_exponent(strip, number))
                    strip = strip._replace(may_underflow=is_small)
                self._multiply(tiles, current, strip, number)

    @contextmanager
    def _passes(self, pass_size: Sequence[Value]) -> Iterator[DepthPass]:
        f, whole = self.f, self.whole
        taps, channels = f.size(self.product.tap_count), whole.channel_count
        if whole.is_one_pass:
            zero = f.constant(0)
            yield DepthPass(Interval(zero, taps), Interval(zero, channels), zero, whole.depth)
            return
        known = self.product.pass_size(whole.op.depth_block)
        tap_step, channel_step = map(f.constant, known) if known else pass_size
        # A product of no depth still has a result, so there is always one pass.
        with (
            f.loop(0, f.maximum(taps, 1), tap_step) as tap,
            f.loop(0, f.maximum(channels, 1), channel_step) as channel,
        ):
            its_taps = Interval(tap, f.minimum(tap + tap_step, taps))
            its_channels = Interval(channel, f.minimum(channel + channel_step, channels))
            start = tap * channels + channel
            yield DepthPass(its_taps, its_channels, start, its_taps.length * its_channels.length)

    def _in_batch(self, scope: Scope, body: Body) -> None:
        scope.nest.collapse_all(self.product.rows)
        scope.locate((*self.product.batch, self.product.group), self.batch, body)

    def _copy_rows(self, current: DepthPass) -> None:
        f, whole, product = self.f, self.whole, self.product
        dtype = whole.microkernel.operand
        copier = LineCopier(
            product, product.left, current, whole.is_one_pass, dtype, whole.op.left_shift
        )
        top = Scope.outermost(f, Nest([product.left]), product.channel)
        self._in_batch(top, lambda scope: copier.copy_rows(scope, self.rows, f.scratch))
        self._clear_last_words(current, f.scratch, self.rows.length)

    def _copied_lines(self, current: DepthPass) -> tuple[Value, Value]:
        """How many there are, and their words."""
        return self.rows.length, self._words(current.depth)

    def _words(self, depth: Value) -> Value:
        step = self.whole.microkernel.depth_step
        return (depth + (step - 1)) // step

    def _clear_last_words(self, current: DepthPass, lines: Value, count: Operand) -> None:
        """The steps that fill up the last word of each line."""
        f, microkernel = self.f, self.whole.microkernel
        if self.product.channel.extent % microkernel.depth_step == 0:
            return
        stored = Type(primitives.stored_as(microkernel.operand))
        end = self._words(current.depth) * microkernel.depth_step
        with f.loop(current.depth, end) as step, f.loop(0, count) as row:
            line = lines.at("float", row * scratch.ROW_STRIDE)
            line.at(stored.element, step).store(f.constant(0, stored))

    def _strip(self, current: DepthPass, number: Value) -> Strip:
        f, first = self.f, number * self.f.constant(self.tile.panels)
        count = f.minimum(self.whole.panel_count - first, self.tile.panels)
        copies = f.scratch.at("float", scratch.PANELS_OFFSET)
        if self.whole.panels:
            return self._packed_strip(self.whole.panels, current, number, count, copies)
        with f.when(current.depth > 0), f.loop(0, count) as panel:
            home = copies.at("float", panel * scratch.PANEL_STRIDE)
            f.part("panel", lambda: self._fill_panel(current, first + panel, home))
        return Strip(count, copies, scratch.PANEL_STRIDE, self._words(current.depth))

    def _packed_strip(
        self, panels: Panels, current: DepthPass, number: Value, count: Value, copies: Value
    ) -> Strip:
        f, microkernel = self.f, self.whole.microkernel
        stored, stride = primitives.stored_as(panels.dtype), panels.panel_size
        strip_size = self.tile.panels * stride
        assert self.product.right_element is not None
        weight = f.buffer(self.product.right_element.buffer)
        matrix = weight.at(stored, self.batch * self.whole.panel_count * stride)
        source = matrix.at(stored, number * strip_size + current.start * LANES)
        next_strip = source.at(stored, strip_size)
        next_pass = self.strips.begin * strip_size + (current.start + current.depth) * LANES
        ahead = f.select(number + 1 < self.strips.end, next_strip, matrix.at(stored, next_pass))
        step, words = microkernel.depth_step, self._words(current.depth)
        if not microkernel.widens:
            return Strip(count, source, stride // step, words, ahead)
        with f.loop(0, count) as panel, f.loop(0, words * LANES, LANES) as offset:
            line = source.at(stored, panel * stride + offset * step)
            wide = primitives.from_memory(line.load(Type(stored, LANES * step)), panels.dtype)
            if panels.dtype.is_integer:
                wide = primitives.cast(wide, panels.dtype, microkernel.operand)
            copies.at("float", panel * scratch.PANEL_STRIDE + offset).store(wide)
        return Strip(count, copies, scratch.PANEL_STRIDE, words, ahead)

    def _beside_panel(self, panel: Value, type: Type) -> Value:
        """What the packing has noted, after all panels, of one of the batch's."""
        panels, element = self.whole.panels, self.product.right_element
        assert panels is not None and element is not None
        table = self.f.buffer(element.buffer).at("i8", panels.byte_size)
        number = self.batch * self.whole.panel_count + panel
        return table.at(type.element, number * type.lanes).load_constant(type)

    def _excess(self, panel: Value) -> Value:
        """What shifting the left operand has added to a panel's sums."""
        return self._beside_panel(panel, Type("i32", LANES))

    def _least_exponent(self, strip: Strip, number: Value) -> Value:
        f = self.f
        if not self.whole.panels:
            words = strip.depth * LANES
            return least_exponent(f, strip.data, strip.panels, strip.panel_stride, words)
        first = number * f.constant(self.tile.panels)
        least = f.variable(self._beside_panel(first, I32))
        with f.loop(1, strip.panels) as panel:
            least.set(f.minimum(least.get(), self._beside_panel(first + panel, I32)))
        return least.get()

    def _store_step(self, value: Value, home: Value, step: Value) -> None:
        """One step of a panel's depth. Values of 16 bits lie in pairs, the first one lowest."""
        if self.whole.microkernel.depth_step == 1:
            home.at("float", step * LANES).store(value)
            return
        if value.type.element == "float":
            value = value.convert("bitcast", "i32") >> 16
        words = home.at("i32", step // 2 * LANES)
        paired = (words.load(value.type) & 0xFFFF) | (value << 16)
        words.store(self.f.select((step % 2).equals(0), value, paired))

    def _fill_panel(self, current: DepthPass, panel: Value, home: Value) -> None:
        """Compute 16 columns of a right operand that is not packed."""
        f, product, right = self.f, self.product, self.product.right
        lane = self.whole.op.right_lane

        def fill_tap(scope: Scope, tap: Value) -> None:
            with f.loop(*current.channels) as channel:
                step = tap * self.whole.channel_count + channel - current.start
                value = scope.at(product.channel, channel).value(right)
                self._store_step(f.splat(value, LANES), home, step)

        def fill_taps(scope: Scope) -> None:
            scope.walk(product.taps, current.taps, [right], fill_tap, product.depth)

        def by_steps(scope: Scope) -> None:
            on_panel(product, scope, panel, fill_taps)

        def by_columns(scope: Scope) -> None:
            """Each column is copied as a line, and the lines are transposed."""
            lines = f.scratch.at("float", scratch.COLUMNS_OFFSET)
            dtype = self.whole.microkernel.packed
            copier = LineCopier(product, right, current, self.whole.is_one_pass, dtype)
            last = f.size(product.column_count - 1)
            with f.loop(0, LANES) as number:
                column = f.minimum(panel * LANES + number, last)
                column += first_column(product, scope) or 0
                line = lines.at("float", number * scratch.ROW_STRIDE)
                copier.copy(scope.at(product.column, column), line)
            self._clear_last_words(current, lines, LANES)
            f.call_helper(transposer(scratch.ROW_STRIDE), lines, home, self._words(current.depth))

        top = Scope.outermost(f, Nest([right]), lane)
        self._in_batch(top, by_steps if lane is product.column else by_columns)

    def _multiply(
        self, tiles: RegisterTiles, current: DepthPass, strip: Strip, number: Value
    ) -> None:
        f, whole, product = self.f, self.whole, self.product
        first_panel = number * f.constant(self.tile.panels)
        is_only_pass = current.depth.equals(whole.depth)

        def sums_of(rows: Interval) -> Sums:
            """If there are several passes, each sum of the block has a place of its own."""
            start = f.scratch.at("float", scratch.SUMS_OFFSET)
            kept = Sums(start, self.rows.length * LANES)
            home = kept.at((number - self.strips.begin) * f.constant(self.tile.panels), rows.begin)
            stride = f.select(is_only_pass, rows.length * LANES, kept.panel_stride)
            return Sums(f.select(is_only_pass, start, home), stride)

        def at_results(
            stem: str,
            rows: Interval,
            roots: Sequence[Scalar],
            body: Callable[[Scope, Value, Value], object],
        ) -> None:
            """After the last pass, run `body` on each panel and row, counted from the first."""
            in_batch = Interval(rows.begin + self.rows.begin, rows.end + self.rows.begin)

            def in_panel(scope: Scope, panel: Value) -> None:
                def at_row(point: Scope, row: Value) -> None:
                    body(point, panel, row - in_batch.begin)

                def walk(inner: Scope) -> None:
                    inner.walk(product.rows, in_batch, roots, at_row)

                on_panel(product, scope, first_panel + panel, walk)

            def in_strip() -> None:
                with f.loop(0, strip.panels) as panel:
                    self._in_batch(epilogue_scope(product, f), lambda scope: in_panel(scope, panel))

            with f.when((current.start + current.depth).equals(whole.depth)):
                f.part(stem, in_strip)

        def prefetch(rows: Interval) -> None:
            if whole.op.prefetch:
                at_results("prefetch", rows, [], lambda point, panel, row: point.prefetch())

        def finish(rows: Interval, sums: Sums) -> None:
            vector = Type(word_of(whole.microkernel), LANES)

            def finish_vector(point: Scope, panel: Value, row: Value) -> None:
                total = sums.at(panel, row).load(vector)
                excess = self._excess(first_panel + panel) if whole.is_shifted else None
                finish_sums(product, point, total, excess)

            at_results("epilogue", rows, product.stage.roots, finish_vector)

        tiles.multiply(f.scratch, strip, sums_of, current.start, prefetch, finish)
