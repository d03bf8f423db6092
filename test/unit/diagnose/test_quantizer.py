"""ge.quantize and ge-quantize."""

from collections import Counter
from importlib.resources import files

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from support.graphs import normal
from support.onnx_models import model_of, oracle
from support.quantizing import cosine, images, network, node, write_files

import ge_mlir as ge
from ge_mlir import es
from ge_mlir.diagnose import onnx_files
from ge_mlir.diagnose.quantizer.ranges import Histogram
from ge_mlir.tools.quantize import main

FORMS = ["amct", "qdq"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def quantized(model, samples, **keywords):
    keywords = {"threads": 1, "kernels": "reference"} | keywords
    return ge.quantize(model, [[x] for x in samples], "out.onnx", **keywords)


def output_for(x):
    (y,) = ge.compile("out.onnx", threads=1, kernels="reference").run([x]).values()
    return y


@pytest.mark.parametrize(("form", "opset"), [("amct", 20), ("qdq", 11)])
def test_a_network_keeps_its_interface_and_its_outputs(form, opset):
    source = network(opset, alpha=0.5, beta=2.0)
    result = quantized(source, images(8), form=form)
    assert (result.int8, result.kept) == (["stem", "depthwise", "mix", "head"], [])
    assert result.weight_bytes < 0.4 * result.float_bytes
    assert source == network(opset, alpha=0.5, beta=2.0)
    graph = onnx.load("out.onnx").graph
    assert (graph.input, graph.output) == (source.graph.input, source.graph.output)
    x = normal(3, 3, 10, 6, seed=50) + 0.5
    (expected,) = oracle(source, {"x": x})
    assert np.abs(output_for(x) - expected).max() < 0.05 * np.abs(expected).max()


@pytest.mark.parametrize("keep", [[], ["depthwise"], ["mix"]])
def test_onnx_runtime_fuses_just_the_int8_layers_and_agrees(keep):
    quantized(network(), images(8), form="qdq", keep=keep)
    onnx.checker.check_model("out.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "fused.onnx"
    x = np.concatenate(images(4, seed=50))
    (theirs,) = onnxruntime.InferenceSession("out.onnx", options).run(None, {"x": x})
    ops = Counter(each.op_type for each in onnx.load("fused.onnx").graph.node)
    assert (ops["QLinearConv"], ops["QGemm"], ops["Clip"]) == (3 - len(keep), 1, 0)
    assert cosine(theirs, output_for(x)) > 0.99999


def test_amct_form_means_what_its_format_says():
    """The file is worked out by NumPy here, so that our reader cannot share a mistake."""
    w, bias = normal(32, 8, seed=1), normal(8, seed=2)
    samples = [normal(4, 32, seed=seed) + 1 for seed in range(10, 14)]
    source = model_of([node("Gemm", ["x", "w", "b"], "fc")], {"x": samples[0]}, {"w": w, "b": bias})
    quantized(source, samples)
    model = onnx.load("out.onnx")
    quant, product, dequant = model.graph.node
    assert [quant.op_type, product.name, dequant.op_type] == ["AscendQuant", "fc", "AscendDequant"]
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 18)]
    held = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    weight, offsets, packed = (held[name] for name in (*product.input[1:], dequant.input[1]))
    assert (weight.dtype, offsets.dtype, packed.dtype) == (np.int8, np.int32, np.uint64)
    assert (np.abs(weight).max(0) == 127).all()
    given = {a.name: onnx.helper.get_attribute_value(a) for a in quant.attribute}
    levels = np.rint(samples[0] * given["scale"] + given["offset"]).clip(-128, 127)
    y = ((levels - given["offset"]) @ weight + offsets) * packed.astype(np.uint32).view(np.float32)
    assert np.linalg.norm(y - (samples[0] @ w + bias)) < 0.02 * np.linalg.norm(y)


