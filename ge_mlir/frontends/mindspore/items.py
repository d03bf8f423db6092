"""What a MindIR value is while it is converted, and joining the values of two branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from xdsl.ir import Region

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dims import Expr
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.frontends.layers import control
from ge_mlir.frontends.layers.complex_numbers import Complex
from ge_mlir.frontends.layers.operands import promoted
from ge_mlir.frontends.layers.regions import reopened

Item: TypeAlias = Any
"""A value, an array, a parameter, a number, a size, a string, a closure, a choice, or a tuple."""


@dataclass(frozen=True)
class Choice:
    """One of two functions, as only a run can tell."""

    condition: Value
    then: Item
    otherwise: Item


def leaves(item: Item) -> list[Item]:
    return [leaf for part in item for leaf in leaves(part)] if isinstance(item, tuple) else [item]


def rebuilt(like: Item, replacements: Iterator[Item]) -> Item:
    """The tuples of `like`, around other leaves."""
    if isinstance(like, tuple):
        return tuple(rebuilt(part, replacements) for part in like)
    return next(replacements)


def differing(first: Item, second: Item) -> list[int]:
    """The positions of the leaves that are not the same in both."""
    ours, theirs = leaves(first), leaves(second)
    if len(ours) != len(theirs):
        raise unsupported("a tuple whose length depends on a branch or a loop")

    def is_same(a: Item, b: Item) -> bool:
        return a is b or (isinstance(a, int | float | str | Expr) and type(a) is type(b) and a == b)

    return [position for position, pair in enumerate(zip(ours, theirs)) if not is_same(*pair)]


def replaced(item: Item, positions: Sequence[int], values: Sequence[Value]) -> Item:
    changes = dict(zip(positions, values))
    return rebuilt(item, (changes.get(place, leaf) for place, leaf in enumerate(leaves(item))))


def joined(
    b: Builder,
    condition: Value,
    regions: Sequence[Region],
    results: Sequence[Item],
    read: Callable[[Item], Item],
) -> Item:
    """End two regions as an If. What is the same in both results stays what it is."""
    positions = differing(*results)
    for region, result in zip(regions, results):
        with reopened(b, region):
            b.yield_(tensors_at(b, result, positions, read))
    branch = b.create(ops.If, condition, control.capture(regions), regions=regions)
    return replaced(results[0], positions, branch.outputs)


def tensors_at(
    b: Builder, item: Item, positions: Sequence[int], read: Callable[[Item], Item]
) -> list[Value]:
    listed = leaves(item)
    if any(isinstance(listed[position], Complex) for position in positions):
        message = "a model, a branch or a loop gives complex numbers"
        raise unsupported(message, "let it give their real() and imag()")
    return [promoted(b, [read(listed[position])])[0] for position in positions]
