"""Removes ops that do nothing, and gives equal things one spelling."""

from dataclasses import dataclass

from ge_mlir.dialects.ascend import AscendOp, Value, ops
from ge_mlir.dialects.ascend.folding import constant_scalar
from ge_mlir.transforms.driver import Rewriter, pattern
from ge_mlir.transforms.matching import either_order, producer
from ge_mlir.transforms.passes import PatternPass


@pattern(ops.Identity, ops.Cast, ops.Reshape, ops.BroadcastTo, ops.Tile)
def drop_unchanged(op: AscendOp, b: Rewriter) -> Value | None:
    x = op.tensors[0]
    return x if x.type == op.y.type and not op.is_data_dependent else None


@pattern(ops.StridedSliceV2)
def drop_whole_slice(op: ops.StridedSliceV2, b: Rewriter) -> Value | None:
    cuts = op.cuts()
    return op.x if cuts and op.x.type == op.y.type and all(c.step == 1 for c in cuts) else None


@pattern(ops.PadV3)
def drop_empty_pad(op: ops.PadV3, b: Rewriter) -> Value | None:
    margins = op.margins()
    return op.x if margins is not None and all(margin == (0, 0) for margin in margins) else None


@pattern(ops.ConcatV2)
def drop_empty_parts(op: ops.ConcatV2, b: Rewriter) -> Value | None:
    parts = [part for part in op.x if part.type.shape[op.axis] != 0] or [op.x[0]]
    if len(parts) == len(op.x) > 1:
        return None
    joined = b.concat(parts, op.axis)
    return joined if joined.type == op.y.type else None


@pattern(ops.Reshape)
def merge_reshapes(op: ops.Reshape, b: Rewriter) -> Value | None:
    inner = producer(op.x, ops.Reshape)
    if inner is None or op.is_data_dependent:
        return None
    return b.reshape(inner.x, op.y.type.shape)


@pattern(ops.Transpose)
def merge_transposes(op: ops.Transpose, b: Rewriter) -> Value | None:
    inner = producer(op.x, ops.Transpose)
    return None if inner is None else b.transpose(inner.x, [inner.order[a] for a in op.order])


@pattern(ops.Transpose)
def transpose_to_reshape(op: ops.Transpose, b: Rewriter) -> Value | None:
    # Moving axes of size 1 moves no data, and a reshape is only a view.
    moved = [axis for axis in op.order if op.x.type.shape[axis] != 1]
    return b.reshape(op.x, op.y.type.shape) if moved == sorted(moved) else None


@pattern(ops.Mul, ops.RealDiv, ops.Div, ops.Pow)
def drop_neutral_one(op: ops.Binary, b: Rewriter) -> Value | None:
    kept = (x for x, other in either_order(op) if constant_scalar(other) == 1)
    return next((x for x in kept if x.type == op.y.type), None)


@pattern(ops.Pow)
def power_to_arithmetic(op: ops.Pow, b: Rewriter) -> Value | None:
    if op.x1.type != op.y.type:
        return None
    match constant_scalar(op.x2):
        case 2:
            return b(ops.Square, op.x1)
        case 3:
            return b(ops.Mul, b(ops.Square, op.x1), op.x1)
    return None


@pattern(ops.Mul)
def product_to_square(op: ops.Mul, b: Rewriter) -> Value | None:
    return b(ops.Square, op.x1) if op.x1 is op.x2 else None


@pattern(ops.Div)
def float_division(op: ops.Div, b: Rewriter) -> Value | None:
    return b(ops.RealDiv, op.x1, op.x2) if op.y.type.dtype.is_float else None


@dataclass(frozen=True)
class Canonicalize(PatternPass):
    """Removes ops that do nothing, and gives equal things one spelling."""

    name = "ge-canonicalize"
    level = "O1"
    patterns = (
        drop_unchanged,
        drop_whole_slice,
        drop_empty_pad,
        drop_empty_parts,
        merge_reshapes,
        merge_transposes,
        transpose_to_reshape,
        drop_neutral_one,
        power_to_arithmetic,
        product_to_square,
        float_division,
    )
