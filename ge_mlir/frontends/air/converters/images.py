"""Convolutions, pools and resizing, in either layout."""

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.frontends.air.converters.layers import accumulating, offset_of
from ge_mlir.frontends.air.node import AirNode, converts
from ge_mlir.frontends.layers import convolution, pooling, resize, sampling
from ge_mlir.frontends.layers.layouts import (
    channels_first,
    pairs,
    reordered,
    scaled_size_in_f32,
    spatial,
)
from ge_mlir.frontends.layers.windows import Window

_PADDINGS = {"SAME": "SAME", "SAME_UPPER": "SAME", "SAME_LOWER": "SAME_LOWER", "VALID": "VALID"}


def _window(node: AirNode, layout: str) -> Window:
    strides, dilations = (spatial(node.get(name, ()), layout) for name in ("strides", "dilations"))
    named = (_PADDINGS.get(node.get(name, "")) for name in ("auto_pad", "padding_mode", "padding"))
    pads, mode = node.get("pads", ()), next(filter(None, named), None)
    if mode is None and min(pads, default=0) >= 0:
        return Window(strides, dilations, pairs(pads))
    return Window(strides, dilations, (), "CALCULATED" if mode == "VALID" else mode or "SAME")


def _filter(node: AirNode, b: Builder, position: int, layout: str) -> Value:
    """As [N, C, ...]. Without a layout of its own, it has that of its image's framework."""
    depth = "D" if node[position].type.rank == 5 else ""
    usual = f"{depth}HWCN" if layout.endswith("C") else layout
    return reordered(b, node[position], node.layout(position, usual), f"NC{depth}HW")


