"""Fourier transforms, and making complex numbers and taking them apart."""

from ge_mlir.core.errors import unsupported
from ge_mlir.dialects.ascend import Builder, Value
from ge_mlir.frontends.layers import fourier
from ge_mlir.frontends.layers.complex_numbers import Complex
from ge_mlir.frontends.tensorflow.node import Node, converts

_AXIS_COUNTS = {"FFT": 1, "FFT2D": 2, "FFT3D": 3}


def _complex(node: Node) -> Complex:
    if not isinstance(z := node[0], Complex):
        raise unsupported("complex inputs")
    return z


@converts(*_AXIS_COUNTS, *(f"I{name}" for name in _AXIS_COUNTS))
def transform(node: Node, b: Builder) -> Complex | Value:
    z, count = _complex(node), _AXIS_COUNTS[node.op_type.lstrip("I")]
    lengths = dict(list(enumerate(z.real.type.shape))[-count:])
    return fourier.transform(b, z, lengths, is_forward=node.op_type in _AXIS_COUNTS)


@converts(*(f"R{name}" for name in _AXIS_COUNTS))
def real_transform(node: Node, b: Builder) -> Complex | Value:
    sizes = node.sizes(1)
    lengths = dict(enumerate(sizes, node[0].type.rank - len(sizes)))
    return fourier.transform(b, node[0], lengths, is_forward=True, real_side="input")


@converts(*(f"IR{name}" for name in _AXIS_COUNTS))
def inverse_real_transform(node: Node, b: Builder) -> Complex | Value:
    z, sizes = _complex(node), node.sizes(1)
    lengths = dict(enumerate(sizes, z.real.type.rank - len(sizes)))
    return fourier.transform(b, z, lengths, is_forward=False, real_side="result")


@converts("Complex")
def from_parts(node: Node, b: Builder) -> Complex:
    return Complex.of_parts(b, node[0], node[1])


@converts("Conj")
def conjugate(node: Node, b: Builder) -> Complex:
    return _complex(node).conjugate(b)


@converts("Real", "Imag")
def part(node: Node, b: Builder) -> Value:
    z = _complex(node)
    return z.real if node.op_type == "Real" else z.imaginary


@converts("Angle")
def phase(node: Node, b: Builder) -> Value:
    return _complex(node).phase(b)


@converts("ComplexAbs")
def magnitude(node: Node, b: Builder) -> Value:
    return _complex(node).magnitude(b)
