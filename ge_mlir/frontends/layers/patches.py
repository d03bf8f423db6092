"""Taking images apart into patches or blocks, and putting them together again."""

from collections.abc import Sequence
from functools import reduce

from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.ops.windows import Slide
from ge_mlir.frontends.layers import convolution, sampling
from ge_mlir.frontends.layers.layouts import pairs
from ge_mlir.frontends.layers.tensors import along, pad, unstack
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.layers.windows import Window, tap_places

_MAX_SHIFTS = 16  # along one axis; more would not fuse into one kernel


def windows(b: Builder, x: Value, slides: Sequence[Slide], first: int, fill: float = 0) -> Value:
    """Each axis from `first` on that has a slide becomes two: its stops and its taps."""
    for axis, slide in reversed(list(enumerate(slides, first))):
        padded = Term(b, pad(b, x, {axis: (slide.before, slide.after)}, fill))
        x = padded.take(tap_places(b, slide) + slide.before, axis).value
    return x


def unfold(b: Builder, x: Value, kernel: Sequence[int], window: Window) -> Value:
    """Gives [N, C, taps, stops]."""
    slides, end = window.slides(x.type.shape[2:], kernel), 2 * x.type.rank - 2
    y = b.transpose(windows(b, x, slides, 2), [0, 1, *range(3, end, 2), *range(2, end, 2)])
    stops = dims.product(slide.count for slide in slides)
    return b.reshape(y, [*x.type.shape[:2], dims.product(kernel), stops])


def fold(
    b: Builder, x: Value, image: Sequence[Dim], kernel: Sequence[Dim], window: Window
) -> Value:
    """Sums patches into an image. `x` is [N, C, taps, stops], or has C and the taps merged."""
    slides = window.slides(image, kernel)
    batch, channels = x.type.shape[0], dims.product(x.type.shape[1:-1]) // dims.product(kernel)
    stops = dims.product(slide.count for slide in slides)
    patches = Term(b, x).reshape([batch * channels, dims.product(kernel), stops])
    summed = _overlaid if all(map(_has_few_shifts, slides)) else _scattered
    return summed(patches, slides).reshape([batch, channels, *image]).value


def _has_few_shifts(slide: Slide) -> bool:
    is_regular = isinstance(slide.taps, int) and 1 in (slide.stride, slide.dilation)
    return is_regular and dims.provably_le(slide.taps, slide.stride * _MAX_SHIFTS)


def _overlaid(patches: Term, slides: Sequence[Slide]) -> Term:
    """As sums of shifted copies, an axis at a time."""
    b, planes, dtype = patches.b, patches.shape[0], patches.dtype
    lengths: list[Dim] = []
    for axis, slide in enumerate(slides):
        taps_left = dims.product(later.taps for later in slides[axis + 1 :])
        stops_left = dims.product(later.count for later in slides[axis + 1 :])
        shape = [planes, slide.taps, taps_left * dims.product(lengths), slide.count, stops_left]
        patches = _overlaid_along(patches.reshape(shape), slide)
        lengths.append(patches.shape[2])
    margins = {
        axis: (-slide.before, slide.before + slide.size - length)
        for axis, (slide, length) in enumerate(zip(slides, lengths), 1)
    }
    return patches.like(pad(b, patches.to(dtype).reshape([planes, *lengths]).value, margins))


def _overlaid_along(x: Term, slide: Slide) -> Term:
    """From [planes, taps, outer, stops, inner] to [planes, outer, pixels, inner]. Taps that are a
    stride apart fall on the same pixels, a stop apart."""
    (planes, taps, outer, stops, inner), stride = x.shape, slide.stride
    count = dims.evaluate(dims.ceildiv(taps, stride), {})
    reach = (count - 1) * slide.dilation
    copies = []
    for number in range(count):
        own_taps = -number * stride, (number + 1) * stride - taps
        shift = number * slide.dilation
        copies.append(x.like(pad(x.b, x.value, {1: own_taps, 3: (shift, reach - shift)})).widened())
    phases = reduce(Term.__add__, copies).transpose([0, 2, 3, 1, 4])
    return phases.reshape([planes, outer, (stops + reach) * stride, inner])


