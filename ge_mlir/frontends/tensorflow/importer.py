"""Converting a function's nodes in the order in which they run, with calls inlined."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ge_mlir.core.errors import GeError, Status, unsupported
from ge_mlir.core.limits import check_nesting, check_nodes
from ge_mlir.dialects.ascend import Builder, Value
from ge_mlir.dialects.ascend.ops import state as stateful
from ge_mlir.frontends.layers.complex_numbers import Complex
from ge_mlir.frontends.nodes import MALFORMED
from ge_mlir.frontends.support import UnsupportedOps, unsupported_ops
from ge_mlir.frontends.tensorflow.converters.strings import on_strings
from ge_mlir.frontends.tensorflow.dataflow import functional
from ge_mlir.frontends.tensorflow.graph import Function, NodeDef, Tensor
from ge_mlir.frontends.tensorflow.items import (
    Item,
    Resource,
    State,
    Variable,
    failure_among,
    raise_failures,
)
from ge_mlir.frontends.tensorflow.node import Node, converts, evaluated
from ge_mlir.frontends.tensorflow.placer import Placer
from ge_mlir.frontends.tensorflow.reader import Model
from ge_mlir.frontends.tensorflow.schema import dtype_of
from ge_mlir.frontends.tensorflow.writes import CALLS, WRITERS

_PASSING = {*CALLS, "Identity", "IdentityN", "RefIdentity"}
"""Ops that hand their inputs on as they are, whatever they are."""
_TRANSFORMS = [f"{kind}FFT{axes}" for kind in ("", "I", "IR") for axes in ("", "2D", "3D")]
_OF_COMPLEX = ("Angle", "ComplexAbs", "Conj", "Imag", "Real", *_TRANSFORMS)
_READING = {"ReadVariableOp", "ResourceGather", "LookupTableFindV2", "VarIsInitializedOp"}


class Importer:
    """While it `is_loading`, it runs the restore and init ops: writes take effect at once."""

    def __init__(self, model: Model, state: State, is_loading: bool = False) -> None:
        self.model, self.state, self.is_loading = model, state, is_loading
        self.builder = Builder.new_graph()
        self.visited: list[str] = []
        """The names of the nodes so far, those of functions too."""
        self.placer = Placer()
        self._device = ""
        """The type of device of the node that is being converted, which its functions inherit."""
        self._depth = 0

    def function(self, reference: str | Function) -> Function:
        if isinstance(reference, Function):
            return reference
        return functional(self.model.library[reference])

    def call(self, function: Function, arguments: Sequence[Item]) -> list[Item]:
        """Convert `function` at the builder's place. Raises if a target is unsupported."""
        if len(arguments) != len(function.arguments):
            raise GeError(f"it passes {len(arguments)} of {len(function.arguments)} arguments")
        given = dict(zip(function.arguments, arguments))
        done: dict[str, Sequence[Item] | UnsupportedOps] = {}

        def item(tensor: Tensor) -> Item:
            if tensor in given:
                return given[tensor]
            if isinstance(results := done[tensor.node], UnsupportedOps):
                return results
            if tensor.port < len(results):
                return results[tensor.port]
            op = function.nodes[tensor.node].op
            return unsupported_ops({f"{op} (output {tensor.port})": [tensor.node]})

        inherited = self._device
        with self._nested():
            for node in function.schedule:
                waited = None if self.is_loading else failure_among(map(done.get, node.after))
                self._device = self.placer.add(node, function, inherited)
                done[node.name] = self._run(node, list(map(item, node.inputs)), waited)
        results = list(map(item, function.results))
        if failure := failure_among(map(done.get, function.targets)):
            raise_failures([failure, *results])
        return results

    @contextmanager
    def _nested(self) -> Iterator[None]:
        check_nesting(self._depth + 1)
        self._depth += 1
        device = self._device
        try:
            yield
        finally:
            self._device = device
            self._depth -= 1

    def _run(
        self, node: NodeDef, inputs: list[Item], waited: UnsupportedOps | None
    ) -> Sequence[Item] | UnsupportedOps:
        self.visited.append(node.name)
        check_nodes(len(self.visited))
        is_call = node.op in self.model.library
        is_passing = is_call or node.op in _PASSING
        causes: list[object] = [waited] if is_passing else [waited, *inputs]
        if not is_call and node.op not in converts:
            causes.append(unsupported_ops({node.op: [node.name]}))
        failure = failure_among(causes)
        place = f"node {node.name!r} ({node.op})"
        try:
            if failure is None:
                with self.builder.named(node.name):
                    if is_call:
                        return self.call(self.function(node.op), inputs)
                    return self._convert(node, inputs)
        except UnsupportedOps as inner:
            failure = inner
        except GeError as error:
            if error.status is not Status.UNSUPPORTED:
                raise (error if node.op in CALLS else error.within(place)) from None
            failure = unsupported_ops({f"{node.op} ({error.message})": [node.name]})
        except (*MALFORMED, MemoryError) as error:
            raise GeError(f"{place} is malformed: {error}", "export the model again") from None
        fills = self.is_loading and not is_passing and node.op not in _READING
        if fills and inputs and isinstance(inputs[0], Resource):
            inputs[0].failure = failure
        return failure

    def _convert(self, node: NodeDef, inputs: list[Item]) -> Sequence[Item]:
        if node.op not in _PASSING:
            if node.op not in _OF_COMPLEX and any(isinstance(item, Complex) for item in inputs):
                raise unsupported("complex numbers")
            kept = node.op in WRITERS or node.op == "IsVariableInitialized"
            inputs = [*inputs[:kept], *map(self.dereferenced, inputs[kept:])]
        view = Node(node.op, inputs, node.attributes, node.name, self)
        has_strings = any(isinstance(item, np.ndarray) for item in inputs)
        results = (on_strings if has_strings else converts[node.op])(view, self.builder)
        return results if isinstance(results, list | tuple) else [results]

    def dereferenced(self, item: Item) -> Item:
        return self.read(item) if isinstance(item, Variable) and item.is_reference else item

    def read(self, variable: Variable) -> Any:
        if variable.failure:
            raise variable.failure
        if (value := variable.value) is None:
            return self._unfilled(variable)
        if value.dtype == object:
            return value
        if self.is_loading or variable.name not in self.state.written:
            return self.builder.constant(value)
        if self.builder.block is self.builder.graph.body:
            initial = self.builder.constant(value)
            return self.builder(stateful.Variable, initial, shared_name=variable.name)
        top = Builder(self.builder.graph, self.builder.graph.body.first_op)
        declared: Value = top(stateful.Variable, top.constant(value), shared_name=variable.name)
        shape, dtype = declared.type.shape, declared.type.dtype
        return self.builder(
            stateful.Variable, None, shared_name=variable.name, shape=shape, dtype=dtype
        )

    def _unfilled(self, variable: Variable) -> Value:
        """A SavedModel's local variable, which a target may initialise in a session."""
        shape = variable.attributes.get("shape")
        if self.is_loading or self.model.signatures is None or shape is None or -1 in shape:
            hint = "export a SavedModel, or freeze the graph with convert_variables_to_constants"
            raise GeError(f"the model holds no value for the variable {variable.name!r}", hint)
        type = {"shape": shape, "dtype": dtype_of(variable.attributes["dtype"])}
        return self.builder(stateful.Variable, None, shared_name=variable.name, **type)

    def write(self, variable: Variable, value: Any) -> Any:
        """Set a variable, and give its new value."""
        if self.is_loading:
            is_text = isinstance(value, np.ndarray)
            if (array := value if is_text else evaluated(value, with_effects=True)) is None:
                raise unsupported("an initial value that needs a loop")
            variable.value, variable.failure = array, None
            return value
        if isinstance(value, np.ndarray):
            raise unsupported("a variable of strings")
        if variable.name not in self.state.written and variable.value is not None:
            raise unsupported(f"{variable.name!r} is frozen, as only loading writes it")
        return self.builder(stateful.Assign, self.read(variable), value)
