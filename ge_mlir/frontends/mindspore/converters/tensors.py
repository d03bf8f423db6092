"""Primitives that make, reshape, cut, join and pad tensors."""

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.frontends.layers import arrays, assumed, numbers, picking, tensors
from ge_mlir.frontends.layers.layouts import pairs
from ge_mlir.frontends.layers.operands import as_sizes, promoted
from ge_mlir.frontends.mindspore.node import MindNode, converts

_SIDED_PADS = [f"{kind}Pad{rank}D" for kind in ("Reflection", "Replication") for rank in (1, 2, 3)]


@converts("Zeros", "Ones", "Empty")
def zeros_or_ones(node: MindNode, b: Builder) -> Value:
    return arrays.full(b, node[0], int(node.op_type == "Ones"), node.dtype(1, DType.F32))


@converts("ZerosLike", "ZerosLikeExt", "OnesLike", "OnesLikeExt", "EmptyLike")
def zeros_or_ones_like(node: MindNode, b: Builder) -> Value:
    like = node[0].type
    return arrays.full(b, like.shape, int("Ones" in node.op_type), node.dtype(1, like.dtype))


@converts("NewZeros", "NewOnes", "NewEmpty")
def new_zeros_or_ones(node: MindNode, b: Builder) -> Value:
    return arrays.full(b, node[1], int("Ones" in node.op_type), node.dtype(2, node[0].type.dtype))


@converts("FillV2", "FillScalar", "FillTensor", "FullLike")
def fill(node: MindNode, b: Builder) -> Value:
    if node.op_type == "FullLike":
        return arrays.full(b, node[0].type.shape, node[1], node.dtype(2, node[0].type.dtype))
    return arrays.full(b, node[0], node[1], node.dtype(2, promoted(b, [node[1]])[0].type.dtype))


@converts("Range", "Arange")
def arange(node: MindNode, b: Builder) -> Value:
    bounds = promoted(b, node.inputs[:3])
    own = bounds[0].type.dtype
    if node.op_type == "Range" and own.is_float:
        return numbers.float_range(b, *bounds)
    return arrays.arange(b, bounds, own if node.op_type == "Range" else node.dtype(3, own))


@converts("LinSpace", "LinSpaceExt")
def linspace(node: MindNode, b: Builder) -> Value:
    return arrays.linspace(b, node[0], node[1], as_sizes(b, node[2])[0], node.dtype(3, DType.F32))


@converts("Eye")
def eye(node: MindNode, b: Builder) -> Value:
    rows, columns = as_sizes(b, [node[0], node[1]])
    return arrays.eye(b, rows, columns, node.dtype(2, DType.F32))


@converts("StandardNormal", "UniformReal")
def random(node: MindNode, b: Builder) -> Value:
    shape, seeds = list(as_sizes(b, node[0])), (node.get("seed", 0), node.get("seed2", 0))
    return arrays.random(b, "Uniform" in node.op_type, shape, DType.F32, *seeds)


@converts("TensorShape", "DynamicShape")
def shape(node: MindNode, b: Builder) -> Value:
    return b.constant(node[0].type.shape, DType.I64)


@converts("Reshape", "View", "ViewAs")
def reshape(node: MindNode, b: Builder) -> Value:
    return arrays.reshape(b, node[0], node[1].type.shape if node.op_type == "ViewAs" else node[1])


@converts("Flatten", "FlattenExt")
def flatten(node: MindNode, b: Builder) -> Value:
    return picking.flatten(b, node[0], node.optional(1, 1), node.optional(2, -1))


@converts("Squeeze")
def squeeze(node: MindNode, b: Builder) -> Value:
    return assumed.squeeze(b, node[0], node.axes(1))


@converts("ExpandDims", "ExpandDimsView")
def unsqueeze(node: MindNode, b: Builder) -> Value:
    return b.unsqueeze(node[0], node.axes(1))


@converts("Transpose", "TransposeView", "TExt")
def transpose(node: MindNode, b: Builder) -> Value:
    return b.transpose(node[0], node.axes(1, "perm") or range(node[0].type.rank)[::-1])


@converts("TransposeExtView", "TransposeExt")
def swap_axes(node: MindNode, b: Builder) -> Value:
    order, first, second = list(range(node[0].type.rank)), node.number(1), node.number(2)
    order[first], order[second] = order[second], order[first]
    return b.transpose(node[0], order)


@converts("BroadcastTo", "BroadcastToView", "DynamicBroadcastTo", "ExpandAs")
def broadcast(node: MindNode, b: Builder) -> Value:
    target = node.optional(1) or node.get("shape", ())
    return arrays.expand(b, node[0], target.type.shape if node.op_type == "ExpandAs" else target)


@converts("Tile", "Repeat")
def tile(node: MindNode, b: Builder) -> Value:
    return arrays.tile(b, node[0], node[1])


