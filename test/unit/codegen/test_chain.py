import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.graphs import assert_close, assert_native_matches, graph_of, normal, reference
from support.kernels import kernel_module, steps_of

import ge_mlir as ge
from ge_mlir.analysis.kernel_form import stages_of
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.kernel.ops import Attention, Contract
from ge_mlir.dialects.kernel.product import contractions_of


def as_one_kernel(function):
    def fused(b, *inputs):
        with b.region([value.type for value in inputs]) as region:
            b.yield_([function(b, *region.block.args)])
        assert len(contractions_of(stages_of(region.block)[0])) == 2
        return b.create(ops.Fused, inputs, regions=[region]).y

    return fused


@as_one_kernel
def masked(b, q, k, v, mask):
    """With zeros for a row that sees nothing."""
    scores = b(
        ops.SelectV2, mask, b(ops.Mul, b(ops.BatchMatMulV2, q, k, adj_x2=True), 0.25), -np.inf
    )
    weights = b(ops.SelectV2, mask, b(ops.SoftmaxV2, scores), 0)
    return b(ops.BatchMatMulV2, weights, v)


def grouped(heads, queries, keys, depth, dtype=np.float32):
    mask = np.tri(queries, keys, max(keys - queries - 1, -1), dtype=bool)
    shapes = (2, heads, queries, depth), (2, 1, keys, depth), (2, 1, keys, depth + 1)
    return [*(normal(*shape, dtype=dtype) for shape in shapes), mask]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16])
@pytest.mark.parametrize("sizes", [(3, 37, 37, 20), (1, 1, 1, 1), (2, 3, 1, 8), (2, 1, 50, 64)])
def test_masked_attention_with_grouped_heads(sizes, dtype, options):
    assert_native_matches(masked, *grouped(*sizes, dtype), **options)


def test_nan_stays_in_its_row_and_only_a_masked_row_is_zero(options):
    q, k, v, mask = grouped(2, 20, 20, 8)
    q[0, 1, 5, 3], k[1, 0, 17, 0] = np.nan, np.nan
    inputs = [q, k, v, mask]
    (y,) = ge.compile(graph_of(masked, *inputs), **options).run(inputs).values()
    spoilt = np.zeros(y.shape, bool)
    spoilt[0, 1, 5] = spoilt[1, :, 18:] = True
    np.testing.assert_array_equal(np.isnan(y), spoilt)
    assert not y[:, :, 0].any() and y[:, :, 1:].all()


def test_any_sizes(options):
    assert_native_matches(
        masked,
        *grouped(2, 5, 5, 8),
        shapes=[(2, "H", "S", "D"), (2, 1, "T", "D"), (2, 1, "T", "E"), ("S", "T")],
        more=[
            grouped(1, 300, 900, 16),
            grouped(2, 20, 33, 400),
            grouped(1, 0, 3, 4),
            grouped(1, 3, 0, 4),
        ],
        **options,
    )


@pytest.mark.parametrize(
    ("queries", "keys", "depth", "columns"),
    [(2, 3, 4, 140_000), (100, 400, 4, 3000), (48, 3000, 400, 4)],
)
def test_more_sums_than_the_scratch_memory_holds(queries, keys, depth, columns, options):
    q, k, v = normal(queries, depth) / 4, normal(keys, depth), normal(keys, columns)
    assert_native_matches(masked, q, k, v, np.ones(keys, bool), **options)


def test_a_row_beyond_the_scratch_memory_names_a_cure_that_works():
    def attention(b, q, k):
        weights = b(ops.SoftmaxV2, b(ops.BatchMatMulV2, q, k, adj_x2=True))
        return b(ops.BatchMatMulV2, weights, k)

    inputs, cure = (normal(2, 2), normal(1_000_000, 2)), "fuse_attention_kernel:off"
    with pytest.raises(ge.GeError, match=cure):
        assert_native_matches(attention, *inputs, shapes=[(2, 2), ("K", 2)])
    # Over a million terms, NumPy's own f32 product drifts too far to be the judge.
    wide = [array.astype(np.float64) for array in inputs]
    (exact,) = reference(graph_of(attention, *wide), wide)
    model = ge.compile(graph_of(attention, *inputs), optimization_switch=cure)
    assert model.summary.reference_kernels == {}
    assert_close(model.run(inputs)["y0"], exact.astype(np.float32))


