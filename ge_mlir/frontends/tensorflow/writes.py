"""Finding the variables that a model changes once it is loaded. All others are frozen."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from ge_mlir.core.limits import check_nesting
from ge_mlir.frontends.tensorflow.dataflow import FORWARDING
from ge_mlir.frontends.tensorflow.graph import Function, Library, NodeDef, Nodes, Tensor

SCATTERS = {"Update": "none", "Add": "add", "Sub": "add", "Mul": "mul", "Max": "max", "Min": "min"}
"""The endings of scatter ops' names, and how each combines an update with what was there."""
WRITERS = {
    *(f"Assign{how}{kind}" for how in ("", "Add", "Sub") for kind in ("", "VariableOp")),
    *(
        f"{kind}Scatter{n}{how}"
        for kind in ("", "Resource")
        for n in ("", "Nd")
        for how in SCATTERS
    ),
}
"""Ops that change the variable that is their first input."""

CALLS = {
    "PartitionedCall": (0, ["f"]),
    "StatefulPartitionedCall": (0, ["f"]),
    **dict.fromkeys(("If", "StatelessIf"), (1, ["then_branch", "else_branch"])),
    **dict.fromkeys(("Case", "StatelessCase"), (1, ["branches"])),
    **dict.fromkeys(("While", "StatelessWhile"), (0, ["cond", "body"])),
}
"""Ops that call functions: their first input to be passed on, and the attributes with the names."""


def resource_name(name: str, attributes: Mapping[str, Any]) -> str:
    return str(attributes.get("shared_name") or name)


def written_variables(nodes: Nodes, library: Library, loading: Collection[str]) -> set[str]:
    """Those that a node writes, unless it is among `loading`, initialises or restores."""
    graph, analysis = Function(nodes, (), ()), _Analysis(library)
    written = set()
    for node in nodes.values():
        sources = [nodes.get(graph.origin(t, FORWARDING).node) for t in node.inputs[1:2]]
        if node.name in loading or any(s and s.op == "RestoreV2" for s in sources):
            continue
        for tensor in analysis.written_by(node, graph, depth=0):
            if tensor.node in nodes and node.name != f"{tensor.node}/Assign":
                written.add(resource_name(tensor.node, nodes[tensor.node].attributes))
    return written


class _Analysis:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._positions: dict[str, list[int]] = {}

    def written_by(self, node: NodeDef, within: Function, depth: int) -> Iterator[Tensor]:
        written = list(node.inputs[:1]) if node.op in WRITERS else []
        skipped, names = self._callees(node)
        passed = node.inputs[skipped:]
        for name in names:
            written += [passed[p] for p in self._written_arguments(name, depth) if p < len(passed)]
        return (within.origin(tensor, FORWARDING) for tensor in written)

    def _callees(self, node: NodeDef) -> tuple[int, Sequence[str]]:
        if node.op not in CALLS:
            return 0, [node.op] if node.op in self._library else []
        skipped, attributes = CALLS[node.op]
        given = [node.attributes.get(attribute, []) for attribute in attributes]
        return skipped, [
            n for names in given for n in ([names] if isinstance(names, str) else names)
        ]

    def _written_arguments(self, name: str, depth: int) -> list[int]:
        if name not in self._positions:
            check_nesting(depth)
            self._positions[name] = []
            function = self._library[name]
            nodes = function.nodes.values()
            written = {t for node in nodes for t in self.written_by(node, function, depth + 1)}
            self._positions[name] = [p for p, t in enumerate(function.arguments) if t in written]
        return self._positions[name]
