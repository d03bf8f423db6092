"""Collectives on contiguous arrays."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import Any

import numpy as np
import xxhash

from ge_mlir.core import ranks
from ge_mlir.core.dtypes import Array, DType
from ge_mlir.core.errors import GeError

REDUCTIONS = {"sum": "SUM", "prod": "PRODUCT", "max": "MAX", "min": "MIN"}
_NOTE_SIZE = 240
_PIECE_SIZE = 8 << 20


def _raw(array: Array) -> Any:
    """As bytes, so that what is only moved may be of any type."""
    flat = np.require(array, requirements=("C", "W")).reshape(-1)
    return import_module("torch").from_numpy(flat.view(np.uint8))


def _typed(array: Array) -> Any:
    torch = import_module("torch")
    return _raw(array).view(getattr(torch, DType.of(array.dtype).numpy.name))


def _wait_for_all(works: Sequence[Any]) -> None:
    """Even if one fails, as the others may still write to memory that is about to be freed."""
    with ExitStack() as waits:
        for work in reversed(works):
            waits.callback(work.wait)


class Exchange:
    """One collective. The ranks first compare `purpose`, as gloo aborts on unequal sizes."""

    def __init__(self, group: str, purpose: str, rank_size: int | None = None) -> None:
        self._library, self._group = ranks.distributed(), ranks.group_named(group)
        self.size, self.rank = int(self._group.size()), int(self._group.rank())
        text = purpose.encode()
        note = xxhash.xxh3_64_digest(text) + text[:_NOTE_SIZE].ljust(_NOTE_SIZE)
        self._notes = self._start_gathering(np.frombuffer(note, np.uint8))
        if rank_size not in (None, self.size):
            self._agree()
            message = f"it is built for {rank_size} ranks, but group {group!r} has {self.size}"
            raise GeError(message, "start that many, or build the graph for this number")

    def _start_gathering(self, mine: Array) -> Callable[[], Array]:
        everyone = np.empty((self.size, *mine.shape), mine.dtype)
        with ranks.reaching_other_ranks():
            parts = list(map(_raw, everyone))
            work = self._library.all_gather(parts, _raw(mine), self._group, async_op=True)

        def finish() -> Array:
            with ranks.reaching_other_ranks():
                work.wait()
            return everyone

        return finish

    def _agree(self) -> None:
        notes = [note.tobytes() for note in self._notes()]
        if other := next((rank for rank, note in enumerate(notes) if note != notes[0]), 0):
            first, second = (notes[n][8:].decode(errors="replace").strip() for n in (0, other))
            raise GeError(
                f"the ranks disagree: rank 0 is at {first}, but rank {other} is at {second}",
                "every rank must run the same collectives, in the same order and shapes",
            )

    def _run(self, name: str, *args: object, **keywords: object) -> None:
        with ranks.reaching_other_ranks():
            getattr(self._library, name)(*args, group=self._group, **keywords)

    def _operator(self, reduction: str) -> Any:
        return getattr(self._library.ReduceOp, REDUCTIONS[reduction])

    def all_reduce(self, x: Array, out: Array, reduction: str) -> None:
        """In pieces, so that one is copied while another travels."""
        source, target, step = x.reshape(-1), out.reshape(-1), _PIECE_SIZE // x.itemsize
        target[:step] = source[:step]
        self._agree()
        travelling = []
        with ranks.reaching_other_ranks():
            for start in range(0, x.size, step):
                piece, operator = _typed(target[start : start + step]), self._operator(reduction)
                travelling.append(self._library.all_reduce(piece, operator, self._group, True))
                target[start + step : start + 2 * step] = source[start + step : start + 2 * step]
            _wait_for_all(travelling)

    def reduce_scatter(self, x: Array, out: Array, reduction: str) -> None:
        self._agree()
        if out.size:
            parts = list(_typed(x).chunk(self.size))
            self._run("reduce_scatter", _typed(out), parts, self._operator(reduction))

    def all_gather(self, x: Array, out: Array) -> None:
        self._agree()
        if out.size:
            self._run("all_gather", list(_raw(out).chunk(self.size)), _raw(x))

    def broadcast(self, xs: Sequence[Array], outs: Sequence[Array], root: int) -> None:
        self._agree()
        if root >= self.size:
            raise GeError(f"root_rank is {root}, but the group has {self.size} ranks")
        for x, out in zip(xs, outs):
            if self.rank == root:
                out[...] = x
            if out.size:
                self._run("broadcast", _raw(out), group_src=root)

    def all_to_all(self, x: Array, out: Array, sent: Sequence[int], taken: Sequence[int]) -> None:
        """`sent` and `taken` count the elements for and from each rank, which lie end to end."""
        self._agree()
        counts = self._start_gathering(np.array([sent, taken], np.int64))()
        for source, target in np.argwhere(counts[:, 0] != counts[:, 1].T):
            raise GeError(
                f"the ranks disagree: rank {source} sends {counts[source, 0, target]} elements to "
                f"rank {target}, which expects {counts[target, 1, source]}"
            )
        sizes = ([count * x.itemsize for count in side] for side in (taken, sent))
        self._run("all_to_all_single", _raw(out), _raw(x), *sizes)
