"""Complex tensors, which are two real ones in the IR."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import broadcast_shapes
from ge_mlir.frontends.layers import tensors
from ge_mlir.frontends.layers.terms import Term


@dataclass(frozen=True)
class Complex:
    real: Value
    imaginary: Value

    @staticmethod
    def of(b: Builder, x: Complex | Value) -> Complex:
        if isinstance(x, Complex):
            return x
        return Complex(x, b.full(x.type.shape, 0, x.type.dtype))

    @staticmethod
    def of_parts(b: Builder, real: Value, imaginary: Value) -> Complex:
        shape = list(broadcast_shapes(real.type.shape, imaginary.type.shape))
        return Complex(b(ops.BroadcastTo, real, shape), b(ops.BroadcastTo, imaginary, shape))

    @staticmethod
    def of_pairs(b: Builder, pairs: Value) -> Complex:
        return Complex(*tensors.unstack(b, pairs, -1))

    def pairs(self, b: Builder) -> Value:
        return tensors.stack(b, [self.real, self.imaginary], -1)

    def to(self, b: Builder, part_type: DType) -> Complex:
        return Complex(b.cast(self.real, part_type), b.cast(self.imaginary, part_type))

    def conjugate(self, b: Builder) -> Complex:
        return Complex(self.real, b(ops.Neg, self.imaginary))

    def times(self, b: Builder, other: Complex) -> Complex:
        real, imaginary = Term(b, self.real), Term(b, self.imaginary)
        return Complex(
            (real * other.real - imaginary * other.imaginary).value,
            (real * other.imaginary + imaginary * other.real).value,
        )

    def phase(self, b: Builder) -> Value:
        return b(ops.Atan2, self.imaginary, self.real)

    def magnitude(self, b: Builder) -> Value:
        """Without squaring the parts, which would overflow and underflow early."""
        real, imaginary = abs(Term(b, self.real)), abs(Term(b, self.imaginary))
        large = real.maximum(imaginary)
        ratio = (real.minimum(imaginary) / large).where((large > 0) & (large < math.inf), 0)
        return (large * (ratio * ratio + 1).apply(ops.Sqrt)).value


def constant(b: Builder, array: Array) -> Complex | Value:
    if array.dtype.kind != "c":
        return b.constant(array)
    return Complex(b.constant(array.real.copy()), b.constant(array.imag.copy()))


def holds_complex(item: Any) -> bool:
    is_nested = isinstance(item, list | tuple)
    return any(map(holds_complex, item)) if is_nested else isinstance(item, Complex)


def part_of(item: Any, name: str) -> Any:
    """With its part `name` in place of each complex tensor."""
    if isinstance(item, list | tuple):
        return type(item)(part_of(inner, name) for inner in item)
    return getattr(item, name) if isinstance(item, Complex) else item


def by_parts(inputs: Any, convert: Callable[[Any], Any]) -> Any:
    """The results of an op that does the same to both parts, such as a view or a sum."""
    return _joined(convert(part_of(inputs, "real")), convert(part_of(inputs, "imaginary")))


def _joined(real: Any, imaginary: Any) -> Any:
    if isinstance(real, list | tuple):
        return type(real)(map(_joined, real, imaginary))
    return Complex(real, imaginary)
