"""Finds layer normalisation that an exporter has spelled out."""

from dataclasses import dataclass

from ge_mlir.core.formats import Format
from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.dialects.ascend.folding import constant_array, constant_scalar
from ge_mlir.transforms.driver import Rewriter, pattern
from ge_mlir.transforms.matching import either_order, producer, sole_producer
from ge_mlir.transforms.passes import PatternPass


def trailing_mean(value: Value) -> tuple[Value, int] | None:
    """The operand and first axis of a mean over the last axes."""
    mean = producer(value, ops.ReduceMean)
    axes = mean.reduced_axes() if mean and mean.keep_dims else None
    if mean and axes and axes == tuple(range(axes[0], mean.x.type.rank)):
        return mean.x, axes[0]
    return None


def over_root(op: ops.Binary) -> tuple[Value, Value, float] | None:
    """`x`, `v` and `epsilon` of `x / sqrt(v + epsilon)`, however the division is written."""
    for x, other in either_order(op):
        root: ops.Unary | None = producer(other, ops.Sqrt)
        if isinstance(op, ops.Mul):
            inverse = producer(other, ops.Reciprocal)
            root = producer(inverse.x, ops.Sqrt) if inverse else producer(other, ops.Rsqrt)
        for variance, term in either_order(producer(root.x, ops.Add) if root else None):
            if (epsilon := constant_scalar(term)) is not None:
                return x, variance, epsilon
    return None


@pattern(ops.RealDiv, ops.Mul)
def recognize_standardisation(op: ops.Binary, b: Rewriter) -> Value | None:
    if (parts := over_root(op)) is None:
        return None
    centred, variance, epsilon = parts
    difference, spread = producer(centred, ops.Sub), trailing_mean(variance)
    square = producer(spread[0], ops.Square) if spread else None
    if not (difference and spread and square) or square.x is not centred:
        return None
    x, axis = difference.x1, spread[1]
    if trailing_mean(difference.x2) != (x, axis) or x.type != op.y.type:
        return None
    if x.type.format is not Format.ND:
        return None
    return b(ops.LayerNorm, x, 1, 0, begin_norm_axis=axis, epsilon=epsilon)


@pattern(ops.Mul, ops.Add)
def absorb_scale_or_shift(op: ops.Binary, b: Rewriter) -> Value | None:
    for x, other in either_order(op):
        norm = sole_producer(x, ops.LayerNorm)
        if not norm or constant_scalar(norm.beta) != 0 or x.type != op.y.type:
            continue
        if other.type.rank > len(norm.row_axes()) and constant_array(other) is None:
            continue
        if isinstance(op, ops.Add):
            return b.remake(norm, beta=other).y
        if constant_scalar(norm.gamma) == 1:
            return b.remake(norm, gamma=other).y
    return None


@dataclass(frozen=True)
class RecognizeLayerNorm(PatternPass):
    """Turns (x - mean) / sqrt(variance + epsilon) * gamma + beta into LayerNorm."""

    name = "ge-recognize-layernorm"
    patterns = (recognize_standardisation, absorb_scale_or_shift)
