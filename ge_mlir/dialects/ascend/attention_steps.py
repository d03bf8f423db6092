"""Attention spelled out: for its inner stages, for types that the op lacks, and to be looked into.

A key that is hidden counts as unread: no NaN or infinity in it, or in its value, reaches the query.
Every other one does.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.ascend.base import Value
from ge_mlir.dialects.ascend.builder import Builder
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.ops.attention import ALL_TOKENS


class ZeroRows(Enum):
    """Which queries give 0, where a plain softmax gives NaN. Frameworks differ."""

    NONE = auto()
    MASKED = auto()  # those that may see no key
    MINUS_INFINITY = auto()  # those whose scores are all -inf, by a mask or not


class Steps(NamedTuple):
    """The result, and the stages on the way to it, which have an entry for each query and key."""

    result: Value
    products: Value
    capped: Value
    scores: Value
    weights: Value


@dataclass(frozen=True)
class Attention:
    """The fields of `FusedInferAttentionScore`, and the choices that it does not have."""

    query: Value
    key: Value
    value: Value
    mask: Value | None = None
    first_position: Value | None = None
    key_count: Value | None = None
    block_table: Value | None = None
    scale: float = 1.0
    softcap: float = 0.0
    pre_tokens: int = ALL_TOKENS
    next_tokens: int = ALL_TOKENS
    zero_rows: ZeroRows = ZeroRows.MASKED
    softmax_dtype: DType | None = None

    @staticmethod
    def of(op: ops.FusedInferAttentionScore) -> Attention:
        names = [*(field.name for field in op.operand_fields), *op.attribute_fields]
        fields = {name: getattr(op, name) for name in names}
        zero_rows = ZeroRows.MINUS_INFINITY if fields.pop("safe_softmax") else ZeroRows.MASKED
        return Attention(**fields, zero_rows=zero_rows)

    @property
    def is_banded(self) -> bool:
        return (self.pre_tokens, self.next_tokens) != (ALL_TOKENS, ALL_TOKENS)

    def fused(self, b: Builder) -> Value:
        limits = (self.mask, self.first_position, self.key_count, self.block_table)
        y = b(
            ops.FusedInferAttentionScore,
            *(self.query, self.key, self.value, *limits),
            scale=self.scale,
            softcap=self.softcap,
            pre_tokens=self.pre_tokens,
            next_tokens=self.next_tokens,
            safe_softmax=self.zero_rows is ZeroRows.MINUS_INFINITY,
        )
        if self.zero_rows is not ZeroRows.NONE:
            return y
        rows, keys = self.query.type.shape[-2], self._unpaged(b, self.key).type.shape[-2]
        if (visible := self._sight(b, rows, keys).visible) is None:
            return y
        sees_any = b(ops.ReduceAny, visible, [-1], keep_dims=True)
        has_no_keys = b(ops.Equal, b.constant(keys, DType.I64), 0)
        return b(ops.SelectV2, b(ops.LogicalOr, sees_any, has_no_keys), y, math.nan)

    def steps(self, b: Builder, minds_underflow: bool = True) -> Steps:
        """With `minds_underflow`, a visible infinity whose weight is 0 gives NaN. That reads the
        weights twice, so they are stored."""
        dtype = self.query.type.dtype
        key, value = (self._unpaged(b, cache) for cache in (self.key, self.value))
        products = capped = self._scaled_product(b, b.cast(key, dtype))
        if self.softcap:
            capped = b(ops.Mul, b(ops.Tanh, b(ops.RealDiv, products, self.softcap)), self.softcap)
        scores = capped
        if self.mask is not None and self.mask.type.dtype is not DType.BOOL:
            scores = b(ops.Add, scores, b.cast(self.mask, dtype))
        sight = self._sight(b, *scores.type.shape[-2:])
        if sight.visible is not None:
            scores = b(ops.SelectV2, sight.visible, scores, -math.inf)

        weights = b(ops.SoftmaxV2, b.cast(scores, self.softmax_dtype or dtype), axes=[-1])
        if self.zero_rows is ZeroRows.MINUS_INFINITY:
            weights = b(ops.SelectV2, b(ops.Equal, scores, -math.inf), 0, weights)
        elif self.zero_rows is ZeroRows.MASKED and sight.visible is not None:
            weights = b(ops.SelectV2, sight.visible, weights, 0)
        weights = b.cast(weights, dtype)

        wider = max(dtype, value.type.dtype, key=lambda each: each.size)
        y = _weighed(b, b.cast(weights, wider), b.cast(value, wider), sight, minds_underflow)
        return Steps(b.cast(y, dtype), products, capped, scores, weights)

    def _unpaged(self, b: Builder, cache: Value) -> Value:
        if (table := self.block_table) is None:
            return cache
        (batch, blocks), (_, *heads, block_size, depth) = table.type.shape, cache.type.shape
        if (count := self.key_count) is not None:
            count = b.unsqueeze(b.cast(count, DType.I64), range(cache.type.rank - count.type.rank))
            most = b.unsqueeze(b(ops.ReduceMax, count, range(1, cache.type.rank)), [1])
            starts = b(ops.Mul, _count_to(b, blocks), b.constant(block_size, DType.I64))
            table = b(ops.SelectV2, b(ops.Less, starts, most), table, 0)
        picked, rank = b(ops.GatherV2, cache, table, 0), cache.type.rank
        in_order = b.transpose(picked, [0, *range(2, rank - 1), 1, rank - 1, rank])
        return b.reshape(in_order, [batch, *heads, blocks * block_size, depth])

    def _scaled_product(self, b: Builder, key: Value) -> Value:
        """Shrinks before the product and grows after it, so that only the scores can overflow."""
        shrinks = abs(self.scale) < 1
        query = b(ops.Mul, self.query, self.scale) if shrinks else self.query
        product = b(ops.BatchMatMulV2, query, key, adj_x2=True)
        return product if shrinks or self.scale == 1 else b(ops.Mul, product, self.scale)

    def _sight(self, b: Builder, rows: Dim, keys: Dim) -> _Sight:
        unmasked = _unmasked(b, self.mask)
        if self.key_count is not None:
            places = b.unsqueeze(_count_to(b, keys), [0])
            unmasked = _both(b, unmasked, b(ops.Less, places, b.cast(self.key_count, DType.I64)))
        if not self.is_banded:
            return _Sight(unmasked, None, unmasked)
        places, positions = _count_to(b, keys), b.unsqueeze(_count_to(b, rows), [1])
        if self.first_position is not None:
            positions = b(ops.Add, positions, b.cast(self.first_position, DType.I64))
        if self.pre_tokens != ALL_TOKENS:
            first = b(ops.Sub, positions, self.pre_tokens)
            unmasked = _both(b, unmasked, b(ops.GreaterEqual, places, first))
        last = b(ops.Add, positions, self.next_tokens)
        return _Sight(unmasked, last, _both(b, unmasked, b(ops.LessEqual, places, last)))


class _Sight(NamedTuple):
    """Which keys each query sees. None stands for all."""

    unmasked: Value | None
    last: Value | None
    """The number of each query's last key."""
    visible: Value | None
    """The two together."""


