"""Caching allocators. A pool takes segments from the level below, and splits and merges them."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ge_mlir.analysis.planner import whole_blocks

_MIN_L2_SEGMENT = 64 << 10
_MIN_L1_SEGMENT = 2 << 20


class Allocator(Protocol):
    def allocate(self, size: int) -> int: ...

    def free(self, address: int) -> None: ...


@dataclass(eq=False, slots=True)
class _Block:
    address: int
    size: int
    before: _Block | None = None
    after: _Block | None = None
    is_free: bool = True


class Pool:
    """Hands out the smallest free block that fits."""

    def __init__(self, below: Allocator, min_segment: int) -> None:
        self._below, self._min_segment = below, min_segment
        self._blocks: dict[int, _Block] = {}
        self._free: list[tuple[int, int]] = []  # sizes and addresses, in order
        self.in_use = self.peak = self.reserved = 0

    def allocate(self, size: int) -> int:
        size = whole_blocks(size)
        if not self._free or self._free[-1][0] < size:
            self._grow(max(size, self._min_segment))
        block = self._blocks[self._free.pop(bisect_left(self._free, (size, 0)))[1]]
        if block.size > size:
            rest = _Block(block.address + size, block.size - size, block, block.after)
            if block.after:
                block.after.before = rest
            block.after, block.size = rest, size
            self._add_free(rest)
        block.is_free = False
        self.in_use += size
        self.peak = max(self.peak, self.in_use)
        return block.address

    def free(self, address: int) -> None:
        block = self._blocks[address]
        assert not block.is_free
        block.is_free = True
        self.in_use -= block.size
        if block.after and block.after.is_free:
            self._remove_free(block.after)
            self._absorb(block, block.after)
        if (before := block.before) and before.is_free:
            self._remove_free(before)
            self._absorb(before, block)
            block = before
        self._add_free(block)

    def trim(self) -> None:
        """Give the segments that are wholly free back to the level below."""
        for _, address in list(self._free):
            block = self._blocks[address]
            if block.before is None and block.after is None:
                self._remove_free(block)
                del self._blocks[address]
                self.reserved -= block.size
                self._below.free(address)

    def _grow(self, size: int) -> None:
        # No free segment was large enough, so keeping them would only let memory creep upwards.
        self.trim()
        self._add_free(_Block(self._below.allocate(size), size))
        self.reserved += size

    def _absorb(self, block: _Block, after: _Block) -> None:
        block.size, block.after = block.size + after.size, after.after
        if after.after:
            after.after.before = block
        del self._blocks[after.address]

    def _add_free(self, block: _Block) -> None:
        self._blocks[block.address] = block
        insort(self._free, (block.size, block.address))

    def _remove_free(self, block: _Block) -> None:
        del self._free[bisect_left(self._free, (block.size, block.address))]


class L1Pool(Pool):
    """A model's pool over the device's memory."""

    def __init__(self, below: Allocator) -> None:
        super().__init__(below, _MIN_L1_SEGMENT)


class L2Pool(Pool):
    """A stream's pool. A freed block is reused at once, as the stream keeps the uses in order."""

    def __init__(self, below: Allocator, synchronize: Callable[[], None]) -> None:
        super().__init__(below, _MIN_L2_SEGMENT)
        self._synchronize = synchronize

    def trim(self) -> None:
        self._synchronize()  # beyond this pool, nothing knows of the work that is still queued
        super().trim()
