from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.graphs import assert_close
from support.onnx_models import assert_matches_oracle, oracle

import ge_mlir as ge
from benchmarks import zoo
from ge_mlir.tools import opt, run


def test_minilm_takes_any_batch_and_length():
    model = ge.compile(zoo.minilm())
    assert model.summary.reference_kernels == {}
    for inputs in (zoo.tokens(1, 1), zoo.tokens(3, 37), zoo.tokens(1, 128)):
        assert_close(model.run(inputs)["last_hidden_state"], oracle(zoo.minilm(), inputs)[0], 1e-4)


def test_resnet50():
    model = assert_matches_oracle(zoo.resnet50(), zoo.images(1), 1e-4)
    assert model.summary.reference_kernels == {}


def test_resnet50_at_opset_9_with_batch_norm():
    model = onnx.load(Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx")
    graph, generator = model.graph, np.random.default_rng(0)
    # As shipped its weights are fills, which make its output flat.
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        weight = generator.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        weight = generator.uniform(0.5, 1, shape) if len(shape) == 1 else weight
        graph.initializer.append(numpy_helper.from_array(weight.astype(np.float32), node.output[0]))
        graph.node.remove(node)
    graph.output[0].name, model.ir_version = graph.node.pop().input[0], 4
    inputs = {"gpu_0/data_0": zoo.images(1)["pixel_values"]}
    assert oracle(model, inputs)[0].std() > 0.1
    compiled = assert_matches_oracle(model, inputs, 1e-4)
    assert compiled.summary.reference_kernels == {}
    assert "BNInfer" not in str(compiled)


@pytest.mark.parametrize(
    ("source", "inputs"), [(zoo.minilm, zoo.tokens(2, 9)), (zoo.resnet50, zoo.images(1))]
)
def test_the_way_through_text(source, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("in.npz", **inputs)
    assert opt.main([str(source()), "-o", "a.mlir"]) == 0
    assert opt.main(["a.mlir", "-p", "ge-optimize", "-o", "b.mlir"]) == 0
    assert opt.main(["b.mlir", "-p", "ge-lower", "-o", "c.mlir"]) == 0
    assert run.main(["c.mlir", "--input", "in.npz", "--output", "out.npz"]) == 0
    assert all(path.stat().st_size < 2e6 for path in tmp_path.glob("*.mlir"))
    for name, expected in ge.compile(source()).run(inputs).items():
        np.testing.assert_array_equal(np.load("out.npz")[name], expected)
