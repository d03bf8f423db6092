"""Convolutions of any rank, and transposed ones, all as `Conv2D`."""

import math
from collections.abc import Sequence
from itertools import groupby, product
from typing import TypeAlias

import numpy as np

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.rules import require, require_rank
from ge_mlir.frontends.layers.tensors import along, depth_to_space, flip, pad
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.layers.windows import Window, tap_places

Taps: TypeAlias = Sequence[range]
"""Some of a filter's places along each spatial axis."""

# A phase with so few filters would leave most lanes of its own convolution idle.
_FEW_FILTERS, _FEW_TAPS = 8, 49


def conv(
    b: Builder,
    x: Value,
    filter: Value,
    bias: Value | None,
    window: Window,
    groups: int = 1,
    offset_x: int | None = None,
) -> Value:
    """`filter` is [out channels, in channels / groups, *kernel]."""
    rank = x.type.rank - 2
    window = window.over(rank)
    require_rank(filter, rank + 2, "the filter")
    if rank > 2:
        return _conv_by_planes(b, x, filter, bias, window, groups, offset_x)
    added = [2] * (2 - rank)
    x, filter = b.unsqueeze(x, added), b.unsqueeze(filter, added)
    attributes = window.attributes(2 - rank)
    y = b(ops.Conv2D, x, filter, bias, groups=groups, offset_x=offset_x, **attributes)
    return b.squeeze(y, added)


def _conv_by_planes(
    b: Builder,
    x: Value,
    filter: Value,
    bias: Value | None,
    window: Window,
    groups: int,
    offset_x: int | None,
) -> Value:
    """The first spatial axis goes: its stops join the batch, and its taps the channels."""
    (batch, channels, size, *plane), rank = x.type.shape, x.type.rank
    filters, depth, taps, *kernel = filter.type.shape
    (slide,) = window[:1].slides([size], [taps])
    padded = Term(b, pad(b, x, {2: (slide.before, slide.after)}, offset_x or 0))
    planes = padded.take(tap_places(b, slide) + slide.before, 2).value
    planes = b.transpose(planes, [0, 2, 1, *range(3, rank + 1)])
    planes = b.reshape(planes, [batch * slide.count, channels * taps, *plane])
    filter = b.reshape(filter, [filters, depth * taps, *kernel])
    y = conv(b, planes, filter, bias, window[1:], groups, offset_x)
    y = b.reshape(y, [batch, slide.count, *y.type.shape[1:]])
    return b.transpose(y, [0, 2, 1, *range(3, rank)])


