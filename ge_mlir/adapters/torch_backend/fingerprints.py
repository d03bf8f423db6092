"""Telling whether tensors have changed between two calls.

PyTorch counts writes, but not those through `.data` or NumPy, nor any in inference mode. Only
reading every byte finds them all. A hash reads half as much memory as comparing with a copy does.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
import xxhash

from ge_mlir.core.arithmetic import clamp
from ge_mlir.core.threads import SpareThreads
from ge_mlir.core.types.dtypes import Array

_BYTES_WORTH_A_THREAD = 8 << 20
_BYTES_WORTH_SPLITTING = 1 << 18


def counted_state(tensors: Sequence[torch.Tensor]) -> list[tuple[int, int]]:
    """Each tensor's address, and how many writes to it PyTorch knows of."""
    return [(x.data_ptr(), 0 if x.is_inference() else x._version) for x in tensors]


def content_digests(arrays: Sequence[Array], threads: int) -> list[bytes]:
    """128-bit hashes that together cover every byte of `arrays`."""
    contents = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in arrays]
    worthwhile = sum(content.size for content in contents) // _BYTES_WORTH_A_THREAD
    own, *others = _shares(contents, clamp(worthwhile, 1, threads))
    if not others:
        return [_digest(own)]
    # The threads end with the call, so neither a fork nor a dropped model has to mind them.
    with SpareThreads(len(others)) as spare:
        jobs = [spare.offer(partial(_digest, share)) for share in others]
        return [_digest(own), *(job.result() for job in jobs)]


def _shares(contents: Sequence[Array], count: int) -> list[list[Array]]:
    shares: list[list[Array]] = [[] for _ in range(count)]
    for content in contents:
        if content.size < _BYTES_WORTH_SPLITTING:
            shares[0].append(content)
            continue
        for number, share in enumerate(shares):
            start, end = number * content.size // count, (number + 1) * content.size // count
            share.append(content[start:end])
    return shares


def _digest(pieces: Sequence[Array]) -> bytes:
    state = xxhash.xxh3_128()
    for piece in pieces:
        state.update(piece.data)  # releases the GIL
    return state.digest()
