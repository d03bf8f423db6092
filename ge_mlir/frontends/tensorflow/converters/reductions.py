"""Reductions, scans, searches and products."""

from collections.abc import Sequence

import numpy as np

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import AscendOp, Builder, Value, ops
from ge_mlir.dialects.ascend.base import OPS
from ge_mlir.dialects.ascend.rules import ints_of
from ge_mlir.frontends.layers import guards, numbers, products, statistics, tensors
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.tensorflow.node import Node, converts

_REDUCTIONS: dict[str, type[AscendOp]] = {
    name: OPS[f"Reduce{name}"] for name in ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum")
}


@converts(*_REDUCTIONS)
def reduction(node: Node, b: Builder) -> Value:
    x, known = node[0], ints_of(node[1])
    # TensorFlow lets an axis be named twice.
    axes = node[1] if known is None else sorted({a + x.type.rank * (a < 0) for a in known})
    return b(_REDUCTIONS[node.op_type], x, axes, keep_dims=node.get("keep_dims", False))


@converts("EuclideanNorm")
def euclidean_norm(node: Node, b: Builder) -> Value:
    keep = node.get("keep_dims", False)
    total = b(ops.ReduceSum, b(ops.Square, node[0]), node[1], keep_dims=keep)
    dtype = total.type.dtype
    return b.cast(b(ops.Sqrt, total if dtype.is_float else b.cast(total, DType.F64)), dtype)


@converts("L2Loss")
def l2_loss(node: Node, b: Builder) -> Value:
    return b(ops.Mul, b(ops.ReduceSum, b(ops.Square, node[0]), range(node[0].type.rank)), 0.5)


@converts("ArgMax", "ArgMin")
def arg_extreme(node: Node, b: Builder) -> Value:
    op = ops.ArgMaxV2 if node.op_type == "ArgMax" else ops.ArgMin
    x = b.cast(node[0], DType.U8) if node[0].type.dtype is DType.BOOL else node[0]
    index = b(op, numbers.with_nan_losing(b, x, op), node[1])
    return b.cast(index, node.dtype("output_type", DType.I64))


@converts("Cumsum", "Cumprod")
def scan(node: Node, b: Builder) -> Value:
    flags = {name: node.get(name, False) for name in ("exclusive", "reverse")}
    return b(OPS[node.op_type], node[0], node[1], **flags)


@converts("CumulativeLogsumexp")
def running_log_sum_exp(node: Node, b: Builder) -> Value:
    flags = {name: node.get(name, False) for name in ("exclusive", "reverse")}
    return statistics.running_log_sum_exp(b, node[0], node.number(1), **flags)


@converts("Softmax", "LogSoftmax")
def softmax(node: Node, b: Builder) -> Value:
    return b(OPS[f"{node.op_type}V2"], node[0])


@converts("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits")
def cross_entropy(node: Node, b: Builder) -> Sequence[Value]:
    """The loss of each row, and its gradient."""
    logs, labels = Term(b, node[0]).apply(ops.LogSoftmaxV2), node[1]
    if node.op_type.startswith("Sparse"):
        guards.in_range(b, labels, 0, logs.shape[1], "a label")
        labels = tensors.one_hot(b, labels, logs.shape[1], logs.like(1).value, logs.like(0).value)
        terms = (-logs).where(Term(b, labels).equals(1), 0)
    else:
        terms = -logs * labels
    return terms.reduce(ops.ReduceSum, [1]).value, (logs.apply(ops.Exp) - labels).value


@converts("TopK", "TopKV2")
def top_k(node: Node, b: Builder) -> Sequence[Value]:
    values, indices = b.results(ops.TopKV2, node[0], node.optional(1, node.get("k", None)))
    return values, b.cast(indices, node.dtype("index_type", DType.I32))


@converts("NthElement")
def nth_element(node: Node, b: Builder) -> Value:
    (rank,) = tensors.sizes_in(b, node[1])
    k = node[0].type.shape[-1] - rank if node.get("reverse", False) else rank + 1
    return b.squeeze(statistics.kth_smallest(b, node[0], k, -1)[0], [-1])


