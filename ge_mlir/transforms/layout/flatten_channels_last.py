"""Takes an image to a sequence of tokens without storing it channel by channel on the way.

A kernel ends at a reshape that merges axes, but can store its result transposed. With the channels
last, each block of NC1HWC0 is stored as it is.
"""

from dataclasses import dataclass

from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.transforms.infra.driver import Rewriter, pattern
from ge_mlir.transforms.infra.matching import sole_producer
from ge_mlir.transforms.infra.passes import PatternPass


def _as_tokens(flattened: Value, b: Rewriter) -> Value | None:
    """[N, H * W, C], if `flattened` is an image as [N, C, H * W] that nothing else reads so."""
    reshape = sole_producer(flattened, ops.Reshape)
    if reshape is None or reshape.is_data_dependent or reshape.x.type.rank != 4:
        return None
    batch, channels, height, width = reshape.x.type.shape
    if flattened.type.shape != (batch, channels, height * width) or 1 in (channels, height * width):
        return None
    return b.reshape(b.transpose(reshape.x, [0, 2, 3, 1]), [batch, height * width, channels])


@pattern(ops.Transpose)
def transpose_before_flattening(op: ops.Transpose, b: Rewriter) -> Value | None:
    return _as_tokens(op.x, b) if op.order == (0, 2, 1) else None


@pattern(ops.BatchMatMulV2)
def multiply_tokens(op: ops.BatchMatMulV2, b: Rewriter) -> Value | None:
    tokens = _as_tokens(op.x1, b) if op.adj_x1 else None
    return tokens and b.remake(op, x1=tokens, adj_x1=False).y


@dataclass(frozen=True)
class FlattenChannelsLast(PatternPass):
    """Moves the transpose that makes tokens of an image ahead of the reshape that flattens it."""

    name = "ge-flatten-channels-last"
    patterns = (transpose_before_flattening, multiply_tokens)
