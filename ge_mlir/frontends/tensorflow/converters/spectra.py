"""Fourier transforms, and making complex numbers and taking them apart."""

import math

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dims import Dim
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import broadcast_shapes
from ge_mlir.frontends.layers import tensors
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.tensorflow.items import Complex
from ge_mlir.frontends.tensorflow.node import Node, converts

_AXIS_COUNTS = {"FFT": 1, "FFT2D": 2, "FFT3D": 3}


def _axis_count(node: Node) -> int:
    return _AXIS_COUNTS[node.op_type.lstrip("IR")]


def _complex(node: Node) -> Complex:
    if not isinstance(z := node[0], Complex):
        raise unsupported("complex inputs")
    return z


def _pairs(node: Node, b: Builder) -> Value:
    z = _complex(node)
    return tensors.stack(b, [z.real, z.imaginary], -1)


def _transformed(b: Builder, pairs: Value, lengths: list[Dim], skipped: int, **kind: bool) -> Value:
    """Along as many axes as there are `lengths`, before the last `skipped` of the signal."""
    last = pairs.type.rank - 2
    for axis, length in enumerate(lengths, last + 1 - skipped - len(lengths)):
        rows = b(ops.DFT, tensors.move_axis(b, pairs, axis, last), length, **kind)
        pairs = tensors.move_axis(b, rows, last, axis)
    return pairs


@converts(*_AXIS_COUNTS, *(f"I{name}" for name in _AXIS_COUNTS))
def transform(node: Node, b: Builder) -> Complex:
    pairs = _pairs(node, b)
    lengths = list(pairs.type.shape[-1 - _axis_count(node) : -1])
    spectrum = _transformed(b, pairs, lengths, 0, inverse=node.op_type.startswith("I"))
    return Complex(*tensors.unstack(b, spectrum, -1))


@converts(*(f"R{name}" for name in _AXIS_COUNTS))
def real_transform(node: Node, b: Builder) -> Complex:
    *others, length = node.sizes(1)
    half = b(ops.DFT, b.unsqueeze(node[0], [-1]), length, onesided=True)
    return Complex(*tensors.unstack(b, _transformed(b, half, others, 1), -1))


@converts(*(f"IR{name}" for name in _AXIS_COUNTS))
def inverse_real_transform(node: Node, b: Builder) -> Value:
    *others, length = node.sizes(1)
    half = _transformed(b, _pairs(node, b), others, 1, inverse=True)
    return b.squeeze(b(ops.DFT, half, length, inverse=True, onesided=True), [-1])


@converts("Complex")
def from_parts(node: Node, b: Builder) -> Complex:
    shape = list(broadcast_shapes(node[0].type.shape, node[1].type.shape))
    return Complex(*(b(ops.BroadcastTo, part, shape) for part in node.inputs))


@converts("Conj")
def conjugate(node: Node, b: Builder) -> Complex:
    z = _complex(node)
    return Complex(z.real, b(ops.Neg, z.imaginary))


@converts("Real", "Imag")
def part(node: Node, b: Builder) -> Value:
    z = _complex(node)
    return z.real if node.op_type == "Real" else z.imaginary


@converts("Angle")
def phase(node: Node, b: Builder) -> Value:
    z = _complex(node)
    return b(ops.Atan2, z.imaginary, z.real)


@converts("ComplexAbs")
def magnitude(node: Node, b: Builder) -> Value:
    """Without squaring the parts, which would overflow and underflow early."""
    z = _complex(node)
    real, imaginary = abs(Term(b, z.real)), abs(Term(b, z.imaginary))
    large = real.maximum(imaginary)
    ratio = (real.minimum(imaginary) / large).where((large > 0) & (large < math.inf), 0)
    return (large * (ratio * ratio + 1).apply(ops.Sqrt)).value
