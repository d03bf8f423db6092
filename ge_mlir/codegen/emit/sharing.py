"""One function for all of a model's entries that differ only in sizes.

A network repeats a few kinds of layer at many sizes, and LLVM takes most of a first load. Only the
sizes that do differ become arguments, so an entry that is like no other keeps all its constants.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ge_mlir.codegen.emit.entry import Entry
from ge_mlir.codegen.llvm.builder import SIZE, Unit
from ge_mlir.dialects.kernel.ops import Contract, Loops, Window

# The others address many rows in their innermost loops, which have no registers left for strides.
_SHARED_OPS = (Contract, Loops, Window)


def shared(entries: Iterable[Entry]) -> dict[Entry, Entry]:
    """For each entry, the one to run in its place."""
    alike: defaultdict[object, list[Entry]] = defaultdict(list)
    for entry in entries:
        can_share = isinstance(entry.op, _SHARED_OPS)
        alike[SIZE.sub("?", entry.unit.outline) if can_share else entry].append(entry)
    return {old: new for group in alike.values() for old, new in zip(group, _generalized(group))}


def _generalized(group: Sequence[Entry]) -> Iterator[Entry]:
    first = group[0].unit
    if all(entry.unit == first for entry in group):
        yield from group
        return
    first_argument = max(entry.argument_count for entry in group)
    places = zip(*(map(int, SIZE.findall(entry.unit.outline)) for entry in group))
    arguments: dict[tuple[int, ...], int] = {}
    """By its value in each entry. LLVM can still see which places are equal in all of them."""

    def operand(sizes: tuple[int, ...]) -> str:
        if len(set(sizes)) == 1:
            return str(sizes[0])
        return f"%size{arguments.setdefault(sizes, first_argument + len(arguments))}"

    head, body = SIZE.sub(lambda _: operand(next(places)), first.outline).split("\n", 1)
    fetches = (
        f"  %place{n} = getelementptr i64, ptr %p0, i64 {n}\n  %size{n} = load i64, ptr %place{n}"
        for n in arguments.values()
    )
    unit = Unit.named(first.stem, "\n".join([head, *fetches, body]))
    for number, entry in enumerate(group):
        gap = [0] * (first_argument - entry.argument_count)
        sizes = (*entry.sizes, *gap, *(values[number] for values in arguments))
        yield replace(entry, unit=unit, sizes=sizes)
