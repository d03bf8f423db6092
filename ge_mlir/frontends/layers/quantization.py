"""Affine quantisation, as GE's ops. Scales and zero points broadcast against the tensor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.folding import constant_array, constant_scalar
from ge_mlir.dialects.ascend.ops.matmul import BYTES
from ge_mlir.frontends.layers.terms import Term


def require_usable(*scales: Value) -> None:
    """A scale that is computed as the model runs cannot be judged here."""
    for array in map(constant_array, scales):
        if array is None:
            continue
        wrong = array[(array == 0) | ~np.isfinite(array)]
        if wrong.size:
            hint = "quantise the model again, on data that gives this tensor a range"
            raise GeError(f"a scale is {float(wrong[0])}, but must be finite and not zero", hint)


def _number(value: Value | None) -> float | None:
    """A parameter that is one constant for the whole tensor. An absent zero point is 0."""
    if value is None:
        return 0
    return constant_scalar(value) if value.type.rank == 0 else None


def quantize(b: Builder, x: Value, scale: Value, zero_point: Value | None, dtype: DType) -> Value:
    """round(x / scale) + zero_point. Halves round to even, and the result saturates."""
    require_usable(scale)
    # AscendQuant would multiply by the reciprocal, and round after its offset. Both can move a tie.
    steps = (Term(b, x).to(scale.type.dtype) / scale).widened().apply(ops.Round)
    if dtype in BYTES and (offset := _number(zero_point)) is not None:
        return b(ops.AscendQuant, steps.value, scale=1.0, offset=float(offset), dst_type=dtype)
    return (
        (steps if zero_point is None else steps + b.cast(zero_point, steps.dtype)).to(dtype).value
    )


def centred(b: Builder, x: Value, zero_point: Value | None, dtype: DType) -> Value:
    """x - zero_point, in `dtype`."""
    x = b.cast(x, dtype)
    return x if zero_point is None else b(ops.Sub, x, b.cast(zero_point, dtype))


def dequantize(b: Builder, x: Value, scale: Value, zero_point: Value | None) -> Value:
    """(x - zero_point) * scale, in the type of the scale."""
    require_usable(scale)
    factor, dtype = Term(b, scale).widened(), scale.type.dtype
    is_narrow = x.type.dtype.is_integer and x.type.dtype.size < 4
    if not is_narrow or factor.dtype is not DType.F32:
        return (factor * centred(b, x, zero_point, factor.dtype)).to(dtype).value
    step, zero = _number(scale), _number(zero_point)
    if step is not None and zero is not None:
        return b(ops.AscendAntiQuant, x, scale=float(step), offset=float(-zero), dtype=dtype)
    offset = None
    if zero_point is not None and constant_scalar(zero_point) != 0:
        offset = b(ops.Neg, b.cast(zero_point, DType.F32))
    return b(ops.AscendAntiQuantV2, x, factor.value, offset, dtype=dtype)


class PackedScale(NamedTuple):
    """The fields of the u64 in which the chip takes a channel's scale."""

    scale: Array
    shift: Array
    offset: Array

    @staticmethod
    def of(value: Value) -> "PackedScale":
        if (words := constant_array(value)) is None:
            raise unsupported("a packed scale that is not constant")
        words = words.astype(np.uint64)
        nine_bits = (words >> np.uint64(37)).astype(np.int32) & 0x1FF
        return PackedScale(
            scale=words.astype(np.uint32).view(np.float32),
            shift=(words >> np.uint64(32)).astype(np.int32) & 0xFF,
            offset=(nine_bits ^ 0x100) - 0x100,
        )


def dequantize_sums(
    b: Builder,
    sums: Value,
    scale: Value,
    per_channel: Callable[[Value], Value],
    dtype: DType,
    sqrt_mode: bool = False,
    relu_flag: bool = False,
) -> Value:
    """AscendDequant as files have it. `per_channel` makes a vector broadcast against the sums."""
    if scale.type.dtype.is_integer and constant_array(scale) is None:
        scale = b(ops.Bitcast, b.cast(scale, DType.U32), type=DType.F32)
    elif scale.type.dtype.is_integer:
        packed = PackedScale.of(scale)
        if packed.shift.any():  # the chip then keeps the sums in 16 bits
            shifted = b(ops.RightShift, sums, per_channel(b.constant(packed.shift)))
            sums = b(ops.ClipByValue, shifted, *DType.I16.limits)
        scale = b.constant(np.ldexp(packed.scale, packed.shift))
    require_usable(scale)
    scale = per_channel(b.cast(scale, DType.F32))
    return b(ops.AscendDequant, sums, scale, sqrt_mode=sqrt_mode, relu_flag=relu_flag, dtype=dtype)


def requantize_sums(
    b: Builder, sums: Value, scale: Value, per_channel: Callable[[Value], Value], relu_flag: bool
) -> Value:
    """AscendRequant as files have it, with the offset packed beside each scale."""
    packed = PackedScale.of(scale)
    if len(offsets := np.unique(packed.offset)) != 1:
        raise unsupported("an offset for each channel")
    scale = b.constant(packed.scale)
    require_usable(scale)
    offset = int(offsets[0])
    return b(ops.AscendRequant, sums, per_channel(scale), offset=offset, relu_flag=relu_flag)
