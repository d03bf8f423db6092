"""Every family of ONNX's ops, in the sizes that real networks give them."""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto

from benchmarks.op_models import Case, Fixed, floats, ints, normal, random, uniform, weight

_FUNCTIONS = (
    "Relu Sigmoid Tanh Gelu Softplus Elu Mish HardSwish Erf Exp Sin Tan Atan Sinh Asinh Round Sign"
)
_SAME = [1, 1, 1, 1]


def _functions() -> Iterator[Case]:
    x, unit = normal(384, 768), uniform(384, 768)
    for name in _FUNCTIONS.split():
        yield Case(name, x)
    for name in ("Log", "Sqrt", "Reciprocal", "Asin", "Atanh"):
        yield Case(name, unit)
    yield Case("Pow", unit, x)
    yield Case("Pow cube", x, floats(3))
    yield Case("Mod", x, unit + 1, fmod=1)
    for name in ("Exp", "Log", "Tanh", "Sigmoid", "Sin"):
        yield Case(f"{name} f64", unit.astype(np.float64))
    yield Case("Tanh f16", x.astype(np.float16))


def _arithmetic() -> Iterator[Case]:
    x, image = normal(384, 768), normal(1, 64, 56, 56)
    yield Case("Add", x, normal(768))
    yield Case("Add short rows", normal(100_000, 3), normal(3))
    yield Case("Mul channels", image, normal(64, 1, 1))
    yield Case("Sub outer", normal(384, 1), normal(768))
    yield Case("PRelu", image, weight(64, 1, 1))
    yield Case("Clip", x, floats(0), floats(6))
    yield Case("Max", x, normal(384, 768))
    yield Case("Greater", x, floats(0))
    yield Case("IsNaN", np.where(x > 2, np.nan, x))
    yield Case("And", x > 0, x < 1)
    yield Case("Where", x > 0, x, normal(384, 768))
    yield Case("Add f16", *(normal(384, 768).astype(np.float16) for _ in range(2)))
    for name in ("Mul", "Div", "Mod", "Equal"):
        for dtype in (np.int32, np.int64):
            pair = random.integers(1, 1000, (2, 384, 768), dtype)
            yield Case(f"{name} {dtype.__name__}", *pair)
    yield Case("BitwiseXor uint8", *random.integers(0, 256, (2, 384, 768), np.uint8))
    for target in ("FLOAT16", "INT32", "INT64", "BOOL"):
        yield Case(f"Cast to {target.lower()}", x, to=getattr(TensorProto, target))
    for dtype in (np.uint8, np.int64):
        yield Case(f"Cast from {dtype.__name__}", np.abs(x).astype(dtype), to=TensorProto.FLOAT)
    yield Case("QuantizeLinear", x, floats(0.05))
    yield Case("DequantizeLinear", x.astype(np.int8), floats(0.05))
    yield Case("DynamicQuantizeLinear", x, results=3)


def _reductions() -> Iterator[Case]:
    x, image, points = normal(384, 768), normal(1, 64, 56, 56), normal(100_000, 3)
    ways = (("rows", x, 1), ("columns", x, 0), ("channels", image, 1), ("short rows", points, 1))
    for way, data, axis in ways:
        for name in ("ReduceSum", "ReduceMax"):
            yield Case(f"{name} {way}", data, ints([axis]))
        for name in ("ArgMax", "Softmax"):
            yield Case(f"{name} {way}", data, axis=axis)
        yield Case(f"CumSum {way}", data, ints(axis))
    for name in ("ReduceSum", "ReduceMin"):
        yield Case(f"{name} all", x)
    yield Case("ReduceMean short columns", points, ints([0]))
    yield Case("ReduceProd", 1 + x / 32, ints([1]))
    for name in ("ReduceL2", "ReduceLogSumExp"):
        yield Case(name, x, ints([1]))
    yield Case("ReduceSum int64", x.astype(np.int64), ints([1]))
    yield Case("ArgMax vocabulary", normal(1, 150_000), axis=1)
    yield Case("LogSoftmax", x)
    yield Case("Hardmax", x)


def _normalizations() -> Iterator[Case]:
    x, image = normal(384, 768), normal(1, 64, 56, 56)
    yield Case("LayerNormalization", x, weight(768), weight(768))
    yield Case("InstanceNormalization", image, weight(64), weight(64))
    yield Case("BatchNormalization", image, *(Fixed(uniform(64)) for _ in range(4)))
    yield Case("LpNormalization", x)
    yield Case("LRN", image, size=5)


