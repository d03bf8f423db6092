"""Convolutions, pools and resizing."""

from ge_mlir.core.dims import Dim
from ge_mlir.core.dtypes import DType
from ge_mlir.core.errors import unsupported
from ge_mlir.dialects.ascend import Builder, Value
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.frontends.layers import convolution, pooling, resize, sampling, tensors
from ge_mlir.frontends.layers.layouts import channels_first, is_channels_last, pairs, scaled_size
from ge_mlir.frontends.layers.operands import as_sizes
from ge_mlir.frontends.layers.windows import Window
from ge_mlir.frontends.paddle.node import PaddleNode, converts

_INTERPOLATIONS = ("nearest", "linear", "bilinear", "trilinear", "bicubic")


def _window(node: PaddleNode) -> Window:
    strides, dilations, pads = node.get("strides"), node.get("dilations", ()), node.get("paddings")
    algorithm = node.get("padding_algorithm", "EXPLICIT")
    if algorithm == "SAME":  # Paddle then drops the dilations
        return Window(strides, mode="SAME")
    margins = [(pad, pad) for pad in pads] if len(pads) == len(strides) else pairs(pads)
    return Window(strides, dilations, () if algorithm == "VALID" else margins)


@converts("conv2d", "conv3d", "depthwise_conv2d")
def conv(node: PaddleNode, b: Builder) -> Value:
    def layer(x: Value) -> Value:
        return convolution.conv(b, x, node[1], None, _window(node), node.get("groups", 1))

    return channels_first(b, node[0], node.layout, layer)


@converts("conv2d_transpose", "conv3d_transpose", "depthwise_conv2d_transpose")
def conv_transpose(node: PaddleNode, b: Builder) -> Value:
    size = as_sizes(b, node.optional(2, node.get("output_size", []))) or None
    groups, extra = node.get("groups", 1), node.get("output_padding", ())

    def layer(x: Value) -> Value:
        window = _window(node)
        if window.mode == "SAME":  # the padding is that of a convolution over the input
            slides = window.slides(x.type.shape[2:], node[1].type.shape[2:])
            window = Window(
                window.strides, (), [(_fixed(s.before), _fixed(s.after)) for s in slides]
            )
        return convolution.conv_transpose(b, x, node[1], None, window, groups, extra, size)

    return channels_first(b, node[0], node.layout, layer)


def _fixed(margin: Dim) -> int:
    if not isinstance(margin, int):
        raise unsupported("SAME padding of an image whose size varies")
    return margin


@converts("pool2d", "pool3d")
def pool(node: PaddleNode, b: Builder) -> Value:
    kernel = node.get("kernel_size", ()) if node.optional(1) is None else node.ints(1)
    is_max, ceil = node.get("pooling_type", "max") == "max", node.get("ceil_mode", False)

    def layer(x: Value) -> Value:
        if (is_global := node.get("global_pooling", False)) or node.get("adaptive", False):
            adaptive = pooling.adaptive_max_pool if is_max else pooling.adaptive_avg_pool
            return adaptive(b, x, [1] * len(kernel) if is_global else kernel)
        if is_max:
            return pooling.max_pool(b, x, kernel, _window(node), ceil)
        return pooling.avg_pool(b, x, kernel, _window(node), ceil, not node.get("exclusive", True))

    return channels_first(b, node[0], node.layout, layer)


@converts("max_pool2d_with_index", "max_pool3d_with_index")
def max_pool_with_index(node: PaddleNode, b: Builder) -> tuple[Value, ...]:
    kernel = node.get("kernel_size", None) or node.get("ksize")
    y = pool(PaddleNode(node.op_type, [node[0], kernel], node.attributes), b)
    if node.get("adaptive", False) or node.get("global_pooling", False):
        return (y,)
    ceil = node.get("ceil_mode", False)
    return y, b.cast(pooling.max_pool_indices(b, node[0], kernel, _window(node), ceil), DType.I32)


def _scales(node: PaddleNode, count: int) -> list[float]:
    given = node.get("scale", [])
    if node.optional(3) is not None:
        if (array := constant_array(node[3])) is None:
            raise unsupported("a scale computed at run time")
        given = array.ravel().tolist()
    listed = given if isinstance(given, list) else [given]
    return (listed * count)[:count] if min(listed, default=0) > 0 else []


@converts(*(f"{method}_interp" for method in _INTERPOLATIONS))
def interpolate(node: PaddleNode, b: Builder) -> Value:
    x, method = node.tensor(0), node.get("interp_method")
    first, count = 1 if is_channels_last(node.layout) else 2, x.type.rank - 2
    axes, scales = range(first, first + count), None
    if (stated := node.optional(2) or node.optional(1)) is not None:
        sizes = as_sizes(b, stated)
    elif factors := _scales(node, count):
        scales = dict(zip(axes, factors))
        sizes = tuple(scaled_size(x.type.shape[axis], scale) for axis, scale in scales.items())
    else:
        sizes = tuple(node.get(f"out_{letter}") for letter in "dhw"[-count:])
    mode = "cubic" if method == "bicubic" else "nearest" if method == "nearest" else "linear"
    is_centred = mode == "cubic" or (mode == "linear" and node.get("align_mode", 1) == 0)
    coordinates, rounding = "half_pixel" if is_centred else "asymmetric", "floor"
    if node.get("align_corners", False):
        coordinates, rounding, scales = "align_corners", "round_prefer_ceil", None
    return resize.resize(
        b, x, dict(zip(axes, sizes, strict=True)), mode, coordinates, scales, rounding
    )


@converts("pixel_shuffle", "pixel_unshuffle")
def pixel_shuffle(node: PaddleNode, b: Builder) -> Value:
    is_up = node.op_type == "pixel_shuffle"
    move = tensors.depth_to_space if is_up else tensors.space_to_depth
    block = node.get("upscale_factor" if is_up else "downscale_factor")
    return channels_first(b, node[0], node.layout, lambda x: move(b, x, block, "CRD"))


@converts("channel_shuffle", "shuffle_channel")
def channel_shuffle(node: PaddleNode, b: Builder) -> Value:
    groups = node.get("groups", None) or node.get("group")

    def layer(x: Value) -> Value:
        batch, channels, *image = x.type.shape
        grouped = b.reshape(x, [batch, groups, channels // groups, *image])
        return b.reshape(b.transpose(grouped, [0, 2, 1, 3, 4]), x.type.shape)

    return channels_first(b, node[0], node.layout, layer)


@converts("grid_sample")
def grid_sample(node: PaddleNode, b: Builder) -> Value:
    mode, padding = node.get("mode").removeprefix("bi"), node.get("padding_mode")
    return sampling.grid_sample(b, node[0], node[1], mode, padding, node.get("align_corners"))
