"""`kernel.attention`: a block of rows goes through the keys, and keeps a running mean for each.

A hidden key has the weight 0, which would turn its value's NaN or infinity into a NaN. So a row
whose weighted sum is not finite is summed again key by key, over the visible ones. That also undoes
an overflow of weights that were not yet divided by their total.

An infinite value gives NaN if its weight underflows, which only the final top and total tell. So a
block with an infinite mean goes through all keys once more, with those two settled.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import accumulate, product
from typing import NamedTuple, TypeAlias

from ge_mlir.codegen.emit import primitives
from ge_mlir.codegen.emit.access import VECTOR
from ge_mlir.codegen.emit.attention_operands import Operands, vector_of, vectors_along
from ge_mlir.codegen.emit.attention_spans import Meeting, Summary, inverse_of, shift_for
from ge_mlir.codegen.emit.entry import Entry, EntryBuilder, Interval
from ge_mlir.codegen.emit.scope import Scope
from ge_mlir.codegen.emit.vector_math import exp_up_to_one, fma
from ge_mlir.codegen.llvm.builder import F32, I1, Operand, Type, Value, Variable
from ge_mlir.codegen.microkernels.product import TileArguments, TileTable
from ge_mlir.codegen.microkernels.transpose import transposer
from ge_mlir.core.arithmetic import round_down, round_up
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.hardware.targets import LANES, WORD
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import ceildiv
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.ops import Attention
from ge_mlir.dialects.kernel.ops.products import PLAIN_TYPES
from ge_mlir.dialects.kernel.scratch import ATTENTION_ROOMS, ATTENTION_STRIP_ROWS, ROW_STRIDE

_Step: TypeAlias = Callable[[Interval, Interval], None]
"""Takes a strip of rows, and keys."""

_OFFSETS = dict(zip(ATTENTION_ROOMS, accumulate(ATTENTION_ROOMS.values(), initial=0)))
_SUMS_STRIDE = ATTENTION_STRIP_ROWS * LANES
"""Between the panels of a strip's products, and of its weighted values."""


