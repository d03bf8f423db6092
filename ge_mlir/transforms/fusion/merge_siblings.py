"""Makes one matrix product of several that read one input, as queries, keys and values do."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from ge_mlir.core.io.files import release_pages
from ge_mlir.core.io.spill import spilled
from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.dialects.ascend.folding import constant_array, constant_scalar
from ge_mlir.transforms.infra.driver import Rewriter, pattern
from ge_mlir.transforms.infra.matching import is_plain, sole_user
from ge_mlir.transforms.infra.passes import FusionPass

_MAX_SIBLINGS = 16
_MAX_BYTES = 16 << 20
"""Larger products gain nothing from sharing a launch, and their weights stay in their file."""


def _reads_in_place(user: object) -> bool:
    """An elementwise user is better off as an epilogue, and most others would need a copy."""
    if isinstance(user, ops.Cast) or (
        isinstance(user, ops.Mul) and constant_scalar(user.x2) is not None
    ):
        # A product scales its queries, and a cache's update narrows its values, as it reads them.
        return all(_reads_in_place(use.operation) for use in user.y.uses)
    return isinstance(user, ops.Reshape | ops.Transpose | ops.BatchMatMulV2)


def _parts(op: ops.BatchMatMulV2) -> tuple[Array, Array] | None:
    """The weight and the bias of a product that can be merged."""
    weight = constant_array(op.x2)
    if weight is None or weight.ndim != 2 or not (sole_user(op.x2) and is_plain(op)):
        return None
    if op.y.first_use is None or not all(_reads_in_place(use.operation) for use in op.y.uses):
        return None
    weight = weight.T if op.adj_x2 else weight
    zeros = np.zeros(weight.shape[1], op.y.type.dtype.numpy)
    bias = zeros if op.bias is None else constant_array(op.bias)
    return None if bias is None else (weight, bias)


def _kind(op: ops.BatchMatMulV2) -> tuple[object, ...]:
    depth = op.x2.type.shape[-1 if op.adj_x2 else -2]
    return op.x1, op.adj_x1, op.offset_x, op.y.type.dtype, depth


@pattern(ops.BatchMatMulV2)
def merge_sibling_matmuls(op: ops.BatchMatMulV2, b: Rewriter) -> Value | None:
    users = [use.operation for use in islice(op.x1.uses, _MAX_SIBLINGS)]
    alike = [u for u in users if isinstance(u, ops.BatchMatMulV2) and _kind(u) == _kind(op)]
    if len(alike) < 2:
        return None
    siblings = {each: parts for each in (op, *reversed(alike)) if (parts := _parts(each))}
    if op not in siblings or len(siblings) < 2:
        return b.decline()
    weights, biases = zip(*siblings.values())
    if sum(weight.nbytes for weight in weights) > _MAX_BYTES:
        return b.decline()
    b.move_after(op.x1)
    has_bias = any(sibling.bias is not None for sibling in siblings)
    weight, bias = np.concatenate(weights, 1), np.concatenate(biases) if has_bias else None
    release_pages(weights[0])
    merged = b.remake(op, x2=spilled(weight), bias=bias, adj_x2=False).y
    ends = np.cumsum([len(bias) for bias in biases]).tolist()
    first, *others = (b.slice(merged, -1, start, end) for start, end in zip([0, *ends], ends))
    for sibling, part in zip(list(siblings)[1:], others):
        b.also_replace(sibling, [part])
    return first


@dataclass(frozen=True)
class MergeSiblings(FusionPass):
    """Turns products of one input by several weights into slices of one product."""

    name = "ge-merge-siblings"
    patterns = (merge_sibling_matmuls,)
