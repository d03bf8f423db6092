from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from support.graphs import assert_close
from support.onnx_models import assert_matches_oracle, oracle

import ge_mlir as ge
from benchmarks import zoo
from ge_mlir.tools import opt, run

CLASSIFIERS = """bvlc_alexnet densenet121 inception_v1 inception_v2 resnet50 shufflenet squeezenet
vgg19 zfnet512"""


def test_minilm_takes_any_batch_and_length():
    model = ge.compile(zoo.minilm())
    assert model.summary.reference_kernels == {}
    assert model.summary.launch_num <= 60
    for inputs in (zoo.tokens(1, 1), zoo.tokens(3, 37), zoo.tokens(1, 128)):
        assert_close(model.run(inputs)["last_hidden_state"], oracle(zoo.minilm(), inputs)[0], 1e-4)


def test_resnet50():
    model = assert_matches_oracle(zoo.resnet50(), zoo.images(1), 1e-4)
    assert model.summary.reference_kernels == {}
    assert model.summary.launch_num <= 60
    assert str(model).count("ascend.TransData") <= 2


def test_quantized_minilm():
    model = ge.compile(zoo.minilm_quantized())
    assert model.summary.reference_kernels == {}
    # [CLS] the quick brown fox jumps over the lazy dog . [SEP]
    ids = np.array([[101, 1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 1012, 102]])
    for inputs in (zoo.tokens(1, 12) | {"input_ids": ids}, zoo.tokens(2, 32)):
        actual = model.run(inputs)["last_hidden_state"]
        expected = oracle(zoo.minilm_quantized(), inputs)[0]
        assert np.vdot(actual, expected) / np.linalg.norm(actual) / np.linalg.norm(expected) > 0.995


@pytest.mark.parametrize(
    ("source", "inputs"),
    [
        (zoo.distilgpt2, zoo.prompt(64)),
        (zoo.vit_base, zoo.images(1)),
        (zoo.whisper_encoder, zoo.spectrogram()),
    ],
)
def test_exports(source, inputs):
    assert assert_matches_oracle(source(), inputs, 1e-4).summary.reference_kernels == {}


@pytest.mark.parametrize("name", CLASSIFIERS.split())
def test_classifiers_of_opset_9(name, tmp_path):
    model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
    graph, generator = model.graph, np.random.default_rng(0)
    # As shipped its weights are fills, which make its output flat; so would its last softmax.
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        weight = generator.random(shape, np.float32) - 0.5
        if sizes := [int(size) for size in shape if size > 1][1:]:
            weight *= (12 / np.prod(sizes)) ** 0.5
        else:
            weight = weight / 2 + 0.75
        tensor = graph.initializer.add(name=node.output[0], dims=shape, data_type=TensorProto.FLOAT)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=f"weight{len(graph.initializer)}")
        weight.tofile(tmp_path / tensor.external_data[0].value)
        graph.node.remove(node)
    if graph.node[-1].op_type == "Softmax":
        graph.output[0].name = graph.node.pop().input[0]
    model.ir_version = 4
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    compiled = ge.compile(path)
    inputs = {compiled.inputs[0].name: zoo.images(1)["pixel_values"]}
    (actual,), (expected,) = compiled.run(inputs).values(), oracle(path, inputs)
    assert expected.std() > 0.05 * np.abs(expected).max()
    assert_close(actual, expected, 1e-4)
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
