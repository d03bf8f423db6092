"""`kernel.narrow`: a product that unpacks its weight as it goes.

With few rows, eight weights take three instructions on AVX2: a mask, a conversion and a
multiply-add. The field stays where it is in its word, which multiplies it by a power of two, and
the row is divided by that beforehand.
"""

from __future__ import annotations

from collections.abc import Sequence

from ge_mlir.codegen.emit import primitives
from ge_mlir.codegen.emit.access import VECTOR
from ge_mlir.codegen.emit.columns import epilogue_scope, finish_sums, on_panel
from ge_mlir.codegen.emit.contraction import ProductBlock, ProductEmitter, emit_blocks
from ge_mlir.codegen.emit.entry import Entry, Interval
from ge_mlir.codegen.emit.im2col import DepthPass
from ge_mlir.codegen.emit.scope import Scope
from ge_mlir.codegen.emit.vector_math import fma
from ge_mlir.codegen.llvm.builder import F32, I1, Operand, Type, Value, Variable
from ge_mlir.core.arithmetic import round_up
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.ops.narrow_weights import WORD_BITS
from ge_mlir.dialects.kernel import scratch
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.ops import Narrow

_HALF_WORD = 16  # the upper half is shifted down, so that half as many masks take registers
_LEAST, _MOST = 2.0**-100, 2.0**100  # between these, the scaling is exact and no run overflows
_BYTES_AHEAD = 2048
_EXPONENT_BIAS, _FRACTION_BITS = 127, 23


def emit_narrow(op: Narrow, processor: Processor) -> Entry:
    return emit_blocks(op, lambda f: _NarrowEmitter(f, op, processor))


