"""The nodes and edges of one AIR graph."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ge_mlir.core.errors import GeError
from ge_mlir.core.limits import check_nodes
from ge_mlir.frontends.air.schema import PARENT_PORT
from ge_mlir.frontends.nodes import dependency_order
from ge_mlir.frontends.protobuf import Message

INPUT_TYPES = ("Data", "RefData", "AippData")
CONTROL = -1


class Port(NamedTuple):
    """An output of a node, or with the number -1 the start of a control edge."""

    node: str
    number: int

    def __str__(self) -> str:
        return f"{self.node}:{self.number}"


def _number(owner: Message, name: str, default: int) -> int:
    return int(owner.attr[name].i) if name in owner.attr else default


class AirGraph:
    def __init__(self, graph: Message) -> None:
        check_nodes(len(graph.op))
        self.ops: dict[str, Message] = {op.name: op for op in graph.op}
        if len(self.ops) < len(graph.op):
            repeated = Counter(op.name for op in graph.op).most_common(1)[0][0]
            raise GeError(f"several nodes are named {repeated!r}")
        self.end: Message | None = next((op for op in graph.op if op.type == "NetOutput"), None)
        self._stated_outputs = list(graph.output)

    def inputs(self, first: int = 0) -> dict[str, int]:
        """The Data nodes in order, each with the port of the parent node that it stands for.

        `first` is the port that an `index` of 0 means, where a node does not state its port.
        """
        data = [op for op in self.ops.values() if op.type in INPUT_TYPES]
        ports = {
            op.name: _number(op, PARENT_PORT, first + _number(op, "index", place))
            for place, op in enumerate(data)
        }
        return dict(sorted(ports.items(), key=lambda entry: entry[1]))

    def port(self, text: str) -> Port:
        """Read `node:1`, or a bare node's name for its first output."""
        node, _, number = text.rpartition(":")
        if node in self.ops and number.removeprefix("-").isdecimal() and len(number) < 9:
            return Port(node, int(number))
        if text not in self.ops:
            raise GeError(f"the graph has no node for {text!r}")
        return Port(text, 0)

    def sources(self, op: Message) -> list[Port | None]:
        """Its data inputs, where None is an optional one that is absent, then its control edges."""
        try:
            return [self.port(text) if text else None for text in op.input]
        except GeError as error:
            raise error.within(f"node {op.name!r}") from None

    def results(self) -> tuple[list[Port], list[str]]:
        """The outputs, and the other nodes that must run."""
        if self.end is not None:
            ports = [port for port in self.sources(self.end) if port]
            places = [_number(desc, PARENT_PORT, n) for n, desc in enumerate(self.end.input_desc)]
            outputs = [port for port in ports if port.number != CONTROL]
            if len(places) == len(outputs):
                outputs = [port for _, port in sorted(zip(places, outputs))]
            return outputs, [port.node for port in ports if port.number == CONTROL]
        if self._stated_outputs:
            return [self.port(text) for text in self._stated_outputs], []
        # As in GE, the nodes that nothing uses are then the outputs.
        used = {port.node for op in self.ops.values() for port in self.sources(op) if port}
        leaves = [op for op in self.ops.values() if op.name not in used]
        outputs = [Port(op.name, n) for op in leaves for n in range(len(op.output_desc))]
        return outputs, [op.name for op in leaves]

    def needed(self, nodes: Iterable[str], given: Collection[Port]) -> list[Message]:
        """`nodes` and all that they depend on, producers first and otherwise in file order."""

        def parents(name: str) -> list[str]:
            ports = filter(None, self.sources(self.ops[name]))
            return [p.node for p in ports if Port(p.node, max(p.number, 0)) not in given]

        needed = set(dependency_order(nodes, parents))
        return [
            self.ops[n] for n in dependency_order((n for n in self.ops if n in needed), parents)
        ]
