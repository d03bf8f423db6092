"""Functions with the constants that they run with.

No function names another. It is given its record, an array of words: its own address, then its
`constants`. So it is the same code whatever it calls, and each is compiled and cached alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from ge_mlir.codegen.llvm.builder import Unit


@dataclass(frozen=True, eq=False)
class Closure:
    unit: Unit
    constants: tuple[Constant, ...] = ()

    @property
    def words(self) -> tuple[Constant, ...]:
        return self.unit, *self.constants


@dataclass(frozen=True, eq=False)
class Table:
    """The addresses of functions, to call one by its number. A gap holds 0."""

    words: tuple[Unit | None, ...]


Constant: TypeAlias = int | Unit | Closure | Table
"""In a record, all but a number are addresses: of code, of a record, of a table."""


def units_in(constant: Constant | None) -> Iterator[Unit]:
    """Those that are called come before their callers."""
    match constant:
        case Unit():
            yield constant
        case Table():
            yield from filter(None, constant.words)
        case Closure():
            for inner in constant.constants:
                yield from units_in(inner)
            yield constant.unit


def helpers_in(closure: Closure) -> Iterator[Unit]:
    """The functions that it calls without a record, directly or through its parts."""
    for inner in closure.constants:
        yield from helpers_in(inner) if isinstance(inner, Closure) else units_in(inner)
