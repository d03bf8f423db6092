"""A forked child has none of its parent's other threads, so what they held must be let go."""

import os
from typing import Protocol
from weakref import WeakSet


class Forkable(Protocol):
    def after_fork(self) -> None: ...


_watched: WeakSet[Forkable] = WeakSet()
watch_forks = _watched.add


def _in_child() -> None:
    for watched in list(_watched):
        watched.after_fork()


os.register_at_fork(after_in_child=_in_child)
