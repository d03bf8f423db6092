"""Matrix products, normalisations and attention."""

import math

from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.ops.attention import ALL_TOKENS
from ge_mlir.dialects.ascend.rules import normalize_axis
from ge_mlir.frontends.layers import normalization, products, tensors
from ge_mlir.frontends.layers.attention import attention
from ge_mlir.frontends.layers.operands import promoted
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.onnx.converters.quantized_amct import offset_of
from ge_mlir.frontends.onnx.node import Node, converts
from ge_mlir.frontends.onnx.reader import dtype_of


@converts("MatMul")
def matmul(node: Node, b: Builder) -> Value:
    return products.matmul(b, node[0], node[1], offset_of(node))


@converts("Gemm")
def gemm(node: Node, b: Builder) -> Value:
    def scaled(x: Value, factor: float) -> Value:
        if factor == 1:
            return x
        term = Term(b, x) if x.type.dtype.is_float or factor % 1 == 0 else Term(b, x).to(DType.F64)
        return (term * factor).to(x.type.dtype).value

    added = [0] * (node[0].type.rank == 1)
    flags = {"adj_x1": not added and node.get("transA", 0), "adj_x2": node.get("transB", 0)}
    flags["offset_x"] = offset_of(node)
    left, right = b.unsqueeze(node[0], added), node[1]
    dtype = node[0].type.dtype if flags["offset_x"] is None else DType.I32
    alpha, beta = node.get("alpha", 1.0), node.get("beta", 1.0)
    addend = None if beta == 0 else node.optional(2)
    columns = right.type.shape[-2 if flags["adj_x2"] else -1]
    if alpha == beta == 1 and (addend is None or addend.type.shape == (columns,)):
        return b.squeeze(b(ops.BatchMatMulV2, left, right, addend, **flags), added)
    # This is one op, so a 16-bit one rounds only at its end.
    wide = dtype.arithmetic
    product = b(ops.BatchMatMulV2, left, right, half_to_float=wide is not dtype, **flags)
    y = scaled(b.squeeze(product, added), alpha)
    if addend is not None:
        y = b(ops.Add, y, scaled(b.cast(addend, wide), beta))
    return b.cast(y, dtype)


@converts("Einsum")
def einsum(node: Node, b: Builder) -> Value:
    return products.einsum(b, node.get("equation"), node.values)


@converts("Det")
def determinant(node: Node, b: Builder) -> Value:
    return b(ops.MatrixDeterminant, node[0])


@converts("BatchNormalization")
def batch_norm(node: Node, b: Builder) -> list[Value]:
    x, epsilon, statistics = node[0], node.get("epsilon", 1e-5), [node[3], node[4]]
    is_training = node.get("training_mode", 0) if node.opset >= 14 else node.output_count > 1
    # Before opset 9, statistics may be for each element of a sample, which is then one channel.
    is_flat = x.type.rank == 1 or node[1].type.rank > 1
    if is_flat:
        x = b.reshape(x, [x.type.shape[0], node[1].type.size])
    running = []
    if is_training:
        axes, momentum = [0, *range(2, x.type.rank)], node.get("momentum", 0.9)
        seen = [
            b.squeeze(m, axes) for m in normalization.moments(b, Term(b, x).widened().value, axes)
        ]
        running = [
            (Term(b, old) * momentum + Term(b, new).to(old.type.dtype) * (1 - momentum)).value
            for old, new in zip(statistics, seen)
        ]
        statistics = seen
    columns = (b.reshape(value, [value.type.size]) for value in (node[1], node[2], *statistics))
    return [b.reshape(b(ops.BNInfer, x, *columns, epsilon=epsilon), node[0].type.shape), *running]


def _stashed(node: Node, b: Builder) -> Value:
    """The input of a norm. Norms compute in f32 at least, so only f64 has to be asked for."""
    is_wide = dtype_of(node.get("stash_type", 1)) is DType.F64
    return b.cast(node[0], DType.F64) if is_wide else node[0]


@converts("LayerNormalization")
def layer_norm(node: Node, b: Builder) -> list[Value]:
    x, epsilon = node[0], node.get("epsilon", 1e-5)
    axis = normalize_axis(node.get("axis", -1), x.type.rank)
    y = normalization.layer_norm(b, _stashed(node, b), axis, node[1], node.optional(2), epsilon)
    y = b.cast(y, x.type.dtype)
    if node.output_count == 1:
        return [y]
    stashed = b.cast(x, dtype_of(node.get("stash_type", 1)))
    mean, variance = normalization.moments(b, stashed, range(axis, x.type.rank))
    return [y, mean, b(ops.Rsqrt, b(ops.Add, variance, epsilon))]