@pytest.mark.parametrize("form", FORMS)
def test_the_demo_keeps_its_accuracy(form):
    demo = files("ge_mlir") / "demo"
    with np.load(demo / "digits.npz") as data:
        x, labels = data["pixels"][:, None].astype(np.float32) / 16, data["labels"][60:]
    assert not quantized(demo / "digits.onnx", x[:60, None], form=form).kept
    (before,) = oracle(demo / "digits.onnx", {"image": x[60:]})
    accuracies = [(y.argmax(1) == labels).mean() for y in (before, output_for(x[60:]))]
    assert accuracies[1] > accuracies[0] - 0.005


def test_samples_may_come_from_a_generator():
    samples = ([x] for x in images(2))
    assert ge.quantize(network(), samples, "out.onnx", kernels="reference").samples == 2


@pytest.mark.parametrize(
    ("samples", "keywords", "message"),
    [
        ([], {}, "no samples"),
        ([images(1)[0] * np.nan], {}, "no layer a finite value"),
        (images(1), {"keep": [1]}, "not a list of the layers' names"),
        (images(1), {"images": {"size": 8}}, "give a dict with any of 'resize'"),
    ],
)
def test_wrong_arguments(samples, keywords, message, tmp_path):
    with pytest.raises(ge.GeError, match=message):
        quantized(network(), samples, **keywords)
    assert not (tmp_path / "out.onnx").exists()


def fragile_chain():
    """The operand of 'fc2' has one huge channel, which drowns the others but has no weight."""
    weights = {f"w{number}": normal(16, 16, seed=number) / 4 for number in range(4)}
    weights["w2"][0] = 0
    weights["spike"] = np.float32([3000] + [0] * 15)
    nodes = [
        node("MatMul", ["x", "w0"], "fc0"),
        node("MatMul", ["fc0_out", "w1"], "fc1"),
        node("Add", ["fc1_out", "spike"], "spiked"),
        node("MatMul", ["spiked_out", "w2"], "fc2"),
        node("MatMul", ["fc2_out", "w3"], "fc3"),
    ]
    samples = [normal(8, 16, seed=seed) for seed in range(10, 16)]
    return model_of(nodes, {"x": samples[0]}, weights), samples


@pytest.mark.parametrize("form", FORMS)
def test_only_the_layer_that_hurts_stays_in_floats(form):
    source, samples = fragile_chain()
    assert quantized(source, samples, form=form).kept == ["fc2"]
    x = normal(8, 16, seed=99)
    assert cosine(output_for(x), oracle(source, {"x": x})[0]) > 0.99


def test_the_user_can_overrule_the_search():
    source, samples = fragile_chain()
    result = quantized(source, samples, tolerance=0, keep=["fc[03]"])
    assert result.kept == ["fc0", "fc3"]
    assert result.cosine < 0.9
    with pytest.raises(ge.GeError, match="no layer to keep matches 'fc9'"):
        quantized(source, samples, keep="fc9")


def test_a_tolerance_that_no_layer_meets_is_said():
    with pytest.warns(ge.GeWarning, match="all stay in floats"):
        result = quantized(network(), images(2), form="qdq", tolerance=1 - 1e-9)
    assert not result.int8


@pytest.mark.parametrize("method", ["minmax", "percentile", "mse"])
@pytest.mark.parametrize("poison", [-1e4, -65504, 1e9, -3.4028235e38, -np.inf, np.inf, np.nan])
def test_masks_and_infinities_do_not_move_a_range(method, poison):
    clean, poisoned, values = Histogram(), Histogram(), normal(5000) * 3
    clean.add(values)
    poisoned.add(np.concatenate([values, values[:2000] + np.float32(poison)]))
    expected = clean.levels(method, 99.9).step
    assert poisoned.levels(method, 99.9).step == pytest.approx(expected, rel=0.02)


