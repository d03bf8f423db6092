"""Walking an ONNX graph from its outputs, and converting the nodes that they need."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import onnx
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ge_mlir.core.errors import GeError, Status, quote_names, unsupported
from ge_mlir.dialects.ascend import Builder, Value
from ge_mlir.frontends.inputs import InputSymbols
from ge_mlir.frontends.onnx.node import CONVERTERS, Node
from ge_mlir.frontends.onnx.reader import Tensors, dtype_of
from ge_mlir.frontends.request import Request
from ge_mlir.frontends.support import unsupported_ops

_DEFAULT_DOMAINS = ("", "ai.onnx")


def name_of(node: onnx.NodeProto) -> str:
    return str(node.name or next(iter(node.output), ""))


def _op_key(node: onnx.NodeProto) -> str:
    return str(node.op_type) if node.domain in _DEFAULT_DOMAINS else f"{node.domain}.{node.op_type}"


def needed_nodes(
    graph: onnx.GraphProto, outputs: Sequence[str], given: Collection[str]
) -> list[onnx.NodeProto]:
    """The nodes that `outputs` depend on, each after its producers and otherwise in file order."""
    nodes = list(graph.node)
    producers = {name: number for number, node in enumerate(nodes) for name in node.output if name}

    def sources(names: Sequence[str], user: str) -> list[int]:
        wanted = [name for name in names if name and name not in given]
        if missing := [name for name in wanted if name not in producers]:
            raise GeError(
                f"{user} needs {quote_names(missing)}, which nothing in the model produces"
            )
        return [producers[name] for name in wanted]

    parents: dict[int, list[int]] = {}
    pending = sources(outputs, "the list of outputs")
    while pending:
        if (number := pending.pop()) not in parents:
            parents[number] = sources(nodes[number].input, f"node {name_of(nodes[number])!r}")
            pending += parents[number]

    done: dict[int, None] = {}
    path: set[int] = set()
    pending = sorted(parents, reverse=True)
    while pending:
        number = pending[-1]
        waiting = [parent for parent in parents[number] if parent not in done]
        if not path.isdisjoint(waiting) or number in waiting:
            raise GeError(f"the graph has a cycle through node {name_of(nodes[number])!r}")
        if waiting:
            path.add(number)
            pending += waiting
        else:
            path.discard(pending.pop())
            done[number] = None
    return [nodes[number] for number in done]


class Importer:
    def __init__(self, model: onnx.ModelProto, tensors: Tensors) -> None:
        self.model, self.tensors = model, tensors
        self.builder = Builder.new_graph()
        self.initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        self.values: dict[str, Value] = {}
        versions = [o.version for o in model.opset_import if o.domain in _DEFAULT_DOMAINS]
        if not model.opset_import:
            raise GeError("it names no opset, so it is cut short or damaged", "export it again")
        self.opset = max(versions, default=1)

    def run(self, request: Request) -> ModuleOp:
        graph = self.model.graph
        outputs = list(request.outputs or (output.name for output in graph.output))
        if not outputs:
            raise GeError("the graph has no outputs")
        self._declare_inputs(request)
        nodes = needed_nodes(graph, outputs, self.values.keys() | self.initializers.keys())
        problems: dict[str, list[str]] = defaultdict(list)
        for node in nodes:
            if _op_key(node) not in CONVERTERS:
                problems[_op_key(node)].append(name_of(node))
            elif all(
                not name or name in self.values or name in self.initializers for name in node.input
            ):
                try:
                    self._convert(node)
                except GeError as error:
                    if error.status is not Status.UNSUPPORTED:
                        raise error.within(f"node {name_of(node)!r} ({node.op_type})") from None
                    problems[f"{node.op_type} ({error.message})"].append(name_of(node))
        if problems:
            raise unsupported_ops(problems)
        return self.builder.finish({str(name): self._value(name) for name in outputs})

    def _declare_inputs(self, request: Request) -> None:
        graph = self.model.graph
        declared = {info.name: info for info in (*graph.value_info, *graph.output, *graph.input)}
        names = request.inputs or [i.name for i in graph.input if i.name not in self.initializers]
        symbols = InputSymbols(request.input_shape)
        for name in dict.fromkeys(names):
            if name not in declared:
                hint = "run onnx.shape_inference on the model, or choose another tensor"
                raise GeError(f"the file gives no type for the input {name!r}", hint)
            if not declared[name].type.HasField("tensor_type"):
                raise unsupported(f"input {name!r} is not a tensor")
            type = declared[name].type.tensor_type
            sizes = [
                d.dim_value if d.HasField("dim_value") else str(d.dim_param) for d in type.shape.dim
            ]
            shape = symbols.shape(str(name), sizes if type.HasField("shape") else None)
            self.values[name] = self.builder.input(str(name), shape, dtype_of(type.elem_type))

    def _value(self, name: str) -> Value:
        if name not in self.values:
            array = self.tensors.array(self.initializers[name], is_initializer=True)
            with self.builder.named():
                self.values[name] = self.builder.constant(array)
        return self.values[name]

    def _attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return self.tensors.array(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _convert(self, proto: onnx.NodeProto) -> None:
        inputs = [self._value(name) if name else None for name in proto.input]
        used = max((position + 1 for position, name in enumerate(proto.output) if name), default=0)
        try:
            attributes = {a.name: self._attribute(a) for a in proto.attribute}
            with self.builder.named(name_of(proto)):
                node = Node(proto.op_type, self.opset, inputs, attributes, used)
                converted = CONVERTERS[_op_key(proto)](node, self.builder)
        except (TypeError, ValueError, IndexError, KeyError, OverflowError) as error:
            raise GeError(
                f"it is malformed: {error}", "check the model with onnx.checker"
            ) from None
        results = [converted] if isinstance(converted, SSAValue) else converted
        if len(results) < used:
            raise unsupported(f"output {len(results)}")
        self.values.update((name, value) for name, value in zip(proto.output, results) if name)