@converts("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(node: Node, b: Builder) -> list[Value]:
    """The result has the scale's type, which may be too narrow for x."""
    dtype = node[1].type.dtype
    x, scale = promoted(b, [_stashed(node, b), node[1]])
    row = x.type.shape[normalize_axis(node.get("axis", -1), x.type.rank) :]
    is_fused = scale.type.rank <= len(row)
    gamma = scale if is_fused else b.constant(1, x.type.dtype)
    gamma = b.unsqueeze(gamma, range(len(row) - gamma.type.rank))
    epsilon = node.get("epsilon", 1e-5)
    y = b(ops.RmsNorm, x, gamma, epsilon=epsilon)
    y = b.cast(y if is_fused else b(ops.Mul, y, scale), dtype)
    if node.output_count == 1:
        return [y]
    squares = Term(b, node[0]).to(dtype_of(node.get("stash_type", 1))).apply(ops.Square)
    power = squares.reduce(ops.ReduceMean, range(-len(row), 0), keep=True)
    return [y, (power + epsilon).apply(ops.Rsqrt).value]


@converts("MeanVarianceNormalization")
def standardize(node: Node, b: Builder) -> Value:
    x, axes = Term(b, node[0]).widened(), node.get("axes", [0, 2, 3])
    if node.opset < 9:
        axes = range(1 if node.get("across_channels", 0) else 2, len(x.shape))
    mean, variance = normalization.moments(b, x.value, axes or range(len(x.shape)))
    y = x - mean
    if node.get("normalize_variance", 1):
        y /= Term(b, variance).apply(ops.Sqrt) + node.get("epsilon", 1e-9)
    return y.to(node[0].type.dtype).value


@converts("InstanceNormalization")
def instance_norm(node: Node, b: Builder) -> Value:
    return normalization.instance_norm(b, node[0], node[1], node[2], node.get("epsilon", 1e-5))


@converts("GroupNormalization")
def group_norm(node: Node, b: Builder) -> Value:
    groups, epsilon = node.get("num_groups"), node.get("epsilon", 1e-5)
    y = normalization.group_norm(b, _stashed(node, b), groups, node[1], node[2], epsilon)
    return b.cast(y, node[0].type.dtype)


@converts("LRN")
def lrn(node: Node, b: Builder) -> Value:
    constants = node.get("alpha", 1e-4), node.get("beta", 0.75), node.get("bias", 1.0)
    return normalization.lrn(b, node[0], node.get("size"), *constants)


def split_heads(b: Builder, x: Value, heads: int) -> Value:
    """[batch, length, heads * depth] as [batch, heads, length, depth]."""
    batch, length, width = x.type.shape
    return b.transpose(b.reshape(x, [batch, length, heads, width // heads]), [0, 2, 1, 3])


def join_heads(b: Builder, x: Value) -> Value:
    batch, heads, length, depth = x.type.shape
    return b.reshape(b.transpose(x, [0, 2, 1, 3]), [batch, length, heads * depth])


def masked_too(b: Builder, mask: Value | None, visible: Value) -> Value:
    """An attention mask of either kind that also hides what is not `visible`."""
    if mask is None:
        return visible
    hidden = False if mask.type.dtype is DType.BOOL else -math.inf
    return Term(b, mask).where(Term(b, visible), hidden).value


@converts("Attention")
def scaled_attention(node: Node, b: Builder) -> list[Value]:
    query, key, value, mask = node[0], node[1], node[2], node.optional(3)
    if is_joined := query.type.rank == 3:
        query = split_heads(b, query, node.get("q_num_heads"))
        key, value = (split_heads(b, x, node.get("kv_num_heads")) for x in (key, value))
    new = key.type.shape[2]
    if node.optional(4):
        key, value = b.concat([node[4], key], 2), b.concat([node[5], value], 2)
    length, total = query.type.shape[2], key.type.shape[2]
    if mask is not None and mask.type.shape[-1] != total:  # keys beyond the mask are hidden
        hidden = False if mask.type.dtype is DType.BOOL else -math.inf
        mask = tensors.pad(b, mask, {-1: (0, total - mask.type.shape[-1])}, hidden)

    diagonal: Dim | Value = total - new
    filled = node.optional(6) and b.unsqueeze(node[6], [1, 2, 3])
    if filled:  # the number of keys of each sample, and so a diagonal for each
        diagonal = (Term(b, filled) - length).value
    sides = (node.get(f"{side}_window_size", -1) for side in ("left", "right"))
    before, after = (ALL_TOKENS if size < 0 else size for size in sides)

    precision = node.get("softmax_precision", None)
    attended = attention(
        b,
        query,
        key,
        value,
        mask,
        scale=node.get("scale", None),
        diagonal=diagonal,
        before=before,
        after=0 if node.get("is_causal", 0) else after,
        key_count=filled,
        softcap=node.get("softcap", 0),
        softmax_dtype=precision and dtype_of(precision),
    )
    y, *stages = attended.steps if node.output_count > 3 else [attended.result]
    y = b.cast(join_heads(b, y) if is_joined else y, query.type.dtype)
    return [y, key, value, *([stages[node.get("qk_matmul_output_mode", 0)]] if stages else [])]