def _scattered(patches: Term, slides: Sequence[Slide]) -> Term:
    b, rank, size = patches.b, len(slides), dims.product(slide.size for slide in slides)
    flat, inside = Term(b, b.constant(0)), Term(b, b.constant(True))
    for axis, slide in enumerate(slides):
        places = along(tap_places(b, slide), 2 * axis, 2 * rank)
        flat, inside = flat * slide.size + places, inside & (places >= 0) & (places < slide.size)
    # What falls on padding goes to one more pixel, which is then dropped.
    order = [*range(1, 2 * rank, 2), *range(0, 2 * rank, 2)]
    planes, count = patches.shape[0], dims.product(patches.shape[1:])
    places = flat.where(inside, size).transpose(order).reshape([count])
    targets = b(ops.BroadcastTo, places.value, [planes, count])
    updates = patches.reshape([planes, count]).widened()
    zeros = updates.like(b.full([planes, size + 1], 0, updates.dtype))
    y = zeros.apply(ops.ScatterElements, targets, updates, axis=1, reduction="add")
    return y.like(b.slice(y.value, 1, 0, size)).to(patches.dtype)


def deformable_conv(
    b: Builder,
    x: Value,
    filter: Value,
    offsets: Value,
    mask: Value | None,
    window: Window,
    groups: int,
    parts: int,
    bias: Value | None = None,
) -> Value:
    """Each of `parts` groups of channels has its own offsets and mask for each tap and stop."""
    (batch, channels, *image), (filters, depth, *kernel) = x.type.shape, filter.type.shape
    slides, rank = window.slides(image, kernel), len(image)
    result, taps = [slide.count for slide in slides], dims.product(kernel)
    shifts = b.reshape(offsets, [batch * parts, *kernel, rank, *result])
    places = []
    for axis, (slide, shift) in enumerate(zip(slides, unstack(b, shifts, 1 + rank))):
        shape: list[Dim] = [1] * (2 * rank)
        shape[axis], shape[rank + axis] = slide.taps, slide.count
        regular = b.reshape(b.transpose(tap_places(b, slide).value, [1, 0]), shape)
        moved = Term(b, shift).widened()
        places.append(moved + b.cast(regular, moved.dtype))
    pixels = sampling.sample(b, b.reshape(x, [batch * parts, channels // parts, *image]), places)
    if mask is not None:
        pixels = b(ops.Mul, pixels, b.reshape(mask, [batch * parts, 1, *kernel, *result]))
    columns = b.reshape(pixels, [batch, channels * taps, dims.product(result)])
    filter = b.reshape(filter, [filters, depth * taps, 1])
    y = convolution.conv(b, columns, filter, bias, Window(), groups)
    return b.reshape(y, [batch, filters, *result])


def space_to_batch(b: Builder, x: Value, sides: Sequence[int], margins: Sequence[Dim]) -> Value:
    """The blocks span the axes after the first. `margins` go before and after each in turn."""
    x = pad(b, x, dict(enumerate(pairs(margins), 1)))
    (batch, *shape), end = x.type.shape, 1 + 2 * len(sides)
    counts, rest = [size // side for size, side in zip(shape, sides)], shape[len(sides) :]
    x = b.reshape(x, [batch, *(size for pair in zip(counts, sides) for size in pair), *rest])
    x = b.transpose(x, [*range(2, end, 2), 0, *range(1, end, 2), *range(end, x.type.rank)])
    return b.reshape(x, [batch * dims.product(sides), *counts, *rest])


def batch_to_space(b: Builder, x: Value, sides: Sequence[int], crops: Sequence[Dim]) -> Value:
    blocks, *shape = x.type.shape
    batch, count = blocks // dims.product(sides), len(sides)
    x = b.reshape(x, [*sides, batch, *shape])
    merged = (axis for place in range(count) for axis in (count + 1 + place, place))
    x = b.transpose(x, [count, *merged, *range(2 * count + 1, x.type.rank)])
    x = b.reshape(x, [batch, *(size * side for size, side in zip(shape, sides)), *shape[count:]])
    return pad(b, x, dict(enumerate(pairs([-size for size in crops]), 1)))