def _count_to(b: Builder, count: Dim) -> Value:
    return b(ops.Range, *(b.constant(number, DType.I64) for number in (0, count, 1)))


def _both(b: Builder, first: Value | None, second: Value) -> Value:
    return second if first is None else b(ops.LogicalAnd, first, second)


def _unmasked(b: Builder, mask: Value | None) -> Value | None:
    if mask is None:
        return None
    array, dtype = constant_array(mask), mask.type.dtype
    mask = b.unsqueeze(mask, range(max(2 - mask.type.rank, 0)))
    if dtype is DType.BOOL:
        return mask
    if not dtype.is_float or (array is not None and not (array == -math.inf).any()):
        return None
    return b(ops.NotEqual, mask, -math.inf)


def _weighed(
    b: Builder, weights: Value, value: Value, sight: _Sight, minds_underflow: bool
) -> Value:
    """`weights @ value`, in which a hidden key's weight of 0 never meets a NaN or an infinity."""

    def without_hidden(row: Value) -> Value:
        return b(
            ops.SelectV2, b.reshape(row, [*row.type.shape[:-2], row.type.shape[-1], 1]), value, 0
        )

    if sight.visible is None:
        return b(ops.BatchMatMulV2, weights, value)
    if sight.visible.type.shape[-2] == 1:
        return b(ops.BatchMatMulV2, weights, without_hidden(sight.visible))
    if sight.unmasked is not None and sight.unmasked.type.shape[-2] == 1:
        value, sight = without_hidden(sight.unmasked), sight._replace(unmasked=None)
    # Each query sees other keys. The product takes the finite values, and an infinity is added for
    # the queries that see one. A NaN counts as both infinities.
    is_finite = b(ops.Less, b(ops.Abs, value), math.inf)
    y = b(ops.BatchMatMulV2, weights, b(ops.SelectV2, is_finite, value, 0))
    for stops_short, infinity in ((ops.Less, math.inf), (ops.Greater, -math.inf)):
        is_reached = _sees_other(b, b(stops_short, value, infinity), sight)
        y = b(ops.SelectV2, is_reached, b(ops.Add, y, infinity), y)
    if not minds_underflow:
        return y
    is_weightless = b(ops.LogicalAnd, sight.visible, b(ops.Equal, weights, 0))
    return b(ops.SelectV2, _meets_other(b, is_weightless, is_finite), math.nan, y)


def _sees_other(b: Builder, is_harmless: Value, sight: _Sight) -> Value:
    """For each query and each column of the values, whether it sees one that is not harmless."""
    keys = is_harmless.type.shape[-2]
    if sight.unmasked is None:
        assert sight.last is not None
        places = b.cast(b.unsqueeze(_count_to(b, keys), [1]), DType.I32)
        marked = b(ops.SelectV2, is_harmless, ALL_TOKENS, places)
        first = b(ops.ReduceMin, marked, [-2], keep_dims=True)
        return b(ops.LessEqual, first, b.cast(sight.last, DType.I32))
    assert sight.visible is not None
    seen = b(ops.BroadcastTo, sight.visible, [*sight.visible.type.shape[:-1], keys])
    return _meets_other(b, seen, is_harmless)


def _meets_other(b: Builder, is_chosen: Value, is_harmless: Value) -> Value:
    """Likewise, among the keys that are chosen for each query."""
    flags = b.cast(b(ops.LogicalNot, is_harmless), DType.F32)
    return b(ops.Greater, b(ops.BatchMatMulV2, b.cast(is_chosen, DType.F32), flags), 0)
