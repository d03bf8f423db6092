"""Resizing images. Wide filters become a matrix of weights for each axis, which folds if it can."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from ge_mlir.core.dims import Dim
from ge_mlir.core.dtypes import DType
from ge_mlir.core.errors import unsupported
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require_rank
from ge_mlir.frontends.layers import products, resize, tensors
from ge_mlir.frontends.layers.terms import Term, count_to
from ge_mlir.frontends.tensorflow.node import Node, converts

_CUBIC_TABLE_SIZE = 1024


def _sizes(node: Node, b: Builder) -> list[tuple[Dim, Dim]]:
    """The height and the width, each before and after."""
    image = require_rank(node[0], 4, "the images")[1:3]
    return list(zip(image, tensors.sizes_in(b, node[1]), strict=True))


@converts("ResizeNearestNeighbor", "ResizeBilinear")
def interpolate(node: Node, b: Builder) -> Value:
    is_nearest, is_aligned = node.op_type != "ResizeBilinear", node.get("align_corners", False)
    coordinates = "align_corners" if is_aligned else "asymmetric"
    if node.get("half_pixel_centers", False):
        coordinates = "tf_half_pixel_for_nn" if is_nearest else "half_pixel"
    return resize.resize(
        b,
        node[0] if is_nearest else b.cast(node[0], DType.F32),
        {axis: new for axis, (_, new) in enumerate(_sizes(node, b), 1)},
        "nearest" if is_nearest else "linear",
        coordinates,
        rounding="round_prefer_ceil" if is_aligned else "floor",
    )


def _weighted(b: Builder, x: Value, weights: Sequence[Term]) -> Value:
    """`weights` are [new size, old size], for the rows and for the columns."""
    x = products.einsum(b, "ph,nhwc->npwc", [weights[0].value, b.cast(x, DType.F32)])
    return products.einsum(b, "qw,npwc->npqc", [weights[1].value, x])


def _normalised(weights: Term) -> Term:
    total = weights.reduce(ops.ReduceSum, [1], keep=True)
    return (weights / total).where(abs(total) > 1e-35, 0)


def _cubic(inner: Sequence[float], outer: Sequence[float], distance: Term) -> Term:
    """A polynomial up to the distance 1 and another up to 2, highest coefficient first."""
    near, far = (
        ((distance * c[0] + c[1]) * distance + c[2]) * distance + c[3] for c in (inner, outer)
    )
    return near.where(distance < 1, far.where(distance < 2, 0))


def _keys(a: float, distance: Term) -> Term:
    return _cubic((a + 2, -a - 3, 0, 1), (a, -5 * a, 8 * a, -4 * a), distance)


def _lanczos(radius: int, distance: Term) -> Term:
    angle = distance * math.pi
    wave = angle.apply(ops.Sin) * (angle / radius).apply(ops.Sin) * radius / (angle * angle)
    return wave.where(distance > 1e-3, 1).where(distance <= radius, 0)


_FILTERS: dict[str, Callable[[Term], Term]] = {
    **{f"lanczos{radius}": partial(_lanczos, radius) for radius in (1, 3, 5)},
    "gaussian": lambda d: (d * d * -2).apply(ops.Exp).where(d < 1.5, 0),
    "box": lambda d: ((0.5 - d).apply(ops.Sign) + 1) * 0.5,
    "triangle": lambda d: (1 - d).maximum(0),
    "keyscubic": partial(_keys, -0.5),
    "mitchellcubic": partial(_cubic, (7 / 6, -2, 0, 8 / 9), (-7 / 18, 2, -10 / 3, 16 / 9)),
}


@converts("ScaleAndTranslate")
def scale_and_translate(node: Node, b: Builder) -> Value:
    filter, weights = _FILTERS[node.get("kernel_type", "lanczos3").lower()], []
    scales, shifts = (tensors.unstack(b, node[position], 0) for position in (2, 3))
    for (old, new), scale, shift in zip(_sizes(node, b), scales, shifts):
        step = 1 / Term(b, scale)
        centres = ((count_to(b, new, DType.F32) + 0.5) * step - step * shift).unsqueeze(1)
        distance = abs(count_to(b, old, DType.F32) + 0.5 - centres)
        spread = filter(distance / step.maximum(1) if node.get("antialias", True) else distance)
        weights.append(_normalised(spread).where((centres >= 0) & (centres <= old), 0))
    return _weighted(b, node[0], weights)


def _step(b: Builder, old: Dim, new: Dim, is_aligned: bool) -> Term:
    before, after = (Term(b, b.constant(size, DType.F32)) for size in (old, new))
    return (before - 1) / (after - 1).maximum(1) if is_aligned else before / after


@converts("ResizeBicubic")
def bicubic(node: Node, b: Builder) -> Value:
    """TensorFlow takes its weights from a table, and so rounds each position."""
    is_centred, weights = node.get("half_pixel_centers", False), []
    half, margin = (0.5, 0) if is_centred else (0, 2)
    for old, new in _sizes(node, b):
        step = _step(b, old, new, node.get("align_corners", False))
        places = (count_to(b, new, DType.F32) + half) * step - half
        places = (places * _CUBIC_TABLE_SIZE).apply(ops.Round) / _CUBIC_TABLE_SIZE
        distance = abs(count_to(b, old + 2 * margin, DType.F32) - margin - places.unsqueeze(1))
        weights.append(_normalised(_keys(-0.5 if is_centred else -0.75, distance)))
    margins = dict.fromkeys((1, 2), (margin, margin))
    return _weighted(b, tensors.pad(b, node[0], margins, mode="edge"), weights)


@converts("ResizeArea")
def area(node: Node, b: Builder) -> Value:
    if node.get("align_corners", False):
        raise unsupported("align_corners")
    weights = []
    for old, new in _sizes(node, b):
        step, pixels = _step(b, old, new, False), count_to(b, old, DType.F32)
        starts = (count_to(b, new, DType.F32) * step).unsqueeze(1)
        overlap = (starts + step).minimum(pixels + 1) - starts.maximum(pixels)
        weights.append(overlap.maximum(0) / step)
    return _weighted(b, node[0], weights)
