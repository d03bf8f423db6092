"""What the converters of `ai.onnx.ml` share. Its ops take a row of features for each sample."""

import math

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.onnx.node import Node

ML = "ai.onnx.ml."
_NEGLIGIBLE = 1e-7
"""SOFTMAX_ZERO leaves out scores up to this magnitude."""


def rows_of(b: Builder, x: Value, dtype: DType = DType.F32) -> Term:
    """As [samples, features]. A vector is one sample."""
    require(x.type.rank in (1, 2), f"takes one or two axes, not {x.type.rank}")
    return Term(b, x if x.type.rank == 2 else b.unsqueeze(x, [0])).to(dtype)


def transformed(scores: Term, post_transform: str) -> Value:
    if post_transform == "NONE":
        return scores.value
    if post_transform == "LOGISTIC":
        return scores.apply(ops.Sigmoid).value
    if post_transform == "SOFTMAX_ZERO":
        scores = scores.where(abs(scores) > _NEGLIGIBLE, -math.inf)
    elif post_transform != "SOFTMAX":
        raise unsupported(f"post_transform {post_transform}")
    return scores.apply(ops.SoftmaxV2, axes=[-1]).value


def regressed(scores: Term, post_transform: str) -> Value:
    """ONNX Runtime applies no sigmoid or softmax to a single target."""
    is_ignored = scores.shape[1] == 1 and post_transform != "PROBIT"
    return scores.value if is_ignored else transformed(scores, post_transform)


def class_labels(node: Node, b: Builder, name: str) -> Term:
    if node.get("classlabels_strings", None):
        raise unsupported("labels that are strings; train it on the classes' numbers")
    return Term(b, b.constant(node.get(name), DType.I64))


def best_label(labels: Term, scores: Term) -> Value:
    """Of equal scores, the first wins."""
    best = Term(labels.b, labels.b(ops.ArgMaxV2, scores.value, 1))
    return labels.take(best, 0).value


def either_label(labels: Term, is_second: Term) -> Value:
    """`is_second` is a column."""
    return labels.take(is_second.to(DType.I64).reshape(is_second.shape[:1]), 0).value


def side_by_side(first: Term, second: Term) -> Term:
    return Term(first.b, first.b.concat([first.value, second.value], 1))
