"""Shortens the way from a dequantiser to the next quantiser.

That may move a result by one step, but only where it lay within float rounding of a tie.
"""

from dataclasses import dataclass

import numpy as np

from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.ops.elementwise import Elementwise
from ge_mlir.transforms.infra.driver import Rewriter, pattern
from ge_mlir.transforms.infra.matching import sole_producer
from ge_mlir.transforms.infra.passes import FusionPass
from ge_mlir.transforms.quantization.quantizers import Quantized, are_ordinary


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


def _is_one_op_from_steps(value: Value) -> bool:
    """An elementwise op, perhaps clamped, of what has just been dequantised."""
    if isinstance(value.owner, ops.Relu | ops.Relu6 | ops.ClipByValue):
        value = value.owner.x
    op = value.owner
    is_one_op = isinstance(op, Elementwise) and all(map(_is_dequantized, op.tensors))
    return is_one_op or _is_dequantized(value)


@pattern(ops.AscendQuant)
def multiply_by_reciprocal(op: ops.AscendQuant, b: Rewriter) -> Value | None:
    y = Quantized.of(op)
    if y is None or len(y.spelling) == 1 or not _is_one_op_from_steps(y.source):
        return None
    reciprocal = float(np.float32(1 / y.scale))
    if y.zero % 2 == 0:
        return b.remake(op, x=y.source, scale=reciprocal).y
    # An odd offset that was added before the rounding would send every tie the other way.
    return b.remake(op, x=b(ops.Round, b(ops.Mul, y.source, reciprocal))).y


@dataclass(frozen=True)
class Requantize(FusionPass):
    """Makes one `AscendRequant` of a dequantiser and a quantiser, and takes the division out of a
    quantiser that follows an elementwise op on dequantised values."""

    name = "ge-requantize"
    patterns = (fuse_requant, multiply_by_reciprocal)
