"""Shortens the way from a dequantiser to the next quantiser.

That may move a result by one step, but only where it lay within float rounding of a tie.
"""

from dataclasses import dataclass

import numpy as np

from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.ops.elementwise import Elementwise
from ge_mlir.transforms.infra.driver import Rewriter, pattern
from ge_mlir.transforms.infra.matching import sole_producer
from ge_mlir.transforms.infra.passes import FusionPass
from ge_mlir.transforms.quantization.quantizers import Dequantized, Quantized, are_ordinary

_NEAR_A_TIE = 1e-4  # of a step: a few roundings of an f32 below 256
_MANY_TIES = 1 / 256  # twenty times as many as chance gives


@pattern(ops.AscendQuant)
def fuse_requant(op: ops.AscendQuant, b: Rewriter) -> Value | None:
    if (y := Quantized.of(op)) is None:
        return None
    relu = sole_producer(y.source, ops.Relu)
    dequant = sole_producer(relu.x if relu else y.source, ops.AscendDequant)
    if dequant is None or dequant.sqrt_mode:
        return None
    before = constant_array(dequant.deq_scale)
    if before is None or not are_ordinary(before):
        return b.decline()
    if not are_ordinary(scale := before.astype(np.float64) / y.scale):
        return b.decline()
    flags = {"offset": y.zero, "relu_flag": bool(relu) or dequant.relu_flag, "dst_type": y.dtype}
    return b(ops.AscendRequant, dequant.x, scale.astype(np.float32), **flags)


def _is_dequantized(value: Value) -> bool:
    if isinstance(value.owner, ops.Reshape):  # as of a bias, before constants are folded
        value = value.owner.x
    return isinstance(value.owner, ops.AntiQuant | ops.AscendDequant | ops.Const)


def _unclamped(value: Value) -> Value:
    op = value.owner
    return op.x if isinstance(op, ops.Relu | ops.Relu6 | ops.ClipByValue) else value


def _is_one_op_from_steps(value: Value) -> bool:
    """An elementwise op of what has just been dequantised."""
    op = value.owner
    is_one_op = isinstance(op, Elementwise) and all(map(_is_dequantized, op.tensors))
    return is_one_op or _is_dequantized(value)


def _every_level(value: Value) -> Array | None:
    """All that a dequantised byte can be, or the sum or difference of two."""
    if x := Dequantized.per_tensor(value):
        scale, zero, dtype = x.grid
        low, high = dtype.limits
        return (np.arange(low, high + 1) - zero) * scale
    if not isinstance(op := value.owner, ops.Add | ops.Sub):
        return None
    left, right = map(_every_level, op.tensors)
    if left is None or right is None:
        return None
    return np.add.outer(left, right if isinstance(op, ops.Add) else -right)


def _often_ties(value: Value, scale: float) -> bool:
    """Between scales in a simple ratio, such as 1 to 2, every other result is a tie."""
    if (levels := _every_level(value)) is None:
        return False
    steps = levels / scale
    return bool(np.mean(abs(steps - np.floor(steps) - 0.5) < _NEAR_A_TIE) >= _MANY_TIES)


@pattern(ops.AscendQuant)
def multiply_by_reciprocal(op: ops.AscendQuant, b: Rewriter) -> Value | None:
    y = Quantized.of(op)
    if y is None or len(y.spelling) == 1 or not _is_one_op_from_steps(_unclamped(y.source)):
        return None
    if _often_ties(_unclamped(y.source), y.scale):
        return b.decline()
    reciprocal = float(np.float32(1 / y.scale))
    if y.zero % 2 == 0:
        return b.remake(op, x=y.source, scale=reciprocal).y
    # An odd offset that was added before the rounding would send every tie the other way.
    return b.remake(op, x=b(ops.Round, b(ops.Mul, y.source, reciprocal))).y


@dataclass(frozen=True)
class Requantize(FusionPass):
    """Makes one `AscendRequant` of a dequantiser and a quantiser, and takes the division out of a
    quantiser that follows an elementwise op on dequantised values, unless many would tie."""

    name = "ge-requantize"
    patterns = (fuse_requant, multiply_by_reciprocal)
