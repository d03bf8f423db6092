"""GE's attention ops, which differ only in where their inputs are."""

import math
from typing import NamedTuple

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.checks import require_equal
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.ops.attention import ALL_TOKENS
from ge_mlir.dialects.ascend.rules import require, require_rank
from ge_mlir.frontends.air.node import AirNode, converts
from ge_mlir.frontends.layers.assertions import assert_lengths
from ge_mlir.frontends.layers.attention import attention
from ge_mlir.frontends.layers.terms import Term, count_to

_SHIFT, _MASK = 3, 4
_BY_MASK = (0, 1)
_CAUSAL_FROM_START, _CAUSAL_FROM_END, _BAND = 2, 3, 4
_LAYOUTS = ("BSH", "BSND", "BNSD", "BNSD_BSND")
_HEADS_FIRST = [0, 2, 1, 3]


class _Ports(NamedTuple):
    query_counts: int | None
    key_counts: int
    block_table: int | None


_PORTS = {
    "PromptFlashAttention": _Ports(5, 6, None),
    "IncreFlashAttention": _Ports(None, 5, 13),
    "FusedInferAttentionScore": _Ports(5, 6, 14),
}


@converts(*_PORTS)
def flash_attention(node: AirNode, b: Builder) -> list[Value]:
    layout, ports = node.get("input_layout", "BSH"), _PORTS[node.op_type]
    if layout not in _LAYOUTS:
        raise unsupported(f"input_layout {layout}")
    for position in range(_MASK + 1, len(node.inputs)):
        if position not in ports and node.optional(position) is not None:
            raise unsupported(f"input {position}, which is for quantising, padding or a prefix")
    *counts, table = (None if port is None else node.optional(port) for port in ports)
    query_count, key_count = (_per_sample(b, given) for given in counts)

    heads, is_heads_first = node.get("num_heads"), layout.startswith("BNSD")
    require(heads > 0, f"num_heads must be positive, not {heads}")
    query = _by_heads(b, node[0], heads, is_heads_first)
    require_equal(
        query.type.shape[1],
        heads,
        "the query has {} heads, but num_heads is {}",
        query.type.shape[1],
        heads,
    )
    shared = node[1].type.shape[-1] // query.type.shape[3]
    # A paged cache of four axes has its heads first in any layout.
    key, value = (_by_heads(b, node[n], shared, is_heads_first or bool(table)) for n in (1, 2))
    queries = query.type.shape[2]
    keys = key.type.shape[2] * (require_rank(table, 2, "the block table")[1] if table else 1)
    _check_cache(node, key, heads, is_paged=table is not None)
    for count, most in ((query_count, queries), (key_count, keys)):
        if count is not None:
            assert_lengths(b, count, most)

    mode = node.get("sparse_mode", 0)
    if mode not in (*_BY_MASK, _CAUSAL_FROM_START, _CAUSAL_FROM_END, _BAND):
        raise unsupported(f"sparse_mode {mode}")
    diagonal: Dim | Value | None = 0 if mode == _CAUSAL_FROM_START else None
    if mode in (_CAUSAL_FROM_END, _BAND):
        last = Term(b, key_count or b.constant(keys, DType.I64))
        diagonal = (last - (query_count or queries)).value
    attended = attention(
        b,
        query,
        key,
        value,
        _mask(node, b, queries, keys, is_masked=mode in _BY_MASK),
        scale=node.get("scale", node.get("scale_value", 1.0)),
        diagonal=diagonal,
        before=_tokens(node, "pre_tokens") if mode == _BAND else ALL_TOKENS,
        after=_tokens(node, "next_tokens") if mode == _BAND else 0,
        key_count=key_count,
        block_table=table,
    )
    y = Term(b, attended.result)
    if query_count:
        y = y.where(count_to(b, queries).unsqueeze(1) < query_count, 0)
    result = y.value if layout == "BNSD" else b.transpose(y.value, _HEADS_FIRST)
    if layout == "BSH":
        result = b.reshape(result, [*result.type.shape[:2], heads * y.shape[3]])
    if node.outputs_used < 2:
        return [result]
    if not node.get("softmax_lse_flag", False):
        return [result, b.constant([0], DType.F32)]
    return [result, _log_sum_exp(Term(b, attended.steps.scores).to(DType.F32))]


def _check_cache(node: AirNode, key: Value, heads: int, is_paged: bool) -> None:
    """The attributes repeat what the shapes say, and the chip would go by the attributes."""
    _, shared, slots, _ = key.type.shape
    if isinstance(shared, int):
        require(shared and heads % shared == 0, f"{heads} heads cannot share {shared} key heads")
    unset = 0 if node.op_type == "FusedInferAttentionScore" else 1
    if (stated := node.get("num_key_value_heads", 0)) > unset:
        require_equal(
            shared, stated, "the key has {} heads, but num_key_value_heads is {}", shared, stated
        )
    if is_paged and (stated := node.get("block_size", 0)):
        require_equal(
            slots, stated, "the cache has blocks of {}, but block_size is {}", slots, stated
        )


def _tokens(node: AirNode, name: str) -> int:
    default = 0 if (node.op_type, name) == ("PromptFlashAttention", "next_tokens") else ALL_TOKENS
    return int(min(node.get(name, default), ALL_TOKENS))


def _per_sample(b: Builder, counts: Value | None) -> Value | None:
    return counts and b.reshape(b.cast(counts, DType.I64), [counts.type.size, 1, 1, 1])


def _by_heads(b: Builder, x: Value, heads: Dim, is_heads_first: bool) -> Value:
    """As [batch, heads, length, depth]."""
    if x.type.rank == 3:
        *lead, width = x.type.shape
        return b.transpose(b.reshape(x, [*lead, heads, width // heads]), _HEADS_FIRST)
    require_rank(x, 4, "a query, a key or a value")
    return x if is_heads_first else b.transpose(x, _HEADS_FIRST)


def _mask(node: AirNode, b: Builder, queries: Dim, keys: Dim, is_masked: bool) -> Value | None:
    """In GE's masks, true hides a key. A mask or a shift may be larger than the scores."""

    def cut(x: Value) -> Value:
        for axis, size in ((-2, queries), (-1, keys)):
            if x.type.rank >= -axis and x.type.shape[axis] not in (1, size):
                x = b.slice(x, axis, 0, size)
        return x

    shift, mask = node.optional(_SHIFT), node.optional(_MASK)
    if mask is None or not is_masked:
        return shift and cut(shift)
    is_batched = mask.type.rank == 3 or node.op_type == "IncreFlashAttention" or queries == 1
    added = range(1, 5 - mask.type.rank) if is_batched else ()
    hidden = cut(b.unsqueeze(b.cast(mask, DType.BOOL), added))
    return b(ops.SelectV2, hidden, -math.inf, cut(shift)) if shift else b(ops.LogicalNot, hidden)


def _log_sum_exp(scores: Term) -> Value:
    top = scores.reduce(ops.ReduceMax, [-1], keep=True)
    shift = top.like(0).where(top.equals(-math.inf), top)
    total = (scores - shift).apply(ops.Exp).reduce(ops.ReduceSum, [-1], keep=True)
    return (shift + total.apply(ops.Log)).value
