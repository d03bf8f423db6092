"""Object code from the cache, or compiled on spare threads while Python emits the next kernel."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

import xxhash

from ge_mlir.codegen.llvm import compiler
from ge_mlir.codegen.llvm.builder import Unit
from ge_mlir.codegen.llvm.cache import ObjectCache
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.threads import Job, SpareThreads, results_of

_TRIM_ONE_IN = 64
_MOST_THREADS = 8  # each keeps the memory that it has used
_SWITCH_SECONDS = 1e-4
_is_switching = threading.Lock()


@contextmanager
def _quick_switches() -> Iterator[None]:
    """A thread waits for the GIL after each call into LLVM, by default as long as a unit takes."""
    if not _is_switching.acquire(blocking=False):
        yield
        return
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, _SWITCH_SECONDS))
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
        _is_switching.release()


def _key(unit: Unit, processor: Processor) -> str:
    identity = (unit.name, processor.triple, processor.cpu, processor.feature_list)
    return xxhash.xxh3_128_hexdigest(repr((identity, compiler.VERSION)).encode())


def _compiled(unit: Unit, processor: Processor, objects: ObjectCache) -> bytes:
    key, code = _key(unit, processor), compiler.object_code(unit, processor)
    objects.put(key, code)
    # Listing the folder costs more than a small kernel does, so only some keys cause it.
    if int(key, 16) % _TRIM_ONE_IN == 0:
        objects.trim()
    return code


class Backlog(ExitStack):
    """The caller is one of the `threads`. The others start at the first miss, and end on exit."""

    def __init__(self, objects: ObjectCache, threads: int = 1) -> None:
        super().__init__()
        self._objects, self._spare_threads = objects, min(threads, _MOST_THREADS) - 1
        self._jobs: dict[tuple[Unit, Processor], Job[bytes]] = {}

    def __exit__(self, *exception: Any) -> None:
        compiler.release_lock()
        super().__exit__(*exception)

    @cached_property
    def _threads(self) -> SpareThreads:
        if self._spare_threads:
            self.enter_context(_quick_switches())
        return self.enter_context(SpareThreads(self._spare_threads))

    def _job(self, unit: Unit, processor: Processor) -> Job[bytes]:
        if (code := self._objects.get(_key(unit, processor))) is not None:
            return Job(lambda: code)
        return self._threads.offer(partial(_compiled, unit, processor, self._objects))

    def add(self, units: Iterable[Unit], processor: Processor) -> None:
        for unit in units:
            if (unit, processor) not in self._jobs:
                self._jobs[unit, processor] = self._job(unit, processor)

    def codes(self, units: Iterable[Unit], processor: Processor) -> Iterator[bytes]:
        """In any order. The caller compiles those that no other thread has begun."""
        largest_first = sorted(units, key=lambda unit: -len(unit.outline))  # to end together
        self.add(largest_first, processor)
        return results_of(self._jobs[unit, processor] for unit in largest_first)
