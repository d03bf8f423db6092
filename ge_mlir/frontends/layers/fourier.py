"""Fourier transforms over several axes. `lengths` has the signal's length along each of them."""

from collections.abc import Mapping
from typing import Literal

from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.frontends.layers.complex_numbers import Complex
from ge_mlir.frontends.layers.tensors import move_axis
from ge_mlir.frontends.layers.terms import Term, count_to


def of_pairs(
    b: Builder, x: Value, lengths: Mapping[int, Dim], roots: int, inverse: bool, onesided: bool
) -> Value:
    """The last axis of x holds a real part, or both parts.

    The result is divided `roots` times by the root of the number of points. With `onesided`, the
    last of the axes has half of the frequencies, and the signal is real.
    """
    axes = list(lengths)
    for axis in axes if inverse else reversed(axes):
        how = {"inverse": inverse, "onesided": onesided and axis == axes[-1]}
        x = move_axis(b, b(ops.DFT, move_axis(b, x, axis, -2), lengths[axis], **how), -2, axis)
    exponent = inverse - roots / 2  # an inverse DFT has divided by the points already
    if exponent == 0:
        return x
    points = Term(b, b.constant(dims.product(lengths.values()), DType.F64))
    return b(ops.Mul, x, points.apply(ops.Pow, exponent).to(x.type.dtype).value)


def transform(
    b: Builder,
    x: Complex | Value,
    lengths: Mapping[int, Dim],
    is_forward: bool,
    norm: str = "backward",
    real_side: Literal["input", "result"] | None = None,
) -> Complex | Value:
    """As `numpy.fft` has them. Across from a `real_side` are only half of the frequencies."""
    require(norm in ("backward", "forward", "ortho"), f"there is no normalisation {norm!r}")
    roots = 1 if norm == "ortho" else 2 * (is_forward == (norm == "forward"))
    inverse = real_side == "result" if real_side else not is_forward
    # A DFT with a real side goes one way only. The other way differs by a conjugate.
    is_hermitian = inverse == is_forward
    if real_side == "result":
        x = Complex.of(b, x).conjugate(b) if is_hermitian else Complex.of(b, x)
    pairs = x.pairs(b) if isinstance(x, Complex) else b.unsqueeze(x, [-1])
    pairs = of_pairs(b, pairs, lengths, roots, inverse, onesided=real_side is not None)
    if real_side == "result":
        return b.squeeze(pairs, [-1])
    spectrum = Complex.of_pairs(b, pairs)
    return spectrum.conjugate(b) if is_hermitian else spectrum


def frames(x: Term, axis: int, length: Dim, step: Dim) -> Term:
    """`axis` becomes two: the frames that fit, and the samples of one."""
    starts = count_to(x.b, dims.maximum((x.shape[axis] - length) // step + 1, 0)) * step
    return x.take(starts.unsqueeze(1) + count_to(x.b, length), axis)
