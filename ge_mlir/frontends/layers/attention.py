"""Scaled dot-product attention, from any framework's operands to the one op.

A key that is masked out counts as unread: no NaN or infinity in it, or in its value, reaches the
query. Every other one does.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.attention_steps import Attention, Steps
from ge_mlir.dialects.ascend.attention_steps import ZeroRows as ZeroRows
from ge_mlir.dialects.ascend.ops.attention import ALL_TOKENS
from ge_mlir.dialects.ascend.rules import require

_MAX_DEPTH = 512  # of the op's kernel; products that are spelled out are faster beyond it


@dataclass(frozen=True)
class Attended:
    """Each part is built when it is first asked for."""

    b: Builder
    attention: Attention
    is_grouped: bool

    @cached_property
    def result(self) -> Value:
        if not _suits_the_op(self.attention):
            return self.steps.result
        return self._ungrouped(self.attention.fused(self.b))

    @cached_property
    def steps(self) -> Steps:
        return Steps(*map(self._ungrouped, self.attention.steps(self.b)))

    def _ungrouped(self, x: Value) -> Value:
        if not self.is_grouped:
            return x
        *lead, shared, sharing, rows, columns = x.type.shape
        return self.b.reshape(x, [*lead, shared * sharing, rows, columns])


def attention(
    b: Builder,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None = None,
    *,
    scale: float | None = None,
    diagonal: Dim | Value | None = None,
    before: int = ALL_TOKENS,
    after: int = 0,
    key_count: Value | None = None,
    block_table: Value | None = None,
    softcap: float = 0.0,
    softmax_dtype: DType | None = None,
    zero_rows: ZeroRows = ZeroRows.MASKED,
) -> Attended:
    """The operands are [..., heads, length, depth]; several query heads may share a key's head.

    A bool mask hides a key where it is false. Another is added to the scores, and hides a key where
    it is -inf. With a `diagonal`, query `i` sees only from `before` keys before key `i + diagonal`
    to `after` keys after it. No query sees beyond `key_count`. Those two may be tensors of
    [..., 1, 1, 1]. With a `block_table`, key and value are [blocks, heads, block size, depth].
    """
    require(min(v.type.rank for v in (query, key, value)) >= 2, "attention takes matrices")
    heads, shared = (v.type.shape[-3] if v.type.rank > 2 else 1 for v in (query, key))
    is_grouped = heads != shared and 1 not in (heads, shared)

    def grouped(x: Value) -> Value:
        return _grouped(b, x, shared) if is_grouped else x

    query, scale = _scaled(b, query, scale)
    whole = Attention(
        grouped(query),
        grouped(key),
        grouped(value),
        mask and grouped(_before_repeating(mask)),
        key_count=key_count and grouped(key_count),
        block_table=block_table,
        scale=scale,
        softcap=float(softcap),
        zero_rows=zero_rows,
        softmax_dtype=softmax_dtype,
    )
    if diagonal is not None and (before, after) != (ALL_TOKENS, ALL_TOKENS):
        first = b.constant(diagonal, DType.I64) if isinstance(diagonal, Dim) else grouped(diagonal)
        whole = replace(whole, first_position=first, pre_tokens=before, next_tokens=after)
    return Attended(b, whole, is_grouped)


def _suits_the_op(whole: Attention) -> bool:
    query, value = whole.query.type, whole.value.type
    dtypes = (query.dtype, whole.key.type.dtype, value.dtype, whole.softmax_dtype or query.dtype)
    depths = dims.static((query.shape[-1], value.shape[-1])) or [0]
    return (
        all(dtype.arithmetic is DType.F32 for dtype in dtypes)
        and whole.softmax_dtype in (None, query.dtype, DType.F32)
        and all(0 < depth <= _MAX_DEPTH for depth in depths)
    )


def _scaled(b: Builder, query: Value, scale: float | None) -> tuple[Value, float]:
    """The default scale is a number, unless the depth is symbolic."""
    depth = query.type.shape[-1]
    if scale is not None:
        return query, float(scale)
    if isinstance(depth, int):
        return query, float(max(depth, 1) ** -0.5)
    factor = b(ops.Rsqrt, b.constant(depth, DType.F64))
    return b(ops.Mul, query, b.cast(factor, query.type.dtype)), 1.0


def _before_repeating(mask: Value) -> Value:
    """One row for all queries is cheaper to honour."""
    repeat = mask.owner
    if isinstance(repeat, ops.BroadcastTo) and repeat.x.type.rank == mask.type.rank:
        return repeat.x
    return mask


def _grouped(b: Builder, x: Value, shared: Dim) -> Value:
    if x.type.rank < 3:
        return x
    *lead, count, rows, columns = x.type.shape
    return b.reshape(
        x, [*lead, *([1, 1] if count == 1 else [shared, count // shared]), rows, columns]
    )