def test_large_values_without_a_gap_are_no_mask_and_only_minmax_keeps_the_tail():
    histogram, values = Histogram(), np.random.default_rng(0).lognormal(9, 0.7, 10**6)
    histogram.add(values)
    ends = {m: 255 * histogram.levels(m, 99).step for m in ("minmax", "percentile", "mse")}
    assert ends["minmax"] == pytest.approx(values.max())
    assert ends["percentile"] == pytest.approx(np.percentile(values, 99), rel=0.01)

    def error(end):
        return np.square(np.rint(values / end * 255).clip(0, 255) * end / 255 - values).sum()

    assert error(ends["mse"]) < 1.02 * min(map(error, np.linspace(0.3, 1, 15) * values.max()))


def test_a_sample_with_an_infinity_spoils_nothing():
    samples = images(6)
    samples[2][0, 0, 3, 3] = np.inf
    result = quantized(network(), samples)
    assert not result.kept
    assert cosine(output_for(samples[0]), oracle(network(), {"x": samples[0]})[0]) > 0.999


@pytest.mark.parametrize("form", FORMS)
def test_computed_shared_and_dead_weights_and_transposed_convolutions(form):
    w, bias = normal(4, 4, 3, seed=1), np.float32([0.5, 3, -2, 1])
    w[1], w[2] = 0, 1e-30
    nodes = [
        node("Conv", ["x", "w", "b"], "first", pads=[1, 1]),
        node("ConvTranspose", ["first_out", "w", "b"], "up", strides=[2]),
        node("Transpose", ["m"], "turned"),
        onnx.helper.make_node("MatMul", ["up_out", "turned_out"], ["y"]),
    ]
    samples = [normal(2, 4, 6, seed=seed) for seed in range(10, 16)]
    weights = {"w": w, "b": bias, "m": normal(5, 13, seed=2)}
    source = model_of(nodes, {"x": samples[0]}, weights)
    assert quantized(source, samples, form=form, tolerance=0).int8 == ["first", "up", "y"]
    assert cosine(output_for(samples[0]), oracle(source, {"x": samples[0]})[0]) > 0.999


def test_weights_may_be_in_files_of_their_own(tmp_path, monkeypatch):
    onnx.save(network(), "float.onnx", save_as_external_data=True, size_threshold=200)
    monkeypatch.setattr(onnx_files, "_LARGEST_FILE", 100)
    quantized("float.onnx", images(4), form="qdq")
    assert (tmp_path / "out.onnx.data").stat().st_size == 16 * 16 * 9
    (x,) = images(1)
    assert cosine(oracle("out.onnx", {"x": x})[0], oracle(network(), {"x": x})[0]) > 0.999


def test_the_command_and_its_refusals(tmp_path, capsys):
    write_files(tmp_path)
    flags = ["--data", "samples", "--threads", "1", "-o"]
    assert main(["float.onnx", *flags, "out.onnx"]) == 0
    assert "4 of 4 layers in int8, in AMCT's form" in capsys.readouterr().out
    written = (tmp_path / "out.onnx").read_bytes()

    b = ge.GraphBuilder()
    b.build({"y": es.Relu(b.input("x", [2]))}).save("relu.air")
    onnx.save(model_of([node("Relu", ["x"], "relu")], {"x": images(1)[0]}), "relu.onnx")
    (tmp_path / "int8.onnx").write_bytes(written)
    np.save("samples/9.npy", np.zeros((1, 5, 8, 8), np.float32))
    for model, message in {
        "relu.air": "only an ONNX model can be quantised",
        "relu.onnx": "has no Conv",
        "int8.onnx": "quantised already",
        "missing.onnx": "cannot read",
        "float.onnx": "sample '9.npy'",
    }.items():
        assert main([model, *flags, "out.onnx"]) == 1
        assert message in capsys.readouterr().err
    assert (tmp_path / "out.onnx").read_bytes() == written
    for wrong in (["float.onnx"], ["o.onnx", "--tolerance", "1"], ["o.onnx", "--percentile", "3"]):
        with pytest.raises(SystemExit, match="2"):
            main(["float.onnx", *flags, *wrong])
