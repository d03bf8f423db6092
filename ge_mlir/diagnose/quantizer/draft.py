"""An ONNX graph that is being edited. Drafts share nodes and weights, so those never change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ge_mlir.diagnose.forecast.onnx_outline import fed_inputs
from ge_mlir.frontends.nodes import dependency_order
from ge_mlir.frontends.onnx.scope import name_of, names_read


class Draft:
    """`nodes` may be in any order, and what no output needs is left out of `model`."""

    def __init__(
        self, shell: onnx.ModelProto, nodes: Iterable[NodeProto], weights: dict[str, TensorProto]
    ) -> None:
        self.shell = shell
        """The model without its nodes and weights."""
        self.weights = dict(weights)
        self.makers = {name: node for node in nodes for name in node.output if name}
        self._taken = {*self.makers, *weights, *(info.name for info in shell.graph.input)}
        self._taken.update(node.name for node in self.makers.values())

    @staticmethod
    def of(model: onnx.ModelProto) -> "Draft":
        """`model` is used up."""
        graph, inputs = model.graph, fed_inputs(model.graph)
        nodes, weights = list(graph.node), {tensor.name: tensor for tensor in graph.initializer}
        for field in ("node", "initializer", "input"):
            graph.ClearField(field)
        graph.input.extend(inputs)
        model.ir_version = max(model.ir_version, onnx.IR_VERSION_2019_1_22)
        return Draft(model, nodes, weights)

    def copy(self) -> "Draft":
        return Draft(self.shell, self.nodes, self.weights)

    @property
    def outputs(self) -> list[str]:
        return [info.name for info in self.shell.graph.output]

    @property
    def nodes(self) -> list[NodeProto]:
        """Those that the outputs need, each after the makers of its operands."""

        def makers_of(names: Iterable[str]) -> Iterator[str]:
            made = (self.makers[name] for name in names if name in self.makers)
            return (next(filter(None, node.output)) for node in made)

        def parents(name: str) -> Iterator[str]:
            return makers_of(names_read(self.makers[name]))

        needed = set(dependency_order(makers_of(self.outputs), parents))
        in_source_order = (name for name in self.makers if name in needed)
        return [self.makers[name] for name in dependency_order(in_source_order, parents)]

    def readers(self) -> dict[str, list[NodeProto]]:
        readers = defaultdict(list)
        for node in self.nodes:
            for name in names_read(node):
                readers[name].append(node)
        return readers

    def fresh(self, stem: str) -> str:
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name

    def weight(self, stem: str, array: Any) -> str:
        name = self.fresh(stem)
        self.weights[name] = numpy_helper.from_array(np.asarray(array), name)
        return name

    def add(
        self, op: str, inputs: Sequence[str], stem: str, result: str = "", **attributes: Any
    ) -> str:
        """A new node, named after `stem`. It takes over the making of `result`, if given."""
        name = self.fresh(stem)
        self.put(helper.make_node(op, inputs, [result or name], name, **attributes))
        return result or name

    def put(self, node: NodeProto) -> None:
        self.makers.update((name, node) for name in node.output if name)

    def model(self, inputs: Sequence[onnx.ValueInfoProto] = ()) -> onnx.ModelProto:
        """`inputs` follow the source's."""
        model, nodes = onnx.ModelProto(), self.nodes
        model.CopyFrom(self.shell)
        used = {*self.outputs, *(name for node in nodes for name in names_read(node))}
        graph = model.graph
        graph.input.extend(inputs)
        graph.node.extend(nodes)
        for name, tensor in self.weights.items():
            if name in used:
                graph.initializer.add().CopyFrom(tensor)
        del graph.value_info[:]
        graph.value_info.extend(info for info in self.shell.graph.value_info if info.name in used)
        return model


def changed(node: NodeProto, inputs: Sequence[str], result: str = "") -> NodeProto:
    """A copy of the same name, with other operands and perhaps another first result."""
    copy = NodeProto()
    copy.CopyFrom(node)
    copy.name, copy.input[:] = name_of(node), inputs
    copy.output[0] = result or node.output[0]
    return copy
