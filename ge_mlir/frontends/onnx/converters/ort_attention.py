"""ONNX Runtime's Attention, QAttention and MultiHeadAttention, with all their forms of mask."""

import math
from typing import NamedTuple

import ml_dtypes

from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require, require_rank
from ge_mlir.frontends.layers import caches, guards, products, rotary, tensors
from ge_mlir.frontends.layers.attention import attention
from ge_mlir.frontends.layers.terms import Term, count_to
from ge_mlir.frontends.onnx.converters.networks import join_heads, masked_too, split_heads
from ge_mlir.frontends.onnx.converters.ort_quantized import Quantized, real_product
from ge_mlir.frontends.onnx.converters.ort_shared import ORT, plus
from ge_mlir.frontends.onnx.node import Node, converts

_USUAL_FILTER = -10000.0
_ROTARY_BASE = 10000.0


class _Keys(NamedTuple):
    """Keys and values as [batch, heads, rows, depth], of which the first `earlier` were cached.

    A buffer that past and present share has rows to spare: only the first `total` are attended to.
    """

    key: Value
    value: Value
    earlier: Dim
    total: Dim


def _cached_length(b: Builder, past: Value | None, filled: Value | None) -> Dim:
    if past is None:
        return 0
    return past.type.shape[2] if filled is None else tensors.sizes_in(b, filled)[0]


def _with_past(
    b: Builder, new: list[Value], past: list[Value], earlier: Dim, is_shared: bool
) -> _Keys:
    total = earlier + new[0].type.shape[2]
    if not past:
        return _Keys(new[0], new[1], earlier, total)
    if is_shared:
        capacity, start = past[0].type.shape[2], Term(b, b.constant(earlier, DType.I64))
        guards.size_at_most(b, total, capacity, "the new keys do not fit into the cache")
        key, value = (caches.append(b, old, x, start, capacity) for old, x in zip(past, new))
    else:
        key, value = (b.concat(pair, 2) for pair in zip(past, new))
    return _Keys(key, value, earlier, total)


def _between_bounds(mask: Term, batch: Dim, total: Dim) -> Term:
    """A vector has each sample's end. If it has two entries a sample, the starts follow."""
    b, (size,) = mask.b, mask.shape
    bounds, places = mask.to(DType.I64), count_to(b, total)
    if size == batch:
        return places < bounds.unsqueeze(1)
    length, samples = bounds.like(size), count_to(b, batch)
    has_starts = length.equals(2 * batch)
    fits = length.equals(batch) | has_starts | length.equals(3 * batch + 2)
    guards.holds(fits, "a mask of one axis needs batch, 2 * batch or 3 * batch + 2 entries")
    starts = bounds.take((samples + batch).minimum(size - 1), 0).where(has_starts, 0)
    return (places >= starts.unsqueeze(1)) & (places < bounds.take(samples, 0).unsqueeze(1))


def _unpadded(mask: Term, batch: Dim, length: Dim, keys: _Keys) -> Term:
    """Which keys a mask shows, as [batch, 1, 1 or queries, keys]."""
    b, rank = mask.b, len(mask.shape)
    require(1 <= rank <= 4, f"a mask has one to four axes, not {rank}")
    if rank == 1:
        return _between_bounds(mask, batch, keys.total).unsqueeze(1, 2)
    if rank == 4:  # it is for the longest sequence
        return mask.take(count_to(b, length) + keys.earlier, 2).take(count_to(b, keys.total), 3) > 0
    return mask.unsqueeze(*range(1, 5 - rank)) > 0


def _penalty(node: Node, shown: Term, dtype: DType) -> Term:
    """ONNX Runtime only lowers a masked key's score, by `mask_filter_value`."""
    zero = Term(shown.b, shown.b.constant(0, dtype))
    return zero.where(shown, node.get("mask_filter_value", _USUAL_FILTER))