@converts("Unique", "UniqueWithCounts")
def unique(node: Node, b: Builder) -> Sequence[Value]:
    values, _, *counted = statistics.unique_as_they_come(b, node[0])
    return [values, *(b.cast(value, node.dtype("out_idx", DType.I32)) for value in counted)]


@converts("LowerBound", "UpperBound")
def search(node: Node, b: Builder) -> Value:
    places = b(ops.SearchSorted, node[0], node[1], right=node.op_type == "UpperBound")
    return b.cast(places, node.dtype("out_type", DType.I32))


@converts("Bucketize")
def bucketize(node: Node, b: Builder) -> Value:
    x, edges = b.cast(node[0], DType.F64), np.array(node.get("boundaries"), np.float64)
    passed = b(ops.LogicalNot, b(ops.Less, b.unsqueeze(x, [-1]), edges))  # NaN passes them all
    return b(ops.ReduceSum, b.cast(passed, DType.I32), [-1])


@converts("ListDiff")
def list_difference(node: Node, b: Builder) -> Sequence[Value]:
    x = node.array(0)
    kept = np.flatnonzero(~np.isin(x, node.array(1)))
    return b.constant(x[kept]), b.constant(kept, node.dtype("out_idx", DType.I32))


@converts("Bincount", "DenseBincount")
def bincount(node: Node, b: Builder) -> Value:
    """Counts along the last axis. Empty weights stand for ones, and large numbers are dropped."""
    x, weights = node[0], node[2]
    if node.op_type == "Bincount":
        x, weights = b.reshape(x, [x.type.size]), b.reshape(weights, [weights.type.size])
    if weights.type.size != 0 and weights.type.rank != x.type.rank:
        raise unsupported("weights of another rank than the numbers")
    guards.not_negative(b, x, "a number to count")
    (bins,), dtype = tensors.sizes_in(b, node[1]), weights.type.dtype
    is_binary = node.get("binary_output", False)
    if is_binary or weights.type.size == 0:
        weights = b.full(x.type.shape, 1, dtype)
    zeros, places = b.full([*x.type.shape[:-1], bins + 1], 0, dtype), Term(b, x).minimum(bins).value
    reduction = "max" if is_binary else "add"
    counts = b(ops.ScatterElements, zeros, places, weights, axis=-1, reduction=reduction)
    return b.slice(counts, -1, 0, bins)


@converts("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def matmul(node: Node, b: Builder) -> Value:
    flags = ("transpose_a", "transpose_b") if node.op_type == "MatMul" else ("adj_x", "adj_y")
    left, right = (node.get(flag, False) for flag in flags)
    x, y = (b.cast(value, node.dtype("Tout", value.type.dtype)) for value in node.inputs)
    return b(ops.BatchMatMulV2, x, y, adj_x1=left, adj_x2=right)


@converts("Einsum")
def einsum(node: Node, b: Builder) -> Value:
    return products.einsum(b, node.get("equation"), node.inputs)


@converts("MatrixInverse")
def inverse(node: Node, b: Builder) -> Value:
    x, rank = node[0], node[0].type.rank
    if node.get("adjoint", False):
        x = b.transpose(x, [*range(rank - 2), rank - 1, rank - 2])
    return b(ops.MatrixInverse, x)


@converts("MatrixDeterminant")
def determinant(node: Node, b: Builder) -> Value:
    return b(ops.MatrixDeterminant, node[0])


@converts("MatrixBandPart")
def band(node: Node, b: Builder) -> Value:
    """A negative width keeps its whole triangle."""
    x: Value = node[0]
    for position, upper in ((1, True), (2, False)):
        width = Term(b, node[position]).to(DType.I64)
        if (ints_of(node[position]) or (0,))[0] >= 0:
            width = width.where(width >= 0, x.type.shape[position - 3])
            x = tensors.trilu(b, x, (-width if upper else width).value, upper)
    return x
