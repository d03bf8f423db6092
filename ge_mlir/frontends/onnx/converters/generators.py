"""Random numbers, and dropout."""

import struct

from ge_mlir.core.types.dims import Shape
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.folding import constant_scalar
from ge_mlir.dialects.ascend.rules import require_rank
from ge_mlir.frontends.layers import statistics
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.onnx.node import Node, converts
from ge_mlir.frontends.onnx.reader import dtype_of


def _draw(node: Node, b: Builder, op: type[ops.RandomOp], shape: Shape, dtype: DType) -> Term:
    given = node.get("seed", None)
    # ONNX's seed is a float, and may be 0, which for the op means that there is none.
    seed = 0 if given is None else struct.unpack("I", struct.pack("f", given))[0] + 1
    return Term(b, b(op, list(shape), dtype=dtype, seed=seed))


@converts("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike")
def random(node: Node, b: Builder) -> Value:
    model = node[0].type if node.op_type.endswith("Like") else None
    shape = model.shape if model else node.get("shape")
    has_own_type = "dtype" in node.attributes or not model
    dtype = model.dtype if model and not has_own_type else dtype_of(node.get("dtype", 1))
    if "Normal" in node.op_type:
        normal = _draw(node, b, ops.RandomStandardNormal, shape, dtype)
        return (normal * float(node.get("scale", 1)) + float(node.get("mean", 0))).value
    low, high = float(node.get("low", 0)), float(node.get("high", 1))
    return (_draw(node, b, ops.RandomUniform, shape, dtype) * (high - low) + low).value


@converts("Bernoulli")
def bernoulli(node: Node, b: Builder) -> Value:
    chances = Term(b, node[0]).widened()
    dtype = dtype_of(node.get("dtype")) if "dtype" in node.attributes else node[0].type.dtype
    return (
        (_draw(node, b, ops.RandomUniform, chances.shape, chances.dtype) < chances).to(dtype).value
    )


@converts("Multinomial")
def multinomial(node: Node, b: Builder) -> Value:
    batch, _ = require_rank(node[0], 2, "the input")
    weights = Term(b, node[0]).to(DType.F64).apply(ops.SoftmaxV2)
    draws = _draw(node, b, ops.RandomUniform, (batch, node.get("sample_size", 1)), DType.F64)
    return statistics.drawn_classes(weights, draws).to(dtype_of(node.get("dtype", 6))).value


@converts("Dropout")
def dropout(node: Node, b: Builder) -> list[Value]:
    x, training = Term(b, node[0]), node.optional(2)
    mask_type = DType.BOOL if node.opset >= 10 else x.dtype
    if training is None or constant_scalar(training) == 0:
        return [x.value, *([b.full(x.shape, 1, mask_type)] if node.output_count > 1 else [])]
    ratio = Term(b, node.optional(1) or b.constant(0.5)).to(DType.F32).where(Term(b, training), 0)
    is_kept = _draw(node, b, ops.RandomUniform, x.shape, DType.F32) >= ratio
    return [(x / (1 - ratio).to(x.dtype)).where(is_kept, 0).value, is_kept.value]
