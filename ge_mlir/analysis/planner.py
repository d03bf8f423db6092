"""Giving buffers offsets in one block, so that those in use at the same time do not overlap."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from xdsl.ir import Block

from ge_mlir.analysis.liveness import lifetimes
from ge_mlir.core.dims import Bindings, evaluate
from ge_mlir.dialects.exe.memory import BLOCK_SIZE, Place


class Request(NamedTuple):
    """`size` bytes, in use from step `first` to step `last` inclusive."""

    size: int
    first: int
    last: int


class Plan(NamedTuple):
    offsets: list[int]
    size: int


def whole_blocks(size: int) -> int:
    return max(1, -(-size // BLOCK_SIZE)) * BLOCK_SIZE


def requests_in(sunk: Block, bindings: Bindings) -> dict[Place, Request]:
    return {
        place: Request(whole_blocks(evaluate(place.result.type.byte_size, bindings)), *span)
        for place, span in lifetimes(sunk).items()
    }


def concurrent_pairs(requests: Sequence[Request]) -> Iterator[tuple[int, int]]:
    live: list[int] = []
    for number in sorted(range(len(requests)), key=lambda n: requests[n].first):
        live = [other for other in live if requests[other].last >= requests[number].first]
        yield from ((other, number) for other in live)
        live.append(number)


def peak_live_bytes(requests: Sequence[Request]) -> int:
    """The size below which no plan can go."""
    changes = [(r.first, r.size) for r in requests] + [(r.last + 1, -r.size) for r in requests]
    return max(accumulate(change for _, change in sorted(changes)), default=0)


_ORDERS: tuple[Callable[[Request], tuple[int, ...]], ...] = (
    lambda r: (-r.size, r.first),
    lambda r: (-r.size * (r.last - r.first + 1), r.first),
    lambda r: (r.first - r.last, -r.size),
    lambda r: (r.first, -r.size),
)


def plan(requests: Sequence[Request]) -> Plan:
    """The smallest of several greedy plans, as no one order wins on every graph."""
    neighbours: list[list[int]] = [[] for _ in requests]
    for a, b in concurrent_pairs(requests):
        neighbours[a].append(b)
        neighbours[b].append(a)
    floor, plans = peak_live_bytes(requests), []
    for key in _ORDERS:
        order = sorted(range(len(requests)), key=lambda n: key(requests[n]))
        plans.append(_first_fit(requests, neighbours, order))
        if plans[-1].size == floor:
            break
    return min(plans, key=lambda candidate: candidate.size)


def _first_fit(requests: Sequence[Request], neighbours: list[list[int]], order: list[int]) -> Plan:
    offsets = [-1] * len(requests)
    for number in order:
        taken = sorted(
            (offsets[n], requests[n].size) for n in neighbours[number] if offsets[n] >= 0
        )
        offset = 0
        for start, size in taken:
            if start - offset >= requests[number].size:
                break
            offset = max(offset, start + size)
        offsets[number] = offset
    return Plan(offsets, max((o + r.size for o, r in zip(offsets, requests)), default=0))
