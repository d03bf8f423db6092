"""Threads that take work off a caller, which does the rest itself.

`ThreadPoolExecutor` will not do: it refuses all work once the main thread has ended, though a
server's other threads or an `atexit` handler may still load a model then.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")


class Job(Generic[T]):
    """Work for the first thread that comes to it."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._future: Future[T] = Future()

    def withdraw(self) -> bool:
        """Keep it from the spare threads, unless one has begun it."""
        return self._future.cancel()

    def result(self) -> T:
        return self._work() if self.withdraw() else self._future.result()

    def run_unless_withdrawn(self) -> None:
        if self._future.set_running_or_notify_cancel():
            try:
                self._future.set_result(self._work())
            except BaseException as error:
                self._future.set_exception(error)


def results_of(jobs: Iterable[Job[T]]) -> Iterator[T]:
    """In any order. The caller waits only when no job is left for it to do."""
    elsewhere = []
    for job in jobs:
        if job.withdraw():
            yield job.result()
        else:
            elsewhere.append(job)
    yield from (job.result() for job in elsewhere)


class SpareThreads:
    """At most `count`, which start as jobs come. On exit they end, and begin no further job."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads: list[Thread] = []
        self._jobs: SimpleQueue[Job[Any] | None] = SimpleQueue()
        self._is_closed = False

    def offer(self, work: Callable[[], T]) -> Job[T]:
        job = Job(work)
        self._jobs.put(job)
        if len(self._threads) < self._count:
            thread = Thread(target=self._serve, name="ge-spare", daemon=True)
            with suppress(RuntimeError):  # the process may have no more, or be ending
                thread.start()
                self._threads.append(thread)
        return job

    def _serve(self) -> None:
        while (job := self._jobs.get()) and not self._is_closed:
            job.run_unless_withdrawn()
        self._jobs.put(None)  # for the next thread

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_closed = True
        self._jobs.put(None)
        for thread in self._threads:
            thread.join()
