"""What 16 bits and quantised weights cost a language model on a text, and what they save."""

import gc
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Protocol

import numpy as np

from ge_mlir.api.model.compiled import Model, Progress
from ge_mlir.core.errors import GeError, format_bytes
from ge_mlir.core.hardware.chips import CHIPS
from ge_mlir.core.options.table import Options
from ge_mlir.core.types.dtypes import Array
from ge_mlir.core.version import VERSION

TOKENS = 2048
MAX_PERPLEXITY_RISE = 0.01
_WINDOW = 1024
_BASELINE = "fp32"
_ROUNDING_OPTIONS = ("precision", "precision_mode", "weights")


class Decoder(Protocol):
    model: Model
    context: int

    @property
    def tokenizer(self) -> Any: ...

    @property
    def cache_size(self) -> int: ...

    def logits_in_pieces(self, ids: Sequence[int]) -> Iterator[Array]: ...


@dataclass(frozen=True)
class Predictions:
    """For each token of a text that has one before it in its window."""

    surprise: Array
    """Minus the logarithm of the probability that the model gave it."""
    likeliest: Array
    """The token that the model would have chosen, or -1 where its logits are NaN or infinite."""

    @staticmethod
    def of(decoder: Decoder, ids: Sequence[int], opening: int = 0) -> "Predictions":
        """The text is cut into windows, each of which is read from an empty cache.

        Each begins with the first `opening` of `ids`, since a model may be lost without them.
        """
        surprise, likeliest, given = [], [], max(opening, 1)
        size = max(min(_WINDOW, decoder.context) - given + 1, 1)
        for start in range(given, len(ids), size):
            following = ids[start : start + size]
            before = ids[:opening] or ids[start - 1 : start]
            for number, piece in enumerate(decoder.logits_in_pieces([*before, *following[:-1]])):
                logits = piece if number else piece[given - 1 :]
                actual, following = following[: len(logits)], following[len(logits) :]
                top = logits.max(axis=1)
                with np.errstate(invalid="ignore"):
                    total = np.exp(logits - top[:, None]).sum(axis=1, dtype=np.float64)
                    surprise.append(np.log(total) + top - logits[np.arange(len(logits)), actual])
                likeliest.append(np.where(np.isfinite(top), logits.argmax(axis=1), -1))
        return Predictions(np.concatenate(surprise), np.concatenate(likeliest))

    @property
    def perplexity(self) -> float | None:
        with np.errstate(over="ignore"):
            value = float(np.exp(self.surprise.mean()))
        return value if math.isfinite(value) else None


def _variants(keywords: Mapping[str, object]) -> dict[str, dict[str, object]]:
    """By name, the options of each. The verdict is on the first after the baseline."""
    asked = {name: keywords[name] for name in _ROUNDING_OPTIONS if name in keywords}
    others = {name: value for name, value in keywords.items() if name not in asked}
    options, defaults = Options().updated(asked), Options()
    variants: dict[str, dict[str, object]] = {_BASELINE: {}}
    parts = [] if options.precision == defaults.precision else [options.precision]
    parts += [] if options.weights == defaults.weights else [f"{options.weights} weights"]
    if parts:
        variants[", ".join(parts)] = asked
    else:
        variants["fp16"] = {"precision": "fp16"}
        variants |= {f"{bits} weights": {"weights": bits} for bits in ("int8", "int4")}
    return {name: others | own for name, own in variants.items()}


def judge(
    name: str,
    load: Callable[..., Decoder],
    text: str,
    tokens: int,
    keywords: Mapping[str, object],
    progress: Progress,
) -> dict[str, Any]:
    """The report's data. `load` makes the decoder from options of `ge.compile`."""
    chip, rows, ids = CHIPS[Options().updated(keywords).soc_version], [], list[int]()
    for variant, options in _variants(keywords).items():
        decoder = load(**options)
        if variant == _BASELINE:
            ids, context = decoder.tokenizer.encode(text)[: tokens + 1], decoder.context
            opening = _opening(decoder, ids)
            if len(ids) <= max(opening, 1):
                raise GeError("the text has fewer than two tokens", "give a few pages of real text")
        progress(f"reading the text in {variant}")
        predictions = Predictions.of(decoder, ids, opening)
        if variant == _BASELINE:
            baseline = predictions
        weights, cache = decoder.model.summary.const_memory_size, decoder.cache_size
        memory = {"weight_bytes": weights, "cache_bytes": cache}
        fits = weights + cache <= chip.memory_size
        rows.append({"name": variant, **_compared(predictions, baseline), **memory, "fits": fits})
        del decoder  # only one is ever in memory
        gc.collect()
    judged = rows[1]
    return {
        "version": VERSION,
        "model": name,
        "chip": chip.name,
        "chip_bytes": chip.memory_size,
        "context": context,
        "tokens": len(baseline.surprise),
        "max_perplexity_rise": MAX_PERPLEXITY_RISE,
        "judged": judged["name"],
        "ready": judged["accurate"] and judged["fits"],
        "variants": rows,
    }


def _opening(decoder: Decoder, ids: Sequence[int]) -> int:
    """How many of `ids` the tokenizer puts before every text."""
    pairs = zip(decoder.tokenizer.encode(""), ids)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _compared(predictions: Predictions, baseline: Predictions) -> dict[str, Any]:
    own, base = predictions.perplexity, baseline.perplexity
    rise = own / base - 1 if own and base else None
    is_number = predictions.likeliest >= 0
    return {
        "perplexity": own,
        "perplexity_rise": rise,
        "top1_agreement": float((is_number & (predictions.likeliest == baseline.likeliest)).mean()),
        "non_finite_positions": int((~is_number).sum()),
        "accurate": rise is not None and rise <= MAX_PERPLEXITY_RISE,
    }


def table(data: Mapping[str, Any]) -> list[list[str]]:
    """The heading, and a row for each variant."""
    cache = f"cache for {data['context']}"
    rows = [["", "perplexity", "rise", "top-1 as fp32", "weights", cache, "fits the chip"]]
    for row in data["variants"]:
        perplexity, rise = row["perplexity"], row["perplexity_rise"]
        rows.append(
            [
                row["name"],
                "not finite" if perplexity is None else f"{perplexity:.3f}",
                "" if rise is None else f"{rise:+.2%}",
                f"{row['top1_agreement']:.1%}",
                format_bytes(row["weight_bytes"]),
                format_bytes(row["cache_bytes"]),
                "yes" if row["fits"] else "no",
            ]
        )
    return rows


def findings(data: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f"On {data['tokens']} tokens. Ready means that perplexity rises by at most "
        f"{data['max_perplexity_rise']:.0%}, and that the weights and one sequence's cache fit "
        f"in {format_bytes(data['chip_bytes'])}."
    )
    for row in data["variants"]:
        if count := row["non_finite_positions"]:
            yield (
                f"In {row['name']}, the logits after {count} tokens are NaN or infinite; "
                "--precision mixed_float16 or mixed_bfloat16 may avoid the overflow."
            )


def describe(data: Mapping[str, Any]) -> str:
    rows = table(data)
    widths = [max(map(len, column)) for column in zip(*rows)]
    verdict = f"{'READY' if data['ready'] else 'NOT READY'} for {data['chip']}"
    lines = [f"{data['model']}: {verdict} in {data['judged']}"]
    for name, *cells in rows:
        lines.append("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    return "\n  ".join([*lines, *findings(data)])
