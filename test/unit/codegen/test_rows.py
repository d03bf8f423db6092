"""Scans, sorts and Fourier transforms, against NumPy."""

import numpy as np
import pytest
from support.graphs import assert_native_matches, graph_of, normal, reference

import ge_mlir as ge
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import ops
from ge_mlir.transforms.kernel.plan_routines import _SCAN_WIDTH

SCANS = (ops.Cumsum, ops.Cumprod, ops.CumulativeMax, ops.CumulativeMin)


def with_ties(*shape, dtype):
    x = np.round(normal(*shape) * 3)
    if dtype.is_float:
        x.flat[::37], x.flat[5::41], x.flat[7::43], x.flat[9::47] = np.nan, np.inf, -np.inf, -np.nan
    return x.astype(dtype.numpy) if dtype.is_float else x.astype(np.int64).astype(dtype.numpy)


def assert_identical(function, *arrays, shapes=None, more=(), **options):
    graph = graph_of(function, *arrays, shapes=shapes)
    model = ge.compile(graph, **options)
    assert model.summary.reference_kernels == {}
    for inputs in (arrays, *more):
        for actual, expected in zip(model.run(list(inputs)).values(), reference(graph, inputs)):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))


@pytest.mark.parametrize("dtype", [DType.F32, DType.BF16, DType.I64], ids=str)
def test_scans_round_as_the_reference_does(dtype):
    def scans(b, x):
        return [
            b(op, x, axis, exclusive=number % 2 == axis, reverse=number // 2 == axis)
            for number, op in enumerate(SCANS)
            for axis in (0, 1)
        ]

    width = _SCAN_WIDTH + 18  # a second strip, with a ragged end
    more = [[(normal(rows, width) * 2).astype(dtype.numpy)] for rows in (0, 1, 40)]
    assert_identical(scans, with_ties(3, width, dtype=dtype), shapes=[["N", width]], more=more)


@pytest.mark.parametrize("dtype", [DType.F32, DType.F16, DType.F64, DType.I8, DType.U64], ids=str)
def test_sorts_are_stable_with_nan_last(dtype):
    def sorts(b, x):
        length = x.type.shape[1]
        top = b.results(ops.TopKV2, x, 3, dim=1)
        whole = b.results(ops.TopKV2, x, length, dim=1, largest=False)
        return [*top, *whole, *b.results(ops.TopKV2, x, 4, dim=0)]

    more = [[with_ties(5, length, dtype=dtype)] for length in (3, 16, 17, 3000)]
    more.append([np.arange(500).reshape(5, 100).astype(dtype.numpy)])
    assert_identical(sorts, with_ties(5, 70, dtype=dtype), shapes=[[5, "N"]], more=more, threads=2)


def test_a_row_beyond_the_scratch_memory_is_sorted():
    x = normal(300_000)
    model = ge.compile(graph_of(lambda b, x: b.results(ops.TopKV2, x, x.type.shape[0])[1], x))
    np.testing.assert_array_equal(model.run([x])["y0"], np.argsort(-x, stable=True))


def test_taking_more_than_there_is_fails():
    graph = graph_of(lambda b, x: b.results(ops.TopKV2, x, 5)[0], normal(9), shapes=[["N"]])
    with pytest.raises(ge.GeError, match="cannot take 5 of 4"):
        ge.compile(graph).run([normal(4)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [1, 19])
def test_transforms_of_any_length(rows, dtype):
    def transforms(b, x):
        length, real = x.type.shape[1], b.slice(x, 2, 0, 1)
        return [
            b(ops.DFT, x, length, inverse=True),
            b(ops.DFT, real, length + 3, onesided=True),
            b(ops.DFT, x, length, inverse=True, onesided=True),
        ]

    first, *more = ([normal(rows, n, 2, dtype=dtype)] for n in (400, 1, 2, 7, 22, 97, 210, 1021))
    assert_native_matches(transforms, *first, shapes=[[rows, "N", 2]], more=more)


@pytest.mark.parametrize("length", [1, 60, 131])
def test_a_transform_reads_only_its_own_row(length):
    x = normal(20, 100, 1)
    x[3, 0], x[4, 0], x[5] = np.nan, 1e30, 0
    (y,) = ge.compile(graph_of(lambda b, x: b(ops.DFT, x, length), x)).run([x]).values()
    others = [0, 1, 2, *range(6, 20)]
    expected = np.fft.fft(x[others, :, 0].astype(np.float64), length)
    np.testing.assert_allclose(y[others].view(np.complex64)[..., 0], expected, atol=1e-5)
    assert np.isnan(y[3, :, 0]).all() and not y[5].any() and not y[others, 0, 1].any()
