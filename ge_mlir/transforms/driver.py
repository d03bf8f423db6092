"""The rewrite driver that every pattern pass shares.

A pattern is a function of an op and a `Rewriter`. It returns the values that replace the op's
results, or None to decline. The driver does the rest: it checks the types, carries the source
names over, removes what has died, and revisits what may now match.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from xdsl.ir import Block, Operation, SSAValue

from ge_mlir.core.dims import is_runtime_symbol
from ge_mlir.core.errors import GeError, Status
from ge_mlir.dialects.ascend import AscendOp, Builder, Value, ops
from ge_mlir.dialects.ascend.base import Literal
from ge_mlir.dialects.locations import describe, merged_location

OpT = TypeVar("OpT", bound=AscendOp)
Replacement: TypeAlias = Value | Sequence[Value] | None

_REWRITES_PER_OP = 20


class Rewriter(Builder):
    """A builder that inserts before the matched op, and remembers what it made."""

    def __init__(self, graph: ops.Graph, before: Operation) -> None:
        super().__init__(graph, before)
        self.made: list[AscendOp] = []

    def insert(self, op: OpT) -> OpT:
        self.made.append(op)
        return super().insert(op)

    def remake(self, op: OpT, **changes: Any) -> OpT:
        """A copy of `op`, with the operands and attributes named in `changes` replaced."""
        entries = op.grouped(op.operands)
        operands = [changes.pop(f.name, entry) for f, entry in zip(op.operand_fields, entries)]
        regions = [region.clone() for region in op.regions]
        return self.create(type(op), *operands, regions=regions, **op.attribute_values() | changes)


@dataclass(frozen=True)
class Pattern:
    name: str
    roots: tuple[type[AscendOp], ...]
    function: Callable[[Any, Rewriter], Replacement]


def pattern(*roots: type[AscendOp]) -> Callable[[Callable[[Any, Rewriter], Replacement]], Pattern]:
    """Make a function a pattern that is tried on ops of the classes `roots`."""
    return lambda function: Pattern(function.__name__, roots, function)


def blocks_in(op: Operation) -> Iterator[Block]:
    """The blocks that passes work on: all but the insides of kernels."""
    for region in () if isinstance(op, ops.Fused) else op.regions:
        yield region.block
        for inner in list(region.block.ops):
            if inner.regions:
                yield from blocks_in(inner)


def binds_symbols(op: AscendOp) -> bool:
    symbols = (name for value in op.outputs for name in value.type.symbols)
    return any(map(is_runtime_symbol, symbols)) and op.is_data_dependent


def is_unused(op: Operation) -> bool:
    used = any(result.first_use is not None for result in op.results)
    return not used and isinstance(op, AscendOp) and op.is_pure


def erase(op: Operation) -> None:
    op.detach()
    op.erase()


def erase_dead(start: Sequence[Operation]) -> list[Operation]:
    """Erase the unused ops among `start`, then those that only they used."""
    erased: list[Operation] = []
    pending = list(start)
    while pending:
        op = pending.pop()
        # Later sizes may need a symbol that the op binds; only `ge-dce` can tell.
        if op.parent and isinstance(op, AscendOp) and is_unused(op) and not binds_symbols(op):
            pending += [value.owner for value in op.operands if isinstance(value.owner, Operation)]
            erase(op)
            erased.append(op)
    return erased


def rewrite(graph: ops.Graph, patterns: Sequence[Pattern]) -> Counter[str]:
    """Apply `patterns` until none fires, and count those that did."""
    by_class: dict[type, list[Pattern]] = {}
    pending = deque(op for block in blocks_in(graph) for op in block.ops)
    queued, budget = set(pending), _REWRITES_PER_OP * (len(pending) + 10)
    fired: list[str] = []
    while pending:
        op = pending.popleft()
        queued.discard(op)
        if op.parent is None or not isinstance(op, AscendOp) or is_unused(op):
            continue
        if type(op) not in by_class:
            by_class[type(op)] = [p for p in patterns if isinstance(op, p.roots)]
        for candidate in by_class[type(op)]:
            if (affected := _apply(candidate, op, Rewriter(graph, op))) is not None:
                fired.append(candidate.name)
                pending.extendleft(reversed([new for new in affected if new not in queued]))
                queued.update(affected)
                break
        if len(fired) > budget:
            names = ", ".join(sorted(set(fired[-_REWRITES_PER_OP:])))
            message = f"rewriting does not end; these patterns keep firing: {names}"
            raise GeError(message, "make one of them decline", Status.INTERNAL_ERROR)
    return Counter(fired)


def _apply(candidate: Pattern, op: AscendOp, rewriter: Rewriter) -> list[Operation] | None:
    """Try one pattern. If it fires, give the ops that should be looked at again."""
    try:
        replacement = candidate.function(op, rewriter)
    except GeError as error:
        raise error.within(describe(op)) from None
    if replacement is None:
        erase_dead(rewriter.made)
        return None
    values = [replacement] if isinstance(replacement, SSAValue) else list(replacement)
    if [value.type for value in values] != list(op.result_types):
        old, new = (", ".join(v.type.describe() for v in vs) for vs in (op.outputs, values))
        message = f"pattern {candidate.name} replaces {old} of {describe(op)} with {new}"
        raise GeError(message, "a replacement must have the same types", Status.INTERNAL_ERROR)
    users = [use.operation for result in op.results for use in result.uses]
    for result, value in zip(op.results, values):
        result.replace_all_uses_with(value)
    dead = erase_dead([*rewriter.made, op])
    made = [new for new in rewriter.made if new.parent is not None]
    location = merged_location(old for old in reversed(dead) if not isinstance(old, Literal))
    for new_op in made:
        if not isinstance(new_op, Literal):
            new_op.location = location if op.parent is None else op.location
    return list(dict.fromkeys([*made, *users]))
