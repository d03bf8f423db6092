"""Convolutions, pools and resampling."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.frontends.layers import convolution, pooling, resize, sampling
from ge_mlir.frontends.layers.sampling_gradients import grid_sample_backward
from ge_mlir.frontends.layers.terms import Term, count_to
from ge_mlir.frontends.layers.windows import Window
from ge_mlir.frontends.pytorch.table import AtenBuilder, converts


def _each(entries: Sequence[Dim], spatial: int) -> tuple[int, ...]:
    """One entry stands for all axes."""
    if (integers := dims.static(entries)) is None:
        raise unsupported("a window that varies")
    return integers * spatial if len(integers) == 1 else integers


def _window(
    spatial: int, stride: Sequence[Dim], padding: Sequence[Dim], dilation: Sequence[Dim] = (1,)
) -> Window:
    pads = [(pad, pad) for pad in _each(padding, spatial)]
    return Window(_each(stride, spatial), _each(dilation, spatial), pads)


@converts("convolution")
def conv(b: AtenBuilder, x: Value, weight: Value, bias: Value | None, *geometry: Any) -> Value:
    *steps, transposed, extra, groups = geometry
    spatial = x.type.rank - 2
    window = _window(spatial, *steps)
    if transposed:
        return convolution.conv_transpose(b, x, weight, bias, window, groups, _each(extra, spatial))
    return convolution.conv(b, x, weight, bias, window, groups)


def _filter_gradient(
    b: AtenBuilder, image: Value, grad: Value, shape: Sequence[Dim], window: Window, groups: int
) -> Value:
    """A convolution too: over the batch, with `grad` as the filter, and the steps swapped."""
    batch, channels, *pixels = image.type.shape
    swapped = [1, 0, *range(2, image.type.rank)]
    grouped = b.reshape(image, [batch, groups, channels // groups, *pixels])
    grouped = b.transpose(grouped, [2, 1, 0, *range(3, grouped.type.rank)])
    image = b.reshape(grouped, [channels // groups, groups * batch, *pixels])
    steps = Window(window.dilations, window.strides, window.pads)
    taps = convolution.conv(b, image, b.transpose(grad, swapped), None, steps, groups)
    for axis in range(2, len(shape)):
        taps = taps if taps.type.shape[axis] == shape[axis] else b.slice(taps, axis, 0, shape[axis])
    return b.transpose(taps, swapped)


@converts("convolution_backward")
def conv_backward(
    b: AtenBuilder, grad: Value, x: Value, weight: Value, bias_sizes: Any, *geometry: Any
) -> list[Value | None]:
    *steps, transposed, _, groups, wanted = geometry
    window, shape = _window(x.type.rank - 2, *steps), weight.type.shape
    results: list[Value | None] = [None] * 3
    if wanted[0] and transposed:
        spread = convolution.conv(b, grad, weight, None, window, groups)
        for axis, size in enumerate(x.type.shape):
            spread = spread if spread.type.shape[axis] == size else b.slice(spread, axis, 0, size)
        results[0] = spread
    elif wanted[0]:
        # Rows that the stride stepped over at the end get a gradient too.
        unreached = [
            size + 2 * pad - (taps - 1) * dilation - 1 - (count - 1) * stride
            for size, count, taps, stride, dilation, (pad, _) in zip(
                *(value.type.shape[2:] for value in (x, grad, weight)),
                *(window.strides, window.dilations, window.pads),
            )
        ]
        results[0] = convolution.conv_transpose(b, grad, weight, None, window, groups, unreached)
    if wanted[1]:
        image, slope = (grad, x) if transposed else (x, grad)
        results[1] = _filter_gradient(b, image, slope, shape, window, groups)
    if wanted[2]:
        results[2] = b(ops.ReduceSum, grad, [0, *range(2, grad.type.rank)])
    return results


def _batched(b: AtenBuilder, x: Value, spatial: int) -> Value:
    """The importer takes the added axis off the result."""
    return x if x.type.rank == spatial + 2 else b.unsqueeze(x, [0])


def _max_pool(
    spatial: int, b: AtenBuilder, x: Value, kernel: Sequence[Dim], stride: Sequence[Dim], *rest: Any
) -> list[Value]:
    padding, dilation, ceil = rest
    window = _window(spatial, stride or kernel, padding, dilation)
    args = (b, _batched(b, x, spatial), _each(kernel, spatial), window, ceil)
    if not b.wants(1):
        return [pooling.max_pool(*args)]
    return [pooling.max_pool(*args), pooling.max_pool_indices(*args, last_nan=True)]


def _avg_pool(
    spatial: int, b: AtenBuilder, x: Value, kernel: Sequence[Dim], stride: Sequence[Dim], *rest: Any
) -> Value:
    if not b.dtype.is_float:
        raise unsupported("integers")
    padding, ceil, count_padding, divisor = rest
    x, taps = _batched(b, x, spatial), _each(kernel, spatial)
    window = _window(spatial, stride or kernel, padding)
    if divisor is None:
        return pooling.avg_pool(b, x, taps, window, ceil, count_padding)
    # With padding for every window, each mean is a sum over the same number of taps.
    pads = [(pad, pad + ceil * (step - 1)) for (pad, _), step in zip(window.pads, window.strides)]
    means = pooling.avg_pool(b, x, taps, Window(window.strides, (), pads), False, True)
    for axis in range(-spatial, 0):
        means = b.slice(means, axis, 0, b.shape[axis])
    return b(ops.Mul, means, b(ops.RealDiv, b.tensor(dims.product(taps)), divisor))


def _adaptive_avg_pool(spatial: int, b: AtenBuilder, x: Value, sizes: Any) -> Value:
    return pooling.adaptive_avg_pool(b, _batched(b, x, spatial), b.shape[-spatial:])


def _adaptive_max_pool(spatial: int, b: AtenBuilder, x: Value, sizes: Any) -> list[Value]:
    x, counts = _batched(b, x, spatial), b.shape[-spatial:]
    peaks = pooling.adaptive_max_pool(b, x, counts)
    if not b.wants(1):
        return [peaks]
    return [peaks, pooling.adaptive_max_pool_indices(b, x, counts, last_nan=True)]


for _n in (2, 3):
    converts(f"max_pool{_n}d_with_indices")(partial(_max_pool, _n))
    converts(f"avg_pool{_n}d")(partial(_avg_pool, _n))
    converts(f"_adaptive_avg_pool{_n}d")(partial(_adaptive_avg_pool, _n))
    converts(f"adaptive_max_pool{_n}d")(partial(_adaptive_max_pool, _n))


@converts("upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec")
def nearest(b: AtenBuilder, x: Value, sizes: Any, factors: Sequence[float] | None) -> Value:
    """PyTorch multiplies by a step in f32, whose rounding decides between two pixels."""
    y = Term(b, x)
    # Its kernel for small images ignores a factor that keeps or doubles the size.
    is_small = x.type.rank == 4 and dims.provably_le(dims.total(b.shape[2:]), 128)
    for axis in range(x.type.rank - 1, 1, -1):
        size, count = x.type.shape[axis], b.shape[axis]
        factor = factors[axis - 2] if factors else 1
        if factor != 1 and not (is_small and count in (size, 2 * size)):
            step = Term(b, b.constant(1 / factor, DType.F32))
        elif count == size:
            continue
        else:
            step = Term(b, b.tensor(size, DType.F32)) / count
        y = y.take((count_to(b, count, DType.F32) * step).to(DType.I32).minimum(size - 1), axis)
    return y.value


def _interpolated(
    how: dict[str, Any], b: AtenBuilder, x: Value, sizes: Any, align_corners: bool, factors: Any
) -> Value:
    if not b.dtype.is_float:
        raise unsupported("integers")
    counts = dict(enumerate(b.shape[2:], 2))
    scales = {axis: by for axis, by in enumerate(factors or (), 2) if by and not align_corners}
    coordinates = "half_pixel_from_zero" if how == {"mode": "linear"} else "half_pixel"
    if how != {"mode": "cubic"}:  # the others copy along an axis that keeps its size
        scales = {axis: by for axis, by in scales.items() if counts[axis] != x.type.shape[axis]}
    if align_corners and "antialias" in how:  # which takes the corners' step, but not their offset
        scales = {axis: _corner_scale(x.type.shape[axis], count) for axis, count in counts.items()}
    elif align_corners:
        coordinates = "align_corners"
    return resize.resize(b, x, counts, coordinates=coordinates, scales=scales, **how)


def _corner_scale(size: Dim, count: Dim) -> float:
    if size == count:
        return 1
    if not (isinstance(size, int) and isinstance(count, int) and min(size, count) > 1):
        raise unsupported("antialiasing with align_corners, for a size that is symbolic or 1")
    return (count - 1) / (size - 1)


def _interpolated_by_axis(
    how: dict[str, Any], b: AtenBuilder, x: Value, sizes: Any, align_corners: bool, *factors: Any
) -> Value:
    return _interpolated(how, b, x, sizes, align_corners, factors)


_ANTIALIASED = {"antialias": True, "exclude_outside": True}
_INTERPOLATIONS: dict[str, dict[str, Any]] = {
    "upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec": {"mode": "linear"},
    "upsample_bicubic2d.vec": {"mode": "cubic"},
    "_upsample_bilinear2d_aa.vec": {"mode": "linear", **_ANTIALIASED},
    "_upsample_bicubic2d_aa.vec": {"mode": "cubic", "cubic_a": -0.5, **_ANTIALIASED},
}
for _names, _how in _INTERPOLATIONS.items():
    converts(_names)(partial(_interpolated, _how))
    if "antialias" in _how:  # PyTorch decomposes the others' default overloads
        converts(_names.removesuffix(".vec"))(partial(_interpolated_by_axis, _how))


_MODES = ("linear", "nearest", "cubic")
_PADDINGS = ("zeros", "border", "reflection")


@converts("grid_sampler_2d grid_sampler_3d")
def grid_sample(
    b: AtenBuilder, x: Value, grid: Value, mode: int, padding: int, align_corners: bool
) -> Value:
    return sampling.grid_sample(b, x, grid, _MODES[mode], _PADDINGS[padding], align_corners)


@converts("grid_sampler_2d_backward grid_sampler_3d_backward")
def grid_sample_gradients(
    b: AtenBuilder, grad: Value, x: Value, grid: Value, mode: int, padding: int, *flags: Any
) -> list[Value]:
    align_corners, _ = flags
    return grid_sample_backward(b, grad, x, grid, _MODES[mode], _PADDINGS[padding], align_corners)
