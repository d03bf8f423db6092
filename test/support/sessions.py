"""Small graphs for a session, and its three run modes behind one signature."""

import numpy as np
import pytest

import ge_mlir as ge
from ge_mlir import acl, es


def affine(shape=("N", 4)):
    """2x + 1."""
    b = ge.GraphBuilder()
    return b.build({"y": b.input("x", list(shape)) * 2 + 1})


def mlp():
    """A static graph with weights and an intermediate."""
    b, generator = ge.GraphBuilder(), np.random.default_rng(0)
    first, second = generator.standard_normal((2, 32, 32), np.float32)
    return b.build(es.Relu(b.input("x", [4, 32]) @ first) @ second)


def blocking(session, graph_id, *arrays):
    return [np.asarray(tensor) for tensor in session.run_graph(graph_id, list(arrays))]


def queued(session, graph_id, *arrays):
    return [np.asarray(t) for t in session.run_graph_async(graph_id, list(arrays)).result()]


def streamed(session, graph_id, *arrays):
    with acl.Stream() as stream:
        inputs = [ge.Tensor(array).to_device() for array in arrays]
        outputs = session.run_graph_with_stream_async(graph_id, stream, inputs, [])
    return [np.asarray(tensor.to_host()) for tensor in outputs]


MODES = [blocking, queued, streamed]


def refused(status, cure):
    """Expects an error with this status, whose hint mentions the cure."""
    return pytest.raises(ge.GeError, check=lambda e: e.status is status and cure in e.hint)
