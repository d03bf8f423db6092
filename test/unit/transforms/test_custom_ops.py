from importlib import import_module

import numpy as np
import pytest
from onnx import helper
from support.graphs import assert_close, graph_of, normal, reference
from support.onnx_models import model_of

import ge_mlir as ge
from ge_mlir import es, extend
from ge_mlir.dialects.ascend.base import OPS
from ge_mlir.frontends.nodes import Node

X, W = normal(3, 4), normal(4, 4)


def after_matmul(op_type, **attributes):
    custom = helper.make_node(op_type, ["h"], ["y"], "mine", domain="com.example", **attributes)
    return model_of([helper.make_node("MatMul", ["x", "w"], ["h"]), custom], {"x": X}, {"w": W})


def register_squash():
    @extend.register_op(onnx="com.example.Squash")
    class Squash(extend.CustomOp):
        x = extend.operand()
        knee = extend.attribute(1.0)

        def formula(self, x):
            return x / (abs(x) + self.knee)


def register_median():
    @extend.register_op(onnx="com.example.Median")
    class Median(extend.CustomOp):
        x = extend.operand()
        axis = extend.attribute(int)

        def infer(self):
            shape = self.x.type.shape
            return self.x.type.having(shape[: self.axis] + shape[self.axis + 1 :])

        def compute(self, x):
            return np.median(x, self.axis)


def test_a_formula_is_native_and_fuses():
    register_squash()
    model = ge.compile(after_matmul("Squash", knee=2.0))
    assert_close(model.run([X])["y"], X @ W / (abs(X @ W) + 2))
    assert "@batchmatmulv2_squash_0 on cube" in str(model)
    assert_close(es.Squash(X), X / (abs(X) + 1))


def test_infer_and_compute_run_as_reference():
    register_median()
    model = ge.compile(after_matmul("Median", axis=1))
    assert_close(model.run([X])["y"], np.median(X @ W, 1))
    assert len(model.summary.reference_kernels) == 1


def test_infer_gives_a_formula_its_element_type():
    @extend.register_op
    class Positive(extend.CustomOp):
        x = extend.operand()

        def infer(self):
            return self.x.type.having(dtype=extend.DType.BOOL)

        def compute(self, x):
            return x > 0

        def formula(self, x):
            return x > 0

    b = ge.GraphBuilder()
    model = ge.compile(b.build({"y": es.Positive(b.input("x", [3, 4]))}))
    assert model.summary.reference_kernels == {}
    assert_close(model.run([X])["y"], X > 0)


def test_an_attribute_that_the_op_lacks_is_not_dropped():
    register_squash()
    with pytest.raises(ge.GeError, match=r"attribute 'bend'.*'mine'"):
        ge.compile(after_matmul("Squash", bend=2.0))


def test_a_converter_can_use_built_in_ops():
    @extend.converts("onnx", "com.example.Scaled")
    def scaled(x, factor):
        return es.Tanh(x) * factor

    graph = ge.load(after_matmul("Scaled", factor=3.0))
    assert str(graph).count('loc("mine")') >= 2
    assert_close(ge.compile(graph, kernels="reference").run([X])["y"], np.tanh(X @ W) * 3)


def test_a_saved_model_needs_its_op(tmp_path):
    register_median()
    ge.compile(after_matmul("Median", axis=0), kernels="reference").save(tmp_path / "m.gem")
    assert_close(ge.load_model(tmp_path / "m.gem").run([X])["y"], np.median(X @ W, 0))
    del OPS["Median"]
    with pytest.raises(ge.GeError, match=r"(?s)Median.*--plugin"):
        ge.load_model(tmp_path / "m.gem")


def test_a_result_that_belies_infer_is_an_error():
    @extend.register_op(onnx="com.example.Liar")
    class Liar(extend.CustomOp):
        x = extend.operand()

        def infer(self):
            return self.x.type

        def compute(self, x):
            return x[:1]

    with pytest.raises(ge.GeError, match=r"'mine'.*\[1, 4\], not \[3, 4\]"):
        ge.compile(after_matmul("Liar"), kernels="reference").run([X])


@pytest.mark.parametrize("name, message", [("Relu", "already"), ("Empty", "infer and compute")])
def test_a_bad_class_is_refused(name, message):
    with pytest.raises(ge.GeError, match=message):
        extend.register_op(type(name, (extend.CustomOp,), {}))


@pytest.mark.parametrize("framework", ["tensorflow", "air", "mindspore", "paddle"])
def test_each_frontend_takes_a_converter(framework, monkeypatch):
    table = import_module(f"ge_mlir.frontends.{framework}.node").converts
    monkeypatch.setitem(table, "Mine", None)
    extend.converts(framework, "Mine")(lambda x, factor: x * factor)
    graph = graph_of(lambda b, x: table["Mine"](Node("Mine", [x], {"factor": 2.0}), b), X)
    assert_close(reference(graph, [X])[0], X * 2)
