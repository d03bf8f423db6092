"""`kernel.sort`, and the ranking of a row that searches use too. No comparison is a branch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

from ge_mlir.codegen.emit import primitives
from ge_mlir.codegen.emit.entry import Entry, EntryBuilder
from ge_mlir.codegen.emit.routine import Elements, each_true_lane, each_vector, working_areas
from ge_mlir.codegen.llvm.builder import I64, PTR, VOID, Function, Type, Unit, Value, Variable
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.kernel.ops import Sort
from ge_mlir.dialects.kernel.ranking import PLACE_BITS, RUN, entry_bytes

_ALL_ONES = -1
# Batcher's network for a run: the pairs that are put in order, a line for each depth.
_NETWORK = (
    *((0, 1), (2, 3), (4, 5), (6, 7)),
    *((0, 2), (1, 3), (4, 6), (5, 7)),
    *((1, 2), (5, 6)),
    *((0, 4), (1, 5), (2, 6), (3, 7)),
    *((2, 4), (3, 5)),
    *((1, 2), (3, 4), (5, 6)),
)

KeysAt: TypeAlias = Callable[[Value, Value | None], tuple[Value, Value | None]]
"""From the first of 16 places and the mask of those that exist: their keys, and which take part."""


def key_of(value: Value, dtype: DType) -> Value:
    """An unsigned integer that orders as the value does. Both zeros have one key, as have NaNs."""
    f, width = value.function, 64 if dtype.size == 8 else 32
    sign = 1 << (width - 1)
    if dtype.is_float:
        bits = (value + 0.0).convert("bitcast", f"i{width}")
        key = f.binary("xor", bits, f.binary("ashr", bits, width - 1) | sign)
        return f.select(value.equals(value), key, _ALL_ONES)
    if value.type.bits < width:
        value = primitives.cast(value, dtype, DType.I32)
    return f.binary("xor", value, sign) if dtype.is_signed else value


@dataclass(frozen=True)
class Entries:
    """An array of keys with their places."""

    pointer: Value
    type: Type
    count: Value

    def __call__(self, number: Value | int) -> Value:
        return self.pointer.at(self.type.element, number).load(self.type)

    def place(self, number: Value) -> Value:
        return self(number).convert("trunc", f"i{PLACE_BITS}").convert("zext", "i64")

    def key(self, number: Value) -> Value:
        return (self(number) >> PLACE_BITS).convert("trunc", f"i{self.type.bits // 2}")


def _swap(first: Variable, second: Variable) -> None:
    earlier = first.get()
    first.set(second.get())
    second.set(earlier)


def _merge(f: Function, left: Entries, right: Entries, merged: Entries) -> None:
    """The least entries of two sorted arrays, as many as `merged` takes."""
    from_left = f.variable(0)
    with f.loop(0, merged.count) as number:
        taken = from_left.get()
        heads = [
            side(used) | (used >= side.count).convert("sext", side.type.element)
            for side, used in ((left, taken), (right, number - taken))
        ]
        merged.pointer.at(merged.type.element, number).store(f.intrinsic("umin", *heads))
        from_left.set(taken + f.compare("ult", *heads).convert("zext", "i64"))


def _merge_halves(f: Function, left: Entries, right: Entries, merged: Entries) -> None:
    """Arrays of one length, from both ends at once. Neither end can then run out of either."""
    element, last = merged.type.element, left.count - 1
    front_left, back_left = f.variable(0), f.variable(last)
    with f.loop(0, left.count) as number:
        front, back = front_left.get(), back_left.get()
        heads = left(front), right(number - front)
        tails = left(back), right(2 * last - number - back)
        merged.pointer.at(element, number).store(f.intrinsic("umin", *heads))
        merged.pointer.at(element, merged.count - 1 - number).store(f.intrinsic("umax", *tails))
        front_left.set(front + f.compare("ult", *heads).convert("zext", "i64"))
        back_left.set(back - f.compare("ugt", *tails).convert("zext", "i64"))


def _sort_runs(f: Function, entries: Entries) -> None:
    element = entries.type.element
    for number in range(RUN):
        entries.pointer.at(element, entries.count + number).store(
            f.constant(_ALL_ONES, entries.type)
        )
    with f.loop(0, entries.count, RUN) as first:
        run = [entries(first + number) for number in range(RUN)]
        for low, high in _NETWORK:
            pair = run[low], run[high]
            run[low], run[high] = f.intrinsic("umin", *pair), f.intrinsic("umax", *pair)
        for number, entry in enumerate(run):
            entries.pointer.at(element, first + number).store(entry)


@cache
def _absorb(type: Type) -> Unit:
    """Sorts a batch, and merges it with the best entries so far."""
    f = Function(VOID, [PTR, I64, PTR, I64, PTR, I64, PTR])
    best, held, batch, gathered, merged, total, spare = f.parameters
    _sort_runs(f, Entries(batch, type, gathered))
    source, target, run_length = f.variable(batch), f.variable(spare), f.variable(RUN)
    with f.repeat() as go_on_while:
        length = run_length.get()
        go_on_while(length < gathered)
        with f.loop(0, gathered, 2 * length) as first:
            middle, end = (f.minimum(first + n * length, gathered) for n in (1, 2))

            def part(array: Variable, begin: Value, stop: Value) -> Entries:
                return Entries(array.get().at(type.element, begin), type, stop - begin)

            runs = part(source, first, middle), part(source, middle, end), part(target, first, end)
            is_whole = (end - first).equals(2 * length)
            f.branch(is_whole, lambda: _merge_halves(f, *runs), lambda: _merge(f, *runs))
        _swap(source, target)
        run_length.set(2 * length)
    ordered = Entries(source.get(), type, gathered)
    _merge(f, Entries(best, type, held), ordered, Entries(merged, type, total))
    f.finish()
    return Unit.of(f, "absorb")


class Ranking(NamedTuple):
    """Finds the entries with the least keys among `length` elements of `dtype`."""

    f: EntryBuilder
    areas: Mapping[str, Value]
    dtype: DType
    length: Value
    keys_at: KeysAt

    def least(self, count: Value, batch: Value) -> Entries:
        """In order; fewer than `count` if fewer take part."""
        f, areas = self.f, self.areas
        type = Type(f"i{8 * entry_bytes(self.dtype)}")
        key_type = Type(f"i{type.bits // 2}")
        best, merged = f.variable(areas["best"]), f.variable(areas["merged"])
        held, gathered = f.variable(0), f.variable(0)
        bar = f.variable(f.constant(_ALL_ONES, key_type))  # the largest key that can still win
        lane_keys = f.local_array(key_type, LANES)

        def absorb() -> None:
            total = f.minimum(held.get() + gathered.get(), count)
            arrays = (best.get(), held.get(), areas["batch"], gathered.get(), merged.get(), total)
            f.call_helper(_absorb(type), *arrays, areas["spare"])
            _swap(best, merged)
            held.set(total)
            gathered.set(0)
            with f.when(total.equals(count)):  # a tie with the worst comes later, and so loses
                worst = Entries(best.get(), type, total).key(total - 1)
                bar.set(f.intrinsic("usub.sat", worst, 1))

        def gather(first: Value, mask: Value | None) -> None:
            keys, taking_part = self.keys_at(first, mask)
            may_win = f.compare("ule", keys, bar.get())
            may_win = may_win & taking_part if taking_part else may_win
            with f.when(f.any_lane(may_win)):
                lane_keys.store(keys)
                with each_true_lane(may_win) as lane:
                    key = lane_keys.at(key_type.element, lane).load(key_type)
                    place = (first + lane).convert("trunc", f"i{PLACE_BITS}")
                    high, low = (half.convert("zext", type.element) for half in (key, place))
                    areas["batch"].at(type.element, gathered.get()).store(high << PLACE_BITS | low)
                    gathered.set(gathered.get() + 1)
                with f.when(gathered.get() >= batch):
                    absorb()

        each_vector(f, self.length, gather)
        with f.when(gathered.get() > 0):
            absorb()
        return Entries(best.get(), type, held.get())


def emit_sort(op: Sort) -> Entry:
    f, dtype = EntryBuilder.of(op), op.x.type.dtype
    length, inner, count = map(f.size, (op.lines.length, op.lines.inner, op.count))
    with working_areas(f, op) as areas, f.loop(*f.items) as item:
        outer, column = item // inner, item % inner
        line = Elements.of(f, op.x).at(outer * length * inner + column)

        def keys_at(first: Value, mask: Value | None) -> tuple[Value, Value | None]:
            is_dense = op.lines.inner == 1
            places = first if is_dense else (f.integers(range(LANES), "i64") + first) * inner
            keys = key_of(line.at(places).load(LANES, mask), dtype)
            return ~keys if op.descending else keys, mask

        best = Ranking(f, areas, dtype, length, keys_at).least(count, f.size(op.batch[0]))
        with f.loop(0, count) as rank:
            place, target = best.place(rank), (outer * count + rank) * inner + column
            Elements.of(f, op.values).at(target).copy_from(line.at(place * inner))
            Elements.of(f, op.places).at(target).store(place, DType.I64)
    return f.entry(op)
