import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.graphs import assert_native_matches, graph_of, normal, reference
from support.kernels import kernel_module, steps_of

import ge_mlir as ge
from ge_mlir.codegen.microkernels.product import tile_unit
from ge_mlir.codegen.microkernels.steps import STEPS
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.kernel.ops import Contract


@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [(1, 1, 1), (1, 70, 33), (7, 16, 16), (37, 389, 50), (300, 19, 5), (50, 1100, 1030), (3, 0, 4)],
)
@pytest.mark.parametrize("is_weight", [True, False])
def test_matmul(rows, depth, columns, is_weight, options):
    right = normal(depth, columns)

    def function(b, x, y):
        return b(ops.Relu, b(ops.BatchMatMulV2, x, right if is_weight else y, normal(columns)))

    assert_native_matches(function, normal(rows, depth), right, **options)


@pytest.mark.parametrize("adj_x1", [False, True])
@pytest.mark.parametrize("adj_x2", [False, True])
def test_batches_broadcast_and_transpose(adj_x1, adj_x2, options):
    left = normal(2, 1, *(35, 21) if adj_x1 else (21, 35))
    right = normal(3, *(19, 35) if adj_x2 else (35, 19))

    def function(b, x, y):
        flags = {"adj_x1": adj_x1, "adj_x2": adj_x2}
        return b(ops.BatchMatMulV2, x, y, **flags), b(ops.BatchMatMulV2, x, right, **flags)

    assert_native_matches(function, left, right, **options)


def test_one_kernel_takes_any_sizes(options):
    def sizes(batch, rows, depth, columns):
        return normal(batch, rows, depth), normal(batch, depth, columns), normal(rows, columns)

    assert_native_matches(
        lambda b, x, y, z: b(ops.Add, b(ops.BatchMatMulV2, x, y), z),
        *sizes(2, 5, 7, 3),
        shapes=[("B", "M", "K"), ("B", "K", "N"), ("M", "N")],
        more=[sizes(1, 1, 1, 1), sizes(3, 270, 800, 49), sizes(2, 0, 3, 4), sizes(2, 3, 0, 4)],
        **options,
    )


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float64, np.int32])
@pytest.mark.parametrize("depth", [45, 790])
def test_matmul_in_other_types(dtype, depth, options):
    weight, x = (4 * normal(depth, 23)).astype(dtype), (4 * normal(9, depth)).astype(dtype)
    assert_native_matches(lambda b, x: b(ops.BatchMatMulV2, x, weight), x, **options)


def test_a_weight_that_the_epilogue_reads_too(options):
    def function(b, x):
        weight = b.constant(normal(20, 20, seed=1))
        return b(ops.Add, b(ops.BatchMatMulV2, x, weight), weight)

    assert_native_matches(function, normal(20, 20), **options)


@pytest.mark.parametrize(
    ("image", "filter", "attributes"),
    [
        ((1, 3, 30, 41), (20, 3, 7, 7), {"strides": (1, 1, 2, 2), "pads": (3, 3, 3, 3)}),
        ((2, 24, 9, 11), (17, 24, 3, 3), {"pads": (1, 0, 2, 1)}),
        ((1, 64, 37, 19), (48, 64, 3, 3), {"strides": (1, 1, 2, 1), "pads": (1, 1, 1, 1)}),
        ((1, 420, 5, 5), (33, 420, 2, 2), {}),
        ((2, 40, 7, 6), (8, 40, 1, 1), {"strides": (1, 1, 2, 3)}),
        ((1, 18, 12, 12), (5, 18, 3, 2), {"dilations": (1, 1, 2, 3), "padding_mode": "SAME"}),
        ((1, 64, 6, 6), (32, 32, 3, 3), {"groups": 2, "pads": (1, 1, 1, 1)}),
        ((2, 12, 6, 6), (9, 4, 3, 3), {"groups": 3}),
        ((2, 40, 6, 7), (40, 8, 3, 3), {"groups": 5, "pads": (1, 1, 1, 1)}),
        ((1, 24, 5, 5), (32, 3, 1, 1), {"groups": 8}),
        ((1, 8, 5, 5), (16, 4, 2, 2), {"groups": 2}),
        ((1, 9, 5, 5), (18, 1, 3, 3), {"groups": 9}),
        ((1, 68, 5, 5), (42, 34, 1, 1), {"groups": 2}),
        ((2, 21, 9, 8), (21, 1, 3, 3), {"groups": 21, "pads": (1, 1, 1, 1)}),
    ],
)
def test_convolution(image, filter, attributes, options):
    def function(b, x):
        y = b(ops.Conv2D, x, normal(*filter), normal(filter[0]), **attributes)
        return b(ops.Relu6, y)

    assert_native_matches(function, normal(*image), **options)


def test_convolutions_on_any_image_size(options):
    def function(b, x, filter):
        y = b(ops.Conv2D, x, normal(20, 3, 3, 3), strides=(1, 1, 2, 2), pads=(1, 1, 1, 1))
        return b(ops.Add, b(ops.Conv2D, y, filter, pads=(1, 1, 1, 1)), y)

    filter = normal(20, 20, 3, 3)
    assert_native_matches(
        function,
        *(normal(1, 3, 9, 9), filter),
        shapes=[("N", 3, "H", "W"), filter.shape],
        more=[(normal(2, 3, 1, 40), filter), (normal(3, 3, 37, 2), filter)],
        **options,
    )


