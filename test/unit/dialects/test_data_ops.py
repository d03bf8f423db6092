"""Gathers, searches, running sums, shifts and random numbers: native against reference."""

import numpy as np
import pytest
from support.graphs import assert_native_matches, graph_of, normal

import ge_mlir as ge
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import ops


@pytest.mark.parametrize("axis", [0, 1])
def test_the_first_extreme_or_nan_wins(axis):
    x = normal(19, 37).round()
    x[3, [20, 30]] = np.nan
    assert_native_matches(
        lambda b, x: [b(op, x, axis) for op in (ops.ArgMaxV2, ops.ArgMin)], x, shapes=[["N", "M"]]
    )


@pytest.mark.parametrize("flag", ["exclusive", "reverse"])
def test_running_sums_and_products(flag):
    assert_native_matches(
        lambda b, x: [b(ops.Cumsum, x, 1, **{flag: True}), b(ops.Cumprod, x, 0, **{flag: True})],
        normal(5, 21),
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64])
def test_shifts_by_any_distance(dtype):
    x, distance = np.array([[-77], [100]]).astype(dtype), np.arange(-2, 70).astype(dtype)
    assert_native_matches(
        lambda b, *xs: [b(ops.LeftShift, *xs), b(ops.RightShift, *xs)], x, distance
    )


def test_atan2():
    assert_native_matches(lambda b, y, x: b(ops.Atan2, y, x), normal(20), normal(20, seed=1))


@pytest.mark.parametrize("kernels", ["native", "reference"])
@pytest.mark.parametrize("op", [ops.GatherElements, ops.GatherNd, ops.ScatterElements])
def test_an_index_out_of_range_is_an_error(op, kernels):
    def function(b, x, indices):
        return b(op, x, indices, *[x] * (op is ops.ScatterElements))

    x, indices = normal(2, 2), np.array([[0, -2], [1, 1]])
    model = ge.compile(graph_of(function, x, indices), kernels=kernels)
    model.run([x, indices])
    with pytest.raises(ge.GeError, match="out of range"):
        model.run([x, indices * 2])


def test_top_k_keeps_ties_in_order():
    x = np.float32([1, 3, np.nan, 3, 1])
    graph = graph_of(lambda b, x: [b.results(ops.TopKV2, x, 4, largest=f)[1] for f in (1, 0)], x)
    assert [y.tolist() for y in ge.compile(graph).run([x]).values()] == [[2, 1, 3, 0], [0, 4, 1, 3]]


@pytest.mark.parametrize("k", [0, 1, 7, 90])
def test_top_k_is_the_start_of_a_stable_sort(k):
    x = (normal(3, 200) * 3).round()
    graph = graph_of(lambda b, x: [b.results(ops.TopKV2, x, k, largest=f)[1] for f in (1, 0)], x)
    for actual, keys in zip(ge.compile(graph).run([x]).values(), (-x, x)):
        np.testing.assert_array_equal(actual, np.argsort(keys, stable=True)[:, :k])


def test_search_sorted_and_inverse():
    rows, values = np.float32([[1, 2], [3, 4]]), np.float32([[2, 0], [3, 9]])
    graph = graph_of(
        lambda b, x, v: [b(ops.SearchSorted, x, v, right=True), b(ops.MatrixInverse, x)],
        rows,
        values,
    )
    places, inverse = ge.compile(graph).run([rows, values]).values()
    assert places.tolist() == [[2, 0], [1, 2]]
    assert inverse.tolist() == [[-2, 1], [1.5, -0.5]]


def test_random_numbers_are_new_on_each_run_and_repeat_with_the_seed():
    def draws(b):
        uniform = b(ops.RandomUniform, [20000], dtype=DType.F16, seed=1)
        return [uniform, b(ops.RandomStandardNormal, [20000], seed=2)]

    graph = graph_of(draws)
    model = ge.compile(graph)
    uniform, gaussian = model.run([]).values()
    assert uniform.min() >= 0 and uniform.max() < 1 and abs(uniform.mean() - 0.5) < 0.01
    assert abs(gaussian.mean()) < 0.03 and abs(gaussian.std() - 1) < 0.03
    assert (model.run([])["y1"] != gaussian).any()
    np.testing.assert_array_equal(ge.compile(graph).run([])["y1"], gaussian)
    with ge.GeSession() as session:  # a second load of the same module
        session.add_graph(1, model)
        np.testing.assert_array_equal(session.run_graph(1)[1].numpy(), gaussian)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
def test_small_determinants(order):
    def determinant(b, x):
        return b(ops.MatrixDeterminant, x)

    assert_native_matches(determinant, normal(19, order, order), shapes=[["N", order, order]])


def test_a_determinant_overflows_only_if_its_value_does():
    x = np.float32([np.diag([1e-30, 1e30, 1e30]), np.diag([1e30, 1e-30, 1e-30]), np.eye(3) * 1e30])
    model = ge.compile(graph_of(lambda b, x: b(ops.MatrixDeterminant, x), x))
    np.testing.assert_allclose(model.run([x])["y0"], [1e30, 1e-30, np.inf], rtol=1e-6)


GATHER_USERS = {
    "gather": lambda b, y: b(ops.GatherV2, y, np.array([2, 0]), 1),
    "gather of slices": lambda b, y: b(ops.GatherV2, y, np.array([0, 0, 1]), 0),
    "reduction": lambda b, y: b(ops.ReduceMax, y, [0]),
    "transpose": lambda b, y: b.transpose(y, [1, 0]),
    "slice": lambda b, y: b(ops.Neg, b.slice(y, 0, 0, 2)),
}


@pytest.mark.parametrize("user", GATHER_USERS.values(), ids=GATHER_USERS)
def test_a_fused_gather_checks_every_index(user):
    def function(b, x, rows):
        return user(b, b(ops.GatherV2, x, rows, 0))

    model = assert_native_matches(function, normal(5, 19), np.array([4, 0, 3]))
    with pytest.raises(ge.GeError, match="out of range"):
        model.run([normal(5, 19), np.array([4, 0, 5])])