def _padding_bias(node: Node, shown: Term, causal: Term | None, dtype: DType) -> Value:
    """A key that the penalty leaves no weight is hidden, and so unread.

    That is not so for a query whose keys are all masked: they are lowered alike, and all count.
    """
    penalty = _penalty(node, shown, dtype)
    if node.get("mask_filter_value", _USUAL_FILTER) > _USUAL_FILTER:
        return penalty.value
    if dtype is not dtype.arithmetic:  # it would swallow scores that ONNX Runtime keeps in f32
        penalty = penalty.like(0)
    seen = shown if causal is None else shown & causal
    is_blind = seen.reduce(ops.ReduceAny, [-1], keep=True).apply(ops.LogicalNot)
    return penalty.where(shown | is_blind, -math.inf).value


def _causal(b: Builder, length: Dim, keys: _Keys) -> Term:
    """The last query sees every key, even if there are more new keys than queries."""
    is_last = count_to(b, length).equals(length - 1).unsqueeze(1)
    return is_last | tensors.triangle_mask(b, length, keys.total, keys.earlier)


def _attend(
    node: Node, b: Builder, query: Value, keys: _Keys, mask: Value | None, bias: Value | None
) -> list[Value]:
    """The result with its heads joined. A fourth output is the scores as ONNX Runtime has them."""
    (batch, _, length, _), dtype = query.type.shape, query.type.dtype
    key, value = (_first_rows(b, x, keys.total) for x in (keys.key, keys.value))
    causal = _causal(b, length, keys) if node.get("unidirectional", 0) else None
    if mask and mask.type.shape[1:] == (1,):  # it lowers all keys alike, so ONNX Runtime drops it
        mask = None
    shown = mask and _unpadded(Term(b, mask), batch, length, keys)
    added = plus(b, _padding_bias(node, shown, causal, dtype), bias) if shown else bias
    diagonal = None
    if causal and keys.total == keys.earlier + length:
        diagonal = keys.earlier
    elif causal:
        added = masked_too(b, added, causal.value)
    scale = node.get("scale", 0) or None
    attended = attention(b, query, key, value, added, scale=scale, diagonal=diagonal)
    y = join_heads(b, attended.result)
    if node.output_count < 4:
        return [y]

    scores = Term(b, plus(b, attended.steps.products, bias))
    if shown:
        scores += _penalty(node, shown, dtype)
    if causal:
        scores = scores.where(causal, float(ml_dtypes.finfo(dtype.numpy).min))  # type: ignore[no-untyped-call]
    return [y, scores.value]


def _first_rows(b: Builder, x: Value, count: Dim) -> Value:
    return (
        x if x.type.shape[2] == count else tensors.with_size(b, b.slice(x, 2, 0, count), 2, count)
    )


def _turned(node: Node, b: Builder, x: Value, earlier: Dim) -> Value:
    """The rotary embedding of GPT-NeoX."""
    _, _, length, depth = x.type.shape
    pairs = (node.get("rotary_embedding_dim", 0) or depth) // 2
    rates = (count_to(b, pairs, DType.F32) / pairs * -math.log(_ROTARY_BASE)).apply(ops.Exp)
    angles = (count_to(b, length) + earlier).to(DType.F32).unsqueeze(1) * rates
    return rotary.rotate(b, x, angles.apply(ops.Cos).value, angles.apply(ops.Sin).value)


class _Extras(NamedTuple):
    mask: Value | None
    past: Value | None
    bias: Value | None = None
    filled: Value | None = None


