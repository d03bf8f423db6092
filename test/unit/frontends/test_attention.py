"""Attention, against a loop that reads only the keys that each query sees."""

import numpy as np
import pytest
from onnx import helper
from support.graphs import graph_of, normal
from support.onnx_models import model_of

import ge_mlir as ge
from ge_mlir.frontends.layers.attention import ZeroRows, attention

QUERIES, KEYS = 5, 7
EARLIER = np.tri(QUERIES, KEYS, dtype=bool)
UNPADDED = (np.arange(KEYS) < np.array([[4], [0]])).reshape(2, 1, 1, KEYS)
SCATTERED = (normal(QUERIES, KEYS) > -0.3) & (np.arange(QUERIES) != 1)[:, None]


def query_by_query(q, k, v, visible):
    y = np.zeros((*q.shape[:-1], v.shape[-1]))
    visible = np.broadcast_to(visible, (*q.shape[:-1], k.shape[-2]))
    for sample, head, row in np.ndindex(q.shape[:-1]):
        seen = (sample, head * k.shape[1] // q.shape[1], visible[sample, head, row])
        if seen[-1].any():
            scores = k[seen].astype(float) @ q[sample, head, row] / np.sqrt(q.shape[-1])
            powers = np.exp(scores - scores.max())
            y[sample, head, row] = powers / powers.sum() @ v[seen]
    return y


def compiled(inputs, precision="origin", **attributes):
    node = helper.make_node("Attention", list(inputs), ["y"], **attributes)
    return ge.compile(model_of([node], inputs, opset=23), precision=precision, threads=1)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("mask", "is_additive", "is_causal", "queries"),
    [
        (None, False, True, QUERIES),
        (UNPADDED, False, False, QUERIES),
        (UNPADDED, True, False, 1),
        (UNPADDED, False, True, QUERIES),
        (SCATTERED, False, False, QUERIES),
        (SCATTERED, True, True, QUERIES),
    ],
)
def test_nan_and_infinity_reach_the_queries_that_see_them(mask, is_additive, is_causal, queries):
    clean = {"q": normal(2, 4, queries, 8), "k": normal(2, 2, KEYS, 8), "v": normal(2, 2, KEYS, 3)}
    masks = {}
    if mask is not None:
        masks["mask"] = np.where(mask, 0, -np.inf).astype(np.float32) if is_additive else mask
    model = compiled(clean | masks, is_causal=is_causal)
    visible = (True if mask is None else mask) & (EARLIER if is_causal else True)
    for name, poison in (("q", np.nan), ("k", np.nan), ("v", np.nan), ("v", -np.inf)):
        for row in range(clean[name].shape[2]):
            inputs = clean | {name: clean[name].copy()}
            inputs[name][:, 1, row, 2] = poison
            expected = query_by_query(*inputs.values(), visible)
            np.testing.assert_allclose(model.run(inputs | masks)["y"], expected, 1e-5, 1e-5)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("kernels", ["native", "reference"])
@pytest.mark.parametrize(
    ("dtype", "depth", "gap"),
    [(np.float32, 8, 200), (np.float16, 8, 50), (np.float32, 520, 200), (np.float64, 8, 2000)],
)
def test_a_visible_infinity_gives_nan_if_its_weight_underflows(dtype, depth, gap, kernels):
    q, v = np.zeros((1, 1, 4, depth), dtype), np.ones((1, 1, 4, 2), dtype)
    mask = np.zeros((4, 4), dtype)
    mask[:, 1], v[..., 1, 0] = [-gap, -gap / 10, 0, -np.inf], np.inf
    inputs = {"q": q, "k": q, "v": v, "mask": mask}
    node = helper.make_node("Attention", list(inputs), ["y"])
    y = ge.compile(model_of([node], inputs, opset=23), kernels=kernels).run(inputs)["y"]
    np.testing.assert_allclose(y[0, 0], [[np.nan, 1], [np.inf, 1], [np.inf, 1], [1, 1]], 1e-6)


@pytest.mark.parametrize(("dtype", "precision"), [(np.float16, "origin"), (np.float32, "fp16")])
def test_16_bit_scores_overflow_only_if_they_do_when_scaled(dtype, precision):
    x, v = np.full((1, 1, 2, 64), 34, dtype), np.ones((1, 1, 2, 64), dtype)
    model = compiled({"q": x, "k": x, "v": v}, precision, is_causal=1)
    assert (model.run([x, x, v])["y"] == 1).all()
    assert np.isnan(model.run([3 * x, 3 * x, v])["y"]).all()


@pytest.mark.parametrize(
    ("zero_rows", "expected"),
    [
        (ZeroRows.NONE, [np.nan, np.nan, np.nan, 1]),
        (ZeroRows.MASKED, [0, np.nan, np.nan, 1]),
        (ZeroRows.MINUS_INFINITY, [0, 0, np.nan, 1]),
    ],
)
def test_which_rows_are_zero(zero_rows, expected):
    q, k = np.float32([[1], [-np.inf], [np.inf], [1]]), np.ones((2, 1), np.float32)
    mask = np.array([[False, False], [True, False], [True, False], [True, True]])
    graph = graph_of(lambda b, *x: attention(b, *x, zero_rows=zero_rows).result, q, k, k, mask)
    (y,) = ge.compile(graph, threads=1).run([q, k, k, mask]).values()
    np.testing.assert_array_equal(y.ravel(), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("mask", [UNPADDED, SCATTERED])
@pytest.mark.parametrize("zero_rows", ZeroRows)
def test_the_scores_stay_out_of_memory_when_it_is_spelled_out(mask, zero_rows, dtype, tmp_path):
    q, k = normal(2, 4, QUERIES, 8, dtype=dtype), normal(2, 2, KEYS, 8, dtype=dtype)
    graph = graph_of(lambda b, *x: attention(b, *x, zero_rows=zero_rows).result, q, k, k, mask)
    ge.compile(graph, kernels="reference", fusion_result=tmp_path, precision="fp16")
    assert '"fuse_attention_kernel": 1' in (tmp_path / "fusion_result.json").read_text()