def conv_transpose(
    b: Builder,
    x: Value,
    filter: Value,
    bias: Value | None,
    window: Window,
    groups: int = 1,
    output_padding: Sequence[Dim] = (),
    output_size: Sequence[Dim] | None = None,
    offset_x: int | None = None,
) -> Value:
    """`filter` is [in channels, out channels / groups, *kernel].

    The SAME modes crop to `output_size`, or else to the size times the stride. With explicit pads,
    `output_size` moves only the end.

    Each phase of the stride is an ordinary convolution, so that no product is spent on the zeros
    between pixels. The phases are computed as channels, and then interleaved.
    """
    wide = x.type.dtype.arithmetic
    if bias is not None and wide is not x.type.dtype:
        # The bias is added by an op of its own, and 16-bit sums must not be rounded before it.
        operands = b.cast(x, wide), b.cast(filter, wide), b.cast(bias, wide)
        y = conv_transpose(b, *operands, window, groups, output_padding, output_size)
        return b.cast(y, x.type.dtype)
    rank, image = x.type.rank - 2, x.type.shape[2:]
    window, strides = window.over(rank), window.over(rank).strides
    require_rank(filter, rank + 2, "the filter")
    require(groups > 0, "groups must be positive")
    if (kernel := dims.static(filter.type.shape[2:])) is None:
        raise unsupported("a kernel whose size varies")
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, window.dilations)]
    taps = [dims.ceildiv(span, stride) for span, stride in zip(spans, strides)]
    used = list(product(*map(_used_taps, spans, strides, window.dilations)))
    # Such a weight must not meet the zeros around the image, which the model never multiplies.
    avoids_padding = _has_non_finite_weights(filter)
    is_uniform = len(set(used)) == 1 and not avoids_padding
    # The channels of one grouped convolution come group by group.
    mode = "CRD" if groups > 1 and is_uniform else "DCR"

    margins = {}
    for axis, (size, stride, span) in enumerate(zip(image, strides, spans)):
        full = (size - 1) * stride + span + (output_padding[axis] if output_padding else 0)
        before: Dim = window.pads[axis][0]
        if window.mode == "CALCULATED":
            wanted = output_size[axis] if output_size else full - sum(window.pads[axis])
        else:
            wanted = output_size[axis] if output_size else size * stride
            before = dims.maximum((full - wanted + (window.mode == "SAME_LOWER")) // 2, 0)
        margins[2 + axis] = (-before, before + wanted - (size + taps[axis] - 1) * stride)

    filter = _phase_filter(b, _dilated(b, filter, window.dilations), taps, strides, groups, mode)
    is_narrow = dims.provably_le(filter.type.shape[0] // len(used), _FEW_FILTERS)
    is_wide_type = wide is x.type.dtype  # or each product would be rounded
    if avoids_padding:
        y = _phases_by_tap(b, b.cast(x, wide), b.cast(filter, wide), used, groups, offset_x)
        y = b.cast(y, x.type.dtype)
    elif is_uniform:
        y = _conv_of_taps(b, x, filter, used[0], groups, offset_x)
    elif groups == 1 and is_narrow and is_wide_type and math.prod(kernel) <= _FEW_TAPS:
        y = _phases_by_tap(b, x, filter, used, groups, offset_x)
    else:
        y = _phases_apart(b, x, filter, used, groups, offset_x)
    y = pad(b, y if len(used) == 1 else depth_to_space(b, y, strides, mode), margins)
    return y if bias is None else b(ops.Add, y, along(Term(b, bias), 1, rank + 2).value)


def _has_non_finite_weights(filter: Value) -> bool:
    """As far as that is known before a run."""
    while isinstance(filter.owner, ops.Cast | ops.Reshape | ops.Transpose):
        filter = filter.owner.x
    weights = constant_array(filter)
    return weights is not None and not np.isfinite(weights).all()


def _used_taps(span: int, stride: int, dilation: int) -> list[range]:
    """For each phase along an axis, the taps of its filter that hold weights of the model's."""
    count, step = dims.ceildiv(span, stride), dilation // math.gcd(stride, dilation)
    used = []
    for phase in range(stride):
        places = [place for place in range(phase, span, stride) if place % dilation == 0]
        flipped = [count - 1 - place // stride for place in places]
        used.append(range(flipped[-1], flipped[0] + 1, step) if places else range(0))
    return used


def _phases_apart(
    b: Builder, x: Value, filter: Value, used: Sequence[Taps], groups: int, offset_x: int | None
) -> Value:
    """A convolution for each run of phases that use the same taps."""
    rows, parts, first = filter.type.shape[0] // len(used), [], 0
    for taps, alike in groupby(used):
        count = len(list(alike))
        for phases in [count] if groups == 1 else [1] * count:
            own = b.slice(filter, 0, first * rows, (first + phases) * rows)
            parts.append(_conv_of_taps(b, x, own, taps, groups, offset_x))
            first += phases
    return b.concat(parts, 1)


def _phases_by_tap(
    b: Builder, x: Value, filter: Value, used: Sequence[Taps], groups: int, offset_x: int | None
) -> Value:
    """One pointwise convolution for all taps, whose channels are then shifted and added."""
    (batch, _, *image), (filters, _, *counts) = x.type.shape, filter.type.shape
    rows, axes = filters // len(used), [0, *range(2, x.type.rank)]
    taps = [(phase, tap) for phase, own in enumerate(used) for tap in product(*own)]
    weights = []
    for phase, tap in taps:
        ends = [(phase + 1) * rows, *(place + 1 for place in tap)]
        weights.append(b(ops.StridedSliceV2, filter, [phase * rows, *tap], ends, axes))
    if groups == 1:
        products = conv(b, x, b.concat(weights, 0), None, Window(), 1, offset_x)
    else:  # a grouped convolution needs its filters group by group, so each tap has its own
        products = b.concat(
            [conv(b, x, own, None, Window(), groups, offset_x) for own in weights], 1
        )
    shifted: list[list[Value]] = [[] for _ in used]
    for number, (phase, tap) in enumerate(taps):
        margins = {2 + axis: (counts[axis] - 1 - place, place) for axis, place in enumerate(tap)}
        own = b.slice(products, 1, number * rows, (number + 1) * rows)
        shifted[phase].append(pad(b, own, margins))
    shape = [batch, rows, *(size + count - 1 for size, count in zip(image, counts))]
    sums = [b(ops.AddN, terms or [b.full(shape, 0, products.type.dtype)]) for terms in shifted]
    return b.concat(sums, 1)


def _conv_of_taps(
    b: Builder, x: Value, filter: Value, used: Taps, groups: int, offset_x: int | None
) -> Value:
    """The full convolution with the `used` taps. The others are zeros, which would spread a NaN."""
    (batch, _, *image), (filters, _, *taps) = x.type.shape, filter.type.shape
    if not all(used):
        sizes = (size + count - 1 for size, count in zip(image, taps))
        return b.full([batch, filters, *sizes], 0, x.type.dtype if offset_x is None else DType.I32)
    pads = []
    for axis, (own, count) in enumerate(zip(used, taps), 2):
        filter = b.slice(filter, axis, own.start, own.stop, own.step)
        pads.append((dims.evaluate(count, {}) - 1 - own[0], own[-1]))
    window = Window(dilations=[own.step for own in used], pads=pads)
    return conv(b, x, filter, None, window, groups, offset_x)


def _dilated(b: Builder, filter: Value, dilations: Sequence[int]) -> Value:
    for axis, dilation in enumerate(dilations, 2):
        if dilation > 1:
            shape = list(filter.type.shape)
            shape[axis] *= dilation
            spaced = pad(b, b.unsqueeze(filter, [axis + 1]), {axis + 1: (0, dilation - 1)})
            filter = b.slice(b.reshape(spaced, shape), axis, 0, 1 - dilation)
    return filter


def _phase_filter(
    b: Builder, filter: Value, taps: Sequence[int], strides: Sequence[int], groups: int, mode: str
) -> Value:
    """A filter for each phase and output channel, in the order that `depth_to_space` takes."""
    channels, filters, *spans = filter.type.shape
    sides = list(zip(taps, strides))
    ends = {
        2 + axis: (0, count * stride - spans[axis]) for axis, (count, stride) in enumerate(sides)
    }
    shape = [groups, channels // groups, filters, *(size for side in sides for size in side)]
    tap_axes, phase_axes = range(3, len(shape), 2), range(4, len(shape), 2)
    filter = flip(b, b.reshape(pad(b, filter, ends), shape), tap_axes)
    outputs = [*phase_axes, 0, 2] if mode == "DCR" else [0, 2, *phase_axes]
    filter = b.transpose(filter, [*outputs, 1, *tap_axes])
    return b.reshape(filter, [groups * filters * dims.product(strides), channels // groups, *taps])
