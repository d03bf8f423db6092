"""Folds a bias and transposes into a matrix product."""

from dataclasses import dataclass

from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.transforms.driver import Rewriter, pattern
from ge_mlir.transforms.matching import either_order, per_channel, producer, sole_producer
from ge_mlir.transforms.passes import PatternPass


@pattern(ops.Add)
def fold_bias(op: ops.Add, b: Rewriter) -> Value | None:
    for x, other in either_order(op):
        matmul = sole_producer(x, ops.BatchMatMulV2)
        if matmul and matmul.bias is None and (bias := per_channel(other, x, -1)) is not None:
            return b.remake(matmul, bias=other if other.type.shape == bias.shape else bias).y
    return None


@pattern(ops.BatchMatMulV2)
def absorb_transpose(op: ops.BatchMatMulV2, b: Rewriter) -> Value | None:
    for name, flag in (("x1", "adj_x1"), ("x2", "adj_x2")):
        if transpose := producer(getattr(op, name), ops.Transpose):
            *batch, rows, columns = range(transpose.x.type.rank)
            if transpose.order == (*batch, columns, rows):
                return b.remake(op, **{name: transpose.x, flag: not getattr(op, flag)}).y
    return None


@dataclass(frozen=True)
class FuseMatmul(PatternPass):
    """Folds a bias, and transposes of the last two axes, into matrix products."""

    name = "ge-fuse-matmul"
    patterns = (fold_bias, absorb_transpose)
