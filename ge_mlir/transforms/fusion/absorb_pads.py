"""Folds a Pad into the padding that a convolution or pool has anyway."""

from collections.abc import Sequence
from dataclasses import dataclass

from ge_mlir.core.dims import static
from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.dialects.ascend.folding import constant_scalar
from ge_mlir.dialects.ascend.ops.windows import WindowOp
from ge_mlir.transforms.driver import Rewriter, pattern
from ge_mlir.transforms.matching import producer
from ge_mlir.transforms.passes import FusionPass


def _fill(pad: ops.PadV3) -> float | None:
    if pad.mode != "constant":
        return None
    return 0 if pad.constant_values is None else constant_scalar(pad.constant_values)


def _merged_pads(op: WindowOp, pad: ops.PadV3) -> Sequence[int] | None:
    margins = static(size for margin in pad.margins() or () for size in margin)
    # A negative margin crops, which a window's own padding cannot do.
    if op.padding_mode != "CALCULATED" or not margins or any(margins[:4]) or min(margins) < 0:
        return None
    return [own + added for own, added in zip(op.pads, margins[4:])]


def _absorbed(op: WindowOp, pad: ops.PadV3, b: Rewriter, **changes: bool) -> Value | None:
    if (pads := _merged_pads(op, pad)) is None:
        return b.decline()
    result = b.remake(op, x=pad.x, pads=pads, **changes).y
    return result if result.type == op.y.type else b.decline()


@pattern(ops.Convolution)
def absorb_conv_pad(conv: ops.Convolution, b: Rewriter) -> Value | None:
    if (pad := producer(conv.x, ops.PadV3)) is None:
        return None
    return _absorbed(conv, pad, b) if _fill(pad) == 0 else b.decline()


def _zero_never_wins(pool: ops.MaxPoolV3, pad: ops.PadV3) -> bool:
    """After a ReLU, provided that each window meets the image."""
    pads = _merged_pads(pool, pad)
    is_dense = pads is not None and max(pads) < min(pool.ksize[2:]) and max(pool.dilations) == 1
    return is_dense and isinstance(pad.x.owner, ops.Relu | ops.Relu6)


@pattern(ops.MaxPoolV3)
def absorb_max_pool_pad(pool: ops.MaxPoolV3, b: Rewriter) -> Value | None:
    if (pad := producer(pool.x, ops.PadV3)) is None:
        return None
    # A pool ignores its own padding, so only a fill that can never win is the same thing.
    fill, lowest = _fill(pad), pool.x.type.dtype.limits[0]
    loses = fill == lowest or (fill == 0 and _zero_never_wins(pool, pad))
    return _absorbed(pool, pad, b) if loses else b.decline()


@pattern(ops.AvgPoolV2)
def absorb_avg_pool_pad(pool: ops.AvgPoolV2, b: Rewriter) -> Value | None:
    if (pad := producer(pool.x, ops.PadV3)) is None:
        return None
    if _fill(pad) != 0 or (pool.exclusive and any(pool.pads)):
        return b.decline()
    return _absorbed(pool, pad, b, exclusive=False)


@dataclass(frozen=True)
class AbsorbPads(FusionPass):
    """Folds a constant Pad into the convolution or pool after it."""

    name = "ge-absorb-pads"
    patterns = (absorb_conv_pad, absorb_max_pool_pad, absorb_avg_pool_pad)
