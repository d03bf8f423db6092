"""The ensembles of decision trees of `ai.onnx.ml`.

All samples walk down all trees together, a level at a time, by gathers from tables of the nodes.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.frontends.layers import control
from ge_mlir.frontends.layers.narrow_weights import array_of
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

_BELOW, _EQUAL, _ABOVE, _MISSING = _OUTCOMES = range(4)
"""How a feature compares with a node's threshold."""
_TRUE_FOR = {
    "BRANCH_LEQ": (_BELOW, _EQUAL),
    "BRANCH_LT": (_BELOW,),
    "BRANCH_GTE": (_EQUAL, _ABOVE),
    "BRANCH_GT": (_ABOVE,),
    "BRANCH_EQ": (_EQUAL,),
    "BRANCH_NEQ": (_BELOW, _ABOVE, _MISSING),
}
_AGGREGATES: dict[str, tuple[type[ops.Reduce], float]] = {
    "AVERAGE": (ops.ReduceMean, 0.0),
    "SUM": (ops.ReduceSum, 0.0),
    "MIN": (ops.ReduceMin, math.inf),
    "MAX": (ops.ReduceMax, -math.inf),
}
"""The reduction over the trees, and what a leaf gives for a target that it has no weight for."""
_POST_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")


class _Forest:
    """The nodes of all trees, by number. A leaf is its own child, so a walk may rest there."""

    def __init__(self) -> None:
        self.roots: list[int] = []
        self._features: list[int] = []
        self._thresholds: list[float] = []
        self._children: list[list[int]] = []

    def __len__(self) -> int:
        return len(self._children)

    def add_leaf(self) -> None:
        self.add_branch("BRANCH_EQ", 0, 0.0, len(self), len(self))

    def add_branch(
        self,
        mode: str,
        feature: int,
        threshold: float,
        if_true: int,
        if_false: int,
        missing_is_true: bool = False,
    ) -> None:
        if mode not in _TRUE_FOR:
            raise unsupported(f"mode {mode}")
        true_for = (*_TRUE_FOR[mode], _MISSING) if missing_is_true else _TRUE_FOR[mode]
        self._features.append(feature)
        self._thresholds.append(threshold)
        self._children.append([if_true if each in true_for else if_false for each in _OUTCOMES])

    def _depth(self, children: Array) -> int:
        is_branch = (children != np.arange(len(self))[:, None]).any(1)
        level = np.array(self.roots)
        for depth in range(len(self)):
            if not is_branch[level].any():
                return depth
            level = np.unique(children[level[is_branch[level]]])
        raise GeError("a tree has a cycle")

    def leaves(self, x: Term) -> Term:
        """Where each sample ends in each tree."""
        b, children = x.b, np.array(self._children, np.int64)
        require(self.roots, "it has no trees")
        require(min(children.min(), *self._features) >= 0, "a node or a feature is negative")
        features = Term(b, b.constant(self._features, DType.I64))
        thresholds = Term(b, b.constant(self._thresholds, x.dtype))
        ways = Term(b, b.constant(children.ravel()))

        def descend(level: Value, carried: Sequence[Value]) -> list[Value]:
            places = Term(b, carried[0])
            found = x.apply(ops.GatherElements, features.take(places, 0), dim=1)
            threshold = thresholds.take(places, 0)
            outcome = places.like(_MISSING)
            outcome = places.like(_BELOW).where(found < threshold, outcome)
            outcome = places.like(_EQUAL).where(found.equals(threshold), outcome)
            outcome = places.like(_ABOVE).where(found > threshold, outcome)
            return [ways.take(places * len(_OUTCOMES) + outcome, 0).value]

        starts = b(
            ops.BroadcastTo, b.constant(self.roots, DType.I64), [x.shape[0], len(self.roots)]
        )
        return Term(b, control.scan(b, self._depth(children), [starts], descend)[0])


class _Votes(NamedTuple):
    """Each gives a leaf's weight for one target."""

    leaves: Sequence[int]
    targets: Sequence[int]
    weights: Array


def _scores(x: Term, forest: _Forest, votes: _Votes, targets: int, aggregate: str) -> Term:
    """As [samples, targets]."""
    reduction, neutral = _AGGREGATES[aggregate]
    require(min(votes.targets) >= 0 and max(votes.targets) < targets, "a target is out of range")
    table, places = np.full((len(forest), targets), neutral), (votes.leaves, votes.targets)
    table[places] = 0
    np.add.at(table, places, votes.weights)
    scores = x.like(x.b.constant(table, x.dtype)).take(forest.leaves(x), 0).reduce(reduction, [1])
    return scores.like(0).where(scores.equals(neutral), scores) if neutral else scores


def _numbers(node: Node, name: str) -> Array:
    """A list of floats, which a tensor may stand in for."""
    given = node.get(f"{name}_as_tensor", node.get(name, []))
    return np.ravel(given if isinstance(given, list) else array_of(given))


