"""The ops of ai.onnx.ml, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from support.graphs import normal
from support.onnx_models import assert_matches_oracle, model_of

import ge_mlir as ge

X = normal(9, 3)
WHOLE = np.rint(X)
GAPS = np.where(normal(9, 3, seed=1) > 0.8, np.float32("nan"), WHOLE)
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def numbers(count, seed=2):
    return normal(count, seed=seed).tolist()


def case(op, *arrays, **attributes):
    inputs = {f"x{number}": x for number, x in enumerate(arrays)}
    outputs = ["label", "scores"] if op.endswith("Classifier") else ["y"]
    node = helper.make_node(op, list(inputs), outputs, domain="ai.onnx.ml", **attributes)
    model = model_of([node], inputs, shapes={"x0": ["n", *arrays[0].shape[1:]]})
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 5 if op == "TreeEnsemble" else 4))
    return model, inputs


def forest(prefix, targets, weights=None, **changes):
    """A tree for each mode, whose ids are not in order. One leaf lies deeper than another."""
    trees = range(len(MODES))
    leaves = [(tree, leaf) for tree in trees for leaf in (7, 2, 3)]
    return {
        "nodes_treeids": [tree for tree in trees for _ in range(5)],
        "nodes_nodeids": [0, 7, 4, 2, 3] * len(trees),
        "nodes_modes": [m for mode in MODES for m in (mode, "LEAF", MODES[0], "LEAF", "LEAF")],
        "nodes_featureids": [n for tree in trees for n in (tree % 3, 0, (tree + 1) % 3, 0, 0)],
        "nodes_values": [0.0, 0.0, -1.0, 0.0, 0.0] * len(trees),
        "nodes_truenodeids": [4, 0, 2, 0, 0] * len(trees),
        "nodes_falsenodeids": [7, 0, 3, 0, 0] * len(trees),
        "nodes_missing_value_tracks_true": [n for tree in trees for n in (tree % 2, 0, 1, 0, 0)],
        f"{prefix}_treeids": [tree for tree, _ in leaves],
        f"{prefix}_nodeids": [leaf for _, leaf in leaves],
        f"{prefix}_ids": [tree % targets for tree, _ in leaves],
        f"{prefix}_weights": weights or numbers(len(leaves)),
    } | changes


def regressor(x=GAPS, targets=2, **changes):
    return case(
        "TreeEnsembleRegressor", x, n_targets=targets, **forest("target", targets, **changes)
    )


def classifier(classes, scores, **changes):
    labels = [10 * number for number in range(classes)]
    attributes = forest("class", scores, classlabels_int64s=labels, **changes)
    return case("TreeEnsembleClassifier", GAPS, **attributes)


def linear(scores, classes, **attributes):
    weights = {"coefficients": numbers(3 * scores), "intercepts": numbers(scores)}
    labels = list(range(5, 5 + classes))
    return case("LinearClassifier", X, classlabels_ints=labels, **weights, **attributes)


def machine(counts, kernel, **attributes):
    classes, vectors = len(counts), sum(counts)
    return case(
        "SVMClassifier",
        X,
        classlabels_ints=list(range(1, classes + 1)),
        vectors_per_class=counts,
        support_vectors=numbers(3 * vectors),
        coefficients=numbers((classes - 1) * vectors, seed=3),
        rho=numbers(classes * (classes - 1) // 2),
        kernel_type=kernel,
        kernel_params=[0.3, 0.5, 3.0],
        **attributes,
    )


CASES = {
    **{
        f"trees_{name}": regressor(aggregate_function=name, base_values=[1.0, 2.0])
        for name in ("SUM", "AVERAGE", "MIN", "MAX")
    },
    "trees_in_f64": regressor(GAPS.astype(np.float64) + 1e-12),
    "trees_of_one_target": regressor(targets=1),
    "trees_of_three_classes": classifier(3, 3, post_transform="SOFTMAX", base_values=numbers(3)),
    "trees_of_one_logit": classifier(2, 1, post_transform="LOGISTIC", base_values=[0.2]),
    "trees_of_one_probability": classifier(2, 1, weights=[0.01, 0.16, 0.12] * 6),
    "trees_by_number": case(
        "TreeEnsemble",
        GAPS,
        n_targets=2,
        tree_roots=[0, 2],
        nodes_modes=numpy_helper.from_array(np.uint8([0, 3, 4])),
        nodes_splits=numpy_helper.from_array(np.float32([0, -1, 1])),
        nodes_featureids=[0, 1, 2],
        nodes_truenodeids=[1, 1, 3],
        nodes_trueleafs=[0, 1, 1],
        nodes_falsenodeids=[0, 2, 4],
        nodes_falseleafs=[1, 1, 1],
        leaf_targetids=[0, 1, 0, 1, 1],
        leaf_weights=numpy_helper.from_array(normal(5)),
    ),
    "linear": case("LinearRegressor", X, targets=2, coefficients=numbers(6), intercepts=numbers(2)),
    "linear_softmax": linear(4, 4, post_transform="SOFTMAX"),
    "linear_softmax_zero": linear(4, 4, post_transform="SOFTMAX_ZERO"),
    "linear_logistic": linear(2, 2, post_transform="LOGISTIC"),
    "linear_one_score": linear(1, 2),
    "machine_of_two": machine([2, 3], "RBF"),
    "machine_of_three": machine([2, 1, 3], "POLY"),
    "machine_of_four": machine([2, 1, 3, 2], "SIGMOID"),
    "machine_regressor": case(
        "SVMRegressor",
        X,
        n_supports=2,
        support_vectors=numbers(6),
        coefficients=numbers(2),
        rho=[0.1],
        kernel_type="RBF",
        kernel_params=[0.3, 0.0, 0.0],
    ),
    "machine_outliers": case(
        "SVMRegressor",
        X,
        coefficients=numbers(3),
        rho=[0.1],
        one_class=1,
        n_supports=0,
        kernel_params=[0.0] * 3,
    ),
    "pick": case("ArrayFeatureExtractor", X, np.int64([[2], [0]])),
    "binarize": case("Binarizer", X, threshold=0.3),
    "scale": case("Scaler", WHOLE.astype(np.int64), offset=numbers(3), scale=numbers(3)),
    **{
        f"norm_{n}": case("Normalizer", WHOLE * (X[:, :1] > 0), norm=n) for n in ("MAX", "L1", "L2")
    },
    "impute": case("Imputer", GAPS, imputed_value_floats=numbers(3), replaced_value_float=np.nan),
    "one_hot": case("OneHotEncoder", WHOLE, cats_int64s=[1, -1, 0]),
    "join": case("FeatureVectorizer", X, WHOLE, inputdimensions=[2, 5]),
    "encode": case("LabelEncoder", GAPS, keys_floats=[1.0, np.nan, 0.0], values_int64s=[4, 5, 6]),
}


@pytest.mark.parametrize("name", CASES)
def test_op(name):
    assert_matches_oracle(*CASES[name], kernels="native" if name == "trees_SUM" else "reference")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (regressor(nodes_truenodeids=[4, 0, 0, 0, 0] * 6), "a tree has a cycle"),
        (regressor(nodes_truenodeids=[9, 0, 2, 0, 0] * 6), "malformed"),
        (regressor(nodes_featureids=[3] * 30), "index"),
        (machine([2, 3], "RBF", prob_a=[1.0], prob_b=[0.0]), "probability=False"),
        (case("ZipMap", X, classlabels_int64s=[0, 1, 2]), "zipmap=False"),
        (case("OneHotEncoder", WHOLE, cats_int64s=[1], zeros=0), "in no category"),
    ],
)
def test_refusals(given, message):
    model, inputs = given
    with pytest.raises(ge.GeError, match=message):
        ge.compile(model, kernels="reference").run(inputs)
