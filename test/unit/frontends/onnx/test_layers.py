"""Layers with random attributes and symbolic sizes, against ONNX Runtime.

The node suite has a few small, static cases of each; models mix the attributes and vary the sizes.
"""

import numpy as np
import pytest
from onnx.helper import make_node
from support.graphs import assert_close, normal
from support.onnx_models import model_of, oracle

import ge_mlir as ge

SEEDS = range(6)


def check(op, x, constants=(), varying=(), outputs=1, native=True, opset=21, **attributes):
    """The axes `varying` of x are symbolic. A constant that is None is an input left out."""
    weights = {f"c{n}": np.asarray(array) for n, array in enumerate(constants) if array is not None}
    names = ["" if array is None else f"c{n}" for n, array in enumerate(constants)]
    node = make_node(op, ["x", *names], [f"y{n}" for n in range(outputs)], **attributes)
    shape = [f"d{axis}" if axis in varying else size for axis, size in enumerate(x.shape)]
    source = model_of([node], {"x": x}, weights, opset=opset, shapes={"x": shape})
    model = ge.compile(source, threads=1)
    for actual, expected in zip(model.run([x]).values(), oracle(source, {"x": x}), strict=True):
        assert_close(actual, expected, 5e-5)
    assert not (native and model.summary.reference_kernels)


class Draw:
    def __init__(self, seed):
        self.random, self.rank = np.random.default_rng(seed), seed % 3 + 1

    def ints(self, low, high, count=None):
        return self.random.integers(low, high + 1, count or self.rank).tolist()

    def one(self, *choices):
        return choices[self.random.integers(len(choices))]

    def varying(self):
        return self.one((), (0, *range(2, 2 + self.rank)))

    def window(self, kernel):
        window = {"strides": self.ints(1, 3)}
        if (mode := self.one("NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER")) != "NOTSET":
            return {"strides": np.minimum(window["strides"], kernel).tolist(), "auto_pad": mode}
        pads = [self.ints(0, size - 1, 1)[0] for size in kernel * 2]
        return window | {"pads": pads, "dilations": self.ints(1, 2)}


