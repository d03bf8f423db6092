"""One function for all of a model's entries and parts that differ only in sizes.

A network repeats a few kinds of layer at many sizes, and LLVM takes most of a first load. Only the
sizes that do differ move to the records, so a function that is like no other keeps its constants.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from ge_mlir.codegen.emit.entry import RECORD, Entry
from ge_mlir.codegen.llvm.builder import SIZE, Unit
from ge_mlir.codegen.llvm.closures import Closure
from ge_mlir.dialects.kernel.ops import Contract, Loops, Window

# The others address many rows in their innermost loops, which have no registers left for strides.
_SHARED_OPS = (Contract, Loops, Window)

_Member: TypeAlias = tuple[Closure, list[str]]
"""With its text in pieces, of which every second is a size."""


def shared(entries: Sequence[Entry]) -> dict[Entry, Entry]:
    """For each entry, the one to run in its place."""
    alike: defaultdict[tuple[object, ...], list[_Member]] = defaultdict(list)
    for entry in entries:
        parts = [part for part in entry.closure.constants if isinstance(part, Closure)]
        for closure in (*parts, entry.closure) if isinstance(entry.op, _SHARED_OPS) else parts:
            pieces = SIZE.split(closure.unit.outline)
            alike[len(closure.constants), *pieces[::2]].append((closure, pieces))
    general = {
        old: new
        for group in alike.values()
        for (old, _), new in zip(group, _generalized(group), strict=True)
    }

    def rebuilt(closure: Closure) -> Closure:
        new = general.get(closure, closure)
        constants = (rebuilt(c) if isinstance(c, Closure) else c for c in new.constants)
        return Closure(new.unit, tuple(constants))

    return {entry: replace(entry, closure=rebuilt(entry.closure)) for entry in entries}


def _generalized(group: Sequence[_Member]) -> Iterator[Closure]:
    first, pieces = group[0]
    if all(closure.unit == first.unit for closure, _ in group):
        yield from (closure for closure, _ in group)
        return
    first_word = 1 + len(first.constants)
    words: dict[tuple[str, ...], int] = {}
    """By its value in each member. LLVM can still see which places are equal in all of them."""

    def operand(sizes: tuple[str, ...]) -> str:
        if len(set(sizes)) == 1:
            return sizes[0]
        return f"%size{words.setdefault(sizes, first_word + len(words))}"

    text = list(pieces)
    text[1::2] = map(operand, zip(*(its_pieces[1::2] for _, its_pieces in group)))
    head, body = "".join(text).split("\n", 1)
    fetches = (
        f"  %word{n} = getelementptr i64, ptr {RECORD}, i64 {n}\n"
        f"  %size{n} = load i64, ptr %word{n}"
        for n in words.values()
    )
    unit = Unit.named(first.unit.stem, "\n".join([head, *fetches, body]))
    for number, (closure, _) in enumerate(group):
        yield Closure(unit, (*closure.constants, *(int(sizes[number]) for sizes in words)))
