"""Tracing one of several equal layers gives what tracing all of them does."""

import numpy as np
import pytest
import torch

import ge_mlir as ge
from ge_mlir.adapters.generation.equal_layers import convert_model
from ge_mlir.frontends.pytorch.program import Program


class Layer(torch.nn.Module):
    def __init__(self, index, body):
        super().__init__()
        self.index, self.body, self.linear = index, body, torch.nn.Linear(4, 4)

    def forward(self, x, state, shared):
        return self.body(self, self.linear(x), state, shared)


class Stack(torch.nn.Module):
    def __init__(self, body):
        super().__init__()
        self.layers = torch.nn.ModuleList(Layer(index, body) for index in range(4))

    def forward(self, x, states):
        shared = {}
        for layer, state in zip(self.layers, states):
            shared["x"] = x if x.shape[0] == 1 else x.clone()
            x = layer(x, state, shared)
        return x


def writes_its_state(layer, x, state, shared):
    return x * state.add_(x.sum(0))


def scales_by_turns(layer, x, state, shared):
    return x * (1 + layer.index % 2) + state


def has_one_more_op_at_the_end(layer, x, state, shared):
    return x.relu() if layer.index < 3 else x


def leaves_a_result_for_later(layer, x, state, shared):
    shared[layer.index] = x.tanh()
    return x + shared[max(layer.index - 1, 0)]


def has_a_size_that_depends_on_data(layer, x, state, shared):
    return x + x[x > 0].sum()


def counts_in_python(layer, x, state, shared):
    shared["count"] = shared.get("count", 0) + 1
    return x * (shared["count"] // 3 + 1) + shared["count"] // 4


def autocasts_by_turns(layer, x, state, shared):
    with torch.autocast("cpu", enabled=layer.index % 2 == 1):
        return (x @ x.T @ x).float().clamp(-1, 1)


def writes_through_a_view(layer, x, state, shared):
    state.detach()[:2].add_(x[0, :2])
    return x + state


def writes_to_what_the_last_returned(layer, x, state, shared):
    shared["x"].add_(1)
    return state.add_(x.sum(0)).unsqueeze(0)


def _compiled(body):
    """The model, its compiled form, and how many of its layers the last export traced."""
    torch.manual_seed(0)
    model, traced = Stack(body), []

    def export():
        example = torch.ones(3, 4), [torch.ones(4) for _ in model.layers]
        exported = torch.export.export(model, example)
        linear = exported.graph.find_nodes(op="call_function", target=torch.ops.aten.linear.default)
        traced.append(len(linear))
        return Program.of(exported)

    with torch.no_grad():
        graph = ge.Graph(convert_model(model, export))
    return model, graph, traced[-1]


@pytest.mark.parametrize(
    ("body", "traced"),
    [
        (writes_its_state, 1),
        (scales_by_turns, 2),
        (has_one_more_op_at_the_end, 2),
        (counts_in_python, 4),
        (autocasts_by_turns, 2),
        (writes_through_a_view, 1),
        (writes_to_what_the_last_returned, 4),
        (leaves_a_result_for_later, 4),
        (has_a_size_that_depends_on_data, 4),
    ],
)
@torch.no_grad()
def test_a_layer_is_traced_unless_it_repeats_an_earlier_one(body, traced):
    model, graph, count = _compiled(body)
    assert count == traced
    assert all(f"layers.{index}.linear/" in str(graph) for index in range(4))
    x, states = torch.randn(3, 4), list(torch.randn(4, 4))
    own_states = [state.numpy().copy() for state in states]
    y, *_ = ge.compile(graph, threads=1).run([x.numpy(), *own_states]).values()
    np.testing.assert_allclose(y, model(x, states), rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(own_states, torch.stack(states), rtol=1e-5, atol=1e-6)


def test_an_assertion_holds_in_every_layer():
    def asserts(layer, x, state, shared):
        y = x + 1
        torch._assert_async((state > 0).all(), "the state must be positive")
        return y

    _, graph, count = _compiled(asserts)
    assert count == 1
    x, states = np.ones((3, 4), np.float32), np.ones((4, 4), np.float32)
    states[2, 1] = -1
    with pytest.raises(ge.GeError, match="the state must be positive"):
        ge.compile(graph, threads=1).run([x, *states])
