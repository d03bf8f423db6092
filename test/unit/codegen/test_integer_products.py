"""Quantised products in every layout, against NumPy's integers. A host that lacks a target's
instruction runs its plain form."""

import numpy as np
import pytest
from support.graphs import assert_native_matches, graph_of, reference

import ge_mlir as ge
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import ops

LAYOUTS = {"avx2": "i16, i8", "avx512_vnni": "u8, i8", "neon_dot": "i8, i8"}
I8, U8 = np.int8, np.uint8


def steps(dtype, *shape):
    """Random ones, but the first and last along each axis are at the ends of the range."""
    limits = np.iinfo(dtype)
    array = np.random.default_rng(shape).integers(limits.min, limits.max + 1, shape).astype(dtype)
    array[0], array[..., 0] = limits.max, limits.min
    array[-1], array[..., -1] = limits.min, limits.max
    return array


def types_in(model):
    stages = (op for kernel in model._executor.kernels.of.values() for op in kernel.form.stages)
    return {", ".join(map(str, op.types[:2])) for op in stages if hasattr(op, "types")}


@pytest.mark.parametrize("target", LAYOUTS)
@pytest.mark.parametrize(("dtype", "offset", "depth"), [(I8, 127, 67), (U8, 0, 3301)])
def test_a_matrix_product(target, dtype, offset, depth):
    """The first rows and columns give the sums that pairs in 16 bits would saturate."""
    x, w, bias = steps(dtype, 13, depth), steps(I8, depth, 70), np.arange(70, dtype=np.int32)
    graph = graph_of(lambda b, x: b(ops.BatchMatMulV2, x, w, bias, offset_x=offset), x)
    model = ge.compile(graph, kernel_target=target)
    expected = (x.astype(int) - offset) @ w.astype(int) + bias
    assert types_in(model) == {LAYOUTS[target]}
    np.testing.assert_array_equal(model.run([x])["y0"], expected)
    np.testing.assert_array_equal(reference(graph, [x])[0], expected)
    assert model.summary.const_memory_size < 1.5 * w.nbytes + 4096


@pytest.mark.parametrize("target", LAYOUTS)
@pytest.mark.parametrize(
    ("dtype", "offset", "channels", "groups"), [(I8, -128, 3, 1), (U8, 255, 38, 2)]
)
def test_a_padded_convolution(target, dtype, offset, channels, groups):
    x, w = steps(dtype, 2, channels, 7, 9), steps(I8, 36, channels // groups, 3, 3)
    window = {"pads": [1, 2, 0, 1], "strides": [1, 1, 2, 1], "groups": groups}
    model = assert_native_matches(
        lambda b, x: b(ops.Conv2D, x, w, offset_x=offset, **window), x, kernel_target=target
    )
    assert types_in(model) == {LAYOUTS[target]}


@pytest.mark.parametrize("max_isa", ["avx512", "avx_vnni", "avx2", "sse4"])
def test_the_instructions_of_lesser_processors(max_isa):
    """A `kernel_target` alone would still get the host's widest form of its instruction."""
    x, w, taps = steps(U8, 1, 20, 5, 24), steps(I8, 36, 20, 3, 3), steps(I8, 3, 3, 20, 1)
    window = {"pads": [1] * 4, "offset_x": 255}
    assert_native_matches(
        lambda b, x: [b(ops.Conv2D, x, w, **window), b(ops.DepthwiseConv2D, x, taps, **window)],
        x,
        max_isa=max_isa,
    )


@pytest.mark.parametrize("transposed", [False, True])
def test_a_right_operand_that_is_computed(transposed):
    def arrays(depth):
        return steps(U8, 2, 9, depth), steps(
            I8, *((2, 21, depth) if transposed else (2, depth, 21))
        )

    model = assert_native_matches(
        lambda b, x, w: b(ops.BatchMatMulV2, x, w, adj_x2=transposed, offset_x=3),
        *arrays(37),
        shapes=[[2, 9, "K"], [2, 21, "K"] if transposed else [2, "K", 21]],
        more=[arrays(1), arrays(1601)],
    )
    assert types_in(model) == {"i16, i16"}


@pytest.mark.parametrize("size", [3, 23], ids=["sums in f32", "sums that f32 would round"])
def test_a_depthwise_convolution(size):
    x, w = steps(U8, 1, 20, 24, 24), steps(I8, size, size, 20, 1)
    x[0, 1], w[:, :, 1], w[0, 0, 1] = 0, -128, -127
    assert_native_matches(lambda b, x: b(ops.DepthwiseConv2D, x, w, pads=[1] * 4, offset_x=255), x)


@pytest.mark.parametrize("target", ["avx512_vnni", "neon_dot"])
@pytest.mark.parametrize(
    ("dtype", "offset", "image", "window", "attributes"),
    [
        (U8, 255, (9, 7), (3, 3), {"pads": [1, 1, 1, 1]}),
        (I8, -128, (11, 12), (5, 5), {"pads": [2, 0, 1, 7], "strides": [1, 1, 2, 2]}),
        (I8, 127, (3, 300), (2, 9), {"pads": [0, 3, 6, 1], "dilations": [1, 1, 2, 1]}),
        (U8, 0, (6, 6), (4, 4), {}),
    ],
)
def test_neighbouring_taps_share_a_word(target, dtype, offset, image, window, attributes):
    x, w = steps(dtype, 2, 21, *image), steps(I8, *window, 21, 1)
    x[0, 1], x[0, 2], w[:, :, 1:3] = *np.iinfo(dtype).min + np.array([0, 255]), -128
    model = assert_native_matches(
        lambda b, x: b(ops.DepthwiseConv2D, x, w, offset_x=offset, **attributes),
        x,
        kernel_target=target,
    )
    assert types_in(model) == {LAYOUTS[target]}


@pytest.mark.parametrize(("dtype", "offset"), [(DType.I8, -7), (DType.U8, 130)])
def test_rounding_to_bytes_keeps_ties_and_saturates(dtype, offset):
    sums = np.concatenate([np.arange(-600, 600), [-(2**31), 2**31 - 1]]).astype(np.int32)
    floats = np.float32([*sums / 2, np.nan, np.inf, -np.inf, -0.0, 5e6, -2e7, 3e38])

    def rounded(b, sums, floats):
        half, given = np.float32(0.5), {"offset": offset, "dst_type": dtype}
        return [
            b(ops.AscendRequant, sums, half, **given),
            b(ops.AscendRequant, sums, half, relu_flag=True, **given),
            b(ops.AscendQuant, floats, scale=3.0, **given),
            b(ops.AscendQuant, b(ops.Round, floats), scale=1.0, **given),
            b(
                ops.AscendAntiQuant,
                b(ops.AscendRequant, sums, half, **given),
                scale=2.0,
                offset=5.0,
            ),
            b(ops.Cast, b(ops.AscendQuant, floats, scale=1.0, **given), dst_type=DType.F32),
        ]

    model = assert_native_matches(rounded, sums, floats)
    expected = (np.rint(sums / 2) + offset).clip(*dtype.limits)
    np.testing.assert_array_equal(model.run([sums, floats])["y0"], expected)
