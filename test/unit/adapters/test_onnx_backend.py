import numpy as np
import pytest
from onnx.helper import make_node
from support.graphs import normal
from support.onnx_models import parsed

import ge_mlir as ge
from ge_mlir.adapters import onnx_backend

X = normal(2, 3)
MODEL = parsed("g (float[N, 3] x) => (float[N, 3] y, float[N, 3] z) { y = Neg(x) z = Abs(x) }")


@pytest.mark.parametrize("inputs", [X, [X], {"x": X}])
def test_outputs_by_position_and_by_name(inputs):
    outputs = onnx_backend.run_model(MODEL, inputs)
    np.testing.assert_array_equal(outputs[0], -X)
    np.testing.assert_array_equal(outputs["z"], abs(X))


def test_an_input_without_a_shape_takes_any_rank():
    prepared = onnx_backend.prepare(parsed("g (float[] x) => (float[] y) { y = Neg(x) }"))
    for x in (X, X[0], X[0, 0]):
        np.testing.assert_array_equal(prepared.run([x])[0], -x, strict=True)


def test_run_node():
    node = make_node("Clip", ["x", "", "high"], ["y"])
    np.testing.assert_array_equal(onnx_backend.run_node(node, [X, np.float32(0)])[0], X.clip(max=0))


def test_devices_and_compatibility():
    assert onnx_backend.supports_device("CPU") and not onnx_backend.supports_device("CUDA:0")
    assert onnx_backend.is_compatible(MODEL)
    assert not onnx_backend.is_compatible(parsed("g (float x) => (float y) { y = local.Op(x) }"))
    with pytest.raises(ge.GeError, match="no device"):
        onnx_backend.prepare(MODEL, "CUDA")
