"""Converting an AIR file's graphs: inputs, weights, variables and subgraphs."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.limits import check_nesting
from ge_mlir.core.options.input_shapes import ANY_SIZE, Range
from ge_mlir.core.types import dims
from ge_mlir.core.types.checks import require_equal
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend import AscendOp, Builder, TensorType, Value, ops
from ge_mlir.dialects.ascend.base import OPS
from ge_mlir.dialects.ascend.ops import state
from ge_mlir.dialects.ascend.ops.structure import graph_in
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.dialects.support.signature import Limit
from ge_mlir.frontends.air.converters import same_name
from ge_mlir.frontends.air.converters.decoders import write_cache
from ge_mlir.frontends.air.graphs import CONTROL, INPUT_TYPES, AirGraph, Port
from ge_mlir.frontends.air.node import AirNode, converts
from ge_mlir.frontends.air.reader import AirFile, attributes_of
from ge_mlir.frontends.air.schema import RESULT_NAMES, SYMBOLS, descriptor_dtype
from ge_mlir.frontends.inputs import InputSymbols
from ge_mlir.frontends.layers import assertions, control
from ge_mlir.frontends.nodes import Problems, distinct_names
from ge_mlir.frontends.protobuf import Message
from ge_mlir.frontends.request import Request
from ge_mlir.frontends.support import UnsupportedOps

_UNKNOWN_RANK = [-2]
_UPDATES: dict[str, type[AscendOp] | None] = {
    "Assign": None,
    "AssignAdd": ops.Add,
    "AssignSub": ops.Sub,
}


@dataclass(frozen=True, eq=False)
class Reference:
    """A variable, which each user reads when its own turn comes."""

    name: str
    type: TensorType
    initial: Array | None


@dataclass(eq=False)
class WritableInput:
    """A RefData, such as TorchAir makes of a cache. Updates go into the caller's array."""

    given: Value
    latest: Value


Item: TypeAlias = Value | Reference | WritableInput


