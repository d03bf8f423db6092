"""TorchAir's ops for language models, from the builder and from AIR, against NumPy."""

import numpy as np
import pytest
from support.air_files import const, data, net_output, node, write_air
from support.graphs import normal

import ge_mlir as ge
from ge_mlir import es

RANDOM = np.random.default_rng(0)
Q, K, V = normal(2, 4, 3, 8), normal(2, 2, 6, 8), normal(2, 2, 6, 8, seed=1)
ROWS, KEYS = np.arange(3)[:, None], np.arange(6)
COUNTS = np.array([6, 4]).reshape(2, 1, 1, 1)
MASK = normal(2, 3, 6) > 0.8


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-4)


def powers_of(visible):
    return np.exp(Q @ K.repeat(2, 1).swapaxes(2, 3) * 0.5) * visible


def attended(visible):
    return powers_of(visible) / powers_of(visible).sum(-1, keepdims=True) @ V.repeat(2, 1)


def joined(x):
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


@pytest.mark.parametrize(
    ("settings", "visible"),
    [
        ({"atten_mask": MASK}, ~MASK[:, None]),
        ({"sparse_mode": 2}, KEYS <= ROWS),
        ({"sparse_mode": 3, "actual_seq_lengths_kv": COUNTS.ravel()}, KEYS <= ROWS + COUNTS - 3),
        ({"sparse_mode": 4, "pre_tokens": 1, "next_tokens": 1}, abs(KEYS - ROWS - 3) <= 1),
    ],
)
def test_attention(settings, visible):
    y, lse = es.FusedInferAttentionScore(
        *map(joined, (Q, K, V)), num_heads=4, scale=0.5, softmax_lse_flag=True, **settings
    )
    assert_close(y, joined(attended(visible)))
    assert_close(lse, np.log(powers_of(visible).sum(-1, keepdims=True)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_heads": 2}, "has 4 heads, but num_heads is 2"),
        ({"num_key_value_heads": 1}, "has 2 heads, but num_key_value_heads is 1"),
        ({"block_table": np.int32([[0], [1]]), "block_size": 3}, "blocks of 6, but block_size"),
        ({"actual_seq_lengths_kv": np.array([6, 7])}, "length is negative, or exceeds"),
        ({"actual_seq_lengths": np.array([3, -1])}, "length is negative, or exceeds"),
    ],
)
def test_attention_refuses_what_its_operands_contradict(settings, message):
    with pytest.raises(ge.GeError, match=message):
        es.FusedInferAttentionScore(Q, K, V, **{"num_heads": 4, "input_layout": "BNSD"} | settings)


def test_paged_attention_from_air(tmp_path):
    table = np.int32([[4, 0, 2], [1, 5, -1]])
    pools = [np.full((6, 2, 16), np.nan, np.float32) for _ in range(2)]
    for pool, cache in zip(pools, (K, V)):
        pool[table.ravel()[:5]] = joined(cache).reshape(6, 2, 16)[:5]
    inputs = {"q": Q, "k": pools[0], "v": pools[1], "counts": COUNTS.ravel(), "table": table}
    ports = ["q:0", "k:0", "v:0", "", "", "", "counts:0", *[""] * 7, "table:0"]
    settings = {"num_heads": 4, "scale": 0.5, "input_layout": "BNSD", "block_size": 2}
    path = write_air(
        tmp_path,
        *(data(name, array, index) for index, (name, array) in enumerate(inputs.items())),
        node("y", "FusedInferAttentionScore", *ports, **settings),
        net_output("y:0"),
    )
    (y,) = ge.compile(path, threads=1).run(inputs).values()
    assert_close(y, attended(KEYS < COUNTS))


def test_the_cache_is_written_at_each_samples_place():
    new, expected = normal(2, 2, 2, 8), K.copy()
    expected[0, :, 4:], expected[1, :, 1:3] = new
    assert_close(es.Scatter(K, np.array([4, 1]), new, axis=-2), expected)
    assert_close(es.Scatter(K, np.array([[1, 1], [0, 4]]), new[::-1], axis=2), expected)
    with pytest.raises(ge.GeError, match="out of range"):
        es.Scatter(K, np.array([5, 1]), new, axis=2)


def _writable(name, array, index=0):
    op = data(name, array, index)
    op.type = "RefData"
    return op


@pytest.mark.parametrize("outputs", [["sum:0", "count:-1"], ["sum:0", "write:0", "count:0"]])
def test_a_ref_data_is_written_in_the_callers_array(outputs, tmp_path):
    cache, place, new = np.zeros_like(K), np.array([0, 2]), normal(2, 2, 1, 8)
    path = write_air(
        tmp_path,
        _writable("cache", cache),
        _writable("place", place, 1),
        data("new", new, 2),
        const("one", np.array([1, 1])),
        node("write", "Scatter", "cache:0", "place:0", "new:0", axis=-2),
        node("count", "AssignAdd", "place:0", "one:0", "write:-1"),
        node("sum", "ReduceSumD", "write:0", axes=[2]),
        net_output(*outputs),
    )
    model = ge.compile(path, threads=1)
    for step in (1, 2, 3):
        total, *others = model.run([cache, place, new]).values()
        assert_close(total, step * new[:, :, 0])
    assert len(others) == 2 and place.tolist() == [3, 5]
    assert_close(cache[1, :, 2:5], new[1].repeat(3, 1))


