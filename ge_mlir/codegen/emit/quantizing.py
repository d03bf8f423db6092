"""Short forms of the casts from floats to integers that end every layer of a quantised model."""

from __future__ import annotations

from typing import NamedTuple

from ge_mlir.codegen.llvm.builder import I32, Type, Value
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import Cast, Constant, Primitive, Scalar
from ge_mlir.dialects.kernel.ranges import shift_into

_MAX_OFFSET = 1 << 10  # so that adding it rounds only what saturates anyway
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = 0x4B400000
_CURRENT_ROUNDING = 4


class Rounding(NamedTuple):
    """A cast of `rint(source) + offset` to a byte, which saturates. NaN gives 0, as in any cast."""

    source: Scalar
    offset: int
    dtype: DType

    @staticmethod
    def of(node: Scalar) -> Rounding | None:
        is_to_byte = isinstance(node, Cast) and node.dtype.is_integer and node.dtype.size == 1
        whole = _whole(node.args[0]) if is_to_byte and node.args[0].dtype is DType.F32 else None
        return Rounding(*whole, node.dtype) if whole else None

    def _raised(self, x: Value) -> Value:
        """To the least that does not saturate."""
        f, (low, _) = x.function, self.dtype.limits
        if low != 0:
            x = f.select(x.equals(x), x, -self.offset)
        least = low - self.offset - 0.25  # LLVM would spend two instructions on a bound of 0
        return f.select(x > least, x, least)

    def _clamped(self, x: Value) -> Value:
        most, raised = self.dtype.limits[1] - self.offset + 0.25, self._raised(x)
        return x.function.select(raised < most, raised, most)

    def as_bytes(self, x: Value, features: frozenset[str]) -> Value:
        """Bits grow with a positive float, so the narrowing saturates what is too large."""
        f, (low, high), raised = x.function, self.dtype.limits, self._raised(x)
        if low == 0 and x.type.lanes == LANES and "avx512f" in features:
            # What the conversion cannot hold becomes 2**31, which is large as an unsigned number.
            words, every_lane = x.type.of("i32"), f.constant(-1, Type("i16"))
            given = (raised, f.constant(0, words), every_lane, f.constant(_CURRENT_ROUNDING, I32))
            steps = f.call("llvm.x86.avx512.mask.cvtps2dq.512", words, *given) + self.offset
            return f.intrinsic("umin", steps, high).convert("trunc", "i8")
        steps = (raised + _ROUNDER).convert("bitcast", "i32") - (_ROUNDER_BITS - self.offset)
        # The lower clamp changes nothing, but lets the narrowing be instructions that saturate.
        clamped = f.intrinsic("smin", f.intrinsic("smax", steps, low), high)
        return clamped.convert("trunc", "i8")

    def as_floats(self, x: Value, added: int) -> Value:
        """The bytes cast back to f32 and `added` to, as before a residual joins them."""
        return self._clamped(x) + _ROUNDER - (_ROUNDER - self.offset - added)

    def in_low_bits(self, x: Value) -> Value:
        """An i32 whose lowest byte is the result less the offset."""
        return (self._clamped(x) + _ROUNDER).convert("bitcast", "i32")


class Widened(NamedTuple):
    """`f32(rounding) + added`"""

    rounding: Rounding
    added: int

    @staticmethod
    def of(node: Scalar) -> Widened | None:
        match node:
            case Cast(dtype=DType.F32, args=(byte,)) if rounding := Rounding.of(byte):
                return Widened(rounding, 0)
            case Primitive(name="add", args=(Cast() as cast, Constant(value=added))):
                inner = Widened.of(cast)
                if inner and added % 1 == 0 and abs(added) <= _MAX_OFFSET:
                    return Widened(inner.rounding, int(added))
        return None


def _whole(node: Scalar) -> tuple[Scalar, int] | None:
    """`node` as `rint(source) + offset`."""
    match node:
        case Primitive(name="rint", args=(source,)):
            return _whole(source) or (source, 0)
        case Primitive(name="add", args=(Primitive(name="rint") as whole, Constant(value=added))):
            source, offset = _whole(whole) or (whole, 0)
            if added % 1 == 0 and abs(offset) + abs(added) <= _MAX_OFFSET:
                return source, offset + int(added)
    return None


def cannot_saturate(cast: Cast) -> bool:
    """Whether it is from an f32 that is known to be a whole number, to i32."""
    (source,) = cast.args
    is_to_word = (source.dtype, cast.dtype) == (DType.F32, DType.I32)
    return is_to_word and shift_into(source, DType.I32) == 0