def _products() -> Iterator[Case]:
    yield Case("MatMul", normal(128, 768), weight(768, 768))
    yield Case("MatMul vector", normal(1, 2048), weight(2048, 1000))
    yield Case("MatMul by vector", normal(1000, 2048), normal(2048))
    yield Case("MatMul batches", normal(12, 128, 64), normal(12, 64, 128))
    yield Case("MatMul 4 x 4", normal(10_000, 4, 4), normal(10_000, 4, 4))
    for dtype in (np.float64, np.int32):
        pair = (normal(2, 384, 384) * 10).astype(dtype)
        yield Case(f"MatMul {dtype.__name__}", *pair)
    yield Case("Gemm transposed", normal(768, 128), normal(768, 768), transA=1, transB=1)
    yield Case("Einsum", normal(12, 128, 64), normal(12, 128, 64), equation="bik,bjk->bij")
    yield Case("Einsum dots", normal(384, 768), normal(384, 768), equation="ik,ik->i")
    yield Case("Det", normal(1000, 4, 4))
    for name, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        weights = (weight(1, gates * 256, 256) for _ in range(2))
        yield Case(name, normal(100, 1, 256), *weights, hidden_size=256)
    both = weight(2, 256, 64), weight(2, 256, 64)
    yield Case(
        "LSTM two ways", normal(200, 8, 64), *both, hidden_size=64, direction="bidirectional"
    )


def _convolutions() -> Iterator[Case]:
    image, sound = normal(1, 64, 56, 56), normal(1, 128, 1000)
    yield Case("Conv", image, weight(64, 64, 3, 3), pads=_SAME)
    yield Case("Conv 1 x 1", image, weight(128, 64, 1, 1))
    yield Case("Conv stem", normal(1, 3, 224, 224), weight(64, 3, 7, 7), strides=[2, 2])
    yield Case("Conv dilated", image, weight(64, 64, 3, 3), dilations=[4, 4])
    yield Case("Conv one filter", image, weight(1, 64, 3, 3), pads=_SAME)
    yield Case("Conv one channel", normal(1, 1, 512, 512), weight(1, 1, 5, 5))
    yield Case("Conv groups", image, weight(64, 4, 3, 3), pads=_SAME, group=16)
    yield Case("Conv depthwise", image, weight(64, 1, 3, 3), pads=_SAME, group=64)
    for factor in (2, 3):
        filter = weight(64 * factor, 1, 3, 3)
        yield Case(f"Conv depth multiplier {factor}", image, filter, pads=_SAME, group=64)
    yield Case("Conv 1-D", sound, weight(128, 128, 5))
    yield Case("Conv 1-D depthwise", sound, weight(128, 1, 31), group=128)
    yield Case("Conv 3-D", normal(1, 16, 16, 28, 28), weight(32, 16, 3, 3, 3))
    yield Case("ConvTranspose", image, weight(64, 32, 4, 4), strides=[2, 2], pads=_SAME)
    yield Case("ConvTranspose 1-D", sound, weight(128, 64, 16), strides=[8])
    yield Case("ConvTranspose depthwise", image, weight(64, 1, 4, 4), strides=[2, 2], group=64)


def _images() -> Iterator[Case]:
    image, photo, twice = normal(1, 64, 56, 56), normal(1, 3, 480, 640), floats([1, 1, 2, 2])
    yield Case("MaxPool", image, kernel_shape=[3, 3], strides=[2, 2])
    yield Case("MaxPool 2 x 2", image, kernel_shape=[2, 2], strides=[2, 2])
    yield Case("MaxPool 1-D", normal(1, 128, 1000), kernel_shape=[3], strides=[2])
    yield Case("MaxPool 3-D", normal(1, 16, 16, 28, 28), kernel_shape=[2] * 3, strides=[2] * 3)
    yield Case("MaxPool indices", image, kernel_shape=[2, 2], strides=[2, 2], results=2)
    for name in ("AveragePool", "LpPool"):
        yield Case(name, image, kernel_shape=[3, 3])
    for name in ("GlobalAveragePool", "GlobalMaxPool"):
        yield Case(name, image)
    small = ints([1, 3, 224, 224])
    for mode in ("nearest", "linear", "cubic"):
        yield Case(f"Resize {mode}", image, None, twice, mode=mode)
        yield Case(f"Resize {mode} photo", photo, None, None, small, mode=mode)
        yield Case(f"GridSample {mode}", image, uniform(1, 56, 56, 2) * 2 - 1, mode=mode)
    yield Case("Resize antialiased", photo, None, None, small, mode="linear", antialias=1)
    yield Case("GridSample photo", photo, uniform(1, 224, 224, 2) * 2 - 1, padding_mode="border")
    corners = uniform(100, 2) * 28
    regions = np.hstack([corners, corners + 20]), np.zeros(100, np.int64)
    yield Case("RoiAlign", image, *regions, output_height=7, output_width=7, sampling_ratio=2)
    yield Case("RoiAlign adaptive", image, *regions, output_height=7, output_width=7)
    for name in ("DepthToSpace", "SpaceToDepth"):
        yield Case(name, image, blocksize=2)
    yield Case("Col2Im", normal(1, 16 * 9, 54 * 54), ints([56, 56]), ints([3, 3]))


