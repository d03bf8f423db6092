"""Fourier transforms, and the ops that may read or make complex tensors."""

import math
from dataclasses import replace
from typing import Any

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import normalize_axis
from ge_mlir.frontends.layers import fourier, guards, special, tensors
from ge_mlir.frontends.layers.complex_numbers import Complex, by_parts, part_of
from ge_mlir.frontends.layers.operands import as_scalar
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.paddle.node import PaddleNode, converts, converts_complex

_BY_PARTS = """assign combine concat expand flatten flip gather index_select reshape roll slice
    split split_with_num squeeze stack strided_slice tile transpose unsqueeze frame
    element unbind unpack unstack"""


@converts("fft_c2c", "fft_r2c", "fft_c2r")
@converts_complex("fft_c2c", "fft_c2r")
def transform(node: PaddleNode, b: Builder) -> Complex | Value:
    shape = part_of(node[0], "real").type.shape
    axes = [normalize_axis(axis, len(shape)) for axis in node.get("axes")]
    lengths: dict[int, Dim] = {axis: shape[axis] for axis in axes}
    how = node.get("forward"), node.get("normalization")
    if node.op_type == "fft_c2r":
        lengths[axes[-1]] = node.get("last_dim_size", 0) or 2 * (shape[axes[-1]] - 1)
        return fourier.transform(b, node[0], lengths, *how, real_side="result")
    if not node.get("onesided", False):
        return fourier.transform(b, node[0], lengths, *how)
    z = Complex.of(b, fourier.transform(b, node[0], lengths, *how, real_side="input"))
    # Paddle has +0 where a conjugate has -0, which decides a phase of pi.
    return z if node.get("forward") else Complex(z.real, b(ops.Add, z.imaginary, 0.0))


@converts("frame")
def frame(node: PaddleNode, b: Builder) -> Value:
    """Along the last axis, a frame is a column."""
    axis = 0 if node.get("axis") == 0 else node[0].type.rank - 1
    length = node.get("frame_length")
    guards.size_at_most(b, length, node[0].type.shape[axis], "the signal is shorter than a frame")
    y = fourier.frames(Term(b, node[0]), axis, length, node.get("hop_length"))
    return y.value if node.get("axis") == 0 else tensors.move_axis(b, y.value, -1, -2)


@converts("complex")
def from_parts(node: PaddleNode, b: Builder) -> Complex:
    return Complex.of_parts(b, node[0], node[1])


@converts("as_complex")
def from_pairs(node: PaddleNode, b: Builder) -> Complex:
    return Complex.of_pairs(b, node[0])


@converts("as_real", "real", "imag")
@converts_complex("as_real", "real", "imag", "angle")
def to_reals(node: PaddleNode, b: Builder) -> Value:
    z = Complex.of(b, node[0])
    if node.op_type in ("real", "imag"):
        return z.real if node.op_type == "real" else z.imaginary
    return z.phase(b) if node.op_type == "angle" else z.pairs(b)


@converts("angle")
def angle_of_real(node: PaddleNode, b: Builder) -> Value:
    """That of -0 is 0, and in Paddle 2 that of NaN too."""
    x = Term(b, node[0] if node[0].type.dtype.is_float else b.cast(node[0], DType.F32))
    angle = x.like(math.pi).where(x < 0, 0)
    return (angle if node.is_paddle2 else angle.where(x.equals(x), x)).value


@converts_complex("abs")
def magnitude(node: PaddleNode, b: Builder) -> Value:
    real, imaginary = Term(b, node[0].real), Term(b, node[0].imaginary)
    return special.hypot(real, imaginary).to(real.dtype).value


@converts("conj")
@converts_complex("conj")
def conjugate(node: PaddleNode, b: Builder) -> Complex | Value:
    return node[0].conjugate(b) if isinstance(node[0], Complex) else node.tensor(0)


def _as_for_reals(node: PaddleNode, b: Builder, inputs: Any, **attributes: Any) -> Any:
    changed = replace(node, inputs=inputs, attributes={**node.attributes, **attributes})
    return converts[node.op_type](changed, b)


@converts_complex(*_BY_PARTS.split())
def on_each_part(node: PaddleNode, b: Builder) -> Any:
    return by_parts(node.inputs, lambda inputs: _as_for_reals(node, b, inputs))


@converts_complex("shape", "shape64")
def shape(node: PaddleNode, b: Builder) -> Any:
    return _as_for_reals(node, b, part_of(node.inputs, "real"))


@converts_complex("pad", "pad3d")
def pad(node: PaddleNode, b: Builder) -> Any:
    if node.number(1) if node.op_type == "pad" else node.get("pad_value", 0):
        raise unsupported("padding complex numbers with anything but 0")
    return on_each_part(node, b)


@converts_complex("add", "subtract", "multiply")
def arithmetic(node: PaddleNode, b: Builder) -> Any:
    left, right = (Complex.of(b, x) for x in node.inputs)
    if node.op_type == "multiply":
        return left.times(b, right)
    return on_each_part(replace(node, inputs=[left, right]), b)


@converts_complex("scale")
def scale(node: PaddleNode, b: Builder) -> Complex:
    """Its factor and bias count as complex, which shows in NaNs and in the signs of zeros."""
    dtype = node[0].real.type.dtype
    factor = node[1] if isinstance(node[1], Complex) else as_scalar(b, node[1], dtype)

    def biased(z: Complex) -> Complex:
        return Complex(b(ops.Add, z.real, node.get("bias", 0)), b(ops.Add, z.imaginary, 0.0))

    if node.get("bias_after_scale", True):
        return biased(node[0].times(b, Complex.of(b, factor)))
    return biased(node[0]).times(b, Complex.of(b, factor))


@converts_complex("cast")
def cast(node: PaddleNode, b: Builder) -> Complex:
    if node.complex_part_type is None:
        raise unsupported("casting complex numbers to real ones; take their real() or abs()")
    return Complex.of(b, node[0]).to(b, node.complex_part_type)


@converts_complex("full")
def full(node: PaddleNode, b: Builder) -> Complex:
    if not isinstance(node.get("value"), int | float):
        raise unsupported("a constant with an imaginary part")
    return Complex.of(b, _as_for_reals(node, b, node.inputs, dtype=str(node.complex_part_type)))
