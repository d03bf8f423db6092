"""Sequences and optionals, which exist only at compile time. `node.Item` has their forms."""

from ge_mlir.core.errors import unsupported
from ge_mlir.core.limits import check_nodes
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import ints_of, normalize_axis, require
from ge_mlir.frontends.layers import tensors
from ge_mlir.frontends.onnx.node import Appended, Item, Node, Stacked, converts, tensor


def _position(node: Node, input: int, default: int, count: int) -> int:
    position = default if node.optional(input) is None else node.ints(input)[0]
    length = len(node.sequence(0))
    require(-length <= position < count, f"position {position} is outside a sequence of {length}")
    return position + length if position < 0 else position


@converts("Identity", "Optional", "MemcpyFromHost", "MemcpyToHost")
def identity(node: Node, b: Builder) -> list[Item]:
    return [node.item(0)]


@converts("OptionalGetElement")
def optional_element(node: Node, b: Builder) -> list[Item]:
    require(node.item(0) is not None, "the optional is empty")
    return [node.item(0)]


@converts("OptionalHasElement")
def has_element(node: Node, b: Builder) -> Value:
    return b.constant(node.item(0) is not None)


@converts("SequenceEmpty", "SequenceConstruct")
def construct(node: Node, b: Builder) -> list[Item]:
    return [list(map(tensor, node.inputs))]


@converts("SequenceLength")
def length(node: Node, b: Builder) -> Value:
    item = node.item(0)
    count = item.value.type.shape[0] if isinstance(item, Stacked) else len(node.sequence(0))
    return b.constant(count, DType.I64)


@converts("SequenceAt")
def at(node: Node, b: Builder) -> Value:
    if not isinstance(stacked := node.item(0), Stacked):
        items = node.sequence(0)
        if ints_of(node[1]) is not None or len({item.type for item in items}) != 1:
            return items[_position(node, 1, 0, len(items))]
        stacked = Stacked(tensors.stack(b, items, 0))
    return b(ops.GatherV2, stacked.value, b.reshape(node[1], []), 0, negative_index_support=True)


@converts("SequenceInsert")
def insert(node: Node, b: Builder) -> list[Item]:
    if isinstance(item := node.item(0), Appended) and node.optional(2) is None:
        return [item._replace(added=(*item.added, node[1]))]
    items = node.sequence(0)
    position = _position(node, 2, len(items), len(items) + 1)
    return [[*items[:position], node[1], *items[position:]]]


@converts("SequenceErase")
def erase(node: Node, b: Builder) -> list[Item]:
    items = node.sequence(0)
    position = _position(node, 1, -1, len(items))
    return [items[:position] + items[position + 1 :]]


@converts("SequenceMap")
def sequence_map(node: Node, b: Builder) -> list[Item]:
    rows = [
        node.get("body")([item[turn] if isinstance(item, list) else item for item in node.inputs])
        for turn in range(len(node.sequence(0)))
    ]
    return [[tensor(row[output]) for row in rows] for output in range(node.output_count)]


@converts("SplitToSequence")
def split(node: Node, b: Builder) -> list[Item]:
    x, given = node[0], node.optional(1)
    axis = normalize_axis(node.get("axis", 0), x.type.rank)
    if given is not None and given.type.rank:
        return [tensors.split(b, x, axis, tensors.sizes_in(b, given))]
    whole, part = x.type.shape[axis], 1 if given is None else node.sizes(1)[0]
    is_kept = given is not None or node.get("keepdims", 1)
    if not isinstance(count := dims.ceildiv(whole, part), int):
        if part != 1:
            raise unsupported("a sequence whose length varies")
        rows = tensors.move_axis(b, x, axis, 0)
        return [Stacked(b.unsqueeze(rows, [axis + 1]) if is_kept else rows)]
    check_nodes(count)
    parts = [b.slice(x, axis, part * number, part * (number + 1)) for number in range(count)]
    return [parts if is_kept else [b.squeeze(item, [axis]) for item in parts]]


@converts("ConcatFromSequence")
def concat(node: Node, b: Builder) -> Value:
    axis, is_new = node.get("axis"), node.get("new_axis", 0)
    if not isinstance(stacked := node.item(0), Stacked):
        require(items := node.sequence(0), "the sequence is empty")
        return tensors.stack(b, items, axis) if is_new else b.concat(items, axis)
    count, *shape = stacked.value.type.shape
    axis = normalize_axis(axis, len(shape) + bool(is_new))
    y = tensors.move_axis(b, stacked.value, 0, axis)
    return y if is_new else b.reshape(y, [*shape[:axis], count * shape[axis], *shape[axis + 1 :]])
