"""An If whose branches give different ranks, as PyTorch writes for `squeeze` on a dynamic axis.

A value has one rank, so all that depends on such an If is converted anew for each outcome. If both
ways work and end in the same ranks, they become the branches of one If. Otherwise one of them is
kept, behind a check of the condition.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.frontends.layers import control
from ge_mlir.frontends.onnx.node import Item, tensor

_MAX_COPIED_OPS = 200
# Forks nest, so the ways would double with each. A second way is a copy if the first one suits.
_MAX_COPIES, _MAX_RETRIES = 16, 128
_MAX_DEPTH = 100
_MESSAGE = (
    "these inputs take a branch that gives another rank than the model was imported with; "
    "import it with their sizes in input_shape"
)


class RanksDiffer(Exception):
    """From the converter of If."""


class _Way(NamedTuple):
    """What follows from one outcome: ops that are in no block yet, and their results."""

    truth: bool
    ops: list[Operation]
    results: list[Item]

    def placed(self, b: Builder) -> list[Item]:
        assert b.block is not None
        b.block.add_ops(self.ops)
        return self.results

    def has_ranks(self, ranks: Sequence[int | None]) -> bool:
        pairs = zip(ranks, self.results)
        return all(rank in (None, x.type.rank) for rank, x in pairs if isinstance(x, SSAValue))

    def can_join(self, other: "_Way") -> bool:
        return all(
            isinstance(x, SSAValue) and isinstance(y, SSAValue) and x.type.rank == y.type.rank
            for x, y in zip(self.results, other.results)
        )


@dataclass
class Forks:
    """Those of one import. The ops of the ways that they drop still count as users of values."""

    b: Builder
    count: int = 0
    _second_ways: int = 0
    _depth: int = 0

    def take(
        self, condition: Value, rest: Callable[[bool], list[Item]], ranks: Sequence[int | None]
    ) -> list[Item]:
        """`rest` converts what follows from an outcome. The file gives its results `ranks`."""
        if self._depth == _MAX_DEPTH:
            message = f"more than {_MAX_DEPTH} branches in a row change a rank"
            raise unsupported(message, "give fixed sizes in input_shape")
        self.count += 1
        b, ways, failures = self.b, list[_Way](), list[GeError]()
        for truth in (True, False):
            try:
                with self._set_aside() as made:
                    ways.append(_Way(truth, made, rest(truth)))
            except GeError as error:
                failures.append(error)
            if truth and not self._tries_again(ways, ranks):
                break
        if not ways:
            raise failures[0]
        if len(ways) == 2 and ways[0].can_join(ways[1]):
            branches = (lambda way=way: list(map(tensor, way.placed(b))) for way in ways)
            return list(control.branch(b, condition, *branches))
        way = max(ways, key=lambda way: way.has_ranks(ranks))
        _require(b, condition, way.truth)
        return way.placed(b)

    def _tries_again(self, ways: list[_Way], ranks: Sequence[int | None]) -> bool:
        if ways and ways[0].has_ranks(ranks):
            size = sum(1 for op in ways[0].ops for _ in op.walk())
            does = size <= _MAX_COPIED_OPS and self._second_ways < _MAX_COPIES
        else:
            does = self._second_ways < _MAX_RETRIES
        self._second_ways += does
        return does

    @contextmanager
    def _set_aside(self) -> Iterator[list[Operation]]:
        """Takes the ops that are made inside out of their block again."""
        block, made = self.b.block, list[Operation]()
        assert block is not None
        last = block.last_op
        self._depth += 1
        try:
            yield made
        finally:
            self._depth -= 1
            while (op := block.last_op) and op is not last:
                made.append(block.detach_op(op))
            made.reverse()


def _require(b: Builder, condition: Value, truth: bool) -> None:
    """In a branch, it costs a good run no turn on the AI CPU, and goes once sizes are fixed."""
    is_met = condition if truth else b(ops.LogicalNot, condition)
    control.branch(b, is_met, lambda: [is_met], lambda: [b(ops.Require, is_met, message=_MESSAGE)])
