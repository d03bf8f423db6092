"""Attention as one op. `dialects/ascend/attention_steps.py` spells it out again."""

import math
from functools import reduce as fold_left

import numpy as np

from ge_mlir.core.types import dims
from ge_mlir.core.types.checks import require_at_most, require_equal
from ge_mlir.core.types.dims import Shape
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend import formula
from ge_mlir.dialects.ascend.base import (
    AscendOp,
    Reader,
    TensorType,
    Value,
    ascend_op,
    operand,
    optional_operand,
)
from ge_mlir.dialects.ascend.formula import Axis, Index, Position, Scalar, index_value, select
from ge_mlir.dialects.ascend.ops.indexing import check_indices
from ge_mlir.dialects.ascend.rules import (
    broadcast_position,
    broadcast_shapes,
    require,
    require_rank,
    whole_axis,
)
from ge_mlir.dialects.support.fields import Attr
from ge_mlir.dialects.support.kinds import BOOL, FLOAT, INT

ALL_TOKENS = 2**31 - 1
"""As `pre_tokens` or `next_tokens`: no limit."""
_SCORES_AT_ONCE = 1 << 24


def softmax_mean(
    score: Scalar,
    visible: Scalar,
    value: Scalar,
    key: Axis,
    safe: bool,
    weight_type: DType = DType.F32,
) -> Scalar:
    """The mean of `value` over the visible keys, weighted by the softmax of `score`."""
    masked = select(visible, score, -math.inf)
    power = formula.exp(masked - formula.reduce("max", masked, [key]))
    weight = power / formula.reduce("add", power, [key])
    if safe:
        weight = select(masked.equals(-math.inf), 0, weight)
    return formula.reduce(
        "add", select(visible, weight.to(weight_type).widened() * value, 0), [key]
    )


