"""ge-report --baseline."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from support.graphs import normal
from support.onnx_models import model_of, oracle
from support.quantizing import images, node, write_files

import ge_mlir as ge
from ge_mlir.tools.report import main

LAYERS = ["stem", "depthwise", "mix", "head"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("baseline"))
    ge.quantize(
        folder / "float.onnx", folder / "samples", folder / "amct.onnx", kernels="reference"
    )
    return folder


@pytest.fixture(autouse=True)
def _in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def judged(model, **options):
    options = {"baseline": "float.onnx", "kernels": "reference"} | options
    return ge.report(model, images(1), threads=1, **options).to_dict()


def rows_of(data):
    return {row["name"]: row for row in data["baseline"]["nodes"]}


def spoilt(model):
    """The operand of 'mix' saturates, as after a calibration on far too small values."""
    nodes = {each.name: each for each in model.graph.node}
    next(a for a in nodes["mix.quant"].attribute if a.name == "scale").f *= 16
    tensor = next(t for t in model.graph.initializer if t.name == nodes["mix.dequant"].input[1])
    scales = numpy_helper.to_array(tensor).astype(np.uint32).view(np.float32) / 16
    tensor.raw_data = scales.view(np.uint32).astype(np.uint64).tobytes()
    return model


def test_a_good_model_is_ready_and_a_bad_one_is_not(folder):
    flags = ["--baseline", "float.onnx", "--data", "samples", "--kernels", "reference"]
    assert main(["amct.onnx", *flags]) == 0
    good = json.loads((folder / "amct.report.json").read_text())
    assert (good["tolerance"], good["baseline"]["data"]["missing"]) == (0.99, [])
    assert rows_of(good)["stem"]["ops"] == ["Conv", "BatchNormalization"]
    assert all(0 < rows_of(good)[name]["own_error"] < 0.03 for name in LAYERS)

    onnx.save(spoilt(onnx.load("amct.onnx")), "bad.onnx")
    assert main(["bad.onnx", *flags]) == 3
    bad = json.loads((folder / "bad.report.json").read_text())
    rows = rows_of(bad)
    assert [name for name, row in rows.items() if row["own_error"] > 0.03] == ["mix"]
    assert rows["head"]["error"] > 0.14 > rows["depthwise"]["error"]
    assert "add most error: &#39;mix&#39;" in (page := (folder / "bad.report.html").read_text())
    assert 'id="baseline_nodes"' in page


def test_without_a_baseline_the_report_says_what_it_has_not_judged():
    assert any("--baseline" in line for line in judged("amct.onnx", baseline=None)["findings"])


def test_nodes_are_found_though_the_tensors_have_other_names():
    model = spoilt(onnx.load("amct.onnx"))
    made = {name: f"t{n}" for n, each in enumerate(model.graph.node) for name in each.output}
    for each in model.graph.node:
        each.input[:] = [made.get(name, name) for name in each.input]
        each.output[:] = [made[name] for name in each.output]
    model.graph.output[0].name = made["head_out"]
    rows = rows_of(judged(model))
    assert rows.keys() >= set(LAYERS)
    assert [name for name, row in rows.items() if row["own_error"] > 0.03] == ["mix"]


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(({"x": x} for x in self.samples), None)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_onnx_runtimes_files(form):
    unsigned = {"weight_type": quantization.QuantType.QUInt8}
    if form == "dynamic":
        quantization.quantize_dynamic("float.onnx", "ort.onnx", **unsigned)
    else:
        unsigned["activation_type"] = quantization.QuantType.QUInt8
        format = quantization.QuantFormat[form]
        quantization.quantize_static(
            "float.onnx", "ort.onnx", Reader(images(8)), format, **unsigned
        )
    data = judged("ort.onnx", precision="origin")
    assert data["baseline"]["ok"]
    rows = rows_of(data)
    assert all(0 < rows[name]["own_error"] < 0.05 for name in LAYERS)
    expected, actual = (oracle(m, {"x": images(1)[0]})[0] for m in ("float.onnx", "ort.onnx"))
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    assert rows["head"]["error"] == pytest.approx(error, rel=0.1)
    assert data["baseline"]["outputs"][0]["error"] == pytest.approx(error, rel=0.1)


def test_a_layer_is_not_blamed_for_what_the_relu_after_it_drops():
    """ONNX Runtime gives the layer the range of the Relu, whose result keeps its name."""
    nodes = [node("Conv", ["x", "w"], "conv"), node("Relu", ["conv_out"], "relu")]
    onnx.save(model_of(nodes, {"x": images(1)[0]}, {"w": normal(8, 3, 3, 3)}), "relu.onnx")
    format = quantization.QuantFormat.QOperator
    quantization.quantize_static("relu.onnx", "ort.onnx", Reader(images(8)), format)
    (row,) = rows_of(judged("ort.onnx", baseline="relu.onnx", precision="origin")).values()
    assert row["ops"] == ["Conv", "Relu"]
    assert 0 < row["own_error"] < 0.05


def test_a_baseline_in_another_format_judges_the_outputs():
    ge.load("float.onnx").save("float.mlir")
    with pytest.warns(ge.GeWarning, match="only the outputs are compared"):
        data = judged(spoilt(onnx.load("amct.onnx")), baseline="float.mlir")
    assert (data["ready"], data["baseline"]["ok"], data["baseline"]["nodes"]) == (False, False, [])


def test_wrong_baselines():
    (x,) = images(1)
    other = model_of([node("Add", ["a", "b"], "sum")], {"a": x, "b": x})
    for baseline, message in (
        ("amct.onnx", "the baseline is the model itself"),
        ("missing.onnx", "the baseline: cannot read"),
        (other, "the model has the inputs 'x', but the baseline 'a'"),
    ):
        with pytest.raises(ge.GeError, match=message):
            judged("amct.onnx", baseline=baseline)
