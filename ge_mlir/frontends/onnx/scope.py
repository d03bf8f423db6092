"""Converting the nodes of a graph, a subgraph or a function that its outputs need."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import onnx
from onnx import AttributeProto, NodeProto
from xdsl.ir import SSAValue

from ge_mlir.core.errors import GeError, quote_names, unsupported
from ge_mlir.core.limits import check_nesting, check_nodes
from ge_mlir.core.types.dims import Dim, Shape
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, ops
from ge_mlir.dialects.ascend.rules import VaryingLength, require
from ge_mlir.frontends.nodes import Problems, dependency_order
from ge_mlir.frontends.onnx.forks import Forks, RanksDiffer
from ge_mlir.frontends.onnx.functions import (
    domain_of,
    function_schema,
    opsets_in,
    standard_function,
)
from ge_mlir.frontends.onnx.narrow_types import on_holders, only_moves_narrow
from ge_mlir.frontends.onnx.node import Item, Narrow, Node, SizeMatters, converts, tensor
from ge_mlir.frontends.onnx.reader import Tensors, dtype_of, elements_of, holder_of

Observer: TypeAlias = Callable[[NodeProto, Node], None]
"""Is shown each node that goes to a converter, with its operands."""

_LIKELY_LENGTHS = (1, 2, 3, 4, 0, 5, 6, 7, 8)


def name_of(node: NodeProto) -> str:
    return str(node.name or next(filter(None, node.output), ""))


def initializers_of(graph: onnx.GraphProto) -> dict[str, Any]:
    sparse = {tensor.values.name: tensor for tensor in graph.sparse_initializer}
    return {tensor.name: tensor for tensor in graph.initializer} | sparse


def _subgraphs(node: NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def names_read(node: NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from around them."""
    names = [name for name in node.input if name]
    for graph in _subgraphs(node):
        own = {*initializers_of(graph), *(info.name for info in graph.input)}
        own.update(name for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in names_read(inner)]
        names += [name for name in (*read, *(o.name for o in graph.output)) if name not in own]
    return list(dict.fromkeys(names))


def _converted(op_type: str, node: Node, b: Builder) -> Any:
    """A list of axes or sizes whose length varies is converted for one length after another."""
    if only_moves_narrow(op_type, node):
        return on_holders(node, partial(_converted, op_type, b=b))
    try:
        return converts[op_type](node, b)
    except VaryingLength as error:
        shape = (error.length,)
        lists = [x for x in node.inputs[1:] or node.inputs if _has_shape(x, shape)]
        length = next((n for n in _LIKELY_LENGTHS if lists and node.is_size(*shape, n, True)), None)
        if length is None:
            raise
    inputs = [b.reshape(x, [length]) if x in lists else x for x in node.inputs]
    return _converted(op_type, replace(node, inputs=inputs), b)


def _has_shape(item: Item, shape: Shape) -> bool:
    return isinstance(item, SSAValue) and item.type.shape == shape


@dataclass
class Model:
    """What all scopes of one import share."""

    builder: Builder
    tensors: Tensors
    functions: Mapping[tuple[str, str, str], onnx.FunctionProto]
    forks: Forks
    output_ranks: Mapping[str, int]
    observer: Observer | None = None
    converted: int = 0