@pytest.mark.parametrize(("channels", "window"), [(18, 3), (3, 7), (1, 1), (17, 2), (99, 3)])
def test_convolution_in_bf16(channels, window, options):
    filter = normal(20, channels, window, window, dtype=bfloat16)
    x = normal(2, channels, 7, 9, dtype=bfloat16)
    assert_native_matches(lambda b, x: b(ops.Conv2D, x, filter, pads=(1, 1, 1, 1)), x, **options)


def test_an_odd_depth_takes_nothing_from_beyond_a_row(options):
    weight, x = normal(5, 16, dtype=bfloat16), normal(4, 6, dtype=bfloat16)
    x[:, 5] = np.inf

    def function(b, x):
        wide = b(ops.BatchMatMulV2, x, normal(6, 16, dtype=bfloat16))
        narrow = b(ops.StridedSliceV2, x, [0], [5], [1], [1])
        return wide, b(ops.BatchMatMulV2, narrow, weight)

    assert_native_matches(function, x, **options)


@pytest.mark.parametrize("columns", [16, 24, 48, 80, 112, 150])
def test_tiles_of_every_width(columns, options):
    weight = normal(20, columns)
    rows = [(normal(count, 20),) for count in (1, 5, 9, 13, 25, 9000)]
    assert_native_matches(
        lambda b, x: b(ops.BatchMatMulV2, x, weight),
        *rows[0],
        shapes=[("M", 20)],
        more=rows[1:],
        **options,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_products_by_a_vector(dtype, options):
    def function(b, matrix, row, image):
        filter = normal(1, 21, 3, 3).astype(dtype)
        return (
            b(ops.BatchMatMulV2, row, matrix, adj_x2=True),
            b(ops.Relu, b(ops.BatchMatMulV2, matrix, normal(75, 1).astype(dtype))),
            b(ops.Conv2D, image, filter, normal(1).astype(dtype), pads=(1, 1, 1, 1)),
        )

    arrays = normal(2, 37, 75), normal(1, 75), normal(2, 21, 9, 20)
    assert_native_matches(function, *(array.astype(dtype) for array in arrays), **options)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16])
@pytest.mark.parametrize(("groups", "channels", "filters"), [(8, 4, 4), (5, 3, 2), (4, 70, 8)])
def test_groups_that_share_a_panel_keep_nan_and_infinity_apart(
    groups, channels, filters, dtype, options
):
    filter = normal(groups * filters, channels, 3, 3, dtype=dtype)
    filter[filters, 0] = -0.0  # a real weight, which must meet the infinity

    def function(b, x):
        return b(ops.Conv2D, x, filter, groups=groups, pads=(1, 1, 1, 1))

    x = normal(1, groups * channels, 9, 9, dtype=dtype)
    x[0, channels, 2, 2], x[0, -1, 6, 7] = np.inf, np.nan
    steps = steps_of(kernel_module(graph_of(function, x), **options))
    assert [op.algorithm for op in steps if isinstance(op, Contract)] == ["banded"]
    assert_native_matches(function, x, **options)


def tiny_and_huge(*shapes):
    """Their last elements meet, and a subnormal factor or product decides the last result."""
    for tiny, other in ((1e-39, 1e30), (1e-39, np.inf), (1e-20, 1e-19)):
        a, b = (np.zeros(size, bfloat16) for size in shapes)
        a.flat[-1], b.flat[-1] = tiny, other
        yield a, b


def flushing_dot(left, right, sums, processor):
    """`vdpbf16ps` on any host: subnormal factors and sums are zero."""
    f = sums.function

    def flushed(x):
        return f.select(f.intrinsic("fabs", x) < 2.0**-126, 0, x)

    words = [value.convert("bitcast", "i32") for value in (left, right)]
    for half in ([word & 0xFFFF0000 for word in words], [word << 16 for word in words]):
        a, b = (flushed(bits.convert("bitcast", "float")) for bits in half)
        sums = flushed(f.intrinsic("fmuladd", a, b, flushed(sums)))
    return sums


@pytest.fixture(params=["the host's", "flushing"])
def dot_product(request, monkeypatch):
    """Without the instruction, the host's own keeps subnormal numbers and so needs no guard."""
    if request.param == "flushing":
        monkeypatch.setitem(STEPS, "dot_bf16", flushing_dot)
    tile_unit.cache_clear()
    yield
    tile_unit.cache_clear()


@pytest.mark.usefixtures("dot_product")
@pytest.mark.parametrize("weight", ["none", "tiny", "other"])
@pytest.mark.parametrize("kind", ["product", "direct", "sliding"])
def test_dot_products_of_bf16_keep_subnormal_numbers(kind, weight):
    def multiply(b, x, w):
        return b(ops.BatchMatMulV2 if kind == "product" else ops.Conv2D, x, w)

    image = (1, 18, 3, 40 if kind == "sliding" else 5)
    shapes = [(13, 37), (37, 70)] if kind == "product" else [image, (70, 18, 1, 3)]
    for pair in tiny_and_huge(*(shapes[::-1] if weight == "tiny" else shapes)):
        x, w = pair[::-1] if weight == "tiny" else pair
        inputs = [x, w] if weight == "none" else [x]
        graph = graph_of(lambda b, x, right=w: multiply(b, x, right), *inputs)
        (actual,) = ge.compile(graph, kernel_target="avx512_bf16").run(inputs).values()
        (expected,) = reference(graph, inputs)
        assert np.nan_to_num(expected.astype(np.float32)).any()
        np.testing.assert_array_equal(actual.astype(np.float32), expected.astype(np.float32))
