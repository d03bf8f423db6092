"""A small network in each form that ONNX Runtime's quantiser gives it."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from support.graphs import normal
from support.onnx_models import assert_runs_match, oracle, parsed

import ge_mlir as ge
from ge_mlir.dialects.ascend import ops
from ge_mlir.transforms.fusion.fold_affine import Product
from ge_mlir.transforms.infra.passes import Compilation
from ge_mlir.transforms.pipelines import OptimizeGraph, Prepare, run_passes

NETWORK = """g (float[N, 8, 6, 6] x) => (float[N, 10] y) {
    a = Conv<pads = [1, 1, 1, 1]>(x, filter, bias)
    b = LeakyRelu(a)
    c = Conv<pads = [1, 1, 1, 1], group = 8>(b, depthwise)
    d = Sigmoid(c)
    e = Mul(c, d)
    f = Add(e, x)
    h = Concat<axis = 1>(f, b)
    i = AveragePool<kernel_shape = [2, 2]>(h)
    j = MaxPool<kernel_shape = [2, 2]>(i)
    k = GlobalAveragePool(j)
    l = Flatten(k)
    y = Gemm<transB = 1>(l, matrix, shift)
}"""
SHAPES = {
    "filter": (8, 8, 3, 3),
    "bias": (8,),
    "depthwise": (8, 1, 3, 3),
    "matrix": (10, 16),
    "shift": (10,),
}
INPUTS = {"x": normal(4, 8, 6, 6)}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([INPUTS])

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_quantized_network(form, tmp_path):
    source, plain, path = parsed(NETWORK), tmp_path / "plain.onnx", tmp_path / "quantized.onnx"
    for name, shape in SHAPES.items():
        source.graph.initializer.append(numpy_helper.from_array(normal(*shape) / 4, name))
    onnx.save(source, plain)
    # With signed weights, ONNX Runtime's sums saturate on some processors.
    types = {"weight_type": quantization.QuantType.QUInt8}
    if form == "dynamic":
        quantization.quantize_dynamic(plain, path, **types)
    else:
        types["activation_type"] = quantization.QuantType.QUInt8
        layout = quantization.QuantFormat[form]
        quantization.quantize_static(plain, path, Calibration(), layout, per_channel=True, **types)
    model, (expected,) = ge.compile(path), oracle(path, INPUTS)
    step = np.ptp(expected) / 255
    np.testing.assert_allclose(model.run(INPUTS)["y"], expected, rtol=0, atol=1.5 * step)
    assert model.summary.reference_kernels == {}
    graph = ge.load(path)
    run_passes([Prepare(), OptimizeGraph()], graph.module, Compilation())
    products = [op for op in graph.module.walk() if isinstance(op, Product)]
    assert len(products) >= 3 and all(op.offset_x is not None for op in products)
    if form != "dynamic":
        moves = [op for op in graph.module.walk() if isinstance(op, ops.MaxPoolV3 | ops.ConcatV2)]
        assert [op.y.type.dtype.size for op in moves] == [1, 1]
    graph.save_to_air(tmp_path / "quantized.air")
    again = ge.compile(tmp_path / "quantized.air").run(INPUTS)["y"]
    np.testing.assert_array_equal(again, model.run(INPUTS)["y"])


def test_a_nan_does_not_spoil_a_dynamic_range():
    x = normal(64)
    x[[3, 20]] = np.nan
    text = """g (float[64] x) => (uint8[64] y, float scale, uint8 zero) {
        y, scale, zero = DynamicQuantizeLinear(x)
    }"""
    assert_runs_match(text, [x])


@pytest.mark.parametrize(
    ("side", "stride", "filters"), [(2, 2, 16), (3, 2, 24), (4, 2, 3), (3, 1, 8)]
)
def test_a_transposed_convolution_sums_integers(side, stride, filters, tmp_path):
    source = parsed(f"""g (float[N, 8, 6, 6] x) => (float[N, C, H, W] y) {{
        y = ConvTranspose<strides = [{stride}, {stride}]>(x, filter, bias)
    }}""")
    for name, shape in {"filter": (8, filters, side, side), "bias": (filters,)}.items():
        source.graph.initializer.append(numpy_helper.from_array(normal(*shape), name))
    path = tmp_path / "quantized.onnx"
    quantization.quantize_static(source, path, Calibration(), per_channel=True)
    (expected,) = oracle(path, INPUTS)
    errors = abs(ge.compile(path).run(INPUTS)["y"] - expected)
    assert errors.max() <= 1.01 * np.ptp(expected) / 255 and np.mean(errors > 0) < 1e-3
    graph = ge.load(path)
    run_passes([Prepare(), OptimizeGraph()], graph.module, Compilation())
    products = [op for op in graph.module.walk() if isinstance(op, Product)]
    assert products and all(op.offset_x is not None for op in products)


@pytest.mark.parametrize("scales", [(6 / 255, 12 / 255), (0.1, 0.2), (0.03, 0.02)])
@pytest.mark.parametrize("op", ["Identity(a)", "Add(a, b)"])
def test_scales_in_a_simple_ratio_keep_their_ties(scales, op):
    source = parsed(f"""g (uint8[256, 1] x, uint8[256] w) => (uint8[256, N] y)
    <float before = {{{scales[0]}}}, float after = {{{scales[1]}}}, uint8 zero = {{128}}> {{
        a = DequantizeLinear(x, before, zero)
        b = DequantizeLinear(w, before, zero)
        real = {op}
        y = QuantizeLinear(real, after, zero)
    }}""")
    steps, (before, after) = np.arange(256, dtype=np.uint8), np.float32(scales)
    levels = (steps - np.float32(128)) * before
    real = levels[:, None] + (levels if op.startswith("Add") else 0)
    actual = ge.compile(source).run([steps[:, None], steps])["y"]
    np.testing.assert_array_equal(actual, (np.rint(real / after) + 128).clip(0, 255))
