"""Happens-before between work on streams, by vector clocks."""

from typing import NamedTuple, TypeAlias

from ge_mlir.analysis.accesses import HOST, stream_of
from ge_mlir.dialects.exe.streams import Send, Signal, Wait

Clock: TypeAlias = dict[int, int]
"""For each stream, the time of its latest work that is known to have ended."""


class Stamp(NamedTuple):
    """A piece of work. Time counts pieces in the order in which the host issues them."""

    stream: int
    time: int


class Ordering:
    def __init__(self) -> None:
        self.time = self.drained = 0
        self._clocks: dict[int, Clock] = {}
        self._sent: dict[int, Clock] = {}

    def clock(self, stream: int) -> Clock:
        return self._clocks.setdefault(stream, {})

    def issue(self, stream: int) -> Stamp:
        self.time += 1
        self.clock(stream)[stream] = self.time
        return Stamp(stream, self.time)

    def precedes(self, stamp: Stamp, stream: int) -> bool:
        """Whether the work at `stamp` ends before any that is issued to `stream` from now on."""
        known = max(self.drained, self.clock(stream).get(stamp.stream, 0))
        return stamp.stream == HOST or stamp.time <= known

    def join(self, stream: int, other: Clock) -> None:
        clock = self.clock(stream)
        for number, time in other.items():
            clock[number] = max(clock.get(number, 0), time)

    def signal(self, op: Signal) -> None:
        if isinstance(op, Send):
            self._sent[op.number] = self.clock(stream_of(op)).copy()
        elif op.number in self._sent:
            self.join(stream_of(op), self._sent[op.number])
        else:
            assert isinstance(op, Wait)
            raise op.never_met()

    def drain(self) -> None:
        self.drained = self.time
        self._sent.clear()