class _NarrowEmitter(ProductEmitter):
    op: Narrow

    def emit_block(
        self, batch: Value, rows: Interval, strips: Interval, pass_size: Sequence[Value]
    ) -> None:
        f, block = self.f, _NarrowBlock(self, batch, rows, strips)
        is_done = f.variable(f.constant(0, I1))
        if counts := self._direct_row_counts():
            with f.when(rows.length <= counts[-1]), f.when(block.scale_rows()):
                for count in counts:
                    with f.when(rows.length.equals(count)):
                        block.multiply_directly(count)
                        is_done.set(1)
        with f.when(~is_done.get()):
            block.emit(pass_size)

    def _direct_row_counts(self) -> list[int]:
        rows, few = self.product.row_count, range(1, self.op.few_rows + 1)
        if not (isinstance(rows, int) and self.op.blocks):
            return list(few)
        blocks = self.op.blocks[0]
        return [count for count in few if rows // blocks <= count < rows / blocks + 1]


class _NarrowBlock(ProductBlock):
    def __init__(self, whole: _NarrowEmitter, batch: Value, rows: Interval, strips: Interval):
        super().__init__(whole, batch, rows, strips)
        self.parts, self.run = whole.op.unpacking, whole.op.run
        self.bits = WORD_BITS // self.parts.fields
        self.sum_vectors = whole.op.function.target.sum_vectors

    def _right_scope(self) -> Scope:
        return Scope.outermost(self.f, Nest([self.product.right]), self.product.column)

    def _fill_panel(self, current: DepthPass, panel: Value, home: Value) -> None:
        f, parts, right = self.f, self.parts, self.product.right

        def fill(scope: Scope) -> None:
            with f.loop(*current.channels, parts.fields) as step:
                word = step // parts.fields
                at = scope.at(parts.group, word // parts.words_in_group)
                at = at.at(parts.word, word % parts.words_in_group)
                at.hoist([right], [parts.field])
                at.prefetch_ahead(parts.words.element, _BYTES_AHEAD)
                lines = home.at("float", (step - current.start) * LANES)
                for field in range(parts.fields):
                    value = at.at(parts.field, f.constant(field)).value(right)
                    lines.at("float", field * LANES).store(f.splat(value, LANES))

        self._in_batch(self._right_scope(), lambda s: on_panel(self.product, s, panel, fill))

    def _line(self, row: Operand) -> Value:
        return self.f.scratch.at("float", row * self.parts.line_length + scratch.CHAIN_OFFSET)

    def _run_sums(self, row: Operand) -> Value:
        return self._line(row).at("float", round_up(self.parts.depth, LANES))

    def _place_values(self, lanes: int, power: int) -> Value:
        """What its place in a word multiplies each step's field by, to a `power`."""
        exponents = (step * self.bits % _HALF_WORD * power for step in range(lanes))
        encoded = [(_EXPONENT_BIAS + exponent) << _FRACTION_BITS for exponent in exponents]
        return self.f.integers(encoded, "i32").convert("bitcast", "float")

    def scale_rows(self) -> Value:
        """Copy the rows to their lines, and say whether that has lost nothing."""
        f, product, depth = self.f, self.product, self.parts.depth
        is_extreme = f.variable(f.constant(0, Type("i1", LANES)))
        run_steps = self.run * self.parts.fields

        def scale_vector(scope: Scope, home: Value) -> None:
            x = f.splat(scope.value(product.left), LANES)
            if scope.lanes and scope.lanes.mask:
                x = f.select(scope.lanes.mask, x, 0)
            size = f.intrinsic("fabs", x)
            is_ordinary = ((size >= _LEAST) & (size <= _MOST)) | size.equals(0)
            is_extreme.set(is_extreme.get() | ~is_ordinary)
            home.store(x * self._place_values(LANES, -1))

        def scale_row(scope: Scope, number: Value) -> None:
            row = number - self.rows.begin
            with f.loop(0, depth, LANES) as step:
                home = self._line(row).at("float", step)
                scope.with_lanes(step, depth, lambda inner: scale_vector(inner, home))
            with f.loop(0, depth // run_steps) as run:
                scaled = self._line(row).at("float", run * run_steps).load(Type("float", run_steps))
                steps = scaled * self._place_values(run_steps, 1)
                total = primitives.fold_lanes("add", DType.F32, steps)
                self._run_sums(row).at("float", run).store(
                    primitives.apply("neg", DType.F32, [total])
                )

        top = Scope.outermost(f, Nest([product.left]), product.channel)
        self._in_batch(top, lambda scope: scope.walk(product.rows, self.rows, [], scale_row))
        return ~f.any_lane(is_extreme.get())

    def multiply_directly(self, row_count: int) -> None:
        f, product = self.f, self.product
        sums = f.scratch.at("float", scratch.SUMS_OFFSET)
        first, last = (strip * self.tile.panels for strip in self.strips)

        def multiply(scope: Scope) -> None:
            for row, total in enumerate(self._panel_sums(scope, row_count)):
                sums.at("float", row * LANES).store(total)

        def finish_row(scope: Scope, row: Value) -> None:
            home = sums.at("float", (row - self.rows.begin) * LANES)
            finish_sums(product, scope, home.load(VECTOR))

        def finish(scope: Scope) -> None:
            scope.walk(product.rows, self.rows, product.stage.roots, finish_row)

        with f.loop(first, f.minimum(last, self.whole.panel_count)) as panel:
            self._in_batch(self._right_scope(), lambda s: on_panel(product, s, panel, multiply))
            top = epilogue_scope(product, f)
            self._in_batch(top, lambda scope: on_panel(product, scope, panel, finish))

    def _panel_sums(self, scope: Scope, row_count: int) -> list[Value]:
        f, parts = self.f, self.parts
        totals = [f.variable(f.constant(0, VECTOR)) for _ in range(row_count)]
        # One row's sum alone would wait for each multiply-add before the next, and many sums
        # would push the masks out of their registers.
        ways = max(min(self.sum_vectors // 3, 4) // row_count, 1)
        with (
            f.loop(0, f.size(parts.group.extent)) as group,
            f.loop(0, parts.words_in_group, self.run) as first_word,
        ):
            in_group = scope.at(parts.group, group)
            first = group * parts.words_in_group + first_word
            partial = [[f.variable(f.constant(0, VECTOR)) for _ in range(ways)] for _ in totals]
            with f.loop(0, self.run, unrolled=row_count == 1) as word:
                at_word = in_group.at(parts.word, first_word + word)
                at_word.prefetch_ahead(parts.words.element, _BYTES_AHEAD)
                self._take_word(at_word.value(parts.words), first + word, partial)
            zero, scale = in_group.value(parts.zero), in_group.value(parts.scale)
            for row, (total, (head, *rest)) in enumerate(zip(totals, partial)):
                negated_sum = self._run_sums(row).at("float", first // self.run).load(F32)
                centred = fma(zero, negated_sum, sum((way.get() for way in rest), head.get()))
                total.set(fma(centred, scale, total.get()))
        return [total.get() for total in totals]

    def _take_word(self, words: Value, number: Value, partial: list[list[Variable]]) -> None:
        f, fields = self.f, self.parts.fields
        lower = f.splat(words, LANES)
        halves = lower, lower >> _HALF_WORD
        for field in range(fields):
            half, shift = divmod(field * self.bits, _HALF_WORD)
            steps = (halves[half] & ((2**self.bits - 1) << shift)).convert("sitofp", "float")
            for row, ways in enumerate(partial):
                x = self._line(row).at("float", number * fields).at("float", field).load(F32)
                way = ways[field % len(ways)]
                way.set(fma(x, steps, way.get()))
