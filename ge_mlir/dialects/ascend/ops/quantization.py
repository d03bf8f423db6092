"""Between floats and quantised integers. Scales broadcast as in NumPy, and stay in f32.

A layer in int8 is `AscendQuant`, a product with `offset_x`, and then `AscendDequant`, or
`AscendRequant` if the next layer is in int8 too.
"""

import math

from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.base import ascend_op, operand, optional_operand
from ge_mlir.dialects.ascend.formula import Scalar, call, select
from ge_mlir.dialects.ascend.ops.elementwise import Elementwise
from ge_mlir.dialects.ascend.rules import common_dtype, float_dtype, require
from ge_mlir.dialects.support.fields import Attr
from ge_mlir.dialects.support.kinds import BOOL, DTYPE, FLOAT, INT, Choice

_ROUNDINGS = {"Round": "rint", "Floor": "floor", "Ceil": "ceil", "Trunc": "trunc"}


def _scaled(x: Scalar, scale: Scalar | float, twice: bool) -> Scalar:
    return x * scale * scale if twice else x * scale


def _rectified(x: Scalar, relu_flag: bool) -> Scalar:
    return select(x < 0, 0, x) if relu_flag else x


def _require_scale(scale: float) -> None:
    require(scale != 0 and math.isfinite(scale), f"its scale is {scale}", "calibrate it again")


def _require_byte(dtype: DType) -> DType:
    require(dtype.is_integer and dtype.size == 1, f"its dst_type must be i8 or u8, not {dtype}")
    return dtype


def _require_float(dtype: DType) -> DType:
    require(dtype.is_float, f"its dtype must be a float type, not {dtype}")
    return dtype


@ascend_op
class AscendQuant(Elementwise):
    """round(x * scale + offset), which saturates. Halves round to even.

    `sqrt_mode` applies the scale twice.
    """

    x = operand()
    scale = Attr(FLOAT)
    offset = Attr(FLOAT)
    sqrt_mode = Attr(BOOL, False)
    round_mode = Attr(Choice(*_ROUNDINGS), "Round")
    dst_type = Attr(DTYPE, DType.I8)

    def result_dtype(self) -> DType:
        float_dtype(self.x)
        _require_scale(self.scale)
        return _require_byte(self.dst_type)

    def formula(self, x: Scalar) -> Scalar:
        steps = x if self.scale == 1 else _scaled(x, self.scale, self.sqrt_mode)
        return call(_ROUNDINGS[self.round_mode], steps + self.offset if self.offset else steps)


class _FromSums(Elementwise):
    def require_sums_and_scale(self) -> None:
        sums, scale = (value.type.dtype for value in self.tensors)
        message = f"takes i32 sums and an f32 scale, not {sums} and {scale}"
        require((sums, scale) == (DType.I32, DType.F32), message)


@ascend_op
class AscendDequant(_FromSums):
    """A quantised product's sums as floats: x * deq_scale, then a ReLU if `relu_flag` is set."""

    x = operand()
    deq_scale = operand()
    sqrt_mode = Attr(BOOL, False)
    relu_flag = Attr(BOOL, False)
    dtype = Attr(DTYPE, DType.F32)

    def result_dtype(self) -> DType:
        self.require_sums_and_scale()
        return _require_float(self.dtype)

    def formula(self, x: Scalar, scale: Scalar) -> Scalar:
        return _rectified(_scaled(x.to(DType.F32), scale, self.sqrt_mode), self.relu_flag)


@ascend_op
class AscendRequant(_FromSums):
    """A quantised product's sums in 8 bits: round(x * req_scale) + offset, which saturates.

    The ReLU of `relu_flag` comes before the offset.
    """

    x = operand()
    req_scale = operand()
    offset = Attr(INT, 0)
    relu_flag = Attr(BOOL, False)
    dst_type = Attr(DTYPE, DType.I8)

    def result_dtype(self) -> DType:
        self.require_sums_and_scale()
        return _require_byte(self.dst_type)

    def formula(self, x: Scalar, scale: Scalar) -> Scalar:
        return call("rint", _rectified(x.to(DType.F32) * scale, self.relu_flag)) + self.offset


class AntiQuant(Elementwise):
    """Is not folded on a weight, which would then take the room of floats."""

    widens_weights = True
    x = operand()
    dtype = Attr(DTYPE, DType.F32)

    def result_dtype(self) -> DType:
        require(self.x.type.dtype.is_integer, f"takes integers, not {self.x.type.dtype}")
        return _require_float(self.dtype)


@ascend_op
class AscendAntiQuant(AntiQuant):
    """Quantised integers as floats: (x + offset) * scale. `sqrt_mode` applies the scale twice."""

    scale = Attr(FLOAT)
    offset = Attr(FLOAT)
    sqrt_mode = Attr(BOOL, False)

    def result_dtype(self) -> DType:
        _require_scale(self.scale)
        return super().result_dtype()

    def formula(self, x: Scalar) -> Scalar:
        return _scaled(x.to(DType.F32) + self.offset, self.scale, self.sqrt_mode)


@ascend_op
class AscendAntiQuantV2(AntiQuant):
    """(x + offset) * scale, where those are f32 tensors: one for each channel, say."""

    scale = operand()
    offset = optional_operand()

    def result_dtype(self) -> DType:
        given = common_dtype(self.scale, self.offset)
        require(given is DType.F32, f"its scale and offset must be f32, not {given}")
        return super().result_dtype()

    def formula(self, x: Scalar, scale: Scalar, offset: Scalar | None) -> Scalar:
        steps = x.to(DType.F32)
        return (steps if offset is None else steps + offset) * scale
