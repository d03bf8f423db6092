import numpy as np
import onnx
import onnx.parser
import pytest
from support.graphs import assert_close, normal
from support.sessions import MODES, blocking, refused

import ge_mlir as ge
from ge_mlir import Status, es

X = normal(3, 4)


def values(tensors):
    return [np.asarray(tensor).tolist() for tensor in tensors]


def accumulator(scale):
    b = ge.GraphBuilder()
    return b.build(b.variable("total", 0.0).assign_add(b.input("x", []) * scale))


@pytest.mark.parametrize("mode", MODES)
def test_graphs_share_variables_which_outlive_them(session, mode):
    one = np.array(1, np.float32)
    session.add_graph(2, accumulator(1))
    session.add_graph(3, accumulator(10))
    assert [mode(session, n, one)[0] for n in (2, 3, 2)] == [1, 11, 12]
    session.remove_graph(2)
    session.add_graph(2, accumulator(100), {"opt_level": "O1"})
    assert (mode(session, 2, one)[0], session.variables["total"]) == (112, 112)
    with ge.GeSession() as other:
        other.add_graph(1, accumulator(1))
        assert other.variables["total"] == 0


def test_a_variable_of_another_type_is_refused(session):
    session.add_graph(2, accumulator(1))
    b = ge.GraphBuilder()
    with refused(Status.PARAM_INVALID, "different names"):
        session.add_graph(3, b.build(b.variable("total", [1, 2])))
    assert session.is_graph_need_rebuild(3)


def test_a_graph_is_extended_after_it_has_run(session):
    b = ge.GraphBuilder()
    steps = b.variable("steps", 0)
    step = steps.assign_add(1, name="step")
    session.add_graph(2, b.build(step))
    earlier = session.make_callable(2, fetches="step")
    assert blocking(session, 2) == [1]
    session.extend_graph(2, b.build([step, steps * 10]))
    assert (blocking(session, 2), values(earlier())) == ([2, 20], [3])
    with pytest.raises(ge.GeError, match="must keep"):
        session.extend_graph(2, accumulator(1))


@pytest.fixture
def network(session):
    b = ge.GraphBuilder()
    calls, resets = b.variable("calls", 0), b.variable("resets", 0)
    hidden = es.Relu(b.input("x", ["N", 4]), name="hidden")
    flat = es.Reshape(hidden, [-1], name="flat")
    scaled = es.Mul(flat, b.constant(2.0, name="scale"), name="scaled")
    with b.control_dependencies([calls.assign_add(1, name="count")]):
        y = es.Add(scaled, b.input("bias", []), name="y")
    es.NoOp([calls.assign(0), resets.assign_add(1)], name="reset")
    session.add_graph(2, b.build(y))
    return lambda *names: session.make_callable(2, *names)


def test_a_callable_runs_only_what_it_needs(session, network):
    hidden, scaled = network(["x"], ["hidden", "scaled"])(X)
    assert_close(np.asarray(scaled), 2 * np.asarray(hidden).ravel())
    assert values(network(["flat", "scale"], ["scaled", "flat"])([1, 2, 3], 5))[0] == [5, 10, 15]
    assert dict(session.variables) == {"calls": 0, "resets": 0}
    assert values(network(["scaled", "bias"], "y")([1], 2)) == [[3]]
    assert dict(session.variables) == {"calls": 1, "resets": 0}
    assert network([], [], ["reset"])() == []
    assert dict(session.variables) == {"calls": 0, "resets": 1}


def test_callables_share_an_executor_whatever_the_order_until_the_last_is_released(network):
    first = network(["scaled", "bias"], ["y", "count"])
    second = network(["bias", "scaled"], ["count", "y", "count"])
    assert (part := first._part) is second._part
    assert values(first([1], 2)) == [[3], 1]
    first.release()
    assert values(second(2, [1])) == [2, [3], 2]
    with pytest.raises(ge.GeError, match="released"):
        first([1], 2)
    second.release()
    assert part.compiled is None


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ((["x"], ["y"]), "need 'bias', which is not fed"),
        ((["x"], ["hiden"]), "did you mean 'hidden'"),
        ((["x", "x"], ["hidden"]), "fed twice"),
        ((["calls"], ["count"]), "cannot be fed"),
        ((["x"], []), "needs a fetch or a target"),
    ],
)
def test_a_wrong_callable_is_refused(network, names, message):
    with pytest.raises(ge.GeError, match=message):
        network(*names)


def test_a_callable_ends_with_its_graph(session, network):
    function = network(["x"], ["hidden"])
    session.remove_graph(2)
    session.add_graph(2, accumulator(1))
    with refused(Status.GE_GRAPH_GRAPH_NOT_EXIST, "again"):
        function(X)


def test_any_tensor_of_an_onnx_file_is_fed_and_fetched(session, tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17]>
        g (float[N, 4] x) => (float[N, 4] y) {
            a = Relu(x)  same = Identity(a)  n = Neg(same)  y = Add(a, n)  unused = Exp(x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    session.add_graph(2, tmp_path / "m.onnx")
    a, unused = session.make_callable(2, ["x"], ["a", "unused"])(X)
    assert_close(np.asarray(a), np.maximum(X, 0))
    assert_close(np.asarray(unused), np.exp(X))
    (y,) = session.make_callable(2, ["x", "same"], ["y"])(X, np.ones_like(X))
    assert_close(np.asarray(y), np.maximum(X, 0) - 1)
    (n,) = session.make_callable(2, ["a"], ["n"])(X[:1])
    assert_close(np.asarray(n), -X[:1])
    with pytest.raises(ge.GeError, match="'x'"):
        session.make_callable(2, [], ["y"])
