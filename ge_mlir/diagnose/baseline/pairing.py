"""Finding, for the nodes of a float ONNX model, their results in a quantised version of it.

Quantisers keep the names of tensors, or else of nodes, but they fold some nodes into others and
leave some results as integers.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from onnx import GraphProto, NodeProto

from ge_mlir.frontends.onnx.scope import name_of

_CLIPS = ("Relu", "Clip")
_FOLDABLE = ("BatchNormalization", "Add", "Mul", *_CLIPS)
_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_QUANTISERS = ("QuantizeLinear", "DynamicQuantizeLinear")
_INTEGERS = "_quantized"
"""What ONNX Runtime's QOperator form adds to a tensor's name."""
_NOT_TENSORS = ("Sequence", "Optional")


@dataclass(frozen=True)
class Pair:
    nodes: tuple[NodeProto, ...]
    """Of the float model: one, and those after it that were folded into it."""
    found: str
    """The tensor of the quantised model."""
    levels: tuple[str, ...] = ()
    """If that holds integers, its scale and any zero point."""

    @property
    def expected(self) -> str:
        return str(self.nodes[-1].output[0])


class _Index:
    def __init__(self, graph: GraphProto) -> None:
        self.nodes = {name_of(node): node for node in graph.node if node.output}
        self.makers = {name: node for node in graph.node for name in node.output if name}
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in dict.fromkeys(node.input):
                self.readers[name].append(node)

    def next_after(self, tensor: str, *ops: str) -> NodeProto | None:
        """The only reader of `tensor`, if it is one of `ops`."""
        readers = self.readers[tensor]
        return readers[0] if len(readers) == 1 and readers[0].op_type in ops else None

    def twin_of(self, node: NodeProto, source: "_Index") -> NodeProto | None:
        """The node that stands here for `node` of the float model."""
        maker = self.makers.get(node.output[0] + _INTEGERS)
        if maker and maker.op_type not in _QUANTISERS:
            return maker
        if maker := self.makers.get(node.output[0]):
            return maker
        twin = self.nodes.get(name_of(node))
        is_same = twin and twin.op_type == node.op_type and twin.output[0] not in source.makers
        return twin if is_same else None

    def levels_of(self, tensor: str) -> tuple[str, ...]:
        """They follow the integers among the operands of whichever op next computes with them."""
        pending = [tensor]
        for name in pending:
            for node in self.readers[name]:
                if node.op_type.startswith(("QLinear", "QGemm", "Dequantize")):
                    place = list(node.input).index(name)
                    return tuple(filter(None, node.input[place + 1 : place + 3]))
                if node.op_type != "Shape":
                    pending += [y for y in node.output[:1] if y not in pending]
        return ()


def pairs_of(float_graph: GraphProto, quantised_graph: GraphProto) -> list[Pair]:
    """In the float model's order."""
    source, quantised = _Index(float_graph), _Index(quantised_graph)
    by_result = {}
    for node in source.nodes.values():
        gives_tensor = not any(word in node.op_type for word in _NOT_TENSORS)
        if gives_tensor and (pair := _pair(node, source, quantised)):
            by_result[pair.found] = pair
    paired = {pair.expected for pair in by_result.values()}
    return [
        replace(pair, nodes=tuple(_folded_into(pair.nodes[-1], source, paired))[::-1])
        for pair in by_result.values()
    ]


def _pair(node: NodeProto, source: _Index, quantised: _Index) -> Pair | None:
    if (twin := quantised.twin_of(node, source)) is None:
        return None
    tensor = twin.output[0]
    bias = quantised.next_after(tensor, "Add") if node.op_type in _PRODUCTS else None
    if scaling := quantised.next_after(bias.output[0] if bias else tensor, "AscendDequant"):
        tensor = scaling.output[0]
        node = (bias and source.next_after(node.output[0], "Add")) or node
    while after := source.next_after(node.output[0], "BatchNormalization", *_CLIPS):
        if name_of(after) in quantised.nodes or quantised.twin_of(after, source):
            break
        node = after
    is_left_to_quantiser = node.op_type in _CLIPS and twin.op_type != node.op_type
    if is_left_to_quantiser and (rounding := quantised.next_after(tensor, "QuantizeLinear")):
        return Pair((node,), rounding.output[0], tuple(filter(None, rounding.input[1:])))
    if not tensor.endswith(_INTEGERS):
        return Pair((node,), tensor)
    if after is not None:  # the integers have the range of that clip, so they are judged after it
        return None
    return Pair((node,), tensor, quantised.levels_of(tensor))


def _folded_into(node: NodeProto, source: _Index, paired: set[str]) -> Iterator[NodeProto]:
    """`node`, then the nodes before it that have no result of their own any more."""
    yield node
    while node.op_type in _FOLDABLE:
        makers = (source.makers[x] for x in node.input if x in source.makers and x not in paired)
        before = next((m for m in makers if m.op_type in (*_PRODUCTS, *_FOLDABLE)), None)
        if before is None:
            return
        yield (node := before)
