"""Small floats and 4-bit integers that the graph itself computes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node
from support.graphs import normal
from support.onnx_models import assert_matches_oracle, model_of

import ge_mlir as ge

FLOAT8 = ("FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ")


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", [*FLOAT8, "FLOAT4E2M1"])
def test_a_cast_rounds_every_half_as_ml_dtypes_does(name, saturate):
    code = TensorProto.DataType.Value(name)
    dtype = helper.tensor_dtype_to_np_dtype(code)
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    x = x if name in FLOAT8 else x[~np.isnan(x)]
    nodes = [
        make_node("Cast", ["x"], ["small"], to=code, saturate=saturate),
        make_node("Cast", ["small"], ["y"], to=TensorProto.FLOAT),
    ]
    model = ge.compile(model_of(nodes, {"x": x}, opset=24))
    largest = float(ml_dtypes.finfo(dtype).max)
    with np.errstate(all="ignore"):
        expected = (x.clip(-largest, largest) if saturate else x).astype(dtype).astype(np.float32)
    actual, is_number = model.run([x])["y"], ~np.isnan(expected)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(np.signbit(actual[is_number]), np.signbit(expected[is_number]))
    assert model.summary.reference_kernels == {}


@pytest.mark.parametrize("name", [*FLOAT8, "INT4", "UINT4"])
def test_steps_are_moved_before_they_are_dequantised(name):
    inputs = {"x": normal(3, 4, 6) ** 5}
    zero = np.zeros((), helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name)))
    weights = {"scale": np.float32(0.03), "zero": zero, "rows": np.int64([5, 0])}

    def round_trip(*moves):
        last = moves[-1].output[0] if moves else "steps"
        nodes = [
            make_node("QuantizeLinear", ["x", "scale", "zero"], ["steps"]),
            *moves,
            make_node("DequantizeLinear", [last, "scale", "zero"], ["y"]),
        ]
        return model_of(nodes, inputs, weights, opset=21)

    unmoved = assert_matches_oracle(round_trip(), inputs).run(inputs)["y"]
    moving = round_trip(
        make_node("Transpose", ["steps"], ["turned"], perm=[2, 0, 1]),
        make_node("Gather", ["turned", "rows"], ["picked"]),
    )
    expected = unmoved.transpose(2, 0, 1)[[5, 0]]
    np.testing.assert_array_equal(ge.compile(moving).run(inputs)["y"], expected)
