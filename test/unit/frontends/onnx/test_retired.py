"""The experimental ops that ONNX has dropped, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper
from support.graphs import normal
from support.onnx_models import assert_matches_oracle, model_of


@pytest.mark.parametrize(
    ("op", "weights", "attributes"),
    [
        ("Scale", {}, {"scale": 2.5}),
        ("ImageScaler", {}, {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
        ("ParametricSoftplus", {}, {"alpha": 2.0, "beta": 0.5}),
        (
            "DynamicSlice",
            {"start": np.int64([1]), "end": np.int64([-1]), "axis": np.int64([3])},
            {},
        ),
        ("Crop", {}, {"border": [1, 2, 3, 0]}),
        ("Crop", {}, {"border": [1, 2, 0, 0], "scale": [2, 4]}),
    ],
)
def test_op(op, weights, attributes):
    inputs = {"x": normal(2, 3, 5, 7)}
    node = helper.make_node(op, ["x", *weights], ["y"], **attributes)
    model = model_of([node], inputs, weights, opset=9, shapes={"x": ["n", 3, "h", "w"]})
    assert_matches_oracle(model, inputs, kernels="reference")
