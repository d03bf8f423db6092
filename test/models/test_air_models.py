"""From ONNX to AIR to a run."""

import pytest
from support.graphs import assert_close

import ge_mlir as ge
from benchmarks import zoo


@pytest.mark.parametrize(
    ("source", "runs"),
    [(zoo.minilm, [zoo.tokens(1, 128), zoo.tokens(3, 37)]), (zoo.resnet50, [zoo.images(1)])],
)
def test_results_and_kernels_survive(tmp_path, source, runs):
    ge.load(source()).save(tmp_path / "model.air")
    model, direct = ge.compile(tmp_path / "model.air"), ge.compile(source())
    assert (model.inputs, model.outputs) == (direct.inputs, direct.outputs)
    assert model.summary.launch_num == direct.summary.launch_num
    for inputs in runs:
        for name, expected in direct.run(inputs).items():
            assert_close(model.run(inputs)[name], expected, 1e-6)