def test_heads_that_are_interleaved_in_memory(options):
    @as_one_kernel
    def attention(b, q, k, v):
        scores = b(ops.BatchMatMulV2, b.transpose(q, [0, 2, 1, 3]), b.transpose(k, [0, 2, 3, 1]))
        mixed = b(ops.BatchMatMulV2, b(ops.SoftmaxV2, scores), b.transpose(v, [0, 2, 1, 3]))
        return b.transpose(mixed, [0, 2, 1, 3])

    assert_native_matches(attention, *(normal(2, 19, 3, 32, seed=s) for s in range(3)), **options)


@as_one_kernel
def shifted(b, q, k, v, shift):
    scores = b(ops.Add, b(ops.BatchMatMulV2, q, k, adj_x2=True), shift)
    return b(ops.BatchMatMulV2, b(ops.SoftmaxV2, scores), v)


def test_long_rows_take_an_online_softmax_that_hides_no_key(options):
    q, k, v = normal(2, 30, 20), normal(2, 700, 20, seed=1), normal(2, 700, 24, seed=2)
    shift = np.zeros((30, 700), np.float32)
    shift[:, :300], shift[4] = -np.inf, -np.inf
    q[0, 7, 1], v[1, 5, 3], v[1, 600, 4] = np.nan, np.inf, np.inf
    (step,) = steps_of(kernel_module(graph_of(shifted, q, k, v, shift)))
    assert isinstance(step, Attention)
    assert_native_matches(shifted, q, k, v, shift, **options)


@pytest.mark.parametrize("transposed", [False, True])
def test_bf16_pairs_at_an_odd_depth_meet_no_stale_nan(transposed):
    def product(b, x, y):
        return b(ops.BatchMatMulV2, x, y, adj_x2=transposed)

    def operands(depth):
        right = (21, depth) if transposed else (depth, 21)
        return [normal(9, depth, dtype=bfloat16), normal(*right, dtype=bfloat16)]

    stale = [np.full_like(array, np.nan) for array in operands(800)]
    shapes, options = (
        [(9, "K"), (21, "K") if transposed else ("K", 21)],
        {"kernel_target": "avx512_bf16"},
    )
    steps = steps_of(kernel_module(graph_of(product, *stale, shapes=shapes), **options))
    assert [str(op.types[0]) for op in steps if isinstance(op, Contract)] == ["bf16"]
    more = [operands(depth) for depth in (1, 17, 32, 799)]
    assert_native_matches(product, *stale, shapes=shapes, more=more, **options)


@pytest.mark.parametrize("rows", [2, 30])
@pytest.mark.parametrize(("low", "high"), [(3, 690), (690, 3)])
def test_an_infinite_value_whose_weight_underflows_later_gives_nan(rows, low, high):
    q, k, v = np.zeros((2, rows, 4), np.float32), normal(2, 700, 4), normal(2, 700, 8)
    shift = np.zeros((rows, 700), np.float32)
    shift[:, low], shift[::2, high], v[:, low, 1] = -80, 80, np.inf
    model = assert_native_matches(shifted, q, k, v, shift)
    (y,) = model.run([q, k, v, shift]).values()
    assert np.isnan(y[:, ::2, 1]).all() and np.isinf(y[:, 1::2, 1]).all()


@pytest.mark.parametrize("rows", [2, 30])
def test_an_infinite_value_stays_in_its_column_though_early_keys_weigh_next_to_nothing(rows):
    q, k, v = np.zeros((2, rows, 4), np.float32), normal(2, 700, 4), normal(2, 700, 8)
    shift = np.zeros((rows, 700), np.float32)
    shift[0, 690], v[:, 690, 1] = 100, np.inf
    model = assert_native_matches(shifted, q, k, v, shift)
    (y,) = model.run([q, k, v, shift]).values()
    assert np.isinf(y[..., 1]).all() and np.isfinite(np.delete(y, 1, axis=-1)).all()