@ascend_op
class FusedInferAttentionScore(AscendOp):
    """softmax(scale * query @ key.T + mask) @ value, broadcast over the leading axes.

    Heads that share a key lie along an axis on which key and value have size 1. Query `i` is at the
    position `first_position + i`, and sees from `pre_tokens` keys before that to `next_tokens`
    after it, and only the first `key_count`. Those two operands broadcast as [..., 1, 1]. A mask
    hides a key where it is false or -inf. A hidden key is not read, and a query that sees none
    gives 0; with `safe_softmax`, so does one whose scores are all -inf. A `softcap` bounds the
    scores by a tanh. With a `block_table` of [batch, blocks], the first axis of key and value
    numbers blocks of keys, and each sample has those in its row. The scores have the type of the
    query; key and value may be narrower. GE's own layouts and masks are converted to these.
    """

    fusion = "cube"
    query = operand()
    key = operand()
    value = operand()
    mask = optional_operand()
    first_position = optional_operand()
    key_count = optional_operand()
    block_table = optional_operand()
    scale = Attr(FLOAT, 1.0)
    softcap = Attr(FLOAT, 0.0)
    pre_tokens = Attr(INT, ALL_TOKENS)
    next_tokens = Attr(INT, ALL_TOKENS)
    safe_softmax = Attr(BOOL, False)

    def _unpaged(self, cache: Value) -> Shape:
        if self.block_table is None:
            return cache.type.shape
        batch, blocks = require_rank(self.block_table, 2, "the block table")
        require(cache.type.rank == self.query.type.rank > 2, "a paged cache has the query's rank")
        _, *heads, block_size, depth = cache.type.shape
        return (batch, *heads, blocks * block_size, depth)

    @property
    def scores_shape(self) -> Shape:
        operands = (self.query, self.key, self.value)
        require(min(x.type.rank for x in operands) >= 2, "attention takes matrices")
        query, key, value = self.query.type.shape, *map(self._unpaged, operands[1:])
        require_equal(query[-1], key[-1], "queries of {} cannot meet keys of {}", query, key)
        require_equal(key[-2], value[-2], "keys of {} cannot have values of {}", key, value)
        limits = (self.mask, self.first_position, self.key_count)
        shapes = (query, key, value, *(x.type.shape for x in limits if x is not None))
        return (*broadcast_shapes(*(shape[:-2] for shape in shapes)), query[-2], key[-2])

    def infer(self) -> TensorType:
        for x in (self.query, self.key, self.value):
            is_narrow_float = x.type.dtype.arithmetic is DType.F32
            require(is_narrow_float, f"takes floats of up to 32 bits, not {x.type.dtype}")
        *batch, queries, keys = self.scores_shape
        for numbers in (self.first_position, self.key_count, self.block_table):
            is_integer = numbers is None or numbers.type.dtype.is_integer
            require(is_integer, "positions, counts and blocks must be integers")
        for number in (self.first_position, self.key_count):
            is_one = number is None or set(number.type.shape[-2:]) <= {1}
            require(is_one, "a position or a count must have the shape [..., 1, 1]")
        if self.mask is not None:
            shape = self.mask.type.shape
            for size, full in zip(reversed(shape), (keys, queries)):
                message = "a mask of {} does not fit {} queries and {} keys"
                require_equal((size - 1) * (size - full), 0, message, shape, queries, keys)
        if self.block_table is not None:
            blocks = self.key.type.shape[0]
            require_equal(blocks, self.value.type.shape[0], "keys and values differ in blocks")
            require_at_most(dims.minimum(keys, 1), blocks, "the cache has no blocks")
        return self.query.type.having((*batch, queries, self.value.type.shape[-1]))

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        mask: Array | None,
        first_position: Array | None,
        key_count: Array | None,
        block_table: Array | None,
    ) -> Array:
        if block_table is not None:
            key, value = (_gathered(cache, block_table, key_count) for cache in (key, value))
        key, value = (x.astype(np.float32, copy=False) for x in (key, value))
        places, queries = np.arange(key.shape[-2]), query.shape[-2]
        positions = np.arange(queries)[:, None]
        if first_position is not None:
            positions = positions + first_position.astype(np.int64)
        if mask is not None:
            mask = np.broadcast_to(mask, (*mask.shape[:-2], queries, len(places)))
        step = max(_SCORES_AT_ONCE // max(math.prod(query.shape[:-2]) * len(places), 1), 1)
        parts = []
        for first in range(0, max(queries, 1), step):
            rows = np.s_[..., first : first + step, :]
            scores, ahead = self._scores(query[rows], key), places - positions[rows]
            visible = (-self.pre_tokens <= ahead) & (ahead <= self.next_tokens)
            if key_count is not None:
                visible = visible & (places < key_count)
            if mask is not None and mask.dtype == np.bool_:
                visible = visible & mask[rows]
            elif mask is not None:
                visible = visible & (mask[rows].astype(np.float32) != -np.inf)
                scores = self._rounded(scores + mask[rows].astype(np.float32))
            parts.append(self._mean(np.where(visible, scores, -np.inf), visible, value))
        return np.concatenate(parts, -2)

    def _rounded(self, scores: Array) -> Array:
        return scores.astype(self.query.type.dtype.numpy, copy=False).astype(np.float32, copy=False)

    @property
    def scales(self) -> tuple[float, float]:
        """It shrinks before the product and grows after it, so that only scores can overflow."""
        return (self.scale, 1.0) if abs(self.scale) < 1 else (1.0, self.scale)

    def _scores(self, query: Array, key: Array) -> Array:
        before, after = self.scales
        scores = self._rounded((query.astype(np.float32) * before) @ key.swapaxes(-1, -2) * after)
        return np.tanh(scores / self.softcap) * self.softcap if self.softcap else scores

    def _mean(self, scores: Array, visible: Array, value: Array) -> Array:
        powers = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        counts = visible & (scores != -np.inf) if self.safe_softmax else visible
        weights = np.where(counts, powers / powers.sum(-1, keepdims=True), 0)
        is_finite = np.isfinite(value)
        mean = weights @ np.where(is_finite, value, 0)
        others = (*range(value.ndim - 2), -1)
        for place in np.flatnonzero(~is_finite.all(others)):
            row, column = np.s_[..., place : place + 1, :], np.s_[..., place : place + 1]
            terms = self._rounded(weights[column]) * value[row]  # NaN if the weight underflows
            mean += np.where(visible[column] & ~is_finite[row], terms, 0)
        return np.asarray(mean)

    def element(self, position: Position, read: Reader) -> Scalar:
        shape = self.scores_shape
        *batch, row, column = position
        key, depth = Axis(shape[-1]), Axis(self.query.type.shape[-1])
        whole_axis(column, self.y.type.shape[-1])
        at_score = (*batch, row, Index.of(key))

        def spread(value: Value) -> Scalar:
            return read(value, broadcast_position(at_score, shape, value.type.shape))

        def entry(value: Value, of_shape: Shape, *place: Index) -> Position:
            return (*broadcast_position(tuple(batch), shape[:-2], of_shape[:-2]), *place)

        count = spread(self.key_count).to(DType.I64) if self.key_count else None

        def cached(cache: Value, along: Index) -> Scalar:
            place = entry(cache, self._unpaged(cache), Index.of(key), along)
            return read(cache, self._in_blocks(cache, place, count, read)).widened()

        before, after = self.scales
        query = read(self.query, entry(self.query, self.query.type.shape, row, Index.of(depth)))
        query = query.widened() if before == 1 else query.widened() * before
        score = formula.contract(query, cached(self.key, Index.of(depth)), key, [depth])
        dtype = self.query.type.dtype
        score = (score if after == 1 else score * after).to(dtype).widened()
        if self.softcap:
            score = formula.call("tanh", score / self.softcap) * self.softcap

        place, here = index_value(key), index_value(row)
        if self.first_position is not None:
            here += spread(self.first_position).to(DType.I64)
        conditions = [] if count is None else [place <= count - 1]
        if self.pre_tokens != ALL_TOKENS:
            conditions.append(here - self.pre_tokens <= place)
        if self.next_tokens != ALL_TOKENS:
            conditions.append(place <= here + self.next_tokens)
        if self.mask is not None and self.mask.type.dtype is DType.BOOL:
            conditions.append(spread(self.mask))
        elif self.mask is not None:
            shift = spread(self.mask).to(DType.F32)
            conditions.append(~shift.equals(-math.inf))
            score = (score + shift).to(dtype).widened()
        visible = fold_left(Scalar.__and__, conditions or [formula.constant(True, DType.BOOL)])
        value = cached(self.value, column)
        return softmax_mean(score, visible, value, key, self.safe_softmax, dtype).to(dtype)

    def _in_blocks(
        self, cache: Value, place: Position, count: Scalar | None, read: Reader
    ) -> Position:
        """The table's entries beyond the keys in use may hold anything."""
        if self.block_table is None:
            return place
        sample, *heads, key, along = place
        blocks, block_size = cache.type.shape[0], cache.type.shape[-2]
        number, size = index_value(key), index_value(block_size)
        entry = formula.checked_index(number / size, self.block_table.type.shape[1])
        block = read(self.block_table, (sample, entry)).to(DType.I64)
        block = block if count is None else select(number < count, block, 0)
        within = formula.checked_index(number % size, block_size)
        return (formula.checked_index(block, blocks), *heads, within, along)


def _gathered(cache: Array, table: Array, key_count: Array | None) -> Array:
    """Each sample's blocks, end to end."""
    if key_count is not None:
        counts = key_count.reshape((1,) * (cache.ndim - key_count.ndim) + key_count.shape)
        most = counts.max(tuple(range(1, counts.ndim)), initial=0)
        table = np.where(np.arange(table.shape[1]) * cache.shape[-2] < most[:, None], table, 0)
    check_indices(table, len(cache), 0, False)
    blocks = np.moveaxis(cache[table], 1, -3)
    keys = table.shape[1] * cache.shape[-2]
    return np.asarray(blocks.reshape(*blocks.shape[:-3], keys, cache.shape[-1]))
