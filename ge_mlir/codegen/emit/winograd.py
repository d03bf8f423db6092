"""`kernel.contract` by Winograd's method. A work item is a block of patches by a run of strips.

It spreads the patches into terms, multiplies each term by its matrix, and gathers the products into
results, all in scratch memory. A patch whose range is too wide for that (see `patch_ranges`) is
summed directly, and its results take the place of its products.
"""

from __future__ import annotations

from collections.abc import Callable

from ge_mlir.codegen.emit import toom_cook
from ge_mlir.codegen.emit.access import VECTOR
from ge_mlir.codegen.emit.columns import epilogue_scope, finish_sums, on_panel
from ge_mlir.codegen.emit.entry import Entry, EntryBuilder, Interval
from ge_mlir.codegen.emit.patch_ranges import PatchRanges
from ge_mlir.codegen.emit.register_tiles import BlockRows, RegisterTiles, Strip, Sums
from ge_mlir.codegen.emit.scope import Scope
from ge_mlir.codegen.llvm.builder import I1, Operand, Value
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.dialects.ascend.formula import constant
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.ops import Contract
from ge_mlir.dialects.kernel.scratch import MAX_PATCHES, ROW_STRIDE, TERM_ROWS, TERM_SUMS
from ge_mlir.dialects.kernel.stage import load
from ge_mlir.dialects.kernel.winograd import TAPS