def _self_attention(node: Node, b: Builder, projected: Value, extras: _Extras) -> list[Value]:
    widths = node.get("qkv_hidden_sizes", None) or [projected.type.shape[-1] // 3] * 3
    require(len(widths) == 3, "qkv_hidden_sizes needs three entries")
    parts = tensors.split(b, projected, -1, widths)
    query, key, value = (split_heads(b, part, node.get("num_heads")) for part in parts)
    past = [] if extras.past is None else tensors.unstack(b, extras.past, 0)
    is_shared = bool(node.get("past_present_share_buffer", 0) and past)
    require(not is_shared or extras.filled is not None, "past_sequence_length is missing")
    earlier = _cached_length(b, past[0] if past else None, extras.filled if is_shared else None)
    if node.get("do_rotary", 0):
        query, key = _turned(node, b, query, earlier), _turned(node, b, key, earlier)
    keys = _with_past(b, [key, value], past, earlier, is_shared)
    (y,) = _attend(node, b, query, keys, extras.mask, extras.bias)
    return [y] if node.output_count == 1 else [y, tensors.stack(b, [keys.key, keys.value], 0)]


@converts(ORT + "Attention")
def self_attention(node: Node, b: Builder) -> list[Value]:
    require_rank(node[0], 3, "the input")
    projected = plus(b, products.matmul(b, node[0], node[1]), node.optional(2))
    extras = _Extras(*(node.optional(position) for position in range(3, 7)))
    return _self_attention(node, b, projected, extras)


@converts(ORT + "QAttention")
def quantized_self_attention(node: Node, b: Builder) -> list[Value]:
    require_rank(node[0], 3, "the input")
    x = Quantized(node[0], node[3], node.optional(6))
    projected = real_product(b, x, Quantized(node[1], node[4], node.optional(7)), node[2])
    extras = _Extras(mask=node.optional(5), past=node.optional(8))
    return _self_attention(node, b, projected, extras)


def _operands(node: Node, b: Builder) -> list[Value]:
    """The query, key and value by head, with their biases, from any of the ways to pack them."""
    heads = node.get("num_heads")

    def by_head(x: Value) -> list[Value]:
        if x.type.rank == 5:
            return [b.transpose(part, [0, 2, 1, 3]) for part in tensors.unstack(b, x, 3)]
        return [x if x.type.rank == 4 else split_heads(b, x, heads)]

    given = [x for x in map(node.optional, range(3)) if x is not None]
    operands = [part for x in given for part in by_head(x)]
    require(len(operands) == 3, "needs a query, a key and a value, alone or packed")
    if (bias := node.optional(3)) is None:
        return operands
    depths = [x.type.shape[3] for x in operands]
    biases = tensors.split(b, bias, 0, [heads * depth for depth in depths])
    # A key and a value that come by head are from a cache, and have had their biases.
    biased = 1 if given[-1].type.rank == 4 else 3
    for number in range(biased):
        addend = b.reshape(biases[number], [heads, 1, depths[number]])
        operands[number] = plus(b, operands[number], addend)
    return operands


def _from_beams(b: Builder, cache: Value, beams: Value, earlier: Dim) -> Value:
    """Each cached row from the beam that `beams`, as [batch, beams, rows], names for it."""
    samples, heads, rows, depth = cache.type.shape
    batch, width, _ = require_rank(beams, 3, "cache_indirection")
    places, own = count_to(b, rows), count_to(b, width).unsqueeze(1)
    named = Term(b, tensors.with_size(b, beams, 2, rows)).to(DType.I64).where(places < earlier, own)
    sources = (count_to(b, batch).unsqueeze(1, 2) * width + named).reshape([samples, 1, rows])
    flat = (sources * heads + count_to(b, heads).unsqueeze(1)) * rows + places
    return Term(b, cache).reshape([samples * heads * rows, depth]).take(flat, 0).value


@converts(ORT + "MultiHeadAttention")
def multi_head_attention(node: Node, b: Builder) -> list[Value]:
    query, *new = _operands(node, b)
    past = [] if node.optional(6) is None else [node[6], node[7]]
    earlier = _cached_length(b, node.optional(6), node.optional(8))
    present = keys = _with_past(b, new, past, earlier, node.optional(8) is not None)
    if past and (beams := node.optional(9)) is not None:
        key, value = (_from_beams(b, x, beams, earlier) for x in (keys.key, keys.value))
        keys = keys._replace(key=key, value=value)
    y, *scores = _attend(node, b, query, keys, node.optional(4), node.optional(5))
    return [y, present.key, present.value, *scores]