@pytest.mark.parametrize("seed", SEEDS)
def test_conv(seed):
    draw = Draw(seed)
    kernel, groups = draw.ints(1, 3), draw.one(1, 2, 6)
    weights = normal(12, 6 // groups, *kernel), normal(12)
    x = normal(2, 6, *draw.ints(5, 8))
    check("Conv", x, weights, draw.varying(), group=groups, **draw.window(kernel))


@pytest.mark.parametrize("seed", SEEDS)
def test_conv_transpose(seed):
    draw = Draw(seed)
    kernel, groups, filters = draw.ints(1, 4), draw.one(1, 1, 2), draw.one(3, 16)
    window = draw.window(kernel)
    if "pads" in window:
        window["output_padding"] = [draw.one(0, stride - 1) for stride in window["strides"]]
    weights = normal(6, filters, *kernel), normal(filters * groups)
    x = normal(2, 6, *draw.ints(4, 6))
    check("ConvTranspose", x, weights, draw.varying(), group=groups, **window)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_pools(op, seed):
    draw = Draw(seed)
    kernel = draw.ints(2, 3)
    attributes = draw.window(kernel) | {"kernel_shape": kernel}
    attributes["ceil_mode"] = draw.one(0, int("pads" in attributes))
    if op == "AveragePool":
        attributes["count_include_pad"] = draw.one(0, 1)
    x = normal(2, 3, *draw.ints(6, 8))
    check(op, x, (), draw.varying(), 1 + (op == "MaxPool"), **attributes)


@pytest.mark.parametrize("seed", SEEDS)
def test_resize(seed):
    draw = Draw(seed)
    mode = ("nearest", "linear", "cubic")[seed % 3]
    attributes = {
        "mode": mode,
        "nearest_mode": draw.one("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
        "coordinate_transformation_mode": draw.one(
            "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"
        ),
    }
    scales = np.float32([1, 1, draw.one(0.5, 0.7, 2, 3), draw.one(0.6, 1, 1.5, 2)])
    target = draw.one([None, scales], [None, None, [2, 3, *draw.ints(2, 17, 2)]])
    check("Resize", normal(2, 3, 10, 8), target, draw.one((), (2, 3)), **attributes)


@pytest.mark.parametrize("opset", [9, 10])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_before_opset_11(mode, opset):
    op, scales = ("Upsample", [2, 1.5]) if opset == 9 else ("Resize", [0.6, 2.5])
    check(op, normal(1, 2, 8, 6), [np.float32([1, 1, *scales])], opset=opset, mode=mode)


@pytest.mark.parametrize("seed", SEEDS)
def test_grid_sample(seed):
    draw = Draw(seed)
    attributes = {
        "mode": ("nearest", "linear", "cubic")[seed % 3],
        "padding_mode": draw.one("zeros", "border", "reflection"),
        "align_corners": draw.one(0, 1),
    }
    grid = normal(2, 4, 5, 2, seed=seed)
    check("GridSample", normal(2, 3, 6, 7), [grid], draw.one((), (2, 3)), **attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("image", [(6, 7), (40, 41)], ids=["by pixels", "by planes"])
def test_grid_sample_of_many_channels(image, mode):
    check("GridSample", normal(2, 19, *image), [normal(2, 4, 5, 2)], mode=mode)


@pytest.mark.parametrize("channels", [3, 19])
def test_a_sample_reads_only_its_own_pixels(channels):
    """Beside the image lie zeros, though the nearest pixels are read in their place."""
    x, grid = np.full((2, channels, 4, 4), np.inf, np.float32), np.zeros((2, 1, 4, 2), np.float32)
    x[0, :, 1:3, 1:3] = 2
    grid[:, 0, 1:] = [[3, 3], [-1e30, 1e30], [np.nan, 0]]
    inputs = {"x": x, "grid": grid}
    y = ge.compile(model_of([make_node("GridSample", [*inputs], ["y"])], inputs)).run(inputs)["y"]
    assert (y[0, :, 0, :3] == [2, 0, 0]).all() and (y[1, :, 0, :3] == [np.inf, 0, 0]).all()


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("varying", [(), (2, 3)])
def test_a_resize_with_many_taps(mode, varying):
    """For symbolic sizes, the host works out how many."""
    x, size = normal(1, 2, 90, 130), [1, 2, 7, 19]
    check("Resize", x, [None, None, size], varying, native=not varying, mode=mode, antialias=1)


def folded_by_loops(x, image, kernel, strides, dilations, pads):
    rank = len(image)
    y = np.zeros([len(x), x.shape[1] // np.prod(kernel), *image + pads[:rank] + pads[rank:]])
    stops = (y.shape[2:] - (kernel - 1) * dilations - 1) // strides + 1
    patches = x.reshape(*y.shape[:2], *kernel, *stops)
    for tap in np.ndindex(*kernel):
        firsts = tap * dilations
        y[..., *map(slice, firsts, firsts + stops * strides, strides)] += patches[:, :, *tap]
    return y[..., *map(slice, pads[:rank], pads[:rank] + image)].astype(x.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    "sizes",
    [
        ([6, 7], [3, 3], [1, 1], [1, 1], [1, 0, 2, 1]),
        ([9, 11], [5, 2], [2, 3], [1, 1], [0, 2, 1, 0]),
        ([9, 8], [3, 4], [1, 4], [3, 1], [2, 0, 0, 3]),
        ([5, 4, 6], [2, 3, 2], [2, 1, 1], [1, 1, 2], [0, 1, 0, 1, 1, 0]),
        ([9, 10], [3, 2], [2, 1], [2, 1], [1, 1, 0, 1]),
        ([40], [17], [1], [1], [3, 0]),
    ],
    ids=["overlapping", "gaps", "dilated", "3-D", "strided and dilated", "many taps"],
)
def test_col2im(sizes, dtype):
    image, kernel, strides, dilations, pads = map(np.array, sizes)
    stops = (image + pads.reshape(2, -1).sum(0) - (kernel - 1) * dilations - 1) // strides + 1
    x = normal(2, 3 * kernel.prod(), stops.prod(), dtype=dtype)
    x[0, 0, -1], x[1, -1, 0] = np.inf, np.nan
    attributes = dict(zip(["strides", "dilations", "pads"], sizes[2:]))
    node = make_node("Col2Im", ["x", "image", "kernel"], ["y"], **attributes)
    weights, shapes = {"image": image, "kernel": kernel}, {"x": ["N", *x.shape[1:]]}
    model = ge.compile(model_of([node], {"x": x}, weights, shapes=shapes))
    expected = folded_by_loops(x, image, kernel, strides, dilations, pads)
    assert_close(model.run([x])["y"], expected)
    assert not model.summary.reference_kernels


@pytest.mark.parametrize("seed", SEEDS)
def test_recurrent(seed):
    draw = Draw(seed)
    op, gates = [("RNN", 1), ("GRU", 3), ("LSTM", 4)][seed % 3]
    direction = draw.one("forward", "reverse", "bidirectional")
    ways, attributes = 1 + (direction == "bidirectional"), draw.one({}, {"clip": 0.8})
    weights = [normal(ways, 5 * gates, 4), normal(ways, 5 * gates, 5), normal(ways, 10 * gates)]
    weights += [draw.one(None, np.int32([6, 2, 4])), draw.one(None, normal(ways, 3, 5))]
    if op == "GRU":
        attributes["linear_before_reset"] = draw.one(0, 1)
        attributes["activations"] = draw.one(["Sigmoid", "Tanh"], ["Sigmoid", "Softsign"]) * ways
    if op == "LSTM":
        weights += [normal(ways, 3, 5, seed=1), draw.one(None, normal(ways, 15))]
        attributes["input_forget"] = draw.one(0, 1)
    attributes |= {"direction": direction, "hidden_size": 5}
    check(
        op, normal(6, 3, 4), weights, draw.one((), (0, 1)), 2 + (op == "LSTM"), False, **attributes
    )


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,jk,...kl", [(2, 3, 4), (4, 5), (2, 5, 6)]),
        ("bii,bij->jb", [(2, 4, 4), (2, 4, 3)]),
        ("ab,cd->dac", [(2, 3), (4, 5)]),
        ("bi,bi->b", [(2, 3), (1, 3)]),
    ],
)
def test_einsum(equation, shapes):
    x, *others = (normal(*shape) for shape in shapes)
    check("Einsum", x, others, [0], equation=equation)


@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align(ratio):
    boxes = np.float32([[0, 0, 15, 11], [3.2, 1.5, 6, 9.1], [-4, 6, 20, 7]])
    attributes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    x = normal(2, 3, 6, 8)
    check("RoiAlign", x, [boxes, [1, 0, 1]], (2, 3), 1, ratio, sampling_ratio=ratio, **attributes)


def test_max_roi_pool():
    boxes = np.float32([[1, 0, 0, 15, 11], [0, 3.2, 1.5, 6, 9.1], [1, 10, 6, 30, 7]])
    check("MaxRoiPool", normal(2, 3, 6, 8), [boxes], pooled_shape=[2, 3], spatial_scale=0.5)


@pytest.mark.parametrize("depth", [40, 3000])
@pytest.mark.parametrize("fill", [None, 255])
def test_integer_products_are_exact(depth, fill):
    def bytes_of(*shape):
        drawn = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        return drawn if fill is None else drawn | 0xF1

    zero_points = [np.uint8(1), np.uint8(2)]
    check("MatMulInteger", bytes_of(2, 5, depth), [bytes_of(depth, 17), *zero_points], [1])
    filter = bytes_of(32, depth // 9, 3, 3)
    check("ConvInteger", bytes_of(1, depth // 9, 14, 14), [filter, *zero_points], pads=[1] * 4)


def test_a_decoder_stays_blocked():
    nodes = [
        make_node("Conv", ["x", "w"], ["a"], pads=[1] * 4),
        make_node("Resize", ["a", "", "scales"], ["b"], mode="linear"),
        make_node("ConvTranspose", ["b", "v", "bias"], ["c"], strides=[2, 2], pads=[1] * 4),
        make_node("Resize", ["c", "", "scales"], ["d"]),
        make_node("Conv", ["d", "w"], ["y"]),
    ]
    weights = {"w": normal(16, 16, 3, 3), "v": normal(16, 16, 4, 4), "bias": normal(16)}
    weights["scales"], inputs = np.float32([1, 1, 2, 2]), {"x": normal(1, 16, 5, 4)}
    source = model_of(nodes, inputs, weights)
    model = ge.compile(source)
    assert_close(model.run(inputs)["y"], oracle(source, inputs)[0], 5e-5)
    assert str(model).count("ascend.TransData") == 2


def test_multinomial_draws_in_proportion():
    logits = np.float32([[-np.inf, 0, np.log(3), -np.inf]])
    node = make_node("Multinomial", ["x"], ["y"], sample_size=4000, seed=1.0)
    y = ge.compile(model_of([node], {"x": logits})).run([logits])["y"]
    assert set(y.flat) == {1, 2} and abs(y.mean() - 1.75) < 0.03
