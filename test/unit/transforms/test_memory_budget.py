import pytest
from support.graphs import assert_close, graph_of, normal, reference

import ge_mlir as ge
from ge_mlir.dialects.ascend import ops

X = normal(64, 64) / 8
LAYER = X.nbytes


def hourglass(b, x):
    """Each layer on the way down is needed again on the way up."""
    skips = [b(ops.Tanh, x)]
    for seed in range(6):
        skips.append(b(ops.BatchMatMulV2, skips[-1], normal(64, 64, seed=seed) / 8))
    y = skips.pop()
    while skips:
        y = b(ops.BatchMatMulV2, y, b.reshape(b.reshape(skips.pop(), [-1]), [64, 64]))
    return y


GRAPH = graph_of(hourglass, X)


def test_a_budget_lowers_the_feature_memory_and_keeps_the_result():
    assert ge.compile(GRAPH).summary.feature_memory_size >= 7 * LAYER
    model = ge.compile(GRAPH, memory_budget=4 * LAYER, sanitize=True)
    assert model.summary.feature_memory_size <= 4 * LAYER
    assert str(model).count("exe.copy_to_host") >= 2
    assert_close(model.run([X])["y0"], reference(GRAPH, [X])[0])


def test_a_budget_below_one_op_is_reported():
    with pytest.warns(ge.GeWarning, match=r"budget of 1.0 KiB is not met: BatchMatMulV2 needs"):
        model = ge.compile(GRAPH, memory_budget="1K")
    assert_close(model.run([X])["y0"], reference(GRAPH, [X])[0])
