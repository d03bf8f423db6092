"""Scaled dot-product attention, spelled out in the form that becomes one kernel."""

import math

from ge_mlir.core.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.frontends.layers.tensors import triangle_mask
from ge_mlir.frontends.layers.terms import Term


def attention(
    b: Builder,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None = None,
    scale: float | None = None,
    causal: bool = False,
    softcap: float = 0.0,
) -> Value:
    """The operands are [..., heads, length, depth]; several query heads may share a key's head.

    A bool mask keeps where it is true, and another is added to the scores. `causal` lets query `i`
    see the keys up to `i`. A query that may see no key gives 0.
    """
    require(min(v.type.rank for v in (query, key, value)) >= 2, "attention takes matrices")
    heads, shared = (v.type.shape[-3] if v.type.rank > 2 else 1 for v in (query, key))
    is_grouped = heads != shared and 1 not in (heads, shared)

    def grouped(x: Value) -> Value:
        if not is_grouped or x.type.rank < 3:
            return x
        *lead, count, rows, columns = x.type.shape
        split = [1, 1] if count == 1 else [shared, count // shared]
        return b.reshape(x, [*lead, *split, rows, columns])

    query, key, value = map(grouped, (query, key, value))
    mask = mask and grouped(mask)
    scores = Term(b, b(ops.BatchMatMulV2, query, key, adj_x2=True))
    if scale is None:
        depth = Term(b, b.constant(query.type.shape[-1], DType.F64))
        scores *= depth.apply(ops.Rsqrt).to(scores.dtype)
    elif scale != 1:
        scores *= scale
    if softcap:
        scores = (scores / softcap).apply(ops.Tanh) * softcap
    if causal:
        scores = scores.where(
            Term(b, triangle_mask(b, scores.shape[-2], scores.shape[-1])), -math.inf
        )
    if mask is not None and mask.type.dtype is DType.BOOL:
        scores = scores.where(Term(b, mask), -math.inf)
    elif mask is not None:
        scores += b.cast(mask, scores.dtype)
    weights = scores.apply(ops.SoftmaxV2, axes=[-1])
    if mask is not None:
        weights = weights.like(0).where(weights.apply(ops.IsNan), weights)
    y = weights.apply(ops.BatchMatMulV2, value)
    return (y.reshape([*y.shape[:-4], heads, *y.shape[-2:]]) if is_grouped else y).value
