import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.graphs import assert_native_matches, graph_of, normal
from support.kernels import kernel_module

import ge_mlir as ge
from ge_mlir.codegen.emit.kernel import emit
from ge_mlir.core.hardware.processor import host_processor
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.kernel.ops import forms_in

REDUCTIONS = (ops.ReduceSum, ops.ReduceMean, ops.ReduceMax, ops.ReduceMin, ops.ReduceProd)


@pytest.mark.parametrize(
    "shapes",
    [((), ()), ((37,), (1,)), ((3, 1, 17), (5, 1)), ((2, 0, 3), (3,)), ((70, 900), (900,))],
)
def test_broadcasting(shapes, options):
    def function(b, x, y):
        return b(ops.Tanh, b(ops.Mul, b(ops.Add, x, y), x))

    assert_native_matches(function, *(normal(*shape) for shape in shapes), **options)


def test_sizes_that_broadcast_only_at_run_time(options):
    assert_native_matches(
        lambda b, x, y: b(ops.Sub, x, y),
        *(normal(3, 20), normal(3, 20, seed=1)),
        shapes=[("A", "B"), ("C", "D")],
        more=[(normal(1, 35), normal(4, 1)), (normal(2, 1), normal(1, 1))],
        **options,
    )


@pytest.mark.parametrize("axes", [[0], [2], [0, 2], [1, 2], [0, 1, 2]])
def test_reductions(axes, options):
    assert_native_matches(
        lambda b, x: [b(op, x, axes) for op in REDUCTIONS],
        1 + normal(5, 3, 37) / 8,
        shapes=[("A", 3, "B")],
        more=[[1 + normal(17, 3, 16) / 8]],
        **options,
    )


def test_a_long_sum_does_not_drift(options):
    x = np.full((300_000, 16), 0.1, np.float32)
    assert_native_matches(lambda b, x: b(ops.ReduceSum, x, [0]), x, **options)


def test_reducing_nothing_gives_the_identity(options):
    assert_native_matches(
        lambda b, x: [b(op, x, [1]) for op in REDUCTIONS], normal(3, 0), **options
    )


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (1, 2)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_softmax(axes, dtype, options):
    def function(b, x):
        return b(ops.SoftmaxV2, b(ops.Mul, x, 4), axes=axes), b(ops.LogSoftmaxV2, x, axes=axes)

    assert_native_matches(function, normal(3, 21, 35, dtype=dtype), **options)


@pytest.mark.parametrize(("shape", "axis"), [((1, 40), 0), ((3, 1), 1)])
def test_softmax_that_repeats_along_the_axis_of_a_join(shape, axis):
    def function(b, x, y):
        return b.concat([y, b(ops.SoftmaxV2, b(ops.BroadcastTo, x, [3, 40]))], axis)

    assert_native_matches(function, normal(*shape), normal(3, 40))


def test_softmax_of_masked_rows(options):
    x = normal(3, 20)
    x[0, 5:], x[1] = -np.inf, np.finfo(np.float32).min
    assert_native_matches(lambda b, x: b(ops.SoftmaxV2, x), x, **options)


@pytest.mark.parametrize("dtype", [np.float32, bfloat16, np.float64])
def test_layer_norm(dtype, options):
    gamma, beta = (normal(50, dtype=dtype, seed=seed) for seed in (1, 2))
    assert_native_matches(
        lambda b, x: b(ops.LayerNorm, x, gamma, beta, begin_norm_axis=1, epsilon=1e-5),
        normal(4, 3, 50, dtype=dtype),
        shapes=[("N", 3, 50)],
        **options,
    )