@converts("RepeatInterleaveInt", "RepeatInterleaveTensor")
def repeat(node: MindNode, b: Builder) -> Value:
    x = picking.flatten(b, node[0], 0) if node.optional(2) is None else node[0]
    repeated = arrays.repeat if node.op_type.endswith("Int") else arrays.repeat_each
    return repeated(b, x, node[1], node.optional(2, 0))


@converts("Meshgrid")
def meshgrid(node: MindNode, b: Builder) -> list[Value]:
    vectors = list(node[0])
    if node.choice(1, "indexing", "IJ", "XY") == "IJ" or len(vectors) < 2:
        return arrays.meshgrid(b, vectors)
    second, first, *rest = arrays.meshgrid(b, [vectors[1], vectors[0], *vectors[2:]])
    return [first, second, *rest]


@converts("Concat")
def concat(node: MindNode, b: Builder) -> Value:
    return b.concat(promoted(b, node[0]), node.arg(1, "axis", 0))


@converts("Stack", "StackExt")
def stack(node: MindNode, b: Builder) -> Value:
    return tensors.stack(b, promoted(b, node[0]), node.arg(1, "axis", 0))


@converts("Unstack", "UnstackExtView")
def unstack(node: MindNode, b: Builder) -> list[Value]:
    return tensors.unstack(b, node[0], node.arg(1, "axis", 0))


@converts("Split")
def split_evenly(node: MindNode, b: Builder) -> list[Value]:
    return picking.split_evenly(b, node[0], node.arg(1, "axis", 0), node.arg(2, "output_num"))


@converts("SplitWithSize", "SplitWithSizeView")
def split(node: MindNode, b: Builder) -> list[Value]:
    return tensors.split(b, node[0], node.number(2), as_sizes(b, node[1]))


@converts("SplitTensor", "SplitTensorView", "Chunk", "ChunkView")
def split_with_rest(node: MindNode, b: Builder) -> list[Value]:
    x, axis, size = node[0], node.number(2), node.number(1)
    if not isinstance(whole := x.type.shape[axis], int):
        raise unsupported("an axis whose size varies")
    size = dims.evaluate(dims.ceildiv(whole, size), {}) if "Chunk" in node.op_type else size
    return [b.slice(x, axis, start, start + size) for start in range(0, whole, size)]


@converts("ReverseV2")
def flip(node: MindNode, b: Builder) -> Value:
    return tensors.flip(b, node[0], node.axes(1))


@converts("Roll")
def roll(node: MindNode, b: Builder) -> Value:
    return picking.roll(b, node[0], node.axes(1, "shift"), node.axes(2))


@converts("Tril", "TrilExt", "Triu")
def triangle(node: MindNode, b: Builder) -> Value:
    return tensors.trilu(b, node[0], node.arg(1, "diagonal", 0), node.op_type == "Triu")


@converts("Diagonal", "DiagonalView")
def diagonal(node: MindNode, b: Builder) -> Value:
    return arrays.diagonal(b, node[0], node.number(1), node.number(2), node.number(3))


@converts("Trace")
def trace(node: MindNode, b: Builder) -> Value:
    return b(ops.ReduceSum, arrays.diagonal(b, node[0]), [0])


@converts("Diag")
def diagonal_matrix(node: MindNode, b: Builder) -> Value:
    matrix = arrays.diagonal_matrix(b, picking.flatten(b, node[0], 0))
    return b.reshape(matrix, node[0].type.shape * 2)


@converts("Pad", "MirrorPad")
def pad_every_axis(node: MindNode, b: Builder) -> Value:
    margins = pairs(as_sizes(b, node.optional(1) or node.get("paddings")))
    return tensors.pad(
        b, node[0], dict(enumerate(margins)), mode=node.get("mode", "constant").lower()
    )


@converts("PadV3", "ConstantPadND", *_SIDED_PADS)
def pad_last_axes(node: MindNode, b: Builder) -> Value:
    margins, mode = as_sizes(b, node[1]), node.get("mode", "constant")
    if node.op_type in _SIDED_PADS:
        mode = "reflect" if node.op_type.startswith("Reflection") else "edge"
    if not node.get("paddings_contiguous", True):
        half = len(margins) // 2
        margins = tuple(margin for pair in zip(margins[:half], margins[half:]) for margin in pair)
    return arrays.pad_from_last(b, node[0], margins, mode, node.optional(2))


@converts("DepthToSpace", "SpaceToDepth", "PixelShuffle")
def move_blocks(node: MindNode, b: Builder) -> Value:
    move = tensors.space_to_depth if node.op_type == "SpaceToDepth" else tensors.depth_to_space
    mode = "CRD" if node.op_type == "PixelShuffle" else "DCR"
    return move(b, node[0], node.arg(1, "block_size"), mode)
