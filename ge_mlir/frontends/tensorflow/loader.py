"""What TensorFlow's loader does: restore the variables, run the init op, and cut out a graph."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Value
from ge_mlir.dialects.ascend.ops.structure import graph_in
from ge_mlir.frontends.inputs import InputSymbols
from ge_mlir.frontends.layers.complex_numbers import Complex
from ge_mlir.frontends.request import Request
from ge_mlir.frontends.support import UnsupportedOps, unsupported_ops
from ge_mlir.frontends.tensorflow.dataflow import functional
from ge_mlir.frontends.tensorflow.endpoints import PLACEHOLDERS, choose_endpoints
from ge_mlir.frontends.tensorflow.graph import Function, Tensor
from ge_mlir.frontends.tensorflow.importer import Importer
from ge_mlir.frontends.tensorflow.items import Item, State, raise_failures
from ge_mlir.frontends.tensorflow.reader import Model
from ge_mlir.frontends.tensorflow.schema import dtype_of, shape_of
from ge_mlir.frontends.tensorflow.writes import written_variables

Declared: TypeAlias = Sequence[int | str | None] | None

# Until this version, a placeholder without dimensions had an unknown shape.
_LAST_WITHOUT_SCALAR_PLACEHOLDERS = 21
_TYPE_ATTRIBUTES = "dtype DstT out_type output_type output_types component_types Tdense Tout T"


class Loader:
    def __init__(self, model: Model) -> None:
        self._model, self._state = model, State()
        loading: set[str] = set()
        for target in model.loading:
            function = Function(model.nodes, list(model.assets), (), [target])
            loading |= function.needed
            # What it leaves unfilled says why, should an output need it.
            with suppress(UnsupportedOps):
                importer = Importer(model, self._state, is_loading=True)
                importer.call(functional(function), list(model.assets.values()))
        self._state.written = written_variables(model.nodes, model.library, loading)

    def import_graph(self, request: Request) -> ModuleOp:
        model, endpoints = self._model, choose_endpoints(self._model, request)
        importer, symbols = Importer(model, self._state), InputSymbols(request.input_shape)
        arguments: list[Item] = list(model.assets.values())
        for name, tensor in endpoints.inputs.items():
            dtype, shape = self._input_type(name, tensor, endpoints.declared.get(tensor), request)
            arguments.append(importer.builder.input(name, symbols.shape(name, shape), dtype))
        try:
            results = importer.call(functional(endpoints.function(model)), arguments)
            raise_failures(results)
        except UnsupportedOps as error:
            needed = endpoints.function(model).needed
            order = [*(name for name in model.nodes if name in needed), *importer.visited]
            raise unsupported_ops(error.nodes, order) from None
        outputs = zip(endpoints.outputs, map(importer.dereferenced, results))
        graph = importer.builder.graph
        graph.wish_list = importer.placer.wishes_for(graph)
        return importer.builder.finish({name: _output(name, item) for name, item in outputs})

    def _input_type(
        self, name: str, tensor: Tensor, info: Any, request: Request
    ) -> tuple[DType, Declared]:
        if (node := self._model.nodes.get(tensor.node)) is None:
            raise GeError(f"the input {name!r} is {str(tensor)!r}, which the graph does not have")
        stated = None if info is None else shape_of(info.tensor_shape) or None
        if is_placeholder := node.op in (*PLACEHOLDERS, "PlaceholderWithDefault"):
            shape = node.attributes.get("shape")
            if not shape and self._model.producer <= _LAST_WITHOUT_SCALAR_PLACEHOLDERS:
                shape = None if node.op in PLACEHOLDERS else shape
        else:
            shapes = node.attributes.get("_output_shapes") or node.attributes.get("output_shapes")
            shape = shapes[tensor.port] if shapes and tensor.port < len(shapes) else None
        if not is_placeholder and not stated and (found := self._converted(tensor, request)):
            return found.type.dtype, [s if isinstance(s, int) else str(s) for s in found.type.shape]
        codes = [node.attributes.get(attribute) for attribute in _TYPE_ATTRIBUTES.split()]
        code = (info and info.dtype) or next(filter(None, codes), None)
        if (code := code[tensor.port] if isinstance(code, list) else code) is None:
            raise GeError(f"the file gives no type for the input {name!r}", "feed another tensor")
        try:
            return dtype_of(code), stated or shape
        except GeError as error:
            failure = unsupported_ops({f"an input of {error.message}": [name]})
            failure.hint = "choose another signature, or feed tensors further in with inputs="
            raise failure from None

    def _converted(self, tensor: Tensor, request: Request) -> Value | None:
        """A tensor in the middle of the graph, as the nodes before it compute it."""
        upstream = replace(request, inputs=[], outputs=[str(tensor)], targets=())
        try:
            module = self.import_graph(upstream)
        except GeError:
            return None
        return graph_in(module).net_output.values[0]


def _output(name: str, item: Item) -> Value:
    if not isinstance(item, SSAValue):
        kinds = {np.ndarray: "holds strings", Complex: "holds complex numbers"}
        what = kinds.get(type(item), "is not a tensor")
        raise unsupported(f"the output {name!r} {what}", "choose the others with outputs=")
    return item
