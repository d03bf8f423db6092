"""Keeping Python's cycle collector from walking a growing graph over and over."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS_PER_COLLECTION = 200_000
_is_slowed = threading.Lock()


@contextmanager
def rare_collections() -> Iterator[None]:
    """At its usual rate it takes a sixth of a large compile."""
    if not _is_slowed.acquire(blocking=False):
        yield
        return
    youngest, *older = gc.get_threshold()
    gc.set_threshold(youngest and max(youngest, _NEW_OBJECTS_PER_COLLECTION), *older)
    try:
        yield
    finally:
        gc.set_threshold(youngest, *older)
        _is_slowed.release()
