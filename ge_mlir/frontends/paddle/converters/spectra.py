"""Fourier transforms, and the ops that may read or make complex tensors."""

from dataclasses import replace
from typing import Any

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dims import Dim
from ge_mlir.dialects.ascend import Builder, Value
from ge_mlir.dialects.ascend.rules import normalize_axis
from ge_mlir.frontends.layers import fourier, tensors
from ge_mlir.frontends.layers.complex_numbers import Complex, by_parts, part_of
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.paddle.node import PaddleNode, converts, converts_complex

_BY_PARTS = """assign combine concat expand flatten flip gather index_select reshape roll slice
    split split_with_num squeeze stack strided_slice tile transpose unsqueeze frame"""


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
    is_half = node.get("onesided", False)
    return fourier.transform(b, node[0], lengths, *how, real_side="input" if is_half else None)


@converts("frame")
def frame(node: PaddleNode, b: Builder) -> Value:
    """Along the last axis, a frame is a column."""
    axis = 0 if node.get("axis") == 0 else node[0].type.rank - 1
    y = fourier.frames(Term(b, node[0]), axis, node.get("frame_length"), node.get("hop_length"))
    return y.value if node.get("axis") == 0 else tensors.move_axis(b, y.value, -1, -2)


@converts("complex")
def from_parts(node: PaddleNode, b: Builder) -> Complex:
    return Complex.of_parts(b, node[0], node[1])


@converts("as_complex")
def from_pairs(node: PaddleNode, b: Builder) -> Complex:
    return Complex.of_pairs(b, node[0])


@converts("as_real", "real", "imag", "angle")
@converts_complex("as_real", "real", "imag", "angle", "abs")
def to_reals(node: PaddleNode, b: Builder) -> Value:
    z = Complex.of(b, node[0])
    if node.op_type in ("real", "imag"):
        return z.real if node.op_type == "real" else z.imaginary
    return {"as_real": z.pairs, "angle": z.phase, "abs": z.magnitude}[node.op_type](b)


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
    if isinstance(node[1], Complex):
        raise unsupported("a complex factor")
    return Complex(
        _as_for_reals(node, b, part_of(node.inputs, "real")),
        _as_for_reals(node, b, part_of(node.inputs, "imaginary"), bias=0),
    )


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
