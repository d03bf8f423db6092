"""Spells ops in terms of others that have native kernels, or faster ones."""

from dataclasses import dataclass

import numpy as np

from ge_mlir.core.types.formats import C0, Format
from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.dialects.ascend.base import MAX_RANK
from ge_mlir.dialects.ascend.rules import dims_of
from ge_mlir.transforms.fusion.fold_affine import batch_norm_as_affine
from ge_mlir.transforms.infra.driver import Rewriter, pattern
from ge_mlir.transforms.infra.matching import rounds_to_16_bits
from ge_mlir.transforms.infra.passes import PatternPass


@pattern(ops.BNInfer)
def batch_norm_to_affine(op: ops.BNInfer, b: Rewriter) -> Value | None:
    """Takes the root and the division out of the kernel."""
    dtype = op.x.type.dtype
    # In a 16-bit type, three ops would round thrice where this one rounds once.
    if rounds_to_16_bits(op.x) or (parts := batch_norm_as_affine(op)) is None:
        return None
    column = (len(parts[0]), *[1] * (op.x.type.rank - 2))
    mean, factor, offset = (
        b.reshape(b.cast(value, dtype), column)
        for value in (op.mean, b.constant(parts[0], dtype), op.offset)
    )
    # With the mean in the offset, a large one would cancel the digits of the result.
    return b(ops.Add, b(ops.Mul, b(ops.Sub, op.x, mean), factor), offset)


@pattern(ops.Tile)
def tile_to_broadcast(op: ops.Tile, b: Rewriter) -> Value | None:
    multiples, shape = dims_of(op.multiples), op.x.type.shape
    if multiples is None or 2 * len(shape) > MAX_RANK:
        return None
    spread = b.reshape(op.x, [size for dim in shape for size in (1, dim)])
    repeated = b(ops.BroadcastTo, spread, [size for pair in zip(multiples, shape) for size in pair])
    return b.reshape(repeated, op.y.type.shape)


@pattern(ops.Conv2D)
def conv_to_depthwise(op: ops.Conv2D, b: Rewriter) -> Value | None:
    """A channel that has a few filters is repeated for each. More would fill a product's panel."""
    filters, depth = op.filter.type.shape[:2]
    if op.groups == 1 or depth != 1 or op.filter.type.format is not Format.ND:
        return None
    if not isinstance(filters, int) or not 0 < filters < op.groups * C0:
        return None
    x = op.x
    if filters > op.groups:
        channels = np.arange(op.groups, dtype=np.int32).repeat(filters // op.groups)
        x = b(ops.GatherV2, x, b.constant(channels), 1)
    attributes = {name: value for name, value in op.attribute_values().items() if name != "groups"}
    filter = b.transpose(op.filter, [2, 3, 0, 1])
    result = b(ops.DepthwiseConv2D, x, filter, op.bias, **attributes)
    return result if result.type == op.y.type else None


@dataclass(frozen=True)
class Decompose(PatternPass):
    """Spells BNInfer, Tile and depthwise Conv2D as ops that fuse and run better."""

    name = "ge-decompose"
    level = "O1"
    patterns = (batch_norm_to_affine, tile_to_broadcast, conv_to_depthwise)
