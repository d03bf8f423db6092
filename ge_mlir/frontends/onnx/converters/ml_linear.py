"""The linear models and support vector machines of `ai.onnx.ml`."""

from itertools import combinations
from typing import Any

import numpy as np

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.onnx.converters.ml_shared import (
    ML,
    best_label,
    class_labels,
    either_label,
    regressed,
    rows_of,
    side_by_side,
    transformed,
)
from ge_mlir.frontends.onnx.node import Node, converts


def _matrix(node: Node, name: str, rows: int) -> Array:
    return np.array(node.get(name), np.float32).reshape(rows, -1)


def _affine(x: Term, weights: Array, intercepts: Any = 0.0) -> Term:
    """`weights` has a row for each result."""
    product = x.apply(ops.BatchMatMulV2, x.b.constant(weights), adj_x2=True)
    return product + x.b.constant(intercepts, DType.F32)


@converts(ML + "LinearRegressor")
def linear_regressor(node: Node, b: Builder) -> Value:
    weights = _matrix(node, "coefficients", node.get("targets", 1))
    scores = _affine(rows_of(b, node[0]), weights, node.get("intercepts", 0.0))
    return regressed(scores, node.get("post_transform", "NONE"))


@converts(ML + "LinearClassifier")
def linear_classifier(node: Node, b: Builder) -> list[Value]:
    labels, intercepts = class_labels(node, b, "classlabels_ints"), node.get("intercepts")
    weights = _matrix(node, "coefficients", len(intercepts))
    scores = _affine(rows_of(b, node[0]), weights, intercepts)
    post_transform = node.get("post_transform", "NONE")
    if len(intercepts) > 1:
        return [best_label(labels, scores), transformed(scores, post_transform)]
    require(labels.shape == (2,), "one score needs two labels")
    second = scores.like(regressed(scores, post_transform))
    return [either_label(labels, scores > 0), side_by_side(1 - second, second).value]


def _likenesses(node: Node, x: Term, count: int) -> Term:
    """The kernel's value for each sample and each of the `count` support vectors."""
    vectors, kind = _matrix(node, "support_vectors", count), node.get("kernel_type", "LINEAR")
    gamma, offset, degree = map(float, node.get("kernel_params", (0, 0, 0)))
    if kind == "RBF":
        squares = x.unsqueeze(1).apply(ops.SquaredDifference, x.b.constant(vectors))
        return (squares.reduce(ops.ReduceSum, [-1]) * -gamma).apply(ops.Exp)
    products = _affine(x, vectors)
    if kind == "POLY":
        return (products * gamma + offset).apply(ops.Pow, degree)
    if kind == "SIGMOID":
        return (products * gamma + offset).apply(ops.Tanh)
    require(kind == "LINEAR", f"there is no kernel_type {kind!r}")
    return products


@converts(ML + "SVMRegressor")
def support_vector_regressor(node: Node, b: Builder) -> Value:
    x = rows_of(b, node[0])
    if count := node.get("n_supports", 0):
        x = _likenesses(node, x, count)
    y = _affine(x, _matrix(node, "coefficients", 1), node.get("rho")[0])
    return (y.like(1).where(y > 0, -1) if node.get("one_class", 0) else y).value


def _weights_of_duels(node: Node, duels: list[tuple[int, int]], counts: list[int]) -> Array:
    """A duel weighs the support vectors of its two classes.

    The file gives each vector a coefficient against each class but its own.
    """
    coefficients = _matrix(node, "coefficients", len(counts) - 1)
    owners = np.repeat(np.arange(len(counts)), counts)
    rows = [
        coefficients[second - 1] * (owners == first) + coefficients[first] * (owners == second)
        for first, second in duels
    ]
    return np.array(rows, np.float32)


@converts(ML + "SVMClassifier")
def support_vector_classifier(node: Node, b: Builder) -> list[Value]:
    """Each pair of classes has a duel, whose score is positive if the first wins."""
    labels, x = class_labels(node, b, "classlabels_ints"), rows_of(b, node[0])
    classes, counts = len(node.get("classlabels_ints")), node.get("vectors_per_class", [])
    post_transform = node.get("post_transform", "NONE")
    if not sum(counts):  # a plain linear model
        scores = _affine(x, _matrix(node, "coefficients", classes), node.get("rho")[0])
        return [best_label(labels, scores), transformed(scores, post_transform)]
    if node.get("prob_a", None):
        raise unsupported("probabilities; train it with probability=False")
    require(len(counts) == classes > 1, "vectors_per_class needs an entry for each label")
    duels = list(combinations(range(classes), 2))
    weights = _weights_of_duels(node, duels, counts)
    scores = _affine(_likenesses(node, x, sum(counts)), weights, node.get("rho"))
    firsts, seconds = (np.eye(classes, dtype=np.float32)[list(side)] for side in zip(*duels))
    votes = _affine((scores > 0).to(DType.F32), (firsts - seconds).T.copy(), seconds.sum(0))
    if classes > 2:
        return [best_label(labels, votes), transformed(scores, post_transform)]
    if post_transform != "NONE":
        raise unsupported(f"post_transform {post_transform} for two classes")
    return [best_label(labels, votes), side_by_side(-scores, scores).value]
