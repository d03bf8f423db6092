"""Convolutions, pools, and ops that resample an image."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.rules import normalize_axes, require, require_rank, require_shape
from ge_mlir.frontends.layers import assertions, convolution, patches, pooling, sampling, tensors
from ge_mlir.frontends.layers.layouts import scaled_size_in_f32
from ge_mlir.frontends.layers.resize import resize
from ge_mlir.frontends.layers.terms import Term, count_to
from ge_mlir.frontends.layers.windows import Window
from ge_mlir.frontends.onnx.converters.quantized_amct import offset_of
from ge_mlir.frontends.onnx.converters.reductions import lp_norm
from ge_mlir.frontends.onnx.node import Node, converts

_PADDING_MODES = {"SAME_UPPER": "SAME", "SAME_LOWER": "SAME_LOWER"}


def window_of(node: Node) -> Window:
    mode = node.get("auto_pad", "") or "NOTSET"
    pads = node.get("pads", []) if mode == "NOTSET" else []
    margins = list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))
    padding = "CALCULATED" if mode in ("NOTSET", "VALID") else _PADDING_MODES[mode]
    return Window(node.get("strides", ()), node.get("dilations", ()), margins, padding)


@converts("Conv")
def conv(node: Node, b: Builder) -> Value:
    window, groups = window_of(node), node.get("group", 1)
    return convolution.conv(b, node[0], node[1], node.optional(2), window, groups, offset_of(node))


@converts("ConvTranspose")
def conv_transpose(node: Node, b: Builder) -> Value:
    window, size = window_of(node), node.get("output_shape", [])[2 - node[0].type.rank :]
    if size and window.mode == "CALCULATED":
        window = Window(window.strides, window.dilations, mode="SAME_LOWER")
    extra, groups = node.get("output_padding", ()), node.get("group", 1)
    operands = node[0], node[1], node.optional(2)
    return convolution.conv_transpose(b, *operands, window, groups, extra, size, offset_of(node))


@converts("DeformConv")
def deform_conv(node: Node, b: Builder) -> Value:
    x, filter, offsets, bias, mask = node[0], node[1], node[2], node.optional(3), node.optional(4)
    counts = node.get("group", 1), node.get("offset_group", 1)
    return patches.deformable_conv(b, x, filter, offsets, mask, window_of(node), *counts, bias)


@converts("AveragePool")
def average_pool(node: Node, b: Builder) -> Value:
    flags = node.get("ceil_mode", 0), node.get("count_include_pad", 0)
    return pooling.avg_pool(b, node[0], node.get("kernel_shape"), window_of(node), *flags)


@converts("MaxPool")
def max_pool(node: Node, b: Builder) -> list[Value]:
    x, (batch, channels, *image) = node[0], node[0].type.shape
    arguments = node.get("kernel_shape"), window_of(node), node.get("ceil_mode", 0)
    y = pooling.max_pool(b, x, *arguments)
    if node.output_count == 1:
        return [y]
    places = Term(b, pooling.max_pool_indices(b, x, *arguments))
    if node.get("storage_order", 0):
        steps = zip(
            dims.contiguous_strides(image), image, dims.contiguous_strides(image[::-1])[::-1]
        )
        places = reduce(Term.__add__, (places / old % size * new for old, size, new in steps))
    planes = count_to(b, batch * channels).reshape([batch, channels, *[1] * len(image)])
    return [y, (planes * dims.product(image) + places).value]


@converts("LpPool")
def lp_pool(node: Node, b: Builder) -> Value:
    arguments = node.get("kernel_shape"), window_of(node), node.get("ceil_mode", 0)

    def total(powers: Term) -> Term:
        return Term(b, pooling.sum_pool(b, powers.value, *arguments))

    return lp_norm(b, node[0], node.get("p", 2), total)


@converts("MaxUnpool")
def max_unpool(node: Node, b: Builder) -> Value:
    x, window = node[0], window_of(node).over(node[0].type.rank - 2)
    sides = zip(
        x.type.shape[2:], window.strides, node.get("kernel_shape"), window.pads, strict=True
    )
    shape = (*x.type.shape[:2], *((n - 1) * s + k - sum(p) for n, s, k, p in sides))
    wanted = shape if node.optional(2) is None else tensors.sizes_in(b, node[2])
    places, values = (b.reshape(value, [x.type.size]) for value in (node[1], x))
    is_valid = b(ops.GreaterEqual, places, 0)  # the scatter would count others from the end
    assertions.assert_all(b, is_valid, "an index is negative")
    y = b(ops.ScatterElements, b.full([dims.product(wanted)], 0, x.type.dtype), places, values)
    return b.reshape(y, wanted)


@converts("Col2Im")
def columns_to_image(node: Node, b: Builder) -> Value:
    require_rank(node[0], 3, "the input")
    image, kernel = tensors.sizes_in(b, node[1]), tensors.sizes_in(b, node[2])
    return patches.fold(b, node[0], image, kernel, window_of(node))


@converts("DepthToSpace", "SpaceToDepth")
def depth_and_space(node: Node, b: Builder) -> Value:
    move = tensors.depth_to_space if node.op_type == "DepthToSpace" else tensors.space_to_depth
    return move(b, node[0], node.get("blocksize"), node.get("mode", "DCR"))


@converts("GridSample")
def grid_sample(node: Node, b: Builder) -> Value:
    mode, padding = node.get("mode", "linear").removeprefix("bi"), node.get("padding_mode", "zeros")
    return sampling.grid_sample(b, node[0], node[1], mode, padding, node.get("align_corners", 0))


@converts("AffineGrid")
def affine_grid(node: Node, b: Builder) -> Value:
    size = tensors.sizes_in(b, node[1])
    return sampling.affine_grid(b, node[0], size, node.get("align_corners", 0))


@converts("RoiAlign")
def roi_align(node: Node, b: Builder) -> Value:
    default = "half_pixel" if node.opset >= 16 else "output_half_pixel"
    return sampling.roi_align(
        b,
        node[0],
        node[1],
        node[2],
        [node.get("output_height", 1), node.get("output_width", 1)],
        node.get("spatial_scale", 1.0),
        node.get("sampling_ratio", 0),
        node.get("coordinate_transformation_mode", default) == "half_pixel",
        node.get("mode", "avg"),
    )


@converts("MaxRoiPool")
def max_roi_pool(node: Node, b: Builder) -> Value:
    require_rank(node[0], 4, "the image")
    images, *corners = (Term(b, column) for column in tensors.unstack(b, node[1], 1))
    scaled = ((corner * node.get("spatial_scale", 1.0) + 0.5).floor() for corner in corners)
    left, top, right, bottom = (tensors.along(corner, 0, 3) for corner in scaled)
    y = Term(b, node[0]).take(images.to(DType.I64), 0)
    # Each step pools the last axis, and puts its cells before the other spatial axis.
    for start, end, cells in zip((left, top), (right, bottom), node.get("pooled_shape")[::-1]):
        cell, places = (end - start + 1).maximum(1) / cells, count_to(b, y.shape[3], y.dtype)
        number = count_to(b, cells, y.dtype).unsqueeze(1)
        first, stop = (number * cell).floor(), ((number + 1) * cell).apply(ops.Ceil)
        inside = (places >= start + first) & (places < start + stop)
        y = y.unsqueeze(2).where(inside.unsqueeze(1, 3), -np.inf).reduce(ops.ReduceMax, [4])
    return y.where(y > -np.inf, 0).value


@converts("NonMaxSuppression")
def non_max_suppression(node: Node, b: Builder) -> Value:
    most, overlap, least = (
        value if value is not None and value.type.size != 0 else None
        for value in map(node.optional, (2, 3, 4))
    )
    centred = node.get("center_point_box", 0)
    return b(
        ops.NonMaxSuppression,
        node[0],
        node[1],
        most or 0,
        overlap or 0,
        least,
        center_point_box=centred,
    )


@converts("Resize", "Upsample")
def resize_image(node: Node, b: Builder) -> Value:
    x, is_old = node[0], node.opset < 11 or node.op_type == "Upsample"
    region, scales, sizes = (
        value if value is not None and value.type.size != 0 else None
        for value in ((None, node.optional(1), None) if is_old else map(node.optional, (1, 2, 3)))
    )
    if is_old and scales is None:
        older = [1, 1, node.get("height_scale", 1), node.get("width_scale", 1)]
        scales = b.constant(node.get("scales", older), DType.F32)
    axes = normalize_axes(node.get("axes", range(x.type.rank)), x.type.rank)
    old, factors = [x.type.shape[axis] for axis in axes], None
    if sizes is not None:
        require_shape(sizes, [len(axes)], "sizes")
        new = tensors.sizes_in(b, sizes)
        if (policy := node.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            lengths = Term(b, b.constant(old, DType.F64))
            pick = {"not_larger": ops.ReduceMin, "not_smaller": ops.ReduceMax}[policy]
            factor = (Term(b, sizes).to(DType.F64) / lengths).reduce(pick, [0])
            new = tensors.sizes_in(b, (lengths * factor + 0.5).to(DType.I64).value)
            factors = dict.fromkeys(axes, factor.value)
    else:
        require(scales, "needs scales or sizes")
        assert scales is not None
        require_shape(scales, [len(axes)], "scales")
        new = _scaled(b, old, scales)
        factors = dict(zip(axes, tensors.unstack(b, _applied_scales(b, scales, old, new), 0)))

    coordinates = (
        "asymmetric" if is_old else node.get("coordinate_transformation_mode", "half_pixel")
    )
    is_cropped = coordinates == "tf_crop_and_resize"
    ends = tensors.unstack(b, region, 0) if region is not None and is_cropped else []
    return resize(
        b,
        x,
        dict(zip(axes, new)),
        node.get("mode", "nearest").removeprefix("bi"),
        coordinates,
        factors,
        "simple" if is_old else node.get("nearest_mode", "round_prefer_floor"),
        node.get("cubic_coeff_a", -0.75),
        node.get("exclude_outside", 0),
        node.get("antialias", 0),
        dict(zip(axes, zip(ends, ends[len(axes) :]))),
        node.get("extrapolation_value", 0.0),
    )


def _applied_scales(b: Builder, scales: Value, old: Sequence[Dim], new: Sequence[Dim]) -> Value:
    """ONNX Runtime copies an image that keeps all its sizes, whatever the scales."""
    known = constant_array(scales)
    if known is not None and (known.min() < 1 or known.max() >= 2 or known.max() == 1):
        return scales
    is_same = Term(b, b.constant(new, DType.I64)).equals(b.constant(old, DType.I64))
    given = Term(b, scales)
    return given.like(1).where(is_same.reduce(ops.ReduceAll, [0]), given).value


def _scaled(b: Builder, sizes: Sequence[Dim], scales: Value) -> dims.Shape:
    """Sizes times scales, rounded down. With constant scales, symbolic sizes stay symbolic."""
    known = constant_array(scales)
    if known is None:
        product = Term(b, b.constant(list(sizes), DType.F32)) * scales
        return tensors.sizes_in(b, product.to(DType.I64).value)
    require((known > 0).all(), "scales must be positive")
    return tuple(map(scaled_size_in_f32, sizes, known))