def _columns(node: Node, *names: str) -> list[Any]:
    """Lists with an entry for each node, and then whether a NaN takes its true branch."""
    columns = [node.get(f"nodes_{name}") for name in names]
    return [*columns, node.get("nodes_missing_value_tracks_true", [0] * len(columns[0]))]


def _features(b: Builder, x: Value) -> Term:
    return rows_of(b, x, DType.F64 if x.type.dtype is DType.F64 else DType.F32)


def _forest_by_ids(node: Node, prefix: str) -> tuple[_Forest, _Votes]:
    """The older ops name a node by its tree and its id there, and list a tree's root first."""
    trees = node.get("nodes_treeids")
    numbers = {key: number for number, key in enumerate(zip(trees, node.get("nodes_nodeids")))}
    columns = _columns(node, "modes", "featureids", "truenodeids", "falsenodeids")
    forest, roots = _Forest(), dict[int, int]()
    for tree, threshold, mode, feature, if_true, if_false, missing_is_true in zip(
        trees, _numbers(node, "nodes_values"), *columns, strict=True
    ):
        roots.setdefault(tree, len(forest))
        if mode == "LEAF":
            forest.add_leaf()
        else:
            ways = numbers[tree, if_true], numbers[tree, if_false]
            forest.add_branch(mode, feature, threshold, *ways, missing_is_true)
    forest.roots = list(roots.values())
    voters = zip(node.get(f"{prefix}_treeids"), node.get(f"{prefix}_nodeids"), strict=True)
    leaves = [numbers[key] for key in voters]
    return forest, _Votes(leaves, node.get(f"{prefix}_ids"), _numbers(node, f"{prefix}_weights"))


def _with_base(node: Node, scores: Term) -> Term:
    base = _numbers(node, "base_values")
    return scores + scores.b.constant(base, scores.dtype) if base.size else scores


@converts(ML + "TreeEnsembleRegressor")
def tree_regressor(node: Node, b: Builder) -> Value:
    forest, votes = _forest_by_ids(node, "target")
    aggregate = node.get("aggregate_function", "SUM")
    scores = _scores(_features(b, node[0]), forest, votes, node.get("n_targets"), aggregate)
    return regressed(_with_base(node, scores).to(DType.F32), node.get("post_transform", "NONE"))


@converts(ML + "TreeEnsembleClassifier")
def tree_classifier(node: Node, b: Builder) -> list[Value]:
    labels, x = class_labels(node, b, "classlabels_int64s"), _features(b, node[0])
    classes = len(node.get("classlabels_int64s"))
    post_transform = node.get("post_transform", "NONE")
    forest, votes = _forest_by_ids(node, "class")
    if classes != 2 or len(set(votes.targets)) > 1:
        scores = _with_base(node, _scores(x, forest, votes, classes, "SUM"))
        return [best_label(labels, scores), transformed(scores.to(DType.F32), post_transform)]

    # Converters write two classes as one score, for the second class but under the first's id.
    if any(votes.targets) or _numbers(node, "base_values").size > 1:
        raise unsupported("one score for two classes, with class_ids of 1 or two base_values")
    if post_transform not in ("NONE", "LOGISTIC"):
        raise unsupported(f"post_transform {post_transform} of one score for two classes")
    score = _with_base(node, _scores(x, forest, votes, 1, "SUM")).to(DType.F32)
    if post_transform == "NONE" and votes.weights.min() >= 0:  # it is a probability
        return [either_label(labels, score > 0.5), side_by_side(1 - score, score).value]
    both = transformed(side_by_side(-score, score), post_transform)
    return [either_label(labels, score > 0), both]


@converts(ML + "TreeEnsemble")
def tree_ensemble(node: Node, b: Builder) -> Value:
    """It numbers branches and leaves apart, and has numbers in place of the older ops' words."""
    thresholds, leaf_targets = _numbers(node, "nodes_splits"), node.get("leaf_targetids")
    first_leaf, forest = len(thresholds), _Forest()
    modes = [(*_TRUE_FOR, "BRANCH_MEMBER")[code] for code in _numbers(node, "nodes_modes")]
    features, missing_are_true = _columns(node, "featureids")
    if_true, if_false = (
        np.add(
            node.get(f"nodes_{way}nodeids"), np.multiply(node.get(f"nodes_{way}leafs"), first_leaf)
        )
        for way in ("true", "false")
    )
    for row in zip(modes, features, thresholds, if_true, if_false, missing_are_true, strict=True):
        forest.add_branch(*row)
    for _ in leaf_targets:
        forest.add_leaf()
    forest.roots = node.get("tree_roots")
    votes = _Votes(range(first_leaf, len(forest)), leaf_targets, _numbers(node, "leaf_weights"))
    aggregate = list(_AGGREGATES)[node.get("aggregate_function", 1)]
    scores = _scores(_features(b, node[0]), forest, votes, node.get("n_targets"), aggregate)
    y = regressed(scores, _POST_TRANSFORMS[node.get("post_transform", 0)])
    return b.cast(y, node[0].type.dtype)
