"""What TorchAir writes for language models, beside attention and the quantised products."""

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import normalize_axis, require, require_shape
from ge_mlir.frontends.air.node import AirNode, converts
from ge_mlir.frontends.layers import experts, picking, tensors
from ge_mlir.frontends.layers.assertions import assert_all
from ge_mlir.frontends.layers.terms import Term, count_to

_ROTARY_MODES = ("half", "interleave")
_GROUP_LIST = 7
_GROUPED_BY_ROWS = {
    "split_item": (3, 2),
    "group_type": (0,),
    "group_list_type": (0, 1),
    "act_type": (0,),
    "transpose_x": (False,),
}


def _rotated(b: Builder, x: Value, cosines: Value, sines: Value, mode: object) -> Value:
    if mode not in _ROTARY_MODES:
        raise unsupported(f"the rotary mode {mode}")
    *lead, depth = x.type.shape
    pairs = x if mode == "half" else b.reshape(x, [*lead, depth // 2, 2])
    first, second = picking.split_evenly(b, pairs, -1, 2)
    turned = b.reshape(b.concat([b(ops.Neg, second), first], -1), x.type.shape)
    return b(ops.Add, b(ops.Mul, x, cosines), b(ops.Mul, turned, sines))


@converts("RotaryMul", "RotaryPositionEmbedding")
def rotary(node: AirNode, b: Builder) -> Value:
    if node.optional(3) is not None:
        raise unsupported("a matrix to rotate by")
    mode = node.get("mode", 0)
    return _rotated(b, node[0], node[1], node[2], dict(enumerate(_ROTARY_MODES)).get(mode, mode))


@converts("ApplyRotaryPosEmb")
def rotary_pair(node: AirNode, b: Builder) -> list[Value]:
    """The tables broadcast over the heads, wherever `layout` puts those."""
    mode = node.get("rotary_mode", "half")
    return [_rotated(b, x, node[2], node[3], mode) for x in (node[0], node[1])]


@converts("SwiGlu")
def swiglu(node: AirNode, b: Builder) -> Value:
    halves = picking.split_evenly(b, node[0], node.get("dim", -1), 2)
    gate, up = (Term(b, half).widened() for half in halves)
    return (gate * gate.apply(ops.Sigmoid) * up).to(node[0].type.dtype).value


@converts("Scatter")
def write_cache(node: AirNode, b: Builder) -> Value:
    """Each sample's updates go along `axis` from its index on. An index may also be a pair: the
    sample of the cache, and the place."""
    cache, indices, updates = node[0], b.cast(node[1], DType.I64), node[2]
    if (reduce := node.get("reduce", "update")) not in ("update", "none"):
        raise unsupported(f"reduce = {reduce}")
    axis = normalize_axis(node.get("axis", 0), cache.type.rank)
    require(axis > 0, "the axis cannot be the batch")
    require(updates.type.rank == cache.type.rank, "the updates must have the rank of the cache")
    shape = updates.type.shape[: axis + 1]
    places = [tensors.iota(b, shape, each) for each in range(axis + 1)]

    def per_sample(numbers: Value) -> Value:
        return b.reshape(numbers, [numbers.type.size, *[1] * axis])

    starts = indices
    if indices.type.rank == 2:
        samples, starts = picking.split_evenly(b, indices, 1, 2)
        places[0] = per_sample(samples)
    places[axis] = b(ops.Add, places[axis], per_sample(starts))
    coordinates = picking.coordinates(b, places)
    return b(ops.ScatterNdUpdate, cache, coordinates, updates, negative_index_support=False)


@converts("GroupedMatmul")
def grouped_matmul(node: AirNode, b: Builder) -> Value:
    """The form of a mixture of experts: one x, whose rows are in groups, and one stack of weights.
    TorchAir writes an empty tensor for a list that is empty."""
    inputs = enumerate(node.inputs)
    given = {position for position, x in inputs if x is not None and x.type.size != 0}
    if not given <= {0, 1, 2, _GROUP_LIST} or (node[0].type.rank, node[1].type.rank) != (2, 3):
        raise unsupported("quantised groups, or lists of several tensors")
    for name, usual in _GROUPED_BY_ROWS.items():
        if (setting := node.get(name, usual[0])) not in usual:
            raise unsupported(f"{name} = {setting}")
    x, weights, ends = node[0], node[1], b.cast(node[_GROUP_LIST], DType.I64)
    require_shape(ends, weights.type.shape[:1], "group_list")
    if node.get("group_list_type", 0):  # it has each group's size
        ends = b(ops.Cumsum, ends, 0)
    starts = b.slice(b.concat([b.constant([0], DType.I64), ends], 0), 0, 0, weights.type.shape[0])
    fit = (Term(b, starts) <= ends) & (Term(b, ends) <= x.type.shape[0])
    assert_all(b, fit.value, "group_list has a group of negative size, or more rows than x")
    y = experts.grouped_product(b, x, weights, ends, node.get("transpose_weight", False))
    if 2 not in given:
        return y
    rows, last = count_to(b, x.type.shape[0]).unsqueeze(1), weights.type.shape[0] - 1
    groups = (rows >= ends).to(DType.I64).reduce(ops.ReduceSum, [1])
    biases = Term(b, node[2]).take(groups.minimum(last), 0).to(y.type.dtype)
    return (biases + y).where(groups.unsqueeze(1) <= last, 0).value
