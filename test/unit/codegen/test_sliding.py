import numpy as np
import pytest
from support.graphs import assert_native_matches, normal

from ge_mlir.dialects.ascend import ops


def algorithms_in(model):
    stages = (op for kernel in model._executor.kernels.of.values() for op in kernel.form.stages)
    return {op.algorithm for op in stages if hasattr(op, "algorithm")}


@pytest.mark.parametrize(
    ("image", "filter", "attributes"),
    [
        ((2, 21, 9, 37), (70, 21, 3, 3), {"pads": [1, 2, 0, 1], "strides": [1, 1, 2, 1]}),
        ((1, 32, 1, 700), (32, 32, 1, 7), {"pads": [0, 0, 36, 36], "dilations": [1, 1, 1, 12]}),
        ((1, 32, 4, 25), (48, 16, 2, 2), {"groups": 2}),
    ],
)
def test_floats(image, filter, attributes, options):
    w, bias = normal(*filter), normal(filter[0])
    model = assert_native_matches(
        lambda b, x: b(ops.Relu, b(ops.Conv2D, x, w, bias, **attributes)), normal(*image), **options
    )
    assert algorithms_in(model) == {"sliding"}


def test_lines_of_any_length():
    w = normal(20, 17, 2, 5)
    with_nan = normal(2, 17, 3, 6)
    with_nan[0, 3, 0, -1] = np.nan
    model = assert_native_matches(
        lambda b, x: b(ops.Conv2D, x, w, pads=[1, 0, 6, 6], dilations=[1, 1, 1, 3]),
        normal(1, 17, 2, 600),
        shapes=[["N", 17, "H", "W"]],
        more=[(with_nan,), (normal(3, 17, 1, 1),), (normal(0, 17, 4, 4),)],
    )
    assert algorithms_in(model) == {"sliding"}


@pytest.mark.parametrize("target", ["avx512_vnni", "neon_dot"])
@pytest.mark.parametrize(("dtype", "offset"), [(np.int8, -128), (np.uint8, 255)])
def test_bytes_at_the_ends_of_their_range(target, dtype, offset):
    random = np.random.default_rng(0)
    x = random.integers(0, 256, (2, 20, 11, 30)).astype(dtype)
    w = random.integers(-128, 128, (36, 20, 3, 3)).astype(np.int8)
    x[0, :, :4], x[0, :, -4:] = np.iinfo(dtype).min, np.iinfo(dtype).max
    w[0], w[-1] = -128, 127
    model = assert_native_matches(
        lambda b, x: b(ops.Conv2D, x, w, pads=[1] * 4, offset_x=offset), x, kernel_target=target
    )
    assert algorithms_in(model) == {"sliding"}
