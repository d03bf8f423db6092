"""One step of any causal language model of `transformers`, as a module that PyTorch can export."""

import inspect
from itertools import chain
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.export import Dim, ExportedProgram
from transformers.cache_utils import Cache, DynamicLayer

CacheSizes: TypeAlias = list[list[tuple[int, int]]]
"""For each layer, the heads and the depth of its keys and of its values."""

# PyTorch takes equal sizes in an example to be always equal, and a size of 1 to be fixed.
_EXAMPLE_ROWS, _EXAMPLE_WANTED, _EXAMPLE_TOKENS, _EXAMPLE_SLOTS = 2, 3, 5, 11


class _Layer(DynamicLayer):  # type: ignore[misc]
    """Writes into the step's arguments. It has every token, so a sliding window is only a mask."""

    is_compileable = True

    def __init__(self, start: Tensor, slots: int, buffers: list[Tensor]) -> None:
        super().__init__()
        self._start, self._slots, self._buffers = start, slots, buffers
        self.is_initialized = True

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        places = torch.arange(keys.shape[2]) + self._start
        return tuple(
            buffer.index_copy_(2, places, new.to(buffer.dtype)).to(new.dtype)
            for buffer, new in zip(self._buffers, (keys, values))
        )

    def get_seq_length(self) -> Tensor:
        return self._start

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self._slots, 0


class Step(torch.nn.Module):  # type: ignore[misc]
    """Gives the logits after the `wanted` ones of `tokens`, whose entries go to slots from `start`.

    `mask` tells the slots that hold a token from those that are padding or still empty. `cache` has
    each layer's keys and values as [row, head, slot, depth].
    """

    def __init__(self, model: Any, gives_positions: bool) -> None:
        super().__init__()
        self.model, self._gives_positions = model, gives_positions

    def forward(
        self,
        tokens: Tensor,
        positions: Tensor,
        start: Tensor,
        mask: Tensor,
        wanted: Tensor,
        cache: list[list[Tensor]],
    ) -> dict[str, Tensor]:
        _unify_sizes(tokens, positions, mask, cache)
        layers = [_Layer(start, mask.shape[1], buffers) for buffers in cache]
        parameters = inspect.signature(self.model.forward).parameters
        optional = {"logits_to_keep": wanted}
        if self._gives_positions:
            optional["position_ids"] = positions
        taken = {name: value for name, value in optional.items() if name in parameters}
        logits = self.model(
            tokens, attention_mask=mask, cache=Cache(layers), use_cache=True, **taken
        ).logits
        return {"logits": logits if "logits_to_keep" in taken else logits[:, wanted]}


def _unify_sizes(
    tokens: Tensor, positions: Tensor, mask: Tensor, cache: list[list[Tensor]]
) -> None:
    """PyTorch starts with a symbol for each size of each input, so no two layers look alike."""
    rows, slots = mask.shape
    torch._check(tokens.shape[0] == rows)
    for own, of_tokens in zip(positions.shape, tokens.shape):
        torch._check(own == of_tokens)
    for buffer in chain.from_iterable(cache):
        torch._check(buffer.shape[0] == rows)
        torch._check(buffer.shape[2] == slots)


def export(
    step: Step, sizes: CacheSizes, cache_dtype: torch.dtype, most_slots: int | None
) -> ExportedProgram:
    """The numbers of rows, of tokens, of wanted logits and of slots all stay open."""
    cache = [
        [
            torch.zeros(_EXAMPLE_ROWS, heads, _EXAMPLE_SLOTS, depth, dtype=cache_dtype)
            for heads, depth in layer
        ]
        for layer in sizes
    ]
    tokens = torch.zeros(_EXAMPLE_ROWS, _EXAMPLE_TOKENS, dtype=torch.int64)
    mask = torch.ones(_EXAMPLE_ROWS, _EXAMPLE_SLOTS, dtype=torch.bool)
    example = tokens, tokens.clone(), torch.tensor(0), mask, torch.arange(_EXAMPLE_WANTED), cache
    rows, wanted = Dim("rows"), Dim("wanted")
    count, slots = Dim("count", max=most_slots), Dim("slots", max=most_slots)
    per_token, per_slot = {0: rows, 1: count}, {0: rows, 1: slots}
    of_cache = [[{0: rows, 2: slots} for _ in layer] for layer in cache]
    return torch.export.export(
        step,
        example,
        dynamic_shapes=(per_token, per_token, None, per_slot, {0: wanted}, of_cache),
        prefer_deferred_runtime_asserts_over_guards=True,
    )