class Importer:
    def __init__(self, file: AirFile) -> None:
        self.file, self.b = file, Builder.new_graph()
        self._depth = 0
        self._subgraph = cache(lambda name: AirGraph(file.subgraphs[name]))
        graphs = (file.root, *file.subgraphs.values())
        named = Counter(name for g in graphs for op in g.op for name in op.subgraph_name if name)
        for name, users in named.items():
            require(name in file.subgraphs, f"the subgraph {name!r} is missing")
            require(users == 1, f"the subgraph {name!r} belongs to {users} nodes")

    def run(self, request: Request) -> ModuleOp:
        graph = AirGraph(self.file.root)
        outputs, targets = graph.results()
        stored = attributes_of(graph.end).get(RESULT_NAMES) if graph.end else None
        is_stored = isinstance(stored, list) and len(stored) == len(outputs)
        names = [str(name) for name in (stored if stored and is_stored else outputs)]
        if request.outputs is not None:
            own = dict(zip(names, outputs))
            names, targets = list(request.outputs), []
            outputs = [own.get(name) or graph.port(name) for name in names]
        targets += [graph.port(name).node for name in request.targets]
        fed = list(graph.inputs()) if request.inputs is None else request.inputs
        symbols = InputSymbols(request.input_shape)
        given: dict[Port, Item] = {}
        writable: dict[str, WritableInput] = {}
        for name in dict.fromkeys(fed):
            port = Port(name, 0) if name in graph.ops else graph.port(name)
            given[port] = value = self._input(graph, port, name, symbols)
            if graph.ops[port.node].type == "RefData":
                given[port] = writable[name] = WritableInput(value, value)
        results = self._convert(graph, given, outputs, targets)
        return self._finish(names, list(map(self._read, results)), writable)

    def _finish(
        self, names: list[str], values: list[Value], writable: Mapping[str, WritableInput]
    ) -> ModuleOp:
        """An input that was written to is also an output, which is added if the file has none."""
        written = {name: item for name, item in writable.items() if item.latest is not item.given}
        aliases = [""] * len(values)
        for name, item in written.items():
            if item.latest in values and not aliases[values.index(item.latest)]:
                aliases[values.index(item.latest)] = name
            else:
                names.append(f"{name}.updated")
                values.append(item.latest)
                aliases.append(name)
        module = self.b.finish(dict(zip(distinct_names(names), values)))
        if written:
            self.b.graph.net_output.aliases = tuple(aliases)
        return module

    def _input(self, graph: AirGraph, port: Port, name: str, symbols: InputSymbols) -> Value:
        op = graph.ops[port.node]
        if op.type not in INPUT_TYPES and (type := self._inferred(port)) is not None:
            labels = [size if isinstance(size, int) else None for size in type.shape]
            return self.b.input(name, symbols.shape(name, labels), type.dtype)
        descriptors = op.output_desc or op.input_desc
        require(0 <= port.number < len(descriptors), f"the file gives no type for input {name!r}")
        stated = descriptors[port.number]
        sizes, labels = list(stated.shape.dim), _listed(op, SYMBOLS, len(stated.shape.dim))
        declared = [
            size if size >= 0 else label and str(label) for size, label in zip(sizes, labels)
        ]
        is_unranked = sizes == _UNKNOWN_RANK or not (sizes or op.type in INPUT_TYPES)
        shape = symbols.shape(name, None if is_unranked else declared)
        limits = dict(self.b.graph.limits)
        for size, bounds in zip(shape, _listed(stated, "shape_range", len(shape))):
            is_range = isinstance(bounds, list) and len(bounds) == 2 and Range(*bounds) != ANY_SIZE
            if is_range and (symbol := dims.symbol_name(size)):
                limits[symbol] = Range(*bounds)
        self.b.graph.limits = tuple(Limit(*limit) for limit in limits.items())
        return self.b.input(name, shape, descriptor_dtype(stated.dtype))

    def _inferred(self, port: Port) -> TensorType | None:
        """Exporters leave the types of inner tensors blank, so convert what computes this one."""
        try:
            module = Importer(self.file).run(Request(outputs=[str(port)]))
        except UnsupportedOps:
            return None
        return graph_in(module).net_output.values[0].type

    def _convert(
        self,
        graph: AirGraph,
        given: Mapping[Port, Item],
        outputs: Sequence[Port],
        targets: list[str],
    ) -> list[Item]:
        items, problems, failed = dict(given), Problems(), set()
        order = graph.needed([*(p.node for p in outputs if p not in given), *targets], given)
        used: Counter[str] = Counter()
        for port in filter(None, (*outputs, *(p for op in order for p in graph.sources(op)))):
            used[port.node] = max(used[port.node], port.number + 1)
        for op in order:
            sources = [port for port in graph.sources(op) if not port or port.number != CONTROL]
            failed.add(op.name)
            if (converter := self._converter(op.type)) is None:
                problems.add(op.name, op.type)
            elif not any(p and p not in items and p.node in failed for p in sources):
                with problems.converting(op.name, op.type), self.b.named(op.name):
                    inputs = [port and items[port] for port in sources]
                    node = AirNode(op.type, inputs, attributes_of(op), op, used[op.name])
                    converted = converter(node)
                    results = converted if isinstance(converted, list) else [converted]
                    if len(results) < node.outputs_used:
                        raise unsupported(f"output {len(results)}")
                    for number, item in enumerate(results):
                        items.setdefault(Port(op.name, number), item)
                    failed.remove(op.name)
        problems.raise_any()
        require(all(port in items for port in outputs), "an output is a control edge")
        return [items[port] for port in outputs]

    def _converter(self, op_type: str) -> Callable[[AirNode], Any] | None:
        own: dict[tuple[str, ...], Callable[[AirNode], Any]] = {
            INPUT_TYPES: self._missing_input,
            ("Const", "Constant", "FileConstant"): self._constant,
            ("Variable", "VariableV2"): self._variable,
            (*_UPDATES, "ScatterNdUpdate", "Scatter"): self._update,
            ("NoOp",): lambda node: [],
            ("Assert",): self._assert,
            ("If", "StatelessIf"): self._if,
            ("Case", "StatelessCase"): self._case,
            ("While", "StatelessWhile"): self._while,
            ("PartitionedCall", "StatefulPartitionedCall"): lambda node: self._call(node, 0),
        }
        if found := next((own[types] for types in own if op_type in types), None):
            return found
        converter = converts.get(op_type) or same_name.converter_for(op_type)
        return converter and (lambda node: converter(self._with_values(node), self.b))

    def _read(self, item: Item) -> Value:
        if isinstance(item, SSAValue):
            return item
        if isinstance(item, WritableInput):
            return item.latest
        type = {"shape": item.type.shape, "dtype": item.type.dtype}
        return self.b(state.Variable, item.initial, shared_name=item.name, **type)

    def _with_values(self, node: AirNode) -> AirNode:
        return replace(node, inputs=[item and self._read(item) for item in node.inputs])

    def _assert(self, node: AirNode) -> list[Item]:
        message = str(node.get("message", "its condition is false"))
        assertions.assert_all(self.b, self._with_values(node).tensor(0), message)
        return []

    def _missing_input(self, node: AirNode) -> Value:
        raise GeError("this input is needed, but is not given", "add it to the inputs")

    def _constant(self, node: AirNode) -> Value:
        if node.op_type == "FileConstant":
            return self.b.constant(self.file.file_constant(node.attributes))
        return self.b.constant(self.file.tensor(node.get("value"), node.attributes))

    def _variable(self, node: AirNode) -> Reference:
        stated, value = node.proto.output_desc[0], node.get("value", None)
        is_set = value is not None and (value.data or "location" in node.attributes)
        initial = self.file.tensor(value, node.attributes) if is_set else None
        if initial is not None:
            type = TensorType.of(initial.shape, DType.of(initial.dtype))
        elif min(stated.shape.dim, default=0) >= 0:
            type = TensorType.of(tuple(stated.shape.dim), descriptor_dtype(stated.dtype))
        else:
            raise unsupported("a variable whose size varies")
        return Reference(node.proto.name, type, initial)

    def _update(self, node: AirNode) -> Item:
        target: Item = node[0]
        values = self._with_values(node).tensors
        if node.op_type in _UPDATES and isinstance(target, SSAValue):
            raise unsupported("assigning to anything but a Variable or a RefData")
        if node.op_type == "Scatter":
            result = write_cache(self._with_values(node), self.b)
        elif node.op_type in _UPDATES and isinstance(target, WritableInput):
            combine = _UPDATES[node.op_type]
            result = self.b(combine, *values) if combine else self._with_values(node)[1]
        else:
            result = self.b(OPS[node.op_type], *values)
        if isinstance(target, SSAValue):
            return result
        if isinstance(target, WritableInput):
            self._write(target, result)
        elif node.op_type not in _UPDATES:
            self.b(state.Assign, values[0], result)
        return target

    def _write(self, target: WritableInput, value: Value) -> None:
        if self._depth:
            raise unsupported("writing to a RefData inside a subgraph")
        old, new = target.given.type, value.type
        fits = (old.dtype, old.rank) == (new.dtype, new.rank)
        require(fits, f"cannot write {new.describe()} to {old.describe()}")
        for size, own in zip(new.shape, old.shape):
            require_equal(size, own, "cannot write {} to {}", new.shape, old.shape)
        target.latest = self.b.reshape(value, old.shape)

    def _inline(self, name: str, arguments: Sequence[Item], first: int = 0) -> list[Value]:
        graph = self._subgraph(name)
        given = {Port(node, 0): arguments[number] for node, number in graph.inputs(first).items()}
        self._depth += 1
        try:
            check_nesting(self._depth)
            return [self._read(item) for item in self._convert(graph, given, *graph.results())]
        finally:
            self._depth -= 1

    def _call(self, node: AirNode, subgraph: int, first: int = 0) -> list[Value]:
        return self._inline(node.proto.subgraph_name[subgraph], node.inputs, first)

    def _truth(self, item: Item) -> Value:
        """In GE a scalar is true when it is not zero, and any other tensor when it is not empty."""
        value = self._read(item)
        value = self.b.constant(value.type.size, DType.I64) if value.type.rank else value
        return self.b.cast(value, DType.BOOL)

    def _if(self, node: AirNode) -> list[Value]:
        branches = (partial(self._call, node, number, 1) for number in (0, 1))
        return control.branch(self.b, self._truth(node[0]), *branches)

    def _case(self, node: AirNode) -> list[Value]:
        index, count = self.b.cast(self._read(node[0]), DType.I32), len(node.proto.subgraph_name)
        branches = [partial(self._call, node, number, 1) for number in range(count)]
        regions = control.alternatives(self.b, branches)
        return list(
            self.b.create(ops.Case, index, control.capture(regions), regions=regions).outputs
        )

    def _while(self, node: AirNode) -> list[Item]:
        condition, body = node.proto.subgraph_name
        graph = self._subgraph(body)
        results = graph.results()[0]
        # What the body only passes on is not carried, so that constants and sizes stay known.
        passed = {n for data, n in graph.inputs().items() if results[n : n + 1] == [Port(data, 0)]}
        carried = [number for number in range(len(node.inputs)) if number not in passed]

        def arguments(values: Sequence[Value]) -> list[Item]:
            current = dict(zip(carried, values))
            return [current.get(number, item) for number, item in enumerate(node.inputs)]

        def step(values: Sequence[Value]) -> list[Value]:
            updated = self._inline(body, arguments(values))
            return [updated[number] for number in carried]

        def test(values: Sequence[Value]) -> Value:
            return self._truth(self._inline(condition, arguments(values))[0])

        return arguments(control.loop(self.b, [self._read(node[n]) for n in carried], test, step))


def _listed(owner: Message, name: str, length: int) -> list[Any]:
    """An attribute with an entry for each axis, or else a None for each."""
    entries = attributes_of(owner).get(name)
    return entries if isinstance(entries, list) and len(entries) == length else [None] * length
