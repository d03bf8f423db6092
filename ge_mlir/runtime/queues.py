"""Queues of device work."""

from collections import deque
from collections.abc import Callable


class Stream:
    """Work runs in order, some time after it is put here and before `synchronize` returns.

    The thread that waits does the work, which saves handing each run to another and back.
    """

    def __init__(self) -> None:
        self._queue: deque[Callable[[], object]] = deque()
        self.put = self._queue.append

    def synchronize(self) -> None:
        while self._queue:
            self._queue.popleft()()

    def discard(self) -> None:
        """Drop the work that has not started."""
        self._queue.clear()
