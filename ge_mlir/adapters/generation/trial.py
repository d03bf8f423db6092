"""Trying a model on a few tokens in PyTorch, to learn how its step may be called.

Configurations do not say what a model's code takes for granted. GPT-Neo takes the new tokens to be
in the cache's last slots, BART counts padding among the positions, and RoBERTa does not count them
from 0. Each would give wrong logits without a word, so the step is compared with a plain `forward`.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from ge_mlir.adapters.generation.step import CacheSizes, Step
from ge_mlir.core.errors import unsupported

_TOKENS, _PADDING = 6, 2
_SLOTS = 512  # enough to shift a window that is counted from the last slot
_TOLERANCE = 1e-3  # of the largest logit
WITH_TORCH_COMPILE = 'run it with torch.compile(model, backend="ge")'


class Findings(NamedTuple):
    step: Step
    cache_sizes: CacheSizes
    allows_empty_slots: bool
    allows_padding: bool


def try_out(model: Any, vocabulary_size: int, max_positions: int | None) -> Findings:
    trial, slots = _Trial(model, vocabulary_size), min(_SLOTS, max_positions or _SLOTS)
    for step in (Step(model, gives_positions=True), Step(model, gives_positions=False)):
        if trial.agrees(step, slots, paddings=[0, _PADDING]):
            return Findings(step, trial.sizes, allows_empty_slots=True, allows_padding=True)
        if trial.agrees(step, slots, paddings=[0]):
            return Findings(step, trial.sizes, allows_empty_slots=True, allows_padding=False)
        if trial.agrees(step, None, paddings=[0]):
            return Findings(step, trial.sizes, allows_empty_slots=False, allows_padding=False)
    message = "its logits change when tokens come one by one, through a cache of keys and values"
    raise unsupported(message, WITH_TORCH_COMPILE)


class _Trial:
    def __init__(self, model: Any, vocabulary_size: int) -> None:
        # Special tokens, which may have rules of their own, are at a vocabulary's ends.
        self._tokens = (torch.arange(_TOKENS) + vocabulary_size // 2) % vocabulary_size
        cache = _own_cache(model)
        self._expected = model(self._tokens[None], cache=cache, use_cache=True).logits[0]
        if not any(layer.is_initialized for layer in cache.layers):
            hint = "use a decoder, such as a Llama or a GPT"
            raise unsupported("it caches no keys and values", hint)
        self.sizes: CacheSizes = [
            [(x.shape[1], x.shape[3]) for x in (layer.keys, layer.values) if x is not None]
            for layer in cache.layers
        ]

    def agrees(self, step: Step, slots: int | None, paddings: list[int]) -> bool:
        """With a row for each of `paddings`. Without `slots`, the cache is always full."""
        try:
            logits = self._decode(step, slots, torch.tensor(paddings)[:, None])
        except (RuntimeError, IndexError, ValueError):
            return False
        allowed = _TOLERANCE * float(self._expected.nan_to_num(0, 0, 0).abs().max())
        return all(
            torch.allclose(row[padding:], self._expected[: _TOKENS - padding], 0, allowed, True)
            for row, padding in zip(logits, paddings)
        )

    def _decode(self, step: Step, slots: int | None, paddings: Tensor) -> Tensor:
        """The logits of a prompt, and of one more token."""
        positions, pieces = (torch.arange(_TOKENS) - paddings).clamp(min=0), []
        cache = [
            [torch.zeros(len(paddings), heads, slots or _TOKENS, depth) for heads, depth in layer]
            for layer in self.sizes
        ]
        for start, end in ((0, _TOKENS - 1), (_TOKENS - 1, _TOKENS)):
            places, new = torch.arange(slots or end), positions[:, start:end]
            results = step(
                tokens=self._tokens[new],
                positions=new,
                start=torch.tensor(start),
                mask=(paddings <= places) & (places < end),
                wanted=torch.arange(end - start),
                cache=[[buffer[:, :, : len(places)] for buffer in layer] for layer in cache],
            )
            pieces.append(results["logits"])
        return torch.cat(pieces, 1)


def _own_cache(model: Any) -> DynamicCache:
    cache = DynamicCache(config=model.config)
    for layer in cache.layers:
        if type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer):
            message = f"its layers keep a state other than keys and values ({type(layer).__name__})"
            raise unsupported(message, WITH_TORCH_COMPILE)
    return cache