def emit_attention(op: Attention, processor: Processor) -> Entry:
    f = EntryBuilder.of(op, parameter_count=2)
    blocks, spans = f.split
    with f.loop(*f.items) as item:
        number, span = item // spans, item % spans
        rows = Interval.share(f.size(op.row_count), number % blocks, blocks)
        read = Operands(f, op, number // blocks)
        block = _RowBlock(f, op, read, rows, processor)
        first, last = Interval.share(read.key_count.ceildiv(LANES), span, spans)
        begin, end = f.variable(first * LANES), f.variable(f.minimum(last * LANES, read.key_count))
        has_all_keys = f.variable(spans.equals(1))
        block.start()
        with f.repeat() as go_on_while:
            block.go_through(Interval(begin.get(), end.get()))
            if op.key_share:
                with f.when(~has_all_keys.get()):
                    meeting = Meeting(f, op, number, rows, spans)
                    has_all_keys.set(meeting.arrive(span, block.summary))
            go_on_while(has_all_keys.get() & ~block.is_settled.get() & block.has_infinite_mean())
            block.is_settled.set(1)
            begin.set(0)
            end.set(read.key_count)
        with f.when(has_all_keys.get()), f.loop(*rows) as row:
            block.finish(row)
    return f.entry(op)


class _State(NamedTuple):
    """What a row keeps of the keys so far."""

    top: Variable
    total: Variable
    """Of exp(score - top)."""
    old_share: Variable
    """How much of the total came before the latest block of keys."""
    inverse: Variable
    """Of the total, or 0 for that."""


class _RowBlock:
    def __init__(
        self, f: EntryBuilder, op: Attention, read: Operands, rows: Interval, processor: Processor
    ) -> None:
        self.f, self.op, self.read, self.rows, self.processor = f, op, read, rows, processor
        self.parts, self.tile, self.panels = read.parts, op.register_tile, op.value_panels
        self.depth = dims.evaluate(self.parts.depth.extent, {})
        self.is_settled = f.variable(f.constant(0, I1))
        """Whether each row's top and total are already those of all keys."""

    def _room(self, name: str, offset: Operand = 0) -> Value:
        return self.f.scratch.at("float", _OFFSETS[name]).at("float", offset)

    def _query(self, row: Value) -> Value:
        return self._room("queries", (row - self.rows.begin) * ROW_STRIDE)

    def _state(self, row: Value) -> _State:
        home = self._room("states", (row - self.rows.begin) * len(_State._fields))
        return _State(*(Variable(home.at("float", n), F32) for n in range(len(_State._fields))))

    def _means(self, row: Value) -> list[Variable]:
        home = self._room("means", (row - self.rows.begin) * (self.panels * LANES))
        return [Variable(home.at("float", n * LANES), VECTOR) for n in range(self.panels)]

    def summary(self, row: Value) -> Summary:
        return Summary(self._state(row).top, self._state(row).total, self._means(row))

    def start(self) -> None:
        with self.f.loop(*self.rows) as row:
            _store_line(self._query(row), self.read.query(row))
            self._state(row).top.set(-math.inf)
            self._state(row).total.set(0)

    def has_infinite_mean(self) -> Value:
        f = self.f
        found = f.variable(f.constant(0, Type("i1", LANES)))
        with f.loop(*self.rows) as row:
            for mean in self._means(row):
                found.set(found.get() | f.intrinsic("fabs", mean.get()).equals(math.inf))
        return f.any_lane(found.get())

    def go_through(self, span: Interval) -> None:
        f, op, rows = self.f, self.op, self.rows
        with f.loop(*rows) as row:
            for mean in self._means(row):
                mean.set(0)
        step = f.select(rows.length <= op.few_rows, op.few_rows_block or op.key_block, op.key_block)
        with f.loop(*span, step) as first:
            block = Interval(first, f.minimum(first + step, span.end))
            keys = self.read.keys_in_sight(rows, block)
            with f.when(keys.begin < keys.end):
                self._attend(keys)

    def _attend(self, keys: Interval) -> None:
        f, op, rows = self.f, self.op, self.rows
        is_few = rows.length <= op.few_rows

        def by_form(directly: _Step, in_tiles: _Step) -> None:
            if dims.provably_le(op.row_count, op.few_rows):
                directly(strip, keys)
            elif op.has_many_rows:
                in_tiles(strip, keys)
            else:
                f.branch(is_few, lambda: directly(strip, keys), lambda: in_tiles(strip, keys))

        if not dims.provably_le(op.row_count, op.few_rows):
            with f.when(~is_few):
                self._pack(keys)
        strip_rows = round_down(ATTENTION_STRIP_ROWS, self.tile.rows)
        step = f.select(is_few, ATTENTION_STRIP_ROWS, strip_rows)
        with f.loop(*rows, step) as first:
            strip = Interval(first, f.minimum(first + step, rows.end))
            by_form(self._direct_products, self._tiled_products)
            with f.loop(*strip) as row:
                self._weigh(row, row - first, keys)
            by_form(self._direct_values, self._tiled_values)
            with f.loop(*strip) as row:
                self._add_to_mean(row, row - first, keys)

    @property
    def _key_panel_size(self) -> int:
        return round_up(self.depth, LANES) * LANES

    @property
    def _value_panel_size(self) -> int:
        return (self.op.key_block + 1) * LANES  # an odd number of cache lines

    def _pack(self, keys: Interval) -> None:
        f, lines = self.f, self._room("key_lines")
        with f.loop(0, keys.length, LANES) as first:
            with f.loop(0, LANES) as number:
                key = self.read.key(keys.begin + first + number)
                _store_line(lines.at("float", number * ROW_STRIDE), key)
            panel = self._room("keys", first // LANES * self._key_panel_size)
            f.call_helper(transposer(ROW_STRIDE), lines, panel, self.depth)
        with f.loop(0, keys.length) as number:
            for panel_number, vector in enumerate(self.read.value(keys.begin + number)):
                place = number * LANES + panel_number * self._value_panel_size
                self._room("values", place).store(vector)

    def _multiply(
        self, left: Value, rows: Value, depth: Value, right: Value, stride: int, sums: Value
    ) -> None:
        """A strip's rows by the panels of one tile."""
        f, tile, target = self.f, self.tile, self.op.function.target
        microkernel = target.microkernel(PLAIN_TYPES)
        assert microkernel is not None
        heights = range(1, tile.rows + 1)
        table = TileTable(microkernel, heights, [tile.panels], False, self.processor)
        with f.loop(0, rows, tile.rows) as row:
            arguments = TileArguments(
                depth=depth,
                left=left.at("float", row * ROW_STRIDE),
                right=right,
                panel_stride=f.constant(stride),
                sums=sums.at("float", row * LANES),
                sums_stride=f.constant(_SUMS_STRIDE),
                resume=f.constant(0),
                ahead=right,
                ahead_step=f.constant(0),
            )
            table.call(f, f.minimum(rows - row, tile.rows), f.constant(tile.panels), arguments)

    def _tiled_products(self, strip: Interval, keys: Interval) -> None:
        f, size = self.f, self._key_panel_size
        with f.loop(0, (keys.length + (LANES - 1)) // LANES, self.tile.panels) as panel:
            right, sums = self._room("keys", panel * size), self._sums("products", panel, 0)
            queries = self._query(strip.begin)
            self._multiply(queries, strip.length, f.constant(self.depth), right, size, sums)

    def _tiled_values(self, strip: Interval, keys: Interval) -> None:
        size = self._value_panel_size
        with self.f.loop(0, self.panels, self.tile.panels) as panel:
            right, sums = self._room("values", panel * size), self._sums("weighted", panel, 0)
            self._multiply(self._room("weights"), strip.length, keys.length, right, size, sums)

    def _sums(self, room: str, panel: Operand, line: Operand) -> Value:
        return self._room(room, panel * _SUMS_STRIDE + line * LANES)

    def _lines_from(self, first: Value, strip: Interval) -> list[Value]:
        """The rows that share each load. Beyond the strip's last, that one is done again."""
        return [self.f.minimum(first + n, strip.length - 1) for n in range(self.op.shared_rows)]

    def _direct_products(self, strip: Interval, keys: Interval) -> None:
        """A key's terms are summed in one register, so a vector holds those of several keys."""
        f, target = self.f, self.op.function.target
        width = min(target.register_bytes // WORD, LANES)

        def terms(row: Operand, number: Operand) -> Value:
            return self._room("key_lines", (row * LANES + number) * LANES)

        with (
            f.loop(0, strip.length, self.op.shared_rows) as top,
            f.loop(0, keys.length, LANES) as first,
        ):
            queries = [self._query(strip.begin + line) for line in self._lines_from(top, strip)]
            with f.loop(0, width) as number:
                places = [keys.begin + first + number + n for n in range(0, LANES, width)]
                for place in places:
                    self.read.prefetch_value(place)
                sums = _register_sums(queries, [self.read.key(place) for place in places], width)
                for (row, key), total in sums.items():
                    terms(row, number).at("float", key * width).store(total)
            with f.loop(0, f.minimum(strip.length - top, len(queries))) as done:
                vectors = [terms(done, n).load(VECTOR) for n in range(width)]
                self._sums("products", first // LANES, top + done).store(_lane_sums(vectors))

    def _direct_values(self, strip: Interval, keys: Interval) -> None:
        f, op = self.f, self.op
        # Each panel takes a vector for the value, beside one for each row's sum.
        most = max((op.function.target.sum_vectors + 1) // (op.shared_rows + 1), 1)
        passes = ceildiv(self.panels, most)
        with f.loop(0, strip.length, op.shared_rows) as top:
            lines = self._lines_from(top, strip)
            starts = [self._room("weights", line * ROW_STRIDE) for line in lines]
            for turn in range(passes):
                panels = range(self.panels * turn // passes, self.panels * (turn + 1) // passes)
                sums = [{n: f.variable(f.constant(0, VECTOR)) for n in panels} for _ in lines]
                with f.loop(0, keys.length) as number:
                    # Memory never rests: the products fetched these values, and this the next keys.
                    self.read.prefetch_key(keys.end + (keys.length * turn + number) // passes)
                    weights = [start.at("float", number).load(F32) for start in starts]
                    for panel, vector in zip(panels, self.read.value(keys.begin + number, panels)):
                        for weight, totals in zip(weights, sums):
                            totals[panel].set(fma(vector, weight, totals[panel].get()))
                for line, totals in zip(lines, sums):
                    for panel, total in totals.items():
                        self._sums("weighted", panel, line).store(total.get())

    def _weigh(self, row: Value, line: Value, keys: Interval) -> None:
        """Turn a row's products into weights, and bring its state up to date."""
        f, parts, state = self.f, self.parts, self._state(row)
        roots, weights = [parts.score, parts.visible], self._room("weights", line * ROW_STRIDE)
        scope = self.read.at_row(row, Nest(roots, given=parts.product), parts.key)
        scope.hoist(roots, [parts.key])
        tops = f.variable(f.splat(state.top.get(), LANES))

        def score(inner: Scope) -> None:
            products = self._sums("products", first // LANES, line)
            inner.values[parts.product] = products.load(VECTOR)
            scores = f.select(vector_of(inner, parts.visible), inner.value(parts.score), -math.inf)
            weights.at("float", first).store(scores)
            tops.set(f.select(scores > tops.get(), scores, tops.get()))  # a NaN spoils the total

        with f.loop(0, keys.length, LANES) as first:
            scope.with_lanes(keys.begin + first, parts.key.extent, score)
        top = primitives.fold_lanes("max", DType.F32, tops.get())
        shift = shift_for(top)
        totals = f.variable(f.constant(0, VECTOR))
        with f.loop(0, keys.length, LANES) as first:
            home = weights.at("float", first)
            powers = exp_up_to_one(home.load(VECTOR) - shift)
            home.store(powers)
            totals.set(totals.get() + powers)
        old = state.total.get() * exp_up_to_one(state.top.get() - shift)
        added = primitives.fold_lanes("add", DType.F32, totals.get())
        total = f.select(self.is_settled.get(), old, old + added)
        state.top.set(top)
        state.total.set(total)
        state.old_share.set(f.select(total.equals(0), 1, old / total))
        state.inverse.set(inverse_of(total))

    def _add_to_mean(self, row: Value, line: Value, keys: Interval) -> None:
        f, state = self.f, self._state(row)
        sums = [Variable(self._sums("weighted", n, line), VECTOR) for n in range(self.panels)]
        factor = f.variable(state.inverse.get())
        probe = sum((total.get() for total in sums[1:]), sums[0].get()) * 0
        with f.when(f.any_lane(f.compare("uno", probe, probe))):
            self._sum_key_by_key(row, line, keys, sums)
            factor.set(1)
        old_share = state.old_share.get()
        for mean, total in zip(self._means(row), sums):
            mean.set(fma(total.get(), factor.get(), mean.get() * old_share))

    def _sum_key_by_key(
        self, row: Value, line: Value, keys: Interval, sums: list[Variable]
    ) -> None:
        f, parts = self.f, self.parts
        sight, inverse = self.read.sight(row, None), self._state(row).inverse.get()
        for total in sums:
            total.set(0)
        with f.loop(*keys) as key, f.when(sight.at(parts.key, key).value(parts.visible)):
            weight = self._room("weights", line * ROW_STRIDE + (key - keys.begin)).load(F32)
            share = weight * inverse
            rounded = primitives.cast(share, DType.F32, parts.weight_type)
            for total, value in zip(sums, self.read.value(key)):
                is_infinite = f.intrinsic("fabs", value).equals(math.inf)
                total.set(fma(value, f.select(is_infinite, rounded, share), total.get()))

    def finish(self, row: Value) -> None:
        f, parts, stage = self.f, self.parts, self.op.stage
        if not parts.is_safe:  # the softmax of visible scores that are all -inf is NaN
            with f.when(self._state(row).total.get().equals(0)):
                all_keys = Interval(f.constant(0), self.read.key_count)
                seen = self.read.keys_in_sight(Interval(row, row + 1), all_keys)
                with f.when(seen.begin < seen.end):
                    for mean in self._means(row):
                        mean.set(math.nan)
        scope = self.read.at_row(row, Nest.of(stage, given=parts.mean), parts.column)
        for inner, mean in zip(vectors_along(scope, parts.column), self._means(row)):
            inner.values[parts.mean] = mean.get()
            inner.finish(stage)


def _store_line(home: Value, vectors: list[Value]) -> None:
    for number, vector in enumerate(vectors):
        home.at("float", number * LANES).store(vector)


def _register_sums(
    queries: list[Value], keys: list[list[Value]], width: int
) -> dict[tuple[int, int], Value]:
    """For each query's address and each key, `width` lanes that add up to their product."""
    f, register = queries[0].function, Type("float", width)
    sums = dict.fromkeys(product(range(len(queries)), range(len(keys))), f.constant(-0.0, register))
    for place in range(0, len(keys[0]) * LANES, width):
        number, lane = divmod(place, LANES)
        of_keys = [f.shuffle(key[number], key[number], range(lane, lane + width)) for key in keys]
        of_queries = [query.at("float", place).load(register) for query in queries]
        for row, key in sums:
            sums[row, key] = fma(of_keys[key], of_queries[row], sums[row, key])
    return sums


def _lane_sums(vectors: list[Value]) -> Value:
    """Of `w` vectors, lane `w * r + n` is the sum of vector `n` over its run `r` of `w` lanes.

    Each step halves the vectors, and the lanes that a sum's terms take.
    """
    f = vectors[0].function
    while (width := len(vectors) // 2) > 0:
        low = [lane if not lane & width else LANES + lane - width for lane in range(LANES)]
        high = [lane + width for lane in low]
        pairs = zip(vectors[:width], vectors[width:])
        vectors = [f.shuffle(a, b, low) + f.shuffle(a, b, high) for a, b in pairs]
    return vectors[0]
