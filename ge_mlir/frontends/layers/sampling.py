"""Reading an image at places that come from data."""

from collections.abc import Sequence
from functools import reduce
from itertools import product

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require, require_rank, require_shape
from ge_mlir.frontends.layers.resize import cubic_weight
from ge_mlir.frontends.layers.tensors import along, sizes_in, stack, unstack
from ge_mlir.frontends.layers.terms import Term, count_to

_TAP_OFFSETS = {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}
_FEW_CHANNELS = 7  # which would leave most of a vector idle
_COPIES_PER_GATHER = 4  # so many elements are transposed in the time that one is gathered


def grid_sample(
    b: Builder,
    x: Value,
    grid: Value,
    mode: str = "linear",
    padding: str = "zeros",
    align_corners: bool = False,
) -> Value:
    """`grid` is [N, *result, axes], last axis first, and runs from -1 to 1 across the image."""
    batch, _, *image = x.type.shape
    result = require_rank(grid, x.type.rank, "the grid")[1:-1]
    require_shape(grid, (batch, *result, len(image)), "the grid")
    places = []
    for size, coordinate in zip(image, unstack(b, grid, -1)[::-1]):
        place = Term(b, coordinate).widened() + 1
        places.append(place / 2 * (size - 1) if align_corners else (place * size - 1) / 2)
    return sample(b, x, places, mode, padding, align_corners)


def sample(
    b: Builder,
    x: Value,
    places: Sequence[Term],
    mode: str = "linear",
    padding: str = "zeros",
    align_corners: bool = False,
) -> Value:
    """`places` has a tensor [N, *result] for each spatial axis, in pixels."""
    if mode not in _TAP_OFFSETS or padding not in ("zeros", "border", "reflection"):
        raise unsupported(f"mode {mode!r} with padding {padding!r}")
    (batch, channels, *image), result = x.type.shape, places[0].shape[1:]
    taps = [
        _taps(place.reshape([batch, 1, dims.product(result)]), size, mode, padding, align_corners)
        for place, size in zip(places, image)
    ]
    pixels = Term(b, x).reshape([batch, channels, dims.product(image)])
    strides, corners = dims.contiguous_strides(image), []
    for corner in product(*taps):
        flat = reduce(Term.__add__, (tap * stride for (tap, _), stride in zip(corner, strides)))
        corners.append((flat, reduce(Term.__mul__, (weight for _, weight in corner))))
    reads = len(corners) * dims.product(result)
    is_sparse = dims.provably_le(reads * _COPIES_PER_GATHER, dims.product(image))
    is_deep = not dims.provably_le(channels, _FEW_CHANNELS)
    blend = _blend_pixels if is_deep and not is_sparse else _blend_planes
    return blend(pixels, corners).to(x.type.dtype).reshape([batch, channels, *result]).value


def _share(picked: Term, weight: Term) -> Term:
    """A pixel without weight may be one that stands in for padding, and may be infinite."""
    return (picked.to(weight.dtype) * weight).where(weight.apply(ops.NotEqual, 0), 0)


def _blend_planes(pixels: Term, corners: Sequence[tuple[Term, Term]]) -> Term:
    """`pixels` is [N, C, places]. Each corner has places and weights, both [N, 1, results]."""
    shares = []
    for places, weight in corners:
        indices = pixels.b(ops.BroadcastTo, places.value, [1, pixels.shape[1], 1])
        shares.append(_share(pixels.apply(ops.GatherElements, indices, dim=2), weight))
    return reduce(Term.__add__, shares)


def _blend_pixels(pixels: Term, corners: Sequence[tuple[Term, Term]]) -> Term:
    """The same with the channels last, so that a pixel is read as a whole vector."""
    batch, channels, size = pixels.shape
    rows = pixels.transpose([0, 2, 1]).reshape([batch * size, channels])
    first_rows = (count_to(pixels.b, batch) * size).unsqueeze(1)
    shares = []
    for places, weight in corners:
        shape = [batch, places.shape[2]]
        picked = rows.take(places.reshape(shape) + first_rows, 0)
        shares.append(_share(picked, weight.reshape([*shape, 1])))
    return reduce(Term.__add__, shares).transpose([0, 2, 1])


def folded(place: Term, size: Dim, padding: str, align_corners: bool = False) -> Term:
    """The place inside an axis that stands for one in its padding."""
    if padding == "reflection":
        edge, span = (0.0, dims.maximum(size - 1, 1)) if align_corners else (-0.5, size)
        place = span - abs((place - edge) % (2 * span) - span) + edge
    return place.clip(0, size - 1)


def _taps(
    place: Term, size: Dim, mode: str, padding: str, align_corners: bool
) -> list[tuple[Term, Term]]:
    """The pixels along one axis that contribute to `place`, each with its weight."""
    if padding != "zeros" and mode != "cubic":
        place = folded(place, size, padding, align_corners)
    first, taps = place.apply(ops.Round if mode == "nearest" else ops.Floor), []
    for offset in _TAP_OFFSETS[mode]:
        tap = first + offset
        if mode == "nearest":
            weight = place.like(1)
        else:
            distance = abs(tap - place)
            weight = cubic_weight(distance, -0.75) if mode == "cubic" else 1 - distance
        if padding == "zeros":
            weight = weight.where((tap >= 0) & (tap < size), 0)
        taps.append((folded(tap, size, padding, align_corners).to(DType.I64), weight))
    return taps


