"""Resizing, an axis at a time, as weighted sums of gathers.

The tables of places and weights are ops too. For static sizes they fold into constants.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import TypeAlias

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim, Shape
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.folding import constant_scalar
from ge_mlir.dialects.ascend.rules import normalize_axis
from ge_mlir.frontends.layers.tensors import along, sizes_in, unstack
from ge_mlir.frontends.layers.terms import Term, count_to

Number: TypeAlias = float | Value
"""A value here is a scalar."""

_ROUNDINGS: dict[str, Callable[[Term], Term]] = {
    "round_prefer_floor": lambda place: (place - 0.5).apply(ops.Ceil),
    "round_prefer_ceil": lambda place: (place + 0.5).floor(),
    "floor": Term.floor,
    "ceil": lambda place: place.apply(ops.Ceil),
}
_RADII = {"linear": 1, "cubic": 2}
_MAX_UNROLLED_TAPS = 4


def resize(
    b: Builder,
    x: Value,
    sizes: Mapping[int, Dim],
    mode: str = "nearest",
    coordinates: str = "half_pixel",
    scales: Mapping[int, Number] | None = None,
    rounding: str = "round_prefer_floor",
    cubic_a: float = -0.75,
    exclude_outside: bool = False,
    antialias: bool = False,
    regions: Mapping[int, tuple[Number, Number]] | None = None,
    extrapolation: float = 0.0,
    f32_step: bool = False,
    subpixels: int = 0,
) -> Value:
    """Gives the axes in `sizes` those sizes. The options have the meanings of ONNX's Resize.

    `scales` replaces the ratio of the sizes in the mapping of coordinates. `regions` has the start
    and end of the crop for `tf_crop_and_resize`, as fractions. With `f32_step`, positions are
    multiples of a step in f32, as most frameworks' kernels have them. `subpixels` rounds them to
    that many in a pixel, as kernels do that look their weights up in a table.
    """
    if mode != "nearest" and mode not in _RADII:
        raise unsupported(f"mode {mode!r}")
    y, dtype, rank = Term(b, x), x.type.dtype, x.type.rank
    masks = []
    for key in _cheapest_order(x.type.shape, sizes):
        axis, scale = key % rank, (scales or {}).get(key)
        line = _Line(b, x.type.shape[axis], sizes[key], scale, mode == "nearest", f32_step)
        is_cropped = coordinates == "tf_crop_and_resize"
        if line.is_unchanged and not is_cropped:
            continue
        if is_cropped:
            places = line.cropped_places(*(regions or {}).get(key, (0.0, 1.0)))
            masks.append(along((places >= 0) & (places <= line.size - 1), axis, rank))
        else:
            places = line.places(coordinates)
        if subpixels:
            places = (places * subpixels).apply(ops.Round) / subpixels
        if mode == "nearest":
            y = y.take(line.nearest(places, rounding), axis)
        else:
            taps, weights = line.filter(places, mode, cubic_a, antialias, exclude_outside)
            y = _weighted(y.widened() if dtype.is_float else _floats(y), taps, weights, axis)
    for mask in masks:
        y = y.where(mask, extrapolation)
    is_rounded = y.dtype.is_float and not dtype.is_float
    return (y.apply(ops.Round) if is_rounded else y).to(dtype).value


def _cheapest_order(shape: Shape, sizes: Mapping[int, Dim]) -> list[int]:
    """Gathers along the last axis cost most, so it has its turn while the tensor is smallest."""
    rank = len(shape)
    axes = sorted(sizes, key=lambda axis: normalize_axis(axis, rank))
    shrinking = [axis for axis in axes if dims.provably_le(sizes[axis] + 1, shape[axis])]
    return shrinking + [axis for axis in reversed(axes) if axis not in shrinking]


def _floats(x: Term) -> Term:
    return x if x.dtype.is_float else x.to(DType.F32 if x.dtype.size < 4 else DType.F64)


def cubic_weight(distance: Term, a: float) -> Term:
    """Keys's kernel, for a distance that is not negative."""
    near = (distance * (a + 2) - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return near.where(distance <= 1, far.where(distance < 2, 0))


class _Line:
    """One axis, which goes from `size` to `count` pixels."""

    def __init__(
        self,
        b: Builder,
        size: Dim,
        count: Dim,
        scale: Number | None,
        is_nearest: bool,
        f32_step: bool,
    ) -> None:
        self.b, self.size, self.count, self.f32_step = b, size, count, f32_step
        if scale is not None and not isinstance(scale, int | float):
            scale = constant_scalar(scale) or scale
        self.is_unchanged = size == count and scale in (None, 1)
        # Frameworks apply a given scale in f32, and its rounding decides which pixel is nearest.
        self.dtype = DType.F32 if f32_step or (is_nearest and scale is not None) else DType.F64
        self.pixels = count_to(b, count, self.dtype)
        self.ratio: tuple[Number | Dim, Dim] = (count, size) if scale is None else (scale, 1)
        self.numerator, self.denominator = map(self.number, self.ratio)

    def number(self, value: Number | Dim) -> Term:
        return self.pixels.like(value).to(self.dtype)

    def stretched(self, length: Term, new: Number | Dim, old: Number | Dim) -> Term:
        if not self.f32_step:
            return length * self.number(old) / self.number(new)
        wide = self.pixels.to(DType.F64)
        return length * (wide.like(old) / wide.like(new).to(DType.F64)).to(DType.F32)

    def unscaled(self, length: Term) -> Term:
        return self.stretched(length, *self.ratio)

    def places(self, coordinates: str) -> Term:
        """Where in the input each pixel of the result lies."""
        pixels, count = self.pixels, self.number(self.count)
        match coordinates:
            case "asymmetric":
                return self.unscaled(pixels)
            case "tf_half_pixel_for_nn":
                return self.unscaled(pixels + 0.5)
            case "half_pixel":
                return self.unscaled(pixels + 0.5) - 0.5
            case "half_pixel_from_zero":  # the same for finite pixels, but it reads the second one
                return self.places("half_pixel").maximum(0)
            case "pytorch_half_pixel":
                return self.places("half_pixel").where(count > 1, 0)
            case "half_pixel_symmetric":
                return self.places("half_pixel") + (self.size - self.unscaled(count)) / 2
            case "align_corners":
                return self.stretched(pixels, dims.maximum(self.count - 1, 1), self.size - 1)
        raise unsupported(f"coordinate transformation {coordinates!r}")

    def cropped_places(self, start: Number, end: Number) -> Term:
        first, last = self.number(start), self.number(end)
        spread = first + self.pixels * (last - first) / dims.maximum(self.count - 1, 1)
        return spread.where(self.number(self.count) > 1, (first + last) / 2) * (self.size - 1)

    def nearest(self, places: Term, rounding: str) -> Term:
        """The rounding `simple` goes up when shrinking, and else down."""
        if rounding != "simple":
            return self.clipped(_ROUNDINGS[rounding](places))
        is_shrunk = self.numerator < self.denominator
        return self.clipped(places.apply(ops.Ceil).where(is_shrunk, places.floor()))

    def clipped(self, places: Term) -> Term:
        return places.clip(0, self.size - 1).to(DType.I32)

    def filter(
        self, places: Term, mode: str, cubic_a: float, antialias: bool, exclude_outside: bool
    ) -> tuple[Term, Term]:
        """The pixels that make each pixel of the result, and their weights: both [count, taps]."""
        reach: Dim = _RADII[mode]
        stretch = self.unscaled(self.number(1)).maximum(1) if antialias else self.number(1)
        if antialias:
            (reach,) = sizes_in(self.b, (stretch * reach).apply(ops.Ceil).to(DType.I64).value)
        places = places.unsqueeze(1)
        taps = places.floor() + (count_to(self.b, 2 * reach, self.dtype) + (1 - reach))
        distance = abs(taps - places) / stretch
        weights = cubic_weight(distance, cubic_a) if mode == "cubic" else (1 - distance).maximum(0)
        if exclude_outside:
            weights = weights.where((taps >= 0) & (taps < self.size), 0)
        if exclude_outside or antialias:
            weights /= weights.reduce(ops.ReduceSum, [1], keep=True)
        return self.clipped(taps), weights


def _weighted(x: Term, taps: Term, weights: Term, axis: int) -> Term:
    b, rank, weights = x.b, len(x.shape), weights.to(x.dtype)
    if not dims.provably_le(taps.shape[1], _MAX_UNROLLED_TAPS):
        # With the taps outermost, neighbouring results have neighbouring weights.
        taps, weights = (table.transpose([1, 0]) for table in (taps, weights))
        return (x.take(taps, axis) * along(weights, axis, rank + 1)).reduce(ops.ReduceSum, [axis])
    columns = zip(unstack(b, taps.value, 1), unstack(b, weights.value, 1))
    parts = (x.take(Term(b, tap), axis) * along(Term(b, w), axis, rank) for tap, w in columns)
    return reduce(Term.__add__, parts)


def table_bicubic(
    b: Builder, x: Value, sizes: Mapping[int, Dim], align_corners: bool, half_pixel: bool
) -> Value:
    """The bicubic resize of TensorFlow, which MindSpore shares."""
    coordinates = "align_corners" if align_corners else "half_pixel" if half_pixel else "asymmetric"
    return resize(
        b,
        x,
        sizes,
        "cubic",
        coordinates,
        cubic_a=-0.5 if half_pixel else -0.75,
        exclude_outside=half_pixel,
        f32_step=True,
        subpixels=1024,
    )
