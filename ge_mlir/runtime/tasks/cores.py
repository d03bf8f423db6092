"""The AI cores: native threads that never hold the GIL, shared by all models of a process."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ge_mlir.codegen import dispatch
from ge_mlir.codegen.dispatch import Pool
from ge_mlir.codegen.llvm.backlog import Backlog
from ge_mlir.codegen.llvm.builder import Unit
from ge_mlir.codegen.llvm.closures import Closure
from ge_mlir.codegen.llvm.jit import Library
from ge_mlir.core.hardware.processor import host_processor
from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.kernel.scratch import SCRATCH_BYTES
from ge_mlir.runtime.forks import watch_forks
from ge_mlir.runtime.memory.device_memory import address_of, map_pages

_libc = ctypes.CDLL(None)


class _Worker(NamedTuple):
    thread: ctypes.c_void_p
    record: Array
    """Its `dispatch.Worker`."""
    scratch: Array


def _units() -> tuple[Unit, Unit, Unit, Unit]:
    processor = host_processor()
    runner, worker_loop = dispatch.list_runner(processor), dispatch.worker_loop(processor)
    return runner, worker_loop, dispatch.copier(), dispatch.comparer()


class Cores:
    """`count` cores, of which the thread that runs a task list is one.

    The others are workers, which live for as long as a loaded model employs them.
    """

    def __init__(self, count: int, backlog: Backlog) -> None:
        runner, worker_loop, copier, comparer = units = _units()
        self._library = Library(units, host_processor(), backlog)
        self.copier, self.comparer = (self._library.address(Closure(u)) for u in (copier, comparer))
        self._worker_loop = ctypes.c_void_p(self._library.address(worker_loop))
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 3)
        self.run: Callable[[int, int, int], int] = signature(self._library.address(runner))
        self.count = count
        self._pool = np.zeros(Pool.SLOTS + count * dispatch.LINE, np.int64)
        self.pool_address = address_of(self._pool)
        self._employers: set[object] = set()
        self.after_fork()
        watch_forks(self)
        # Workers may run this code until the process ends, which is after Python frees its objects.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def after_fork(self) -> None:
        self._lock = threading.RLock()  # the collector may drop a model while this thread holds it
        self._workers: list[_Worker] = []
        self._pool[:] = 0
        self._pool[Pool.CORES] = self.count
        _libc.pthread_mutex_init(self._pointer_to(Pool.MUTEX), None)
        _libc.pthread_cond_init(self._pointer_to(Pool.WAKE_UP), None)
        if self._employers:
            self._start_workers()

    def employ(self, employer: object) -> None:
        with self._lock:
            self._employers.add(employer)
            if not self._workers:
                self._start_workers()

    def dismiss(self, employer: object) -> None:
        with self._lock:
            self._employers.discard(employer)
            if not self._employers:
                self._stop_workers()

    def _pointer_to(self, field: Pool) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.pool_address + field * self._pool.itemsize)

    def _start_workers(self) -> None:
        """If the system refuses some, the others do their share."""
        self._pool[Pool.IS_DISMISSED] = 0
        for core in range(1, self.count):
            scratch = map_pages(SCRATCH_BYTES)
            record = np.array([self.pool_address, core, address_of(scratch)], np.int64)
            thread, argument = ctypes.c_void_p(), ctypes.c_void_p(address_of(record))
            self._workers.append(_Worker(thread, record, scratch))
            if _libc.pthread_create(ctypes.byref(thread), None, self._worker_loop, argument):
                self._workers.pop()

    def _stop_workers(self) -> None:
        mutex = self._pointer_to(Pool.MUTEX)
        self._pool[Pool.IS_DISMISSED] = 1
        try:
            _libc.pthread_mutex_lock(mutex)
            _libc.pthread_cond_broadcast(self._pointer_to(Pool.WAKE_UP))
        finally:
            _libc.pthread_mutex_unlock(mutex)
        while self._workers:
            worker = self._workers.pop()
            if worker.thread:
                _libc.pthread_join(worker.thread, None)


_by_count: dict[int, Cores] = {}


def expect_cores(count: int, backlog: Backlog) -> None:
    """Have their code compiled by the time that they are asked for."""
    if count not in _by_count:
        backlog.add(_units(), host_processor())


def shared_cores(count: int, backlog: Backlog) -> Cores:
    return _by_count.get(count) or _by_count.setdefault(count, Cores(count, backlog))
