"""When the buffers that are placed in a sink are in use."""

from bisect import bisect_left
from dataclasses import dataclass, field

from xdsl.ir import Block

from ge_mlir.analysis.accesses import root_of, stream_of
from ge_mlir.analysis.ordering import Clock, Ordering
from ge_mlir.dialects.exe.base import ExeOp, ops_in
from ge_mlir.dialects.exe.control import While
from ge_mlir.dialects.exe.memory import Place
from ge_mlir.dialects.exe.streams import Signal


@dataclass
class Lifetime:
    """Times count the ops that use buffers, in the order of the text."""

    first: int = 0
    last: int = 0
    settled: int = 0
    """The last time at which work may start that does not wait for all of its uses to end."""
    uses: Clock = field(default_factory=dict)
    """Its last use on each stream."""
    known: Clock = field(default_factory=dict)
    """What has ended before any of its uses starts. Empty if there is one stream."""

    def precedes(self, later: "Lifetime") -> bool:
        return self.settled < later.first or (
            self.last < later.first
            and all(time <= later.known.get(stream, 0) for stream, time in self.uses.items())
        )


class _Walk:
    def __init__(self, sunk: Block) -> None:
        self.lifetimes = {op: Lifetime() for op in sunk.walk() if isinstance(op, Place)}
        self.ordering = Ordering()
        self.starts: dict[int, list[tuple[int, Clock]]] = {}
        """For each stream, the time of each op on it and what had ended by then."""
        self.streams = {max(stream_of(op), 0) for op in sunk.walk() if op.operands}

    def block(self, block: Block) -> set[Place]:
        """Gives the places that it uses."""
        used: set[Place] = set()
        for op in ops_in(block):
            if op.synchronizes:
                self.ordering.drain()
            if isinstance(op, Signal):
                self.ordering.signal(op)
            places = self._places(op)
            if places or op.regions:
                self._use(places, max(stream_of(op), 0))
            if op.synchronizes:
                self.ordering.drain()
            used |= places | self._regions(op)
        return used

    def _regions(self, op: ExeOp) -> set[Place]:
        start = self.ordering.time
        inner = {p for r in op.regions for p in self.block(r.block) if p.parent_op() is not op}
        if isinstance(op, While):  # what outlives a turn is in use for the whole loop
            self._use(inner, 0)
            self.ordering.drain()
            for life in map(self.lifetimes.__getitem__, inner):
                life.first = min(life.first, start)
                life.known = {s: min(time, start - 1) for s, time in life.known.items()}
        return inner

    def _places(self, op: ExeOp) -> set[Place]:
        owners = (root_of(value).owner for value in (*op.reads, *op.writes))
        return {owner for owner in owners if isinstance(owner, Place) and owner in self.lifetimes}

    def _use(self, places: set[Place], stream: int) -> None:
        ordering, known = self.ordering, {}
        if len(self.streams) > 1:
            clock = ordering.clock(stream)
            known = {other: max(clock.get(other, 0), ordering.drained) for other in self.streams}
        time = ordering.issue(stream).time
        self.starts.setdefault(stream, []).append((time, known))
        for place in places:
            life = self.lifetimes[place]
            life.known = {s: min(t, life.known.get(s, t)) for s, t in known.items()}
            life.first, life.last, life.uses[stream] = life.first or time, time, time

    def settle(self, life: Lifetime) -> None:
        life.settled = life.last
        for starts in self.starts.values() if len(self.streams) > 1 else ():
            # What a stream knows only grows, so its ops that come too early are a prefix.
            early = bisect_left(
                starts, True, key=lambda s: all(s[1][n] >= t for n, t in life.uses.items())
            )
            life.settled = max(life.settled, starts[early - 1][0] if early else 0)


def lifetimes(sunk: Block) -> dict[Place, Lifetime]:
    walk = _Walk(sunk)
    walk.block(sunk)
    for life in walk.lifetimes.values():
        walk.settle(life)
    return walk.lifetimes
