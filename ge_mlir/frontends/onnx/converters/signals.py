"""Fourier transforms, and the mel filter bank."""

from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import normalize_axis, require, require_rank
from ge_mlir.frontends.layers import control, fourier, tensors
from ge_mlir.frontends.layers.terms import Term, count_to
from ge_mlir.frontends.onnx.node import Node, converts
from ge_mlir.frontends.onnx.reader import dtype_of


def _transform(
    b: Builder, x: Value, axis: int, length: Dim | None, inverse: bool, onesided: bool
) -> Value:
    """The last axis of x holds a real part, or a real and an imaginary one."""
    require(axis < x.type.rank - 1, "the last axis must hold the parts of a number")
    if length is None:
        given = x.type.shape[axis]
        length = 2 * (given - 1) if inverse and onesided else given
    moved = tensors.move_axis(b, x, axis, -2)
    y = b(ops.DFT, moved, length, inverse=bool(inverse), onesided=bool(onesided))
    return tensors.move_axis(b, y, -2, axis)


@converts("DFT")
def dft(node: Node, b: Builder) -> Value:
    x, rank = node[0], node[0].type.rank
    (length,) = tensors.sizes_in(b, node[1]) if node.optional(1) else (None,)

    def along(axis: int) -> Value:
        return _transform(b, x, axis, length, node.get("inverse", 0), node.get("onesided", 0))

    given = (
        node.listed("axis", 2)
        if node.optional(2)
        else [node.get("axis", 1 if node.opset < 20 else -2)]
    )
    if isinstance(given, list):
        return along(normalize_axis(given[0], rank))

    def chosen(axis: int) -> list[Value]:
        """An axis that only the run can tell picks among a transform for each."""
        if axis >= rank - 2:
            return [along(axis)]
        is_this = (Term(b, given) % rank).equals(axis).value
        return control.branch(b, is_this, lambda: [along(axis)], lambda: chosen(axis + 1))

    return chosen(0)[0]


@converts("STFT")
def stft(node: Node, b: Builder) -> Value:
    signal = b.unsqueeze(node[0], [2]) if node[0].type.rank == 2 else node[0]
    require_rank(signal, 3, "the signal")
    window = node.optional(2)
    (step,) = tensors.sizes_in(b, node[1])
    (length,) = tensors.sizes_in(b, node[3]) if window is None else window.type.shape
    frames = fourier.frames(Term(b, signal), 1, length, step)
    if window is not None:
        frames *= b.unsqueeze(window, [1])
    return _transform(b, frames.value, 2, None, False, node.get("onesided", 1))


@converts("MelWeightMatrix")
def mel_weights(node: Node, b: Builder) -> Value:
    (bands,), (length,) = tensors.sizes_in(b, node[0]), tensors.sizes_in(b, node[1])
    rate, *edges = (Term(b, node[position]).to(DType.F64) for position in (2, 3, 4))
    low, high = ((edge / 700).apply(ops.Log1p) for edge in edges)
    hertz = (count_to(b, bands + 2, DType.F64) * (high - low) / (bands + 2) + low).apply(
        ops.Expm1
    ) * 700
    points = (hertz * (length + 1) / rate).floor().value
    left, centre, right = (Term(b, b.slice(points, 0, first, first + bands)) for first in range(3))
    bins = count_to(b, length // 2 + 1, DType.F64).unsqueeze(1)
    slope = ((bins - left) / (centre - left)).where(
        bins < centre, (right - bins) / (right - centre)
    )
    weights = slope.like(1).where(bins.equals(centre), slope.maximum(0))
    return weights.to(dtype_of(node.get("output_datatype", 1))).value
