"""A compiled language model, and the loop that generates tokens with it."""

import operator
from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ge_mlir.adapters.generation.batch import Batch, cache_bytes_per_token
from ge_mlir.adapters.generation.description import Description
from ge_mlir.adapters.generation.sampling import Sampling, require_count
from ge_mlir.adapters.generation.tokenizer import Tokenizer
from ge_mlir.api.model.compiled import Model
from ge_mlir.core.errors import GeError, Status, quote_names
from ge_mlir.core.types.dtypes import Array


class Decoder:
    """Each call has a cache of its own, so calls may be interleaved, and made from any thread."""

    def __init__(self, model: Model, description: Description, context: int) -> None:
        self.model = model
        """The compiled step."""
        self.context = context
        """The most tokens that a prompt and its answer may have together."""
        self.end_tokens = description.end_tokens
        """Those with which the model ends an answer, for `stop`."""
        self._description = description

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self._description)

    @property
    def cache_size(self) -> int:
        """The bytes of keys and values for one sequence that fills the context."""
        return self.context * cache_bytes_per_token(self.model)

    def generate(
        self, prompt_ids: Iterable[int], count: int, stop: Collection[int] = (), **sampling: Any
    ) -> Iterator[int]:
        """`count` tokens, each as soon as it is known. One in `stop` ends them, and is left out.

        They are the likeliest ones, unless `temperature`, `top_k`, `top_p` or `min_p` is given.
        `repetition_penalty` and `seed` are taken too.
        """
        return (token for _, token in self.generate_batch([prompt_ids], count, stop, **sampling))

    def generate_batch(
        self,
        prompts: Iterable[Iterable[int]],
        count: int,
        stop: Collection[int] = (),
        **sampling: Any,
    ) -> Iterator[tuple[int, int]]:
        """As `generate` for each prompt, in shared steps. Gives a prompt's index and a token."""
        require_count("count", count)
        known = [field.name for field in fields(Sampling)]
        if unknown := sampling.keys() - known:
            raise GeError(f"unknown setting {quote_names(unknown)}", f"use {', '.join(known)}")
        texts, ends = [self._checked(prompt) for prompt in prompts], set(_token_ids("stop", stop))
        for text in texts:
            if not ends:  # so the answer is sure to need all its room
                self._require_room(len(text), count)
        choice = Sampling(**sampling)
        return chain.from_iterable(
            self._decode(texts, together, count, ends, choice) for together in self._groups(texts)
        )

    def logits(self, ids: Iterable[int]) -> Array:
        """The logits after each token, as [token, word]."""
        return np.concatenate(list(self.logits_in_pieces(ids)))

    def logits_in_pieces(self, ids: Iterable[int]) -> Iterator[Array]:
        """`logits`, a few hundred tokens at a time, since each has a number for every word."""
        pieces = self._batch([self._checked(ids)]).read_prompts(every_position=True)
        return (piece[0] for piece in pieces)

    def _groups(self, texts: list[list[int]]) -> Iterable[list[int]]:
        """The indices of the prompts that can be decoded together."""
        groups: dict[int, list[int]] = {}
        for index, text in enumerate(texts):
            length = 0 if self._description.allows_padding else len(text)
            groups.setdefault(length, []).append(index)
        return groups.values()

    def _batch(self, texts: list[list[int]]) -> Batch:
        return Batch(self.model, texts, self._description.allows_empty_slots)

    def _decode(
        self,
        texts: list[list[int]],
        running: list[int],
        count: int,
        stop: set[int],
        sampling: Sampling,
    ) -> Iterator[tuple[int, int]]:
        if not count:
            return
        # A generator for each, so that an answer does not depend on the other prompts.
        randoms = {index: np.random.default_rng(sampling.seed) for index in running}
        batch = self._batch([texts[index] for index in running])
        for piece in batch.read_prompts():
            logits = piece
        for made in range(count):
            if made:
                logits = batch.append(np.array([texts[index][-1:] for index in running]))
            _require_numbers(logits)
            continuing = []
            for row, index in enumerate(running):
                token = sampling.choose(logits[row, 0], texts[index], randoms[index])
                if token not in stop:
                    self._require_room(len(texts[index]) - made, made + 1)
                    texts[index].append(token)
                    continuing.append(row)
                    yield index, token
            if not continuing:
                return
            if len(continuing) < len(running):
                batch.keep(continuing)
                running = [running[row] for row in continuing]

    def _checked(self, prompt: Iterable[int]) -> list[int]:
        ids, size = _token_ids("a prompt", prompt), self._description.vocabulary_size
        if not ids:
            raise GeError("the prompt is empty", "give at least one token")
        if outside := [token for token in ids if not 0 <= token < size]:
            message = f"token {outside[0]} is not in the model's vocabulary of {size}"
            raise GeError(message, "use the model's own tokenizer")
        self._require_room(len(ids), 0)
        return ids

    def _require_room(self, prompt: int, answer: int) -> None:
        if prompt + answer <= self.context:
            return
        needed = f"the prompt has {prompt}" + (f", and the answer needs {answer}" if answer else "")
        hint = "shorten the prompt or the answer"
        if self.context == self._description.max_positions:
            hint += "; the model has no more positions"
        else:
            hint += ", or set a larger context"
        raise GeError(f"the context of {self.context} tokens is full: {needed}", hint)


def _token_ids(what: str, tokens: Iterable[int]) -> list[int]:
    try:
        return [operator.index(token) for token in tokens]
    except TypeError:
        hint = "decoder.tokenizer.encode(text) gives those of a text"
        raise GeError(f"{what} must be a flat list of token ids", hint) from None


def _require_numbers(logits: Array) -> None:
    if not np.isfinite(logits.max(axis=-1)).all():
        hint = 'if 16 bits overflow, use kv_cache="fp32" and the default precision'
        raise GeError("the model's logits are NaN or infinite", hint, Status.FAILED)
