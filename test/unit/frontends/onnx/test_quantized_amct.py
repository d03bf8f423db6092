"""The deploy form that AMCT writes, against the arithmetic of its manual in NumPy."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.graphs import normal
from support.onnx_models import parsed

import ge_mlir as ge

RNG = np.random.default_rng(0)
STEPS = np.float32([0.01, 0.02, 0.005, 0.03])
PACKED = STEPS.view(np.uint32).astype(np.uint64)
BIAS = np.int32([7, -300, 0, 9000])


def run(tmp_path, text, x, **constants):
    model = parsed(text)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    onnx.save(model, tmp_path / "deploy.onnx")
    return ge.compile(tmp_path / "deploy.onnx").run({"x": x})["y"]


def weights(*shape):
    return RNG.integers(-128, 128, shape, np.int8)


def centred(x, scale, offset):
    return np.rint(x * np.float32(scale) + np.float32(offset)).clip(-128, 127).astype(int) - offset


def test_a_convolution_pads_with_its_offset(tmp_path):
    text = """g (float[1, 3, 4, 4] x) => (float[1, 4, 4, 4] y) {
        q = AscendQuant<scale = 40.0, offset = -21.0, quant_bit = 8>(x)
        sums = Conv<pads = [1, 1, 1, 1]>(q, w, bias)
        y = AscendDequant(sums, scale)
    }"""
    x, w = normal(1, 3, 4, 4) * 2, weights(4, 3, 3, 3)
    padded = np.pad(centred(x, 40, -21), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    sums = np.einsum("nchwij,ocij->nohw", windows, w.astype(int)) + BIAS[:, None, None]
    actual = run(tmp_path, text, x, w=w, bias=BIAS, scale=PACKED)
    np.testing.assert_array_equal(actual, np.float32(sums) * STEPS[:, None, None])


@pytest.mark.parametrize(
    "layer", ["sums = Gemm(q, w, bias)", "p = MatMul(q, w) sums = Add(p, bias)"]
)
@pytest.mark.parametrize("shift", [0, 3])
def test_a_matrix_product(tmp_path, layer, shift):
    text = f"""g (float[4, 90] x) => (float[4, 4] y) {{
        q = AscendQuant<scale = 90.0, offset = 5.0>(x)
        {layer}
        y = AscendDequant(sums, scale)
    }}"""
    x, w = normal(4, 90), weights(90, 4)
    sums = centred(x, 90, 5) @ w + BIAS
    if shift:
        sums = (sums >> shift).clip(-(2**15), 2**15 - 1) << shift
    actual = run(tmp_path, text, x, w=w, bias=BIAS, scale=PACKED | np.uint64(shift << 32))
    np.testing.assert_array_equal(actual, np.float32(sums) * STEPS)


@pytest.mark.parametrize(("side", "stride"), [(2, 2), (3, 2), (3, 1), (1, 2), (9, 2)])
def test_a_transposed_convolution_is_exact_and_keeps_its_bytes(tmp_path, side, stride):
    text = f"""g (float[1, 64, 5, 6] x) => (float y) {{
        q = AscendQuant<scale = 40.0, offset = -9.0>(x)
        sums = ConvTranspose<strides = [{stride}, {stride}]>(q, w, bias)
        y = AscendDequant(sums, scale)
    }}"""
    x, w = normal(1, 64, 5, 6), weights(64, 4, side, side)
    sums = np.zeros((1, 4, 4 * stride + side, 5 * stride + side), int) + BIAS[:, None, None]
    for down, across in np.ndindex(side, side):
        places = sums[..., down::stride, across::stride][..., :5, :6]
        places += np.einsum("nchw,cf->nfhw", centred(x, 40, -9), w[..., down, across])
    actual = run(tmp_path, text, x, w=w, bias=BIAS, scale=PACKED)
    np.testing.assert_array_equal(actual, np.float32(sums) * STEPS[:, None, None])
    weight_types = re.findall(
        r"exe.load_weight.*?\[\d+, 64, .*?\], (\w+)", str(ge.compile(tmp_path / "deploy.onnx"))
    )
    assert set(weight_types) == {"i8"}


def test_the_offset_of_an_antiquant_is_added(tmp_path):
    text = """g (float[9] x) => (float[9] y) {
        q = AscendQuant<scale = 8.0, offset = 3.0>(x)
        y = AscendAntiQuant<scale = 0.125, offset = -3.0>(q)
    }"""
    x = normal(9)
    np.testing.assert_array_equal(run(tmp_path, text, x), centred(x, 8, 3) / 8)


@pytest.mark.parametrize("scale", [0, np.inf, np.nan])
@pytest.mark.parametrize(
    "op",
    [
        "y = DequantizeLinear(q, s)",
        "r = QuantizeLinear(x, s) y = Cast<to = 1>(r)",
        "y = com.microsoft.DynamicQuantizeMatMul(x, q, s)",
        "y = com.microsoft.QGemm(q, s, q, q, s, q)",
    ],
)
def test_a_useless_scale_is_refused(tmp_path, op, scale):
    text = f"g (float[9] x) => (float[9] y) {{ q = Cast<to = 3>(x) {op} }}"
    with pytest.raises(ge.GeError, match="must be finite and not zero"):
        run(tmp_path, text, normal(9), s=np.array(scale, np.float32))


@pytest.mark.parametrize(("block", "shape"), [(0, (3,)), (4, (2, 3)), (4, (1, 2))])
def test_scales_must_fit_the_axis(tmp_path, block, shape):
    text = f"g (int8[2, n] x) => (float y) {{ y = DequantizeLinear<block_size = {block}>(x, s) }}"
    with pytest.raises(ge.GeError, match="a scale or zero point for"):
        run(tmp_path, text, weights(2, 8 if block else 1), s=np.ones(shape, np.float32))


def test_an_offset_of_the_second_operand_is_refused(tmp_path):
    text = """g (float[4, 4] x) => (float[4, 4] y) {
        q = AscendQuant<scale = 10.0, offset = 3.0>(x)
        sums = MatMul(q, q)
        y = AscendDequant(sums, scale)
    }"""
    with pytest.raises(ge.GeError, match="second operand has the offset 3"):
        run(tmp_path, text, normal(4, 4), scale=PACKED)