@converts("Conv2D", "Conv3D", "DepthwiseConv2D")
def conv(node: AirNode, b: Builder) -> Value:
    default = "NDHWC" if node.op_type == "Conv3D" else "NHWC"
    layout = node.get("data_format", node.layout(0, default))
    x, w, bias = accumulating(b, node[0], _filter(node, b, 1, layout), node.optional(2))

    def layer(x: Value) -> Value:
        filters, depth, *kernel = w.type.shape
        weights, groups = w, node.get("groups", 1)
        if node.op_type == "DepthwiseConv2D":
            weights = b.reshape(b.transpose(w, [1, 0, 2, 3]), [filters * depth, 1, *kernel])
            depth = 1
        if groups == 1 and isinstance(fitting := x.type.shape[1] // depth, int):
            groups = max(fitting, 1)  # GE works the groups out when they are left at 1
        return convolution.conv(
            b, x, weights, bias, _window(node, layout), groups, offset_of(node, x)
        )

    return channels_first(b, x, layout, layer)


@converts("Conv2DTranspose", "Conv3DTranspose", "Conv2DBackpropInput")
def conv_transpose(node: AirNode, b: Builder) -> Value:
    image, weights = (2, 1) if node.op_type == "Conv2DBackpropInput" else (1, 2)
    default = "NDHWC" if node.op_type == "Conv3DTranspose" else "NHWC"
    layout = node.get("data_format", node.layout(image, default))
    w, window = _filter(node, b, weights, layout), _window(node, layout)
    x, w, bias = accumulating(b, node[image], w, node.optional(3))
    offset_x = offset_of(node, x)
    extra, groups = spatial(node.get("output_padding", ()), layout), node.get("groups", 1)
    stated = spatial(node.sizes(0), layout)
    size = None if 0 in stated or -1 in stated else stated

    def layer(x: Value) -> Value:
        return convolution.conv_transpose(b, x, w, bias, window, groups, extra, size, offset_x)

    return channels_first(b, x, layout, layer)


@converts("MaxPoolV3", "AvgPoolV2", "MaxPool", "AvgPool")
def pool(node: AirNode, b: Builder) -> Value:
    layout = node.get("data_format", "NHWC" if node.op_type.endswith("Pool") else "NCHW")
    kernel, window = spatial(node.get("ksize"), layout), _window(node, layout)
    ceil, divisor = node.get("ceil_mode", False), node.get("divisor_override", 0)
    if node.get("global_pooling", False):
        kernel, window = spatial(node[0].type.shape, layout), Window()

    def layer(x: Value) -> Value:
        if node.op_type.startswith("Max"):
            return pooling.max_pool(b, x, kernel, window, ceil)
        if divisor and ceil:
            raise unsupported("divisor_override together with ceil_mode")
        counts_padding = bool(divisor) or not node.get("exclusive", True)
        y = pooling.avg_pool(b, x, kernel, window, ceil, counts_padding)
        return b(ops.Mul, y, dims.product(kernel) / divisor) if divisor else y

    return channels_first(b, node[0], layout, layer)


@converts("MaxPoolWithArgmaxV1")
def max_pool_with_argmax(node: AirNode, b: Builder) -> Value:
    """Its attributes are in NHWC order, whatever its image's is. Its mask is the chip's own."""
    kernel, strides, pads = (node.get(name)[1:3] for name in ("ksize", "strides", "pads"))
    window = Window(strides, node.get("dilation", [1] * 4)[1:3], [(pad, pad) for pad in pads])
    ceil, layout = node.get("ceil_mode", False), node.layout(0, "NCHW")
    return channels_first(
        b, node[0], layout, lambda x: pooling.max_pool(b, x, kernel, window, ceil)
    )


@converts("GlobalAveragePool")
def global_average_pool(node: AirNode, b: Builder) -> Value:
    axes = spatial(range(node[0].type.rank), node.layout(0, "NCHW"))
    return b(ops.ReduceMean, node[0], axes, keep_dims=True)


@converts("AdaptiveAvgPool2d", "AdaptiveMaxPool2d")
def adaptive_pool(node: AirNode, b: Builder) -> Value:
    pool = pooling.adaptive_avg_pool if "Avg" in node.op_type else pooling.adaptive_max_pool
    layout = node.layout(0, "NCHW")
    return channels_first(b, node[0], layout, lambda x: pool(b, x, node.get("output_size")))


@converts("ResizeBilinearV2", "ResizeNearestNeighborV2")
def resize_image(node: AirNode, b: Builder) -> Value:
    x, is_linear = node[0], node.op_type == "ResizeBilinearV2"
    sizes = dict(zip(spatial(range(4), node.layout(0, "NHWC")), node.sizes(1), strict=True))
    corners, centres = node.get("align_corners", False), node.get("half_pixel_centers", False)
    if is_linear:
        coordinates = "align_corners" if corners else "half_pixel" if centres else "asymmetric"
        x = b.cast(x, node.dtype("dtype", DType.F32))
        return resize.resize(b, x, sizes, "linear", coordinates)
    if corners:
        return resize.resize(b, x, sizes, "nearest", "align_corners", rounding="round_prefer_ceil")
    coordinates = "tf_half_pixel_for_nn" if centres else "asymmetric"
    return resize.resize(b, x, sizes, "nearest", coordinates, rounding="floor")


@converts("Resize")
def resize_any(node: AirNode, b: Builder) -> Value:
    x, coordinates = node[0], node.get("coordinate_transformation_mode", "half_pixel")
    if coordinates == "tf_crop_and_resize":
        raise unsupported(coordinates)
    scales = None
    if node.optional(3) is not None and node[3].type.size != 0:
        given = node.sizes(3)
        sizes = dict(enumerate(given, x.type.rank - len(given)))
    elif (factors := constant_array(node[2])) is not None:
        scales = dict(enumerate(factors.ravel().tolist(), x.type.rank - factors.size))
        sizes = {
            axis: scaled_size_in_f32(x.type.shape[axis], scale) for axis, scale in scales.items()
        }
    else:
        raise unsupported("scales computed at run time")
    return resize.resize(
        b,
        x,
        sizes,
        node.get("mode", "nearest"),
        coordinates,
        scales=scales,
        rounding=node.get("nearest_mode", "round_prefer_floor"),
        cubic_a=node.get("cubic_coeff_a", -0.75),
        exclude_outside=bool(node.get("exclude_outside", 0)),
    )


@converts("GridSampler2D")
def grid_sample(node: AirNode, b: Builder) -> Value:
    mode = node.get("interpolation_mode", "bilinear").removeprefix("bi")
    padding, corners = node.get("padding_mode", "zeros"), node.get("align_corners", False)
    return sampling.grid_sample(b, node[0], node[1], mode, padding, corners)
