"""`kernel.narrow` and the option `weights`."""

import numpy as np
import pytest
from support.graphs import normal

import ge_mlir as ge
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, ops
from ge_mlir.dialects.ascend.ops.narrow_weights import unpack_fields
from ge_mlir.transforms.precision.rounding import rounded

WEIGHT = normal(70, 832)  # three passes over the depth, and a last panel that is not full


def dequantized(weight, bits):
    words, scale, *_ = rounded(weight, bits)
    steps = unpack_fields(words, bits) - 2.0 ** (bits - 1)
    return (steps * scale.astype(float)[..., None]).reshape(len(weight), -1)[:, : weight.shape[1]]


def compiled(weight, **options):
    b = Builder.new_graph()
    x = b.input("x", [dims.symbol("N"), weight.shape[1]], DType.F32)
    y = b(ops.BatchMatMulV2, x, weight, np.ones(len(weight), np.float32), adj_x2=True)
    return ge.compile(ge.Graph(b.finish({"y": y})), threads=2, **options)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("bits", "target"), [(4, None), (8, None), (4, "avx512")])
def test_any_number_of_rows_and_any_values(bits, target):
    model, weight = (
        compiled(WEIGHT, weights=f"int{bits}", kernel_target=target),
        dequantized(WEIGHT, bits),
    )
    for rows in (0, 1, 2, 3, 4, 5, 31):
        x = normal(rows, 832)
        np.testing.assert_allclose(model.run([x])["y"], x @ weight.T + 1, atol=1e-3)
    # These would overflow, or give NaN, if the zero point were taken off the sums.
    for extreme in (np.inf, 5e37):
        x = np.zeros((1, 832), np.float32)
        x[0, 5] = extreme
        np.testing.assert_allclose(model.run([x])["y"], x @ weight.T + 1, rtol=1e-6)


def q4_0(weight):
    groups = weight.reshape(-1, 32)
    scale = np.take_along_axis(groups, abs(groups).argmax(1)[:, None], 1) / -8
    steps = np.minimum(np.floor(groups / scale + 8.5), 15) - 8
    return (steps * scale.astype(np.float16)).reshape(weight.shape)


@pytest.mark.parametrize("power", [1, 3])
def test_int4_rounds_no_group_worse_than_q4_0(power):
    weight = WEIGHT**power / 50
    ours, theirs = (
        ((x - weight) ** 2).reshape(-1, 32).sum(1) for x in (dequantized(weight, 4), q4_0(weight))
    )
    assert ours.sum() < 0.95 * theirs.sum()
    # A scale of bf16 is within 2 ** -8 of the best.
    assert (ours <= theirs + 2.0**-16 * (weight**2).reshape(-1, 32).sum(1)).all()


def test_what_all_rows_of_an_embedding_share_costs_no_digits():
    b, own = Builder.new_graph(), normal(256, 64)
    table = own + np.linspace(-20, 20, 64, dtype=np.float32)
    table[9] = 0
    rows = b(ops.GatherV2, table, b.input("ids", [256], DType.I64), 0)
    columns = b(ops.BatchMatMulV2, b.input("x", [64, 64], DType.F32), table.T.copy())
    model = ge.compile(ge.Graph(b.finish({"rows": rows, "columns": columns})), weights="int4")
    found = model.run([np.arange(256), np.eye(64, dtype=np.float32)])
    for matrix in (found["rows"], found["columns"].T):
        assert (matrix - table).std() < (q4_0(own) - own).std()
        assert not matrix[9].any()


@pytest.mark.parametrize("size", [0, 1e-30, 1e30])
def test_weights_of_any_size_keep_their_digits(size):
    weight = WEIGHT[:16, :40] * np.float32(size)
    assert abs(dequantized(weight, 8) - weight).max() <= abs(weight).max() / 100


def test_a_weight_that_is_not_finite_stays_in_floats():
    weight, x = WEIGHT.copy(), normal(1, 832)
    weight[3, 3] = np.nan
    y = compiled(weight, weights="int4").run([x])["y"]
    np.testing.assert_allclose(y, x @ weight.T + 1, atol=1e-3)


def test_a_tied_embedding_is_stored_once(tmp_path):
    b, table = Builder.new_graph(), normal(256, 512)
    rows = b(ops.GatherV2, table, b.input("ids", [3], DType.I64), 0)
    graph = ge.Graph(b.finish({"y": b(ops.BatchMatMulV2, rows, table.T.copy())}))
    ge.compile(graph, weights="int4").save(tmp_path / "model.gem")
    model, ids, weight = ge.load_model(tmp_path / "model.gem"), [7, 0, 255], dequantized(table, 4)
    np.testing.assert_allclose(model.run([np.array(ids)])["y"], weight[ids] @ weight.T, atol=1e-3)
    assert model.summary.const_memory_size == table.size * 4.5 / 8
    assert (tmp_path / "model.gem").stat().st_size < table.size * 0.7
