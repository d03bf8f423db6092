"""The rewrite driver that every pattern pass shares.

A pattern is a function of an op and a `Rewriter`. It returns the values that replace the op's
results, or None to decline. The driver does the rest: it checks the types, carries the source
names over, removes what has died, and revisits what may now match.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from xdsl.ir import Block, Operation, SSAValue

from ge_mlir.core.errors import GeError, Status
from ge_mlir.core.types.dims import is_runtime_symbol
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import AscendOp, Builder, Value, ops
from ge_mlir.dialects.ascend.base import Literal, admits
from ge_mlir.dialects.support.locations import blamed, describe, located, merged_location
from ge_mlir.transforms.infra.journal import Journal

OpT = TypeVar("OpT", bound=AscendOp)
Replacement: TypeAlias = Value | Sequence[Value] | None

_REWRITES_PER_OP = 20


class Rewriter(Builder):
    """A builder that inserts before the matched op, and remembers what it made."""

    def __init__(self, graph: ops.Graph, before: Operation, lowers_f32: bool = False) -> None:
        super().__init__(graph, before)
        self.lowers_f32 = lowers_f32
        self.made: list[AscendOp] = []
        self.replaced: list[tuple[AscendOp, Sequence[Value]]] = []
        self.moved: dict[Operation, Operation] = {}
        self.has_declined = False

    def insert(self, op: OpT) -> OpT:
        self.made.append(op)
        return super().insert(op)

    def may_move_overflow(self, value: Value) -> bool:
        """Whether a rewrite may change where the ops that give `value` overflow or underflow.

        Only f32 ops that a precision mode is about to lower may, as ATC fuses those first too.
        """
        return self.lowers_f32 and value.type.dtype is DType.F32

    def decline(self) -> Value | None:
        """For a pattern that has found its ops, but must leave them: a match without effect."""
        self.has_declined = True
        return None

    def also_replace(self, op: AscendOp, values: Sequence[Value]) -> None:
        """Replace a second op, if the pattern fires."""
        self.replaced.append((op, values))

    def move_after(self, value: Value) -> None:
        """Insert from now on where `value` has just been defined, ahead of all its users."""
        owner = value.owner
        self.before = owner.first_op if isinstance(owner, Block) else owner.next_op

    def remake(self, op: OpT, *values: Value, **changes: Any) -> OpT:
        """A copy of `op` on `values`, if given, with the fields named in `changes` replaced."""
        entries = op.grouped(values or op.operands)
        operands = [changes.pop(f.name, entry) for f, entry in zip(op.operand_fields, entries)]
        regions = [region.clone() for region in op.regions]
        return self.create(type(op), *operands, regions=regions, **op.attribute_values() | changes)

    def move(self, op: OpT, *values: Value, **changes: Any) -> Value:
        """As `remake`, for an op that only trades places with a view, and so keeps its names."""
        new = self.remake(op, *values, **changes)
        self.moved[new] = op
        return new.y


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
        for inner in [inner for inner in region.block.ops if inner.regions]:
            yield from blocks_in(inner)


def ops_under(op: Operation) -> list[Operation]:
    """The ops of `blocks_in`, in one walk, as each step through a large graph misses the cache."""
    found: list[Operation] = []
    for region in () if isinstance(op, ops.Fused) else op.regions:
        own = list(iter(region.block.ops))  # without `iter`, it would first walk them to count
        holders = (inner for inner in own if inner.regions and isinstance(inner, AscendOp))
        found += own + [nested for inner in holders for nested in ops_under(inner)]
    return found


def binds_symbols(op: AscendOp) -> bool:
    symbols = (name for value in op.outputs for name in value.type.symbols)
    return any(map(is_runtime_symbol, symbols)) and op.is_data_dependent


def is_unused(op: Operation) -> bool:
    used = any(result.first_use is not None for result in op.results)
    return not used and isinstance(op, AscendOp) and op.is_pure


def erase(op: Operation) -> None:
    op.detach()
    op.erase()
    if isinstance(op, ops.Const):
        # An op is part of a cycle, so its weight would otherwise stay until the collector runs.
        op.properties.clear()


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


def rewrite(
    graph: ops.Graph, patterns: Sequence[Pattern], journal: Journal, lowers_f32: bool
) -> None:
    """Apply `patterns` until none fires."""
    by_class: dict[type, list[Pattern]] = {}

    def candidates(op: Operation) -> list[Pattern]:
        if (found := by_class.get(type(op))) is None:
            found = by_class[type(op)] = [p for p in patterns if isinstance(op, p.roots)]
        return found

    everything = ops_under(graph)
    budget = rewrite_budget(journal, len(everything))
    pending = deque(filter(candidates, everything))
    queued = set(pending)
    while pending:
        op = pending.popleft()
        queued.discard(op)
        if op.parent is None or not isinstance(op, AscendOp) or is_unused(op):
            continue
        rewriter = Rewriter(graph, op, lowers_f32)
        for candidate in candidates(op):
            if (affected := apply_pattern(candidate, op, rewriter)) is not None:
                journal.rewrote(candidate.name, op)
                fresh = [new for new in affected if new not in queued and candidates(new)]
                pending.extendleft(reversed(fresh))
                queued.update(fresh)
                break
            if rewriter.has_declined:
                journal.declined(op)
        if journal.total > budget:
            raise journal.endless()


def apply_pattern(candidate: Pattern, op: AscendOp, rewriter: Rewriter) -> list[Operation] | None:
    """Try one pattern. If it fires, give the ops that should be looked at again."""
    try:
        replacement = candidate.function(op, rewriter)
    except GeError as error:
        raise blamed(error, op) from None
    values = [replacement] if isinstance(replacement, SSAValue) else list(replacement or ())
    if replacement is None or _respells(op, values):
        if rewriter.made:
            erase_dead(rewriter.made)
            rewriter.before, rewriter.made, rewriter.replaced = op, [], []
            rewriter.moved = {}
        return None
    try:
        return replace(op, values, rewriter, candidate.name)
    except GeError as error:
        raise located(error, op) from None


def _respells(op: AscendOp, values: Sequence[Value]) -> bool:
    """Whether a size comes out in another form than `op` declares, as in stored text it may."""
    pairs = zip(values, op.outputs)
    return any(new.type != old.type and admits(new.type, old.type) for new, old in pairs)


def replace(
    op: AscendOp, values: Sequence[Value], rewriter: Rewriter, name: str
) -> list[Operation]:
    """Finish the rewrite `name`, and give the ops that should be looked at again."""
    replaced = [(op, values), *rewriter.replaced]
    for old, new in replaced:
        _check_types(name, old, new)
    users = [use.operation for old, _ in replaced for result in old.results for use in result.uses]
    if any(user in rewriter.made for user in users) or any(
        v is r and r.first_use for v in values for r in op.outputs
    ):
        message = f"pattern {name} replaces {describe(op)} with something that needs its result"
        raise GeError(message, "build the replacement from the inputs", Status.INTERNAL_ERROR)
    for old, new in replaced:
        for result, value in zip(old.results, new):
            result.replace_all_uses_with(value)
    sources = [value.owner for old, _ in replaced for value in old.operands]
    dead = _erase_replaced([old for old, _ in replaced], rewriter.made)
    made = [new for new in rewriter.made if new.parent is not None]
    if working := [new for new in made if not isinstance(new, Literal)]:
        _pass_on_names(
            op,
            [old for old in reversed(dead) if not isinstance(old, Literal)],
            working,
            rewriter.moved,
        )
    # An op that is now its operand's only user may absorb that operand's producer.
    heirs = [
        value.first_use.operation
        for source in sources
        if isinstance(source, Operation) and not isinstance(source, Literal)
        for value in source.results
        if value.first_use and value.has_one_use()
    ]
    return list(dict.fromkeys([*made, *users, *heirs]))


def rewrite_budget(journal: Journal, op_count: int) -> int:
    """The journal's total beyond which patterns are taken to undo each other."""
    return journal.total + _REWRITES_PER_OP * (op_count + 10)


