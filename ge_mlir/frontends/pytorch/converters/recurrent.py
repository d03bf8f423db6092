"""Recurrent layers, as loops, so that the length of the sequence may vary."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from ge_mlir.dialects.ascend import AscendOp, Value, ops
from ge_mlir.frontends.layers import recurrent, tensors
from ge_mlir.frontends.pytorch.table import AtenBuilder, converts

Layer: TypeAlias = Callable[[AtenBuilder, Value, Any, Any, bool], Sequence[Value]]
"""From x, the parameters, the states and whether to go backwards: y, and then the new states."""


def _summed(b: AtenBuilder, parameters: Sequence[Value]) -> tuple[Value, Value, Value | None]:
    return parameters[0], parameters[1], b(ops.Add, *parameters[2:]) if parameters[2:] else None


def _lstm(b: AtenBuilder, x: Value, parameters: Any, states: Any, reverse: bool) -> Sequence[Value]:
    return recurrent.lstm(b, x, *_summed(b, parameters), states[0], states[1], reverse=reverse)


def _gru(b: AtenBuilder, x: Value, parameters: Any, states: Any, reverse: bool) -> Sequence[Value]:
    (w, r), (w_bias, r_bias) = parameters[:2], parameters[2:] or (None, None)
    return recurrent.gru(b, x, w, r, w_bias, r_bias, states[0], reverse=reverse)


def _rnn(
    op: type[AscendOp], b: AtenBuilder, x: Value, parameters: Any, states: Any, reverse: bool
) -> Sequence[Value]:
    weights = _summed(b, parameters)
    return recurrent.rnn(b, x, *weights, states[0], reverse=reverse, activation=partial(b, op))


def _stacked(
    layer: Layer, b: AtenBuilder, x: Value, initial: Any, parameters: Sequence[Value], *rest: Any
) -> list[Value]:
    has_biases, depth, _, _, both_ways, batch_first = rest
    directions, count = 1 + both_ways, 4 if has_biases else 2
    listed = initial if isinstance(initial, list | tuple) else [initial]
    starts = list(zip(*(tensors.unstack(b, states, 0) for states in listed)))
    x, ends = b.transpose(x, [1, 0, 2]) if batch_first else x, []
    for first in range(0, depth * directions, directions):
        outputs = []
        for number in range(first, first + directions):
            own = parameters[number * count : (number + 1) * count]
            y, *states = layer(b, x, own, starts[number], number > first)
            outputs.append(y)
            ends.append(states)
        x = b.concat(outputs, 2)
    y = b.transpose(x, [1, 0, 2]) if batch_first else x
    return [y, *(tensors.stack(b, states, 0) for states in zip(*ends))]


converts("lstm.input")(partial(_stacked, _lstm))
converts("gru.input")(partial(_stacked, _gru))
converts("rnn_tanh.input")(partial(_stacked, partial(_rnn, ops.Tanh)))
converts("rnn_relu.input")(partial(_stacked, partial(_rnn, ops.Relu)))
