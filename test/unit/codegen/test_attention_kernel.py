"""`kernel.attention`, the op's reference and its spelled-out form, against a loop over queries."""

import numpy as np
import pytest
from support.graphs import normal

import ge_mlir as ge
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder
from ge_mlir.frontends.layers.attention import attention

KEYS = 300  # two blocks, of which the second ends inside a vector
pytestmark = pytest.mark.filterwarnings("ignore:invalid value")


def compiled(inputs, *, spelled_out=False, options=None, **settings):
    """For any number of queries."""
    b, values = Builder.new_graph(), {}
    for name, array in inputs.items():
        shape = list(array.shape)
        if name in ("query", "mask"):
            shape[-2] = dims.symbol("Q")
        values[name] = b.input(name, shape, DType.of(array.dtype))
    attended = attention(b, **values, **settings)
    y = attended.steps.result if spelled_out else attended.result
    return ge.compile(ge.Graph(b.finish({"y": y})), threads=2, **options or {})


def query_by_query(query, key, value, visible, shift=0, softcap=0):
    y = np.zeros((*query.shape[:-1], value.shape[-1]))
    shape = (*query.shape[:-1], key.shape[-2])
    visible, shift = np.broadcast_to(visible, shape), np.broadcast_to(shift, shape)
    for row in np.ndindex(query.shape[:-1]):
        seen = (row[0], row[1] * key.shape[1] // query.shape[1], visible[row])
        if visible[row].any():
            scores = key[seen].astype(float) @ query[row] / np.sqrt(query.shape[-1])
            scores = softcap * np.tanh(scores / softcap) if softcap else scores
            scores += shift[row][visible[row]]
            powers = np.exp(scores - scores.max())
            y[row] = powers / powers.sum() @ value[seen].astype(float)
    return y


def operands(queries, cache=np.float32):
    key, value = normal(2, 2, KEYS, 24).astype(cache), normal(2, 2, KEYS, 40).astype(cache)
    return {"query": normal(2, 6, queries, 24), "key": key, "value": value}


def per_sample(*numbers):
    return np.array(numbers).reshape(-1, 1, 1, 1)


FORMS = [{}, {"options": {"kernels": "reference"}}, {"spelled_out": True}]


@pytest.mark.parametrize("form", [*FORMS, {"options": {"kernel_target": "avx512"}}])
def test_a_window_on_a_16_bit_cache_reads_nothing_outside_it(form):
    limits = {"diagonal": per_sample(230, -3), "key_count": per_sample(280, 20)}
    model = compiled(operands(1, np.float16) | limits, before=50, softcap=2.0, **form)
    for queries in (1, 2, 70):
        inputs = operands(queries, np.float16)
        for cache in (inputs["key"], inputs["value"]):
            cache[0, :, :180] = cache[0, :, 280:] = cache[1, :, 20:] = np.nan
        inputs["value"][0, 0, 231, 5] = np.inf
        ahead = np.arange(KEYS) - np.arange(queries)[:, None] - limits["diagonal"]
        visible = (ahead >= -50) & (ahead <= 0) & (np.arange(KEYS) < limits["key_count"])
        expected = query_by_query(*inputs.values(), visible, softcap=2)
        np.testing.assert_allclose(model.run(inputs | limits)["y"], expected, 1e-5, 1e-5)


@pytest.mark.parametrize("form", FORMS[:2])
def test_a_mask_with_holes_and_scores_that_grow_from_block_to_block(form):
    model = compiled(operands(1) | {"mask": normal(1, KEYS)}, **form)
    for queries in (1, 9):
        inputs, mask = operands(queries), normal(queries, KEYS) + np.float32(range(KEYS)) / 9
        mask[:, 16:200] = mask[1::4] = mask[2::4, :256] = -np.inf
        inputs["value"][:, :, 100] = np.nan
        expected = query_by_query(*inputs.values(), mask > -np.inf, mask)
        np.testing.assert_allclose(model.run(inputs | {"mask": mask})["y"], expected, 1e-4, 1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_a_paged_cache(form):
    table, count = np.int32([[5, 2, 7, -1], [0, 99, 99, 99]]), per_sample(25, 10)
    pool = {"key": normal(8, 2, 10, 24), "value": normal(8, 2, 10, 16)}
    inputs = {"query": normal(2, 6, 1, 24), **pool, "block_table": table, "key_count": count}
    model = compiled(inputs, **form)
    caches = [x[table % 8].swapaxes(1, 2).reshape(2, 2, 40, -1) for x in pool.values()]
    for query in (normal(2, 6, 1, 24), normal(2, 6, 11, 24)):
        expected = query_by_query(query, *caches, np.arange(40) < count)
        np.testing.assert_allclose(model.run(inputs | {"query": query})["y"], expected, 1e-5, 1e-5)
    with pytest.raises(ge.GeError, match="out of range"):
        model.run(inputs | {"key_count": per_sample(25, 11)})


def test_a_mean_of_huge_values_does_not_overflow():
    inputs = operands(20)
    inputs["value"][:] = 3e38
    np.testing.assert_allclose(compiled(inputs).run(inputs)["y"], 3e38, 1e-5)


def long_cache(queries):
    key, value = normal(1, 2, 1300, 24), normal(1, 2, 1300, 40)
    return {"query": normal(1, 6, queries, 24), "key": key, "value": value}


@pytest.mark.parametrize("queries", [1, 2])
def test_cores_share_the_keys_of_few_queries(queries):
    inputs, mask = long_cache(queries), normal(queries, 1300) + np.float32(range(1300)) / 99
    mask[:, 200:600] = mask[1:] = -np.inf  # a span that no row sees, and a row that sees no span
    inputs["value"][0, :, 300] = inputs["key"][0, 1, 1299] = np.nan
    inputs["value"][0, 0, 3, :2] = np.inf, -np.inf
    inputs["mask"] = mask
    expected = query_by_query(inputs["query"], inputs["key"], inputs["value"], mask > -np.inf, mask)
    model = compiled(inputs, options={"check_passes": True})
    (kernel,) = [k for k in model._executor.kernels.of.values() if "attention" in k.op.symbol]
    assert kernel.row_rules[0]({"Q": queries}, 2).items == 2 * 5
    results = [model.run(inputs)["y"] for _ in range(20)]
    np.testing.assert_allclose(results[0], expected, 1e-4, 1e-5)
    assert len({result.tobytes() for result in results}) == 1
