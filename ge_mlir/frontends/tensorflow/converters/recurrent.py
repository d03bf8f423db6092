"""TensorFlow 1's fused LSTM and GRU cells. Other recurrent layers arrive as loops."""

from collections.abc import Sequence

from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.frontends.layers import control, tensors
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.tensorflow.node import Node, converts


def _step(node: Node, b: Builder, x: Value, cell: Value, hidden: Value) -> list[Value]:
    """The gates and states of one step, in the order of the op's results."""
    weights, *peepholes, bias = node.inputs[-5:]
    is_v2 = node.op_type == "BlockLSTMV2"
    sums = b(ops.BatchMatMulV2, b.concat([x, hidden], 1), weights, bias)
    parts = [Term(b, part) for part in tensors.split(b, sums, 1, [cell.type.shape[1]] * 4)]
    entry, candidate, forget, exit = (parts[p] for p in ((0, 2, 1, 3) if is_v2 else range(4)))

    def gate(total: Term, state: Term, position: int) -> Term:
        peeps = node.get("use_peephole", False)
        return (total + state * peepholes[position] if peeps else total).apply(ops.Sigmoid)

    before, candidate = Term(b, cell), candidate.apply(ops.Tanh)
    entry = gate(entry, before, 0)
    forget = gate(forget + (0 if is_v2 else node.get("forget_bias", 1.0)), before, 1)
    state = candidate * entry + before * forget
    if (limit := node.get("cell_clip", 0.0 if is_v2 else 3.0)) > 0:
        state = state.clip(-limit, limit)
    exit, squashed = gate(exit, state, 2), state.apply(ops.Tanh)
    return [t.value for t in (entry, state, forget, exit, candidate, squashed, squashed * exit)]


@converts("LSTMBlockCell")
def cell(node: Node, b: Builder) -> Sequence[Value]:
    return _step(node, b, node[0], node[1], node[2])


@converts("BlockLSTM", "BlockLSTMV2")
def sequence(node: Node, b: Builder) -> Sequence[Value]:
    def turn(time: Value, states: Sequence[Value]) -> list[Value]:
        results = _step(node, b, b(ops.GatherV2, node[1], time, 0), *states)
        is_within = Term(b, time) < node[0]
        return [results[1], results[6], *(Term(b, r).where(is_within, 0).value for r in results)]

    return control.scan(b, node[1].type.shape[0], [node[2], node[3]], turn)[2:]


@converts("GRUBlockCell")
def gru_cell(node: Node, b: Builder) -> Sequence[Value]:
    x, hidden, gate_weights, weights, gate_bias, bias = node.inputs
    sums = b(ops.BatchMatMulV2, b.concat([x, hidden], 1), gate_weights, gate_bias)
    reset, update = tensors.split(b, b(ops.Sigmoid, sums), 1, [hidden.type.shape[1]] * 2)
    joined = b.concat([x, b(ops.Mul, hidden, reset)], 1)
    candidate = b(ops.Tanh, b(ops.BatchMatMulV2, joined, weights, bias))
    return reset, update, candidate, ((Term(b, hidden) - candidate) * update + candidate).value