def _pass_on_names(
    op: Operation, dead: list[Operation], made: list[AscendOp], moved: dict[Operation, Operation]
) -> None:
    if moved:
        location = next((old.location for old in dead if old not in moved.values()), op.location)
    else:
        location = merged_location(dead) if op.parent is None else op.location
    for new in made:
        new.location = moved[new].location if new in moved else location


def _erase_replaced(replaced: list[AscendOp], made: list[AscendOp]) -> list[Operation]:
    """A replacement takes over the effects of an op, and the symbols that it binds."""
    sources = [v.owner for op in replaced for v in op.operands if isinstance(v.owner, Operation)]
    is_rebound = any(binds_symbols(op) for op in made)
    gone = [op for op in replaced if is_rebound or _is_emptied(op) or not binds_symbols(op)]
    for op in gone:
        erase(op)
    return [*gone, *erase_dead([*made, *sources])]


def _is_emptied(op: AscendOp) -> bool:
    """Whether its regions have moved to its replacement."""
    return isinstance(op, ops.RegionOp) and not op.regions


def _check_types(name: str, op: AscendOp, values: Sequence[Value]) -> None:
    if [value.type for value in values] != list(op.result_types):
        old, new = (", ".join(v.type.describe() for v in vs) for vs in (op.outputs, values))
        message = f"pattern {name} replaces {old} of {describe(op)} with {new}"
        raise GeError(message, "a replacement must have the same types", Status.INTERNAL_ERROR)