def test_rotations_and_swiglu():
    angles = normal(3, 4)
    for mode, name in enumerate(("half", "interleave")):
        spread = np.tile(angles, 2) if name == "half" else angles.repeat(2, -1)
        parts = (
            (np.s_[..., :4], np.s_[..., 4:])
            if name == "half"
            else (np.s_[..., ::2], np.s_[..., 1::2])
        )
        turned, expected = (Q[parts[0]] + 1j * Q[parts[1]]) * np.exp(1j * angles), Q.copy()
        expected[parts[0]], expected[parts[1]] = turned.real, turned.imag
        tables = np.cos(spread), np.sin(spread)
        assert_close(es.RotaryPositionEmbedding(Q, *tables, mode=mode), expected)
        assert_close(es.ApplyRotaryPosEmb(Q, -Q, *tables, rotary_mode=name), [expected, -expected])
    assert_close(es.SwiGlu(Q, dim=1), Q[:, :2] / (1 + np.exp(-Q[:, :2])) * Q[:, 2:])


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize(
    ("bits", "group", "is_transposed"), [(8, 0, False), (4, 32, False), (4, 32, True)]
)
def test_weight_quant_matmul(bits, group, is_transposed, is_constant, tmp_path):
    steps = RANDOM.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (64, 24), np.int8)
    x, bias = normal(3, 64), normal(24)
    scale, offset = (normal(2 if group else 1, 24, seed=seed) / 8 for seed in (1, 2))
    expected = x @ ((steps + offset.repeat(group or 64, 0)) * scale.repeat(group or 64, 0)) + bias
    if is_transposed:
        steps, scale, offset = (np.ascontiguousarray(a.T) for a in (steps, scale, offset))
    if bits == 4:
        steps = (steps[:, ::2] & 15 | steps[:, 1::2] << 4).view(np.int32)
    settings = {"antiquant_group_size": group, "transpose_weight": is_transposed}
    path = write_air(
        tmp_path,
        data("x", x),
        const("w", steps) if is_constant else data("w", steps, 1),
        *(const(name, array) for name, array in (("s", scale), ("o", offset), ("b", bias))),
        node(
            "y", "WeightQuantBatchMatmulV2", "x:0", "w:0", "s:0", "o:0", "", "", "b:0", **settings
        ),
        net_output("y:0"),
    )
    (y,) = ge.compile(path, kernels="reference").run([x] if is_constant else [x, steps]).values()
    assert_close(y, expected)
    assert_close(
        es.WeightQuantBatchMatmulV2(x, steps, scale, offset, bias=bias, **settings), expected
    )


def test_dynamic_quantisation_and_its_product():
    x, smooth = normal(5, 16), normal(2, 16)
    weight, scale = RANDOM.integers(-128, 128, (7, 16), np.int8), normal(7)
    steps, of_row = es.DynamicQuant(x, smooth, np.int32([2, 5]))
    smoothed = x * smooth[[0, 0, 1, 1, 1]]
    assert_close(of_row, abs(smoothed).max(1) / 127)
    assert np.array_equal(steps, np.rint(smoothed / of_row[:, None]))
    bias = np.arange(7, dtype=np.int32)
    y = es.QuantBatchMatmulV3(
        steps, weight, scale, None, bias, of_row, dtype="f32", transpose_x2=True
    )
    assert_close(y, (steps.astype(int) @ weight.T + bias) * scale * of_row[:, None])


def test_quantising_by_channel():
    x, scale, offset = normal(5, 3) * 90, normal(5), normal(5, seed=1)
    expected = np.floor(x * scale[:, None] + offset[:, None]).clip(-128, 127)
    assert np.array_equal(es.AscendQuantV2(x, scale, offset, round_mode="floor", axis=0), expected)


@pytest.mark.parametrize(("kind", "groups"), [(0, [2, 2, 6]), (1, [2, 0, 4])])
def test_grouped_matmul(kind, groups):
    x, weights, biases, owners = normal(6, 5), normal(3, 5, 4), normal(3, 4), [0, 0, 2, 2, 2, 2]
    y = es.GroupedMatmul(x, weights, biases, np.array(groups), group_list_type=kind)
    assert_close(y, np.einsum("rk,rkn->rn", x, weights[owners]) + biases[owners])


@pytest.mark.parametrize(("kind", "groups"), [(0, [3, 1]), (0, [2, 9]), (1, [-1, 3]), (1, [3, 2])])
def test_groups_must_lie_in_the_rows(kind, groups):
    with pytest.raises(ge.GeError, match="group_list has a group of negative size, or more rows"):
        es.GroupedMatmul(
            normal(4, 3), normal(2, 3, 2), None, np.array(groups), group_list_type=kind
        )