@dataclass(frozen=True)
class Scope:
    model: Model
    opsets: Mapping[str, int]
    items: dict[str, Item] = field(default_factory=dict)
    initializers: Mapping[str, Any] = field(default_factory=dict)
    declared: Sequence[onnx.ValueInfoProto] = ()
    parent: Scope | None = None
    arguments: Mapping[str, AttributeProto] = field(default_factory=dict)
    """The attributes of the call, inside a function."""
    prefix: str = ""
    caller: str | None = None
    """Inside one of ONNX's own functions: the user's node, whose name every op takes."""
    depth: int = 0
    answers: Mapping[tuple[Dim, int], bool] = field(default_factory=dict)
    """Whether a size is a number, in the way of a fork that is being converted."""

    def __contains__(self, name: str) -> bool:
        return name in self.items or name in self.initializers or name in (self.parent or ())

    def __getitem__(self, name: str) -> Item:
        if name not in self.items and name in self.initializers:
            with self.model.builder.named():
                self.items[name] = self._constant(self.initializers[name])
        return self.parent[name] if self.parent and name not in self.items else self.items[name]

    def run(
        self, nodes: Sequence[NodeProto], wanted: Sequence[str], refused: Mapping[str, str] = {}
    ) -> list[Item]:
        """Convert what `wanted` needs. All that is unsupported is reported together, starting with
        the inputs in `refused`."""
        check_nesting(self.depth)
        problems, declared = Problems(), {info.name: info.type for info in self.declared}
        for name, what in refused.items():
            problems.add(name, what)
        fork = None
        try:
            for node in self._needed(nodes, wanted, refused):
                try:
                    self._attempt(node, problems)
                except (RanksDiffer, SizeMatters) as question:
                    fork = fork or (node, question)
                for name in declared.keys() & node.output:
                    if name not in self.items and not fork:
                        self._stand_in(name, declared[name].tensor_type)
        except GeError:
            problems.raise_any()  # a stand-in may be the cause
            raise
        problems.raise_any()
        if fork:
            self._fork(*fork, nodes, [name for name in wanted if name not in self])
        return [self[name] for name in wanted]

    def _fork(
        self, node: NodeProto, question: Exception, nodes: Sequence[NodeProto], wanted: list[str]
    ) -> None:
        """Convert what is left, all of which waits for a node whose rank only a run can tell."""
        b, likely = self.model.builder, True
        ranks = [self.model.output_ranks.get(name) for name in wanted]

        def rest(truth: bool) -> list[Item]:
            inner = replace(self, items=dict(self.items), declared=())
            if isinstance(question, SizeMatters):
                answer = {(question.size, question.number): truth}
                return replace(inner, answers={**self.answers, **answer}).run(nodes, wanted)
            shape = [1] * condition.type.rank
            inner.items[node.input[0]] = b.full(shape, truth, condition.type.dtype)
            return inner.run(nodes, wanted)

        with b.named(self._name(node)):
            if isinstance(question, SizeMatters):
                size, likely = b.constant(question.size, DType.I64), question.likely
                condition = b(ops.Equal, size, question.number)
            else:
                condition = tensor(self[node.input[0]])
            # The declared ranks are those of the exporter's example, often a batch of one.
            hints = ranks if likely else [None] * len(ranks)
            self.items.update(zip(wanted, self.model.forks.take(condition, rest, hints, likely)))

    def _name(self, node: NodeProto) -> str:
        return self.caller or self.prefix + name_of(node)

    def _attempt(self, node: NodeProto, problems: Problems) -> None:
        name, domain = self._name(node), domain_of(node)
        op_type = f"{domain}.{node.op_type}" if domain else str(node.op_type)
        is_known = op_type in converts or self._local_function(node)
        if not (is_known or function_schema(node, self.opsets)):
            problems.add(name, op_type)
        elif all(read in self for read in names_read(node)):
            with problems.converting(name, op_type), self.model.builder.named(name):
                self._convert(self._resolved(node), op_type, name)

    def _stand_in(self, name: str, type: onnx.TypeProto.Tensor) -> None:
        """A value for an unsupported node's output, so that the nodes after it can be tried."""
        b = self.model.builder
        if type.HasField("shape"):
            shape = [max(size.dim_value, 0) or b.graph.fresh_symbol() for size in type.shape.dim]
            with suppress(GeError):
                self.items[name] = b.input(str(name), shape, dtype_of(type.elem_type))

    def _needed(
        self, nodes: Sequence[NodeProto], wanted: Sequence[str], refused: Mapping[str, str]
    ) -> list[NodeProto]:
        """Each after its producers, and otherwise in the file's order."""
        self.model.converted += len(nodes)
        check_nodes(self.model.converted)
        numbers = {name: n for n, node in enumerate(nodes) for name in node.output if name}
        first_outputs = {number: name for name, number in reversed(numbers.items())}

        def producers(names: Sequence[str], user: str) -> Iterator[str]:
            for name in names:
                if name in numbers and name not in self.items:
                    yield first_outputs[numbers[name]]
                elif name not in self and name not in refused:
                    message = f"{user} needs {name!r}, which nothing in the model produces"
                    made = [out for node in nodes if node.name == name for out in node.output]
                    hint = f"that is a node; its results are {quote_names(made)}"
                    raise GeError(message, hint if made else None)

        def parents(name: str) -> Iterator[str]:
            node = nodes[numbers[name]]
            return producers(names_read(node), f"node {name_of(node)!r}")

        needed = dependency_order(producers(wanted, "the list of outputs"), parents)
        ordered = dependency_order(sorted(needed, key=numbers.__getitem__), parents)
        return [nodes[numbers[name]] for name in ordered]

    def _local_function(self, node: NodeProto) -> onnx.FunctionProto | None:
        return self.model.functions.get((domain_of(node), node.op_type, node.overload))

    def _resolved(self, node: NodeProto) -> NodeProto:
        """The node, with the call's attributes in place of references to them."""
        if not any(attribute.ref_attr_name for attribute in node.attribute):
            return node
        resolved = NodeProto()
        resolved.CopyFrom(node)
        del resolved.attribute[:]
        for attribute in node.attribute:
            reference = attribute.ref_attr_name
            if given := (self.arguments.get(reference) if reference else attribute):
                resolved.attribute.append(given)
                resolved.attribute[-1].name = attribute.name
        return resolved

    def _convert(self, proto: NodeProto, op_type: str, name: str) -> None:
        # Constants that a subgraph shares with this graph must be made here, outside its region.
        read = {name: self[name] for name in names_read(proto)}
        inputs = [read.get(name) for name in proto.input]
        used = max((place + 1 for place, name in enumerate(proto.output) if name), default=0)
        if proto.op_type == "Split":  # it has as many parts as outputs, named or not
            used = len(proto.output)
        results: Sequence[Item]
        if function := self._local_function(proto):
            inner = replace(self, prefix=f"{name}/")
            results = inner._call(function, proto, inputs)
        else:
            attributes = {a.name: self._attribute(a, op_type) for a in proto.attribute}
            node = Node(
                proto.op_type, inputs, attributes, self.opsets.get("", 1), used, self.answers
            )
            results = self._standard(node, proto, op_type, name)
        if len(results) < used:
            raise unsupported(f"output {len(results)}")
        for output, item in zip(proto.output, results):
            self.items.setdefault(output, item)  # an output that is fed stays fed

    def _standard(self, node: Node, proto: NodeProto, op_type: str, name: str) -> Sequence[Item]:
        if op_type in converts:
            if self.model.observer:
                self.model.observer(proto, node)
            converted = _converted(op_type, node, self.model.builder)
            return [converted] if isinstance(converted, SSAValue | Narrow) else converted
        if (schema := function_schema(proto, self.opsets)) is None:
            raise unsupported(f"this form in opset {node.opset}")
        inputs = [node.optional(position) for position in range(len(node.inputs))]
        if not domain_of(proto) and node.opset > onnx.defs.onnx_opset_version():
            # The op may have changed since the definition that is installed.
            raise unsupported(f"opset {node.opset} needs a newer onnx package")
        function = standard_function(schema, proto, inputs)
        return replace(self, caller=name)._call(function, proto, inputs)

    def _call(
        self, function: onnx.FunctionProto, call: NodeProto, inputs: Sequence[Item]
    ) -> list[Item]:
        inner = replace(
            self,
            opsets={**self.opsets, **opsets_in(function.opset_import)},
            items=dict.fromkeys(function.input) | dict(zip(function.input, inputs)),
            initializers={},
            declared=(),
            parent=None,
            arguments={a.name: a for a in (*function.attribute_proto, *call.attribute)},
            depth=self.depth + 1,
        )
        wanted = [formal for formal, actual in zip(function.output, call.output) if actual]
        results = dict(zip(wanted, inner.run(function.node, wanted)))
        return [results.get(formal) for formal in function.output]

    def _subgraph(self, graph: onnx.GraphProto, inputs: Sequence[Item]) -> list[Item]:
        initializers = initializers_of(graph)
        names = [info.name for info in graph.input]
        fits = len(inputs) <= len(names) and initializers.keys() >= set(names[len(inputs) :])
        require(fits, f"its subgraph takes {len(names)} values, but is given {len(inputs)}")
        items = dict(zip(names, inputs))
        inner = replace(
            self,
            items=items,
            initializers=initializers,
            declared=(),
            parent=self,
            depth=self.depth + 1,
        )
        return inner.run(graph.node, [info.name for info in graph.output])

    def _loop_body(self, graph: onnx.GraphProto, inputs: Sequence[Item]) -> list[Item]:
        """It may take the turn's number and the condition as vectors of one."""
        b, given = self.model.builder, list(inputs)
        for place, info in enumerate(graph.input[:2]):
            if len(info.type.tensor_type.shape.dim) == 1:
                given[place] = b.reshape(tensor(given[place]), [1])
        return self._subgraph(graph, given)

    def _constant(self, tensor: onnx.TensorProto | onnx.SparseTensorProto) -> Item:
        value = self.model.builder.constant(self.model.tensors.array(tensor))
        code = elements_of(tensor).data_type
        return Narrow(value, code) if holder_of(code) else value

    def _attribute(self, attribute: AttributeProto, op_type: str) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            return self._constant(value)
        if isinstance(value, onnx.GraphProto):
            return partial(self._loop_body if op_type == "Loop" else self._subgraph, value)
        if attribute.type == AttributeProto.STRINGS:
            return [text.decode(errors="replace") for text in value]
        return value.decode(errors="replace") if isinstance(value, bytes) else value
