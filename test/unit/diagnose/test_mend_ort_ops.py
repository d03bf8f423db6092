"""The forecast names ONNX Runtime's own ops, and `fix` spells them in standard ones."""

from contextlib import nullcontext

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from support.graphs import assert_close, normal
from support.onnx_models import model_of, oracle
from support.ort_ops import CASES, tolerance_for

import ge_mlir as ge
from ge_mlir.diagnose import mend
from ge_mlir.diagnose.forecast import Release
from ge_mlir.diagnose.mend.rewrite import Rewrite

LEFT_AS_THEY_ARE = ("DynamicQuantizeLSTM", "QLinearConv", "Inverse", "Unique")


@pytest.mark.parametrize("name", CASES)
def test_a_spelled_op_gives_the_same_in_onnx_runtime(name):
    case = CASES[name]
    source = case.model(symbolic=True)
    expected = oracle(source, case.inputs)
    rewrite = Rewrite(source, {}, Release(8, 1))
    is_left = any(node.domain for node in rewrite.model.graph.node)
    assert is_left == (case.op in LEFT_AS_THEY_ARE), rewrite.changes
    assert is_left == any(line.startswith("could not spell") for line in rewrite.changes)
    for actual, wanted in zip(oracle(rewrite.model, case.inputs), expected, strict=True):
        assert_close(actual, wanted, tolerance_for(name))


@pytest.mark.parametrize(("opset", "release"), [(11, "8.1"), (13, "6.0"), (21, "8.1")])
def test_a_model_is_forecast_and_mended_also_inside_a_branch(opset, release, tmp_path):
    source = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>
        g (float[2, N, 4] x, bool flag) => (float[2, N, 4] y)
        <float[4] gamma = {{1, 2, 3, 4}}> {{
            a = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(x, x, x)
            n = com.microsoft.SkipLayerNormalization(a, x, gamma, gamma)
            r = SimplifiedLayerNormalization(n, gamma)
            y = If(flag) <
                then_branch = t () => (float[2, N, 4] u) {{ u = com.microsoft.FastGelu(r, gamma) }},
                else_branch = e () => (float[2, N, 4] v) {{ v = com.microsoft.QuickGelu(r) }}>
        }}""")
    path, target = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(source, path)
    inputs = {"x": normal(2, 3, 4), "flag": np.array(True)}
    asked = {"input_shape": {"x": [2, 3, 4]}, "cann_version": release}
    reasons = [row["reason"] for row in ge.report(path, inputs, **asked).refusals]
    assert any("ONNX Runtime's own MultiHeadAttention, SkipLayerNorm" in text for text in reasons)
    report = ge.report(path, inputs, fix=target, **asked)
    assert report.refusals == [], str(report)
    onnx.checker.check_model(target, full_check=True)
    for flag in (True, False):
        inputs["flag"] = np.array(flag)
        assert_close(oracle(target, inputs)[0], oracle(path, inputs)[0])


def quantised_chain(path):
    """Every input lies on a tie."""
    inputs = {"x": np.float32(np.arange(64) % 8 + 0.5)}
    nodes = [
        make_node("Mul", ["x", "gain"], ["scaled"]),
        make_node("QuantizeLinear", ["scaled", "one"], ["steps"]),
        make_node("DequantizeLinear", ["steps", "one"], ["rounded"]),
        make_node("Add", ["rounded", "shift"], ["y"]),
    ]
    weights = {"gain": np.float32(1), "one": np.float32(1), "shift": np.float32(0)}
    onnx.save(model_of(nodes, inputs, weights), path)
    return inputs


@pytest.mark.parametrize(
    ("name", "value", "is_same"), [("gain", 1 + 2**-22, True), ("shift", 0.03, False)]
)
def test_a_quantised_model_may_differ_only_by_its_ties(name, value, is_same, tmp_path, monkeypatch):
    def faulty_rewrite(*arguments):
        rewrite = Rewrite(*arguments)
        (weight,) = (each for each in rewrite.model.graph.initializer if each.name == name)
        weight.raw_data = np.float32(value).tobytes()
        return rewrite

    monkeypatch.setattr(mend, "Rewrite", faulty_rewrite)
    path, target = tmp_path / "in.onnx", tmp_path / "out.onnx"
    inputs = quantised_chain(path)
    with nullcontext() if is_same else pytest.raises(ge.GeError, match="mending would change 'y'"):
        ge.report(path, inputs, fix=target)
    assert target.exists() == is_same