def emit_winograd(op: Contract, processor: Processor) -> Entry:
    f = EntryBuilder.of(op, parameter_count=2)
    patch_blocks, column_blocks = f.split
    patch_count, strip_count = op.block_sizes
    with f.loop(*f.items) as item:
        patches = Interval.share(f.size(patch_count), item // column_blocks, patch_blocks)
        strips = Interval.share(f.size(strip_count), item % column_blocks, column_blocks)
        _Block(f, op, processor, patches, strips).emit()
    return f.entry(op)


class _Block:
    """Its patches are numbered from 0."""

    def __init__(
        self,
        f: EntryBuilder,
        op: Contract,
        processor: Processor,
        patches: Interval,
        strips: Interval,
    ) -> None:
        self.f, self.op, self.processor = f, op, processor
        self.patches, self.strips = patches, strips
        self.plan, self.product, self.method = op.patches, op.product, op.patches.method
        packing, weight = op.packing, self.product.right_element
        assert packing is not None and weight is not None
        self.layout, self.weight = packing.panels, f.buffer(weight.buffer)
        self.tile_panels = f.constant(op.register_tile.panels)
        last_panel = f.minimum(strips.end * self.tile_panels, self.layout.panel_count)
        self.panels = Interval(strips.begin * self.tile_panels, last_panel)
        image = self.plan.image
        self.pixel = load(image, constant(0, image.type.dtype)).widened()
        self.ranges = PatchRanges(f, self.method)
        self.is_direct = f.local_array(I1, MAX_PATCHES)

    def emit(self) -> None:
        self.f.part("spread", self._spread)
        self._multiply_terms()
        self._replace_unsafe_patches()
        with self.f.loop(*self.panels) as panel:
            self.f.part("gather", lambda: self._gather(panel))
            top = epilogue_scope(self.product, self.f)
            self.f.part("epilogue", lambda: on_panel(self.product, top, panel, self._finish))

    def _term_rows(self, term: Operand) -> Value:
        return self.f.scratch.at("float", term * TERM_ROWS)

    def _term_sums(self, term: Operand, panel: Value, patch: Value) -> Sums:
        start = self.f.scratch.at("float", term * TERM_SUMS + self.method.terms * TERM_ROWS)
        whole = Sums(start, self.patches.length * LANES)
        return whole._replace(data=whole.at(panel - self.panels.begin, patch))

    def _halfway(self) -> Callable[[Operand, Operand], Value]:
        """Room for one patch, transformed along only one of its sides, by row and column."""
        cells = self.f.local_array(VECTOR, self.method.terms)
        return lambda row, column: cells.at("float", (row * self.method.size + column) * LANES)

    def _at_patch(self, scope: Scope, number: Value) -> Scope:
        """At the first result of the patch that is `number` in the whole convolution."""
        for axis, count in reversed(list(zip(self.product.rows, self.plan.counts))):
            side = self.method.results if axis in self.plan.places else 1
            scope = scope.at(axis, number % self.f.size(count) * side)
            number = number // self.f.size(count)
        return scope

    def _image_scope(self, patch: Value) -> Scope:
        top = Scope.outermost(self.f, Nest([self.pixel]), self.product.channel)
        return self._at_patch(top, self.patches.begin + patch)

    def _spread(self) -> None:
        f, method, size, cell = self.f, self.method, self.method.size, self._halfway()
        down, across = self.product.taps
        channels = self.product.channel.extent
        gains = self.weight.at("i8", self.layout.byte_size)

        def spread_vector(scope: Scope) -> None:
            with f.loop(0, size) as y:
                line = scope.at(down, y)
                places = (line.at(across, f.constant(x)) for x in range(size))
                pixels = [f.splat(place.value(self.pixel), LANES) for place in places]
                self.ranges.see_row(y, pixels)
                for column, term in enumerate(toom_cook.spread(method, pixels)):
                    cell(y, column).store(term)
            its_gains = gains.at("float", first_channel).load(VECTOR)
            self.ranges.end_channels(patch, its_gains, scope.lanes.mask if scope.lanes else None)
            start = f.scratch.at("float", patch * ROW_STRIDE + first_channel)
            with f.loop(0, size) as x:
                column_terms = [cell(y, x).load(VECTOR) for y in range(size)]
                for row, term in enumerate(toom_cook.spread(method, column_terms)):
                    start.at("float", (x + row * size) * TERM_ROWS).store(term)

        with f.loop(0, self.patches.length) as patch:
            self.ranges.clear(patch)
        with (
            f.loop(0, f.size(channels), LANES) as first_channel,
            f.loop(0, self.patches.length) as patch,
        ):
            self._image_scope(patch).with_lanes(first_channel, channels, spread_vector)

    def _each_strip(self, matrices: range, body: Callable[[Value, Value, Strip], object]) -> None:
        """`body` takes the matrix's number among these, the strip's first panel, and the strip."""
        f, layout, width = self.f, self.layout, self.tile_panels

        def panels_at(matrix: Value, strip: Value) -> Value:
            panel = (matrix + matrices.start) * f.constant(layout.panel_count) + strip * width
            return self.weight.at("float", panel * layout.panel_size)

        with f.loop(0, len(matrices)) as matrix, f.loop(*self.strips) as number:
            is_last = (number + 1).equals(self.strips.end)
            next_matrix = panels_at(matrix + 1, self.strips.begin)
            ahead = f.select(is_last, next_matrix, panels_at(matrix, number + 1))
            count = f.minimum(layout.panel_count - number * width, width)
            depth = f.constant(layout.depth)
            strip = Strip(count, panels_at(matrix, number), layout.panel_size, depth, ahead)
            body(matrix, number * width, strip)

    def _multiply_terms(self) -> None:
        blocks = self.op.blocks[0] if self.op.blocks else None
        rows = BlockRows(self.patches.length, self.op.block_sizes[0], blocks)
        tiles = RegisterTiles(self.f, self.op, rows, self.processor)

        def multiply(term: Value, panel: Value, strip: Strip) -> None:
            left = self._term_rows(term)
            tiles.multiply(left, strip, lambda rows: self._term_sums(term, panel, rows.begin))

        self._each_strip(range(self.method.terms), multiply)

    def _replace_unsafe_patches(self) -> None:
        f = self.f
        with f.loop(0, self.patches.length) as patch:
            scope = self._image_scope(patch)
            left = (f.size(axis.extent) - scope.coordinates[axis] for axis in self.plan.places)
            is_direct = ~self.ranges.is_safe(patch, *left)
            self.is_direct.at("i1", patch).store(is_direct)
            with f.when(is_direct):
                self._sum_directly(scope, patch)

    def _sum_directly(self, scope: Scope, patch: Value) -> None:
        """The terms' rows are free by now. They take the patch's pixels, one in each row.

        A tap then meets a run of those rows. The few that lie between two lines of results are
        multiplied too, and dropped.
        """
        f, size, side = self.f, self.method.size, self.method.results
        down, across = self.product.taps
        channels = self.product.channel.extent
        pixels = self._term_rows(0)

        def copy_vector(point: Scope) -> None:
            line = pixels.at("float", (y * size + x) * ROW_STRIDE + first_channel)
            line.store(f.splat(point.value(self.pixel), LANES))

        with (
            f.loop(0, size) as y,
            f.loop(0, size) as x,
            f.loop(0, f.size(channels), LANES) as first_channel,
        ):
            scope.at(down, y).at(across, x).with_lanes(first_channel, channels, copy_vector)

        row_count = (side - 1) * size + side
        rows = BlockRows(f.constant(row_count), row_count, 1)
        tiles = RegisterTiles(f, self.op, rows, self.processor)
        sums = Sums(self._term_rows(1), f.constant(row_count * LANES))

        def multiply(tap: Value, panel: Value, strip: Strip) -> None:
            def sums_of(rows: Interval) -> Sums:
                return sums._replace(data=sums.at(panel - self.panels.begin, rows.begin))

            left = pixels.at("float", (tap // TAPS * size + tap % TAPS) * ROW_STRIDE)
            tiles.multiply(left, strip, sums_of, resume=tap)

        self._each_strip(range(self.method.terms, self.layout.batches), multiply)
        with f.loop(*self.panels) as panel, f.loop(0, row_count) as row:
            result = sums.at(panel - self.panels.begin, row).load(VECTOR)
            self._term_sums(row, panel, patch).data.store(result)

    def _gather(self, panel: Value) -> None:
        f, method = self.f, self.method
        size, side, cell = method.size, method.results, self._halfway()

        def transform() -> None:
            with f.loop(0, size) as x:
                top = self._term_sums(x, panel, patch).data
                terms = [top.at("float", y * size * TERM_SUMS).load(VECTOR) for y in range(size)]
                for row, result in enumerate(toom_cook.gather(method, terms)):
                    cell(row, x).store(result)
            with f.loop(0, side) as y:
                terms = [cell(y, x).load(VECTOR) for x in range(size)]
                for column, result in enumerate(toom_cook.gather(method, terms)):
                    self._result(y, patch * side + column).store(result)

        def copy() -> None:
            with f.loop(0, side) as y, f.loop(0, side) as x:
                result = self._term_sums(y * size + x, panel, patch).data.load(VECTOR)
                self._result(y, patch * side + x).store(result)

        with f.loop(0, self.patches.length) as patch:
            f.branch(self.is_direct.at("i1", patch).load(I1), copy, transform)

    def _result(self, y: Value, x: Value) -> Value:
        """Where a panel's results wait, with the block's patches side by side."""
        width = MAX_PATCHES * self.method.results + 1
        return self.f.scratch.at("float", (y * width + x) * LANES)

    def _finish(self, top: Scope) -> None:
        """The epilogue, along the rows of the result that the block's patches lie in."""
        f, side, patches = self.f, self.method.results, self.patches
        down, along = self.plan.places
        per_line, roots = f.size(self.plan.counts[-1]), self.product.stage.roots

        def finish(point: Scope, x: Value) -> None:
            finish_sums(self.product, point, self._result(y, x + shift).load(VECTOR))

        top.hoist(roots, self.product.rows)
        with f.loop(patches.begin // per_line, patches.end.ceildiv(per_line)) as line:
            first_patch = line * per_line
            scope = self._at_patch(top, first_patch)
            shift = (first_patch - patches.begin) * side
            end = f.minimum((patches.end - first_patch) * side, f.size(along.extent))
            columns = Interval(f.maximum(0 - shift, 0), end)
            first_row = scope.coordinates[down]
            with f.loop(0, f.minimum(f.size(down.extent) - first_row, side)) as y:
                scope.at(down, first_row + y).walk([along], columns, roots, finish)
