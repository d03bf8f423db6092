"""Fourier transforms, and the primitives that may read or make complex tensors."""

from dataclasses import replace
from typing import Any

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value
from ge_mlir.dialects.ascend.rules import normalize_axis, require
from ge_mlir.frontends.layers import fourier, tensors
from ge_mlir.frontends.layers.complex_numbers import Complex, by_parts, part_of
from ge_mlir.frontends.layers.operands import as_tensor, promoted
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.mindspore.node import MindNode, converts, converts_complex

_KINDS: dict[str, tuple[bool, Any]] = {
    "FFT": (True, None),
    "IFFT": (False, None),
    "RFFT": (True, "input"),
    "IRFFT": (False, "result"),
    "HFFT": (True, "result"),
    "IHFFT": (False, "input"),
}
"""Whether it goes forward, and its real side."""
_TRANSFORMS = [kind + axes for kind in _KINDS for axes in ("", "2", "N")]
_BY_PARTS = """BroadcastTo BroadcastToView Concat ExpandDims ExpandDimsView Flatten Gather
    Identity Load NarrowView Neg Reshape ReverseV2 SelectExtView SliceExtView Split Squeeze
    Stack StackExt StridedSlice Tile Transpose TransposeExtView TransposeView"""


def _floats(b: Builder, x: Complex | Value) -> Complex | Value:
    return x if isinstance(x, Complex) or x.type.dtype is DType.F64 else b.cast(x, DType.F32)


@converts(*_TRANSFORMS)
@converts_complex(*_TRANSFORMS)
def transform(node: MindNode, b: Builder) -> Complex | Value:
    is_forward, real_side = _KINDS[node.op_type.rstrip("2N")]
    if real_side == "input" and isinstance(node[0], Complex):
        raise unsupported("a complex signal; use fft")
    shape = part_of(node[0], "real").type.shape
    sizes = () if node.optional(1) is None else node.sizes(1)
    axes = [normalize_axis(a, len(shape)) for a in node.axes(2) or range(-len(sizes or shape), 0)]
    lengths: dict[int, Dim] = {axis: shape[axis] for axis in axes}
    if sizes:
        lengths = dict(zip(axes, sizes, strict=True))
    elif real_side == "result":
        lengths[axes[-1]] = 2 * (shape[axes[-1]] - 1)
    norm = node.choice(3, "norm", "BACKWARD", "FORWARD", "ORTHO").lower()
    return fourier.transform(b, _floats(b, node[0]), lengths, is_forward, norm, real_side)


@converts("STFT")
def short_time_transform(node: MindNode, b: Builder) -> Complex | Value:
    """The signal is padded already. A frame is a column of the result."""
    samples, taper = promoted(b, [node[0], node[1]])
    signal, length, axis = Term(b, samples), node.get("n_fft"), samples.type.rank - 1
    spare = length - node.get("win_length")
    require(spare >= 0, "its window is longer than n_fft")
    window = tensors.pad(b, taper, {0: (spare // 2, spare - spare // 2)})
    frames = (fourier.frames(signal, axis, length, node.get("hop_length")) * window).unsqueeze(-1)
    roots, onesided = int(node.get("normalized")), node.get("onesided")
    pairs = fourier.of_pairs(b, frames.value, {axis + 1: length}, roots, False, onesided)
    pairs = tensors.move_axis(b, pairs, axis, axis + 1)
    return Complex.of_pairs(b, pairs) if node.get("return_complex") else pairs


@converts("Complex")
def from_parts(node: MindNode, b: Builder) -> Complex:
    return Complex.of_parts(b, node[0], node[1])


@converts("Real", "Imag", "Angle", "ComplexAbs")
@converts_complex("Real", "Imag", "Angle", "ComplexAbs")
def to_reals(node: MindNode, b: Builder) -> Value:
    z = Complex.of(b, node[0])
    if node.op_type in ("Real", "Imag"):
        return z.real if node.op_type == "Real" else z.imaginary
    return z.phase(b) if node.op_type == "Angle" else z.magnitude(b)


@converts_complex("Abs")
def absolute(node: MindNode, b: Builder) -> Complex:
    """Unlike ComplexAbs, it keeps the complex type."""
    return Complex.of(b, node[0].magnitude(b))


@converts("Conj")
@converts_complex("Conj")
def conjugate(node: MindNode, b: Builder) -> Complex | Value:
    return node[0].conjugate(b) if isinstance(node[0], Complex) else node.tensor(0)


def _as_for_reals(node: MindNode, b: Builder, inputs: Any) -> Any:
    return converts[node.op_type](replace(node, inputs=inputs), b)


@converts_complex(*_BY_PARTS.split())
def on_each_part(node: MindNode, b: Builder) -> Any:
    return by_parts(node.inputs, lambda inputs: _as_for_reals(node, b, inputs))


@converts_complex("TupleGetItem", "ListGetItem", "RealTupleGetItem")
def pick(node: MindNode, b: Builder) -> Any:
    return _as_for_reals(node, b, node.inputs)


@converts_complex("Shape", "TensorShape")
def shape(node: MindNode, b: Builder) -> Any:
    return _as_for_reals(node, b, part_of(node.inputs, "real"))


@converts_complex("Add", "AddExt", "Sub", "SubExt", "Mul", "Muls")
def arithmetic(node: MindNode, b: Builder) -> Any:
    dtype = next(x.real.type.dtype for x in node.inputs if isinstance(x, Complex))
    left, right = (
        x if isinstance(x, Complex) else Complex.of(b, as_tensor(b, x, dtype))
        for x in node.inputs[:2]
    )
    if node.op_type.startswith("Mul"):
        return left.times(b, right)
    if isinstance(node.optional(2), Complex):
        raise unsupported("a complex alpha")
    return on_each_part(replace(node, inputs=[left, right, *node.inputs[2:]]), b)


@converts_complex("Div", "Divs", "RealDiv")
def divide(node: MindNode, b: Builder) -> Any:
    if isinstance(node[1], Complex):
        raise unsupported("dividing by complex numbers")
    return on_each_part(node, b)


@converts_complex("Cast")
def cast(node: MindNode, b: Builder) -> Any:
    if (dtype := node.complex_part_type) is None:
        return _as_for_reals(node, b, part_of(node.inputs, "real"))
    x = node[0] if isinstance(node[0], Complex) else as_tensor(b, node[0], dtype)
    return Complex.of(b, x).to(b, dtype)