@pytest.mark.parametrize("is_blocked", [False, True])
@pytest.mark.parametrize(
    "attributes",
    [
        {"ksize": (1, 1, 3, 3), "strides": (1, 1, 2, 2), "pads": (1, 1, 1, 1)},
        {"ksize": (1, 1, 2, 5), "pads": (0, 1, 2, 2)},
        {"ksize": (1, 1, 3, 2), "strides": (1, 1, 2, 3), "ceil_mode": True},
    ],
)
def test_pools(is_blocked, attributes, options):
    def function(b, x):
        x = b(ops.TransData, x, dst_format="NC1HWC0") if is_blocked else x
        pools = [b(op, x, **attributes) for op in (ops.MaxPoolV3, ops.AvgPoolV2)]
        return [b(ops.TransData, y, dst_format="ND") for y in pools]

    assert_native_matches(function, normal(2, 19, 10, 43), **options)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8, np.bool_])
def test_copies(dtype, options):
    def function(b, x):
        return [
            b.transpose(x, [2, 0, 1]),
            b.slice(x, 2, -2, 1, -3),
            b.concat([x, b.slice(x, 2, 3, 8), x], 2),
            b(ops.Tile, x, [2, 1, 3]),
            *(
                b(ops.PadV3, x, [0, 1, 2, -1, 19, 3], mode=m)
                for m in ("constant", "reflect", "edge")
            ),
        ]

    assert_native_matches(
        function, (np.abs(normal(3, 18, 37)) * 3).astype(int).astype(dtype), **options
    )


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_short_strides_and_extended_rows_of_any_length(dtype):
    def function(b, x):
        steps = [b.slice(x, 1, 1, x.type.shape[1], step) for step in (2, 3, 4)]
        modes = ("reflect", "edge", "symmetric", "wrap")
        padded = [b(ops.PadV3, x, [1, 0, 2, 3], mode=mode) for mode in modes]
        return [*steps, b.slice(x, 1, -1, 0, -1), *padded]

    first, *more = ([np.arange(2 * n).reshape(2, n).astype(dtype)] for n in (67, 2, 32, 125))
    assert_native_matches(function, *first)
    assert_native_matches(function, *first, shapes=[[2, "N"]], more=more)


def test_the_code_for_a_part_does_not_grow_with_the_join():
    def lines(count):
        graph = graph_of(lambda b, *parts: b.concat(parts, 1), *[normal(2, 20)] * count)
        (func,) = forms_in(kernel_module(graph))
        return emit(func, host_processor())[0].closure.unit.text.count("\n")

    assert lines(50) == lines(2)


@pytest.mark.parametrize("axis", [0, 1])
def test_gather(axis, options):
    indices = np.random.default_rng(0).integers(-20, 20, (3, 19))

    def function(b, x, indices):
        return b(ops.GatherV2, x, indices, axis, negative_index_support=True)

    model = assert_native_matches(function, normal(20, 20), indices, **options)
    indices[2, 18] = 2**40
    with pytest.raises(ge.GeError, match=f"index {2**40} is out of range for axis {axis}"):
        model.run([normal(20, 20), indices])


def test_casts_between_all_types():
    # One large number sends its whole vector the slow way, so the first vector has none.
    edges = [127, 255.5, 300, 65519, 7e4, 2**31 - 128, 2**31, -(2**31), -1e20, np.inf, np.nan]
    values = np.array([0, 1, -1, 2.5, -3.5, 1e-7, *range(-5, 5), *edges])
    with np.errstate(all="ignore"):
        arrays = [values.astype(dtype.numpy) for dtype in DType]
        graph = graph_of(lambda b, *xs: [b.cast(x, to) for x in xs for to in DType], *arrays)
        native = ge.compile(graph).run(arrays)
        for name, expected in ge.compile(graph, kernels="reference").run(arrays).items():
            assert native[name].dtype == expected.dtype
            np.testing.assert_array_equal(native[name].astype(float), expected.astype(float), name)


def test_a_processor_without_avx():
    def function(b, x):
        return b(ops.SoftmaxV2, b(ops.GeluV2, b(ops.BatchMatMulV2, x, normal(21, 35))))

    assert_native_matches(function, normal(9, 21), max_isa="sse4")