def _moves() -> Iterator[Case]:
    x, image = normal(384, 768), normal(1, 64, 56, 56)
    pixels = random.integers(0, 256, (480, 640, 3), np.uint8)
    yield Case("Transpose", x)
    yield Case("Transpose heads", normal(384, 12, 64), perm=[1, 0, 2])
    yield Case("Transpose f16", x.astype(np.float16))
    yield Case("Transpose pixels", pixels, perm=[2, 0, 1])
    yield Case("Transpose planes", normal(3, 224, 224), perm=[1, 2, 0])
    yield Case("Concat", x, x, axis=1)
    yield Case("Concat short rows", normal(100_000, 2), normal(100_000, 2), axis=1)
    yield Case("Split", x, axis=1, num_outputs=3, results=3)
    yield Case("Slice", x, ints([1]), ints([768]), ints([1]), ints([2]))
    yield Case("Slice backwards", x, ints([-1]), ints([-769]), ints([1]), ints([-1]))
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield Case(f"Pad {mode}", image, ints([0, 0, 2, 2] * 2), mode=mode)
    yield Case("Tile", x, ints([2, 2]))
    yield Case("Expand", normal(384, 1), ints([384, 768]))
    yield Case("Trilu", x)
    yield Case("ReverseSequence", normal(100, 8, 256), random.integers(1, 100, 8))


def _indexing() -> Iterator[Case]:
    x, rows = normal(384, 768), random.permutation(384)
    columns = np.argsort(x)
    yield Case("Gather", weight(8000, 768), rows)
    yield Case("Gather columns", x, rows, axis=1)
    yield Case("GatherElements", x, columns, axis=1)
    yield Case("GatherND", x, random.integers(0, 384, (50_000, 2)))
    yield Case("ScatterND", x, rows[:100, None], normal(100, 768))
    yield Case("ScatterElements", x, columns, normal(384, 768), axis=1)
    edges = random.integers(0, 1000, (5000, 1)).repeat(64, 1)
    yield Case("ScatterElements add", normal(1000, 64), edges, normal(5000, 64), reduction="add")
    yield Case("OneHot", rows, ints(1000), floats([0, 1]))


def _searches() -> Iterator[Case]:
    x = normal(384, 768)
    yield Case("TopK 1 of 1,000", normal(64, 1000), ints([1]), results=2)
    yield Case("TopK 2 of 8", normal(4096, 8), ints([2]), results=2)
    yield Case("TopK 5 of 1,000", normal(64, 1000), ints([5]), results=2)
    yield Case("TopK 300 of 100,000", normal(1, 100_000), ints([300]), results=2)
    yield Case("TopK all of 768", x, ints([768]), results=2)
    yield Case("TopK columns", x, ints([5]), axis=0, results=2)
    yield Case("NonZero", x > 1)
    yield Case("Compress", x, x[:, 0] > 0, axis=0)
    yield Case("Unique", random.integers(0, 5000, 50_000), results=4)
    corners = uniform(1, 8400, 2) * 600
    boxes = np.dstack([corners, corners + 20 + uniform(1, 8400, 2) * 100])
    limits = ints([100]), floats([0.5])
    yield Case("NonMaxSuppression 1 class", boxes, uniform(1, 1, 8400), *limits)
    scores = uniform(1, 80, 8400) ** 200
    yield Case("NonMaxSuppression 80 classes", boxes, scores, *limits, floats([0.25]))


def _signals() -> Iterator[Case]:
    for rows, length in ((64, 1024), (1, 65_536), (16, 1009)):
        yield Case(f"DFT {rows} of {length:,}", normal(rows, length, 1))
    for length in (400, 512):
        window = Fixed(np.hanning(length).astype(np.float32))
        yield Case(f"STFT of {length}", normal(1, 48_000, 1), ints(160), window)


_FAMILIES = (
    *(_functions, _arithmetic, _reductions, _normalizations, _products, _convolutions),
    *(_images, _moves, _indexing, _searches, _signals),
)


def cases() -> Iterator[Case]:
    for family in _FAMILIES:
        yield from family()