def affine_grid(b: Builder, theta: Value, size: Sequence[Dim], align_corners: bool) -> Value:
    """The grid that applies the matrices `theta` to images of the shape `size`."""
    batch, _, *image = size
    dtype, rank = theta.type.dtype.arithmetic, len(image)
    columns = [b.full(image, 1, dtype)]
    for axis, length in enumerate(image):
        centred = count_to(b, length, dtype) * 2 - (length - 1)
        line = centred / (dims.maximum(length - 1, 1) if align_corners else length)
        columns.insert(0, b(ops.BroadcastTo, along(line, axis, rank).value, image))
    points = b.reshape(stack(b, columns, -1), [dims.product(image), rank + 1])
    grid = b(ops.BatchMatMulV2, points, b.cast(theta, dtype), adj_x2=True)
    return b.reshape(b.cast(grid, theta.type.dtype), [batch, *image, rank])


def crop_and_resize(
    b: Builder,
    images: Value,
    boxes: Value,
    owners: Value,
    crop: Sequence[int],
    is_nearest: bool,
    fill: float,
) -> Value:
    """TensorFlow's, in NHWC. A box is y1, x1, y2, x2 from 0 to 1, in the image that owns it."""
    require(len(crop) == 2, "the crop's size needs a height and a width")
    count, height, width, channels = require_rank(images, 4, "the images")
    pixels = Term(b, images).to(DType.F32).reshape([count * height * width, channels])
    corners = [Term(b, corner).unsqueeze(1) for corner in unstack(b, boxes, 1)]
    inside, sides = Term(b, b.constant(True)), []
    for axis, (size, samples) in enumerate(zip((height, width), crop)):
        start, end = corners[axis] * (size - 1), corners[axis + 2] * (size - 1)
        if samples == 1:
            places = (start + end) * 0.5
        else:
            places = start + count_to(b, samples, DType.F32) * ((end - start) / (samples - 1))
        places = places.unsqueeze(2 - axis)
        inside &= (places >= 0) & (places <= size - 1)
        if is_nearest:
            taps = [((places + 0.5).floor(), places.like(1))]
        else:
            low = places.floor()
            taps = [(low, 1 - (places - low)), (places.apply(ops.Ceil), places - low)]
        sides.append([(place.clip(0, size - 1).to(DType.I64), share) for place, share in taps])
    first_rows, total = Term(b, owners).to(DType.I64).unsqueeze(1, 2) * height, pixels.like(0)
    for row, row_share in sides[0]:
        for column, column_share in sides[1]:
            picked = pixels.take((first_rows + row) * width + column, 0)
            total += picked * (row_share * column_share).unsqueeze(-1)
    return total.where(inside.unsqueeze(3), fill).value


def roi_align(
    b: Builder,
    x: Value,
    rois: Value,
    batch_indices: Value,
    size: Sequence[int],
    scale: float,
    sampling_ratio: int,
    aligned: bool,
    mode: str = "avg",
) -> Value:
    """Pools bilinear samples in a grid of `size` cells over each box, given as x1, y1, x2, y2.

    A cell has `sampling_ratio` samples each way or, if that is 0, one for each pixel.
    """
    batch, channels, height, width = require_rank(x, 4, "the image")
    require_shape(rois, (batch_indices.type.size, 4), "the boxes")
    require(sampling_ratio >= 0 and min(size) > 0, "the size and the ratio must be positive")
    corners = Term(b, rois).widened() * scale - (0.5 if aligned else 0.0)
    left, top, right, bottom = (Term(b, value) for value in unstack(b, corners.value, 1))
    rows, row_weights, down = _samples(top, bottom, height, size[0], sampling_ratio, aligned)
    columns, weights, across = _samples(left, right, width, size[1], sampling_ratio, aligned)
    # These are [boxes, cells down, samples down, cells across, samples across].
    first = along(Term(b, batch_indices).to(DType.I64), 0, 5) * height
    flat = (first + rows.unsqueeze(3, 4)) * width + columns.unsqueeze(1, 2)
    weights = row_weights.unsqueeze(3, 4) * weights.unsqueeze(1, 2)
    pixels = b.reshape(b.transpose(x, [0, 2, 3, 1]), [batch * height * width, channels])
    parts = Term(b, pixels).take(flat, 0).widened() * weights.unsqueeze(5)
    if mode == "max":
        y = parts.reduce(ops.ReduceMax, [2, 4])
    else:
        y = parts.reduce(ops.ReduceSum, [2, 4]) / along(down * across, 0, 4)
    return b.transpose(y.to(x.type.dtype).value, [0, 3, 1, 2])


def _samples(
    start: Term, end: Term, size: Dim, cells: int, ratio: int, aligned: bool
) -> tuple[Term, Term, Term]:
    """Pixels and weights along one axis, [boxes, cells, 2 * samples], and each box's samples.

    Every box gets as many samples as the largest needs. The spare ones repeat its last sample's
    pixels, with weight 0.
    """
    b, boxes = start.b, start.shape[0]
    cell = (end - start if aligned else (end - start).maximum(1)) / cells
    counts = Term(b, b.full([boxes], ratio, cell.dtype)) if ratio else cell.apply(ops.Ceil)
    counts = counts.maximum(1)
    most: Dim = ratio
    if not ratio:
        (most,) = sizes_in(b, counts.reduce(ops.ReduceMax, [0]).maximum(1).to(DType.I64).value)
    start, cell, count = (along(term, 0, 4) for term in (start, cell, counts))
    sample = count_to(b, most, cell.dtype).unsqueeze(1)
    places = (
        start + cell * along(count_to(b, cells, cell.dtype), 1, 4) + (sample + 0.5) * cell / count
    )
    is_real = (sample < count) & (places >= -1) & (places <= size)
    places = places.clip(0, size - 1)
    taps = places.floor() + count_to(b, 2, cell.dtype)
    weights = (1 - abs(taps - places)).where(is_real, 0)
    shape = [boxes, cells, 2 * most]
    return taps.minimum(size - 1).to(DType.I64).reshape(shape), weights.reshape(shape), counts
