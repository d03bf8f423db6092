"""Sequences that are decoded together, and their cache.

Shorter prompts are padded on the left, so that all rows write to the same slot. The step writes to
the cache in place and reads all its slots, so the cache has few more slots than tokens: it is moved
to larger arrays now and then, and a step's cost and memory follow the tokens, not the context.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ge_mlir.api.model.compiled import Model
from ge_mlir.api.model.graph import TensorSpec
from ge_mlir.core.arithmetic import round_up
from ge_mlir.core.types.dtypes import Array

_TOKENS_AT_ONCE = 256
"""A prompt is read in pieces, which bounds the memory between kernels."""
_SLOTS_AT_ONCE = 64


def _cache_specs(step: Model) -> list[TensorSpec]:
    return [spec for spec in step.inputs if spec.name.startswith("cache")]


def _empty(spec: TensorSpec, rows: int, slots: int) -> Array:
    _, heads, _, depth = spec.shape
    return np.zeros((rows, int(heads), slots, int(depth)), spec.dtype)


def cache_bytes_per_token(step: Model) -> int:
    return sum(_empty(spec, rows=1, slots=1).nbytes for spec in _cache_specs(step))


class Batch:
    def __init__(
        self, step: Model, prompts: Sequence[Sequence[int]], allows_empty_slots: bool
    ) -> None:
        self._slots_at_once = _SLOTS_AT_ONCE if allows_empty_slots else 1
        self._step, self._specs = step, _cache_specs(step)
        longest = max(map(len, prompts))
        self._padding = np.array([[longest - len(prompt)] for prompt in prompts])
        self._prompts = np.array([[0] * (longest - len(prompt)) + [*prompt] for prompt in prompts])
        self._cache = {spec.name: _empty(spec, len(prompts), 0) for spec in self._specs}
        self._used = self._slots = 0

    def read_prompts(self, every_position: bool = False) -> Iterator[Array]:
        """For each piece, the logits after its last token or after all, as [row, token, word]."""
        for start in range(0, self._prompts.shape[1], _TOKENS_AT_ONCE):
            yield self.append(self._prompts[:, start : start + _TOKENS_AT_ONCE], every_position)

    def append(self, tokens: Array, every_position: bool = False) -> Array:
        count = tokens.shape[1]
        start, end = self._used, self._used + count
        if end > self._slots:
            self._grow(round_up(end, self._slots_at_once))
        slots = np.arange(self._slots)
        inputs = {
            "tokens": tokens,
            "positions": np.maximum(slots[start:end] - self._padding, 0),
            "start": np.array(start),
            "mask": (self._padding <= slots) & (slots < end),
            "wanted": np.arange(0 if every_position else count - 1, count),
        }
        logits = self._step.run(inputs | self._cache)["logits"]
        self._used = end
        return logits

    def keep(self, rows: Sequence[int]) -> None:
        """Drop the other rows, so that they cost nothing more."""
        self._padding = self._padding[list(rows)]
        for name, array in self._cache.items():
            self._cache[name] = array[list(rows)]

    def _grow(self, slots: int) -> None:
        for spec in self._specs:  # one at a time, so that the cache is never held twice
            larger = _empty(spec, len(self._padding), slots)
            larger[:, :, : self._slots] = self._cache[spec.name]
            self._cache[spec.name] = larger
        self._slots = slots
