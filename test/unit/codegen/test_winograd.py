import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.graphs import assert_native_matches, graph_of, normal, reference
from support.kernels import kernel_module, steps_of

import ge_mlir as ge
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.kernel.ops import Contract


def patch_side(function, x, shapes=None, **options):
    """The side of the patches in which the graph's one convolution gives its result."""
    steps = steps_of(kernel_module(graph_of(function, x, shapes=shapes), **options))
    (algorithm,) = (op.algorithm for op in steps if isinstance(op, Contract))
    return {"direct": 1, "sliding": 1, "winograd_2": 2, "winograd_4": 4}[algorithm]


def convolution(filter, **attributes):
    return lambda b, x: b(ops.Relu, b(ops.Conv2D, x, filter, normal(len(filter)), **attributes))


@pytest.mark.parametrize(
    ("image", "filters", "pads", "side"),
    [
        ((1, 64, 23, 30), 64, (1, 1, 1, 1), 4),
        ((3, 40, 17, 13), 35, (0, 0, 0, 0), 4),
        ((1, 512, 7, 7), 400, (1, 1, 1, 1), 2),
        ((1, 500, 14, 15), 40, (2, 0, 0, 3), 4),
    ],
)
def test_fixed_sizes(image, filters, pads, side, options):
    function = convolution(normal(filters, image[1], 3, 3), pads=pads)
    assert patch_side(function, normal(*image)) == side
    assert_native_matches(function, normal(*image), **options)


def test_bf16_on_a_large_image(options):
    filter, x = normal(64, 90, 3, 3, dtype=bfloat16), normal(1, 90, 37, 40, dtype=bfloat16)
    x[0, 3, 10, 10], x[0, 0, 30, 2] = np.inf, 1e9

    def function(b, x):
        return b(ops.Conv2D, x, filter, pads=(1, 1, 1, 1))

    assert patch_side(function, x, **options) == 4
    assert patch_side(function, x[..., :20, :20], kernel_target="avx512_bf16") == 1
    assert patch_side(function, x[..., :12, :12], kernel_target="avx2") == 1
    assert_native_matches(function, x, **options)


def test_any_size(options):
    function, shapes = convolution(normal(48, 48, 3, 3), pads=(1, 1, 1, 1)), [("N", 48, "H", "W")]
    assert patch_side(function, normal(1), shapes) == 4
    more = [[normal(2, 48, 1, 1)], [normal(0, 48, 4, 4)], [normal(1, 48, 41, 50)]]
    assert_native_matches(function, normal(1, 48, 5, 6), shapes=shapes, more=more, **options)


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        (np.float16, {}),
        (np.float32, {"strides": (1, 1, 2, 1)}),
        (np.float32, {"dilations": (1, 1, 1, 2)}),
    ],
)
def test_where_it_does_not_apply(dtype, attributes):
    def function(b, x):
        return b(ops.Conv2D, x, normal(64, 64, 3, 3, dtype=dtype), **attributes)

    assert patch_side(function, normal(1, 64, 40, 40, dtype=dtype)) == 1


def hostile_images(shape):
    """Each has values that must not reach the windows which do not hold them."""
    for value in (1e3, 1e9, -3e38, np.inf, np.nan):
        for place in ((3, 5, 4), (-1, -1, -1), (0, 0, 0)):
            image = normal(*shape)
            image[(-1, *place)] = value
            yield image
    half_zero, fading = normal(*shape), normal(*shape)
    half_zero[..., 2:, 1:] = 0
    fading *= np.float32(10) ** -np.arange(shape[-1])
    yield from (half_zero, fading, np.zeros(shape, np.float32), normal(*shape) * np.float32(1e33))


def assert_each_result_is_of_its_own_window(filter, images, side, options):
    def function(weights, bias):
        return lambda b, x: b(ops.Conv2D, x, weights, bias, pads=(1, 1, 1, 1))

    bias, x = normal(len(filter)), images[0]
    assert patch_side(function(filter, bias), x) == side
    model = ge.compile(graph_of(function(filter, bias), x), **options)
    wide = [array.astype(np.float64) for array in (filter, bias, x)]
    exact = graph_of(function(*wide[:2]), wide[2])
    sizes = graph_of(function(abs(wide[0]), 0 * wide[1]), wide[2])
    for image in images:
        (actual,) = model.run([image]).values()
        (expected,) = reference(exact, [image.astype(np.float64)])
        (read,) = reference(sizes, [abs(image.astype(np.float64))])
        with np.errstate(over="ignore"):
            rounded = expected.astype(np.float32)
        is_finite = np.isfinite(rounded)
        np.testing.assert_array_equal(actual[~is_finite], rounded[~is_finite])
        error = abs(actual[is_finite] - rounded[is_finite])
        bound = 1e-5 * read[is_finite] + np.where(read, np.spacing(abs(rounded)), 0)[is_finite]
        assert (error <= bound).all()


@pytest.mark.parametrize(
    ("shape", "filters", "side"), [((2, 40, 18, 13), 35, 4), ((1, 500, 7, 7), 100, 2)]
)
def test_a_result_depends_only_on_its_window(shape, filters, side, options):
    filter = normal(filters, shape[1], 3, 3) / 8
    assert_each_result_is_of_its_own_window(filter, list(hostile_images(shape)), side, options)


def test_a_loud_channel_with_quiet_weights_hides_no_outlier():
    filter, image = normal(32, 32, 3, 3), normal(1, 32, 20, 20)
    filter[:, 0] *= 1e-7
    image[:, 0] *= 1e7
    image[0, 5, 9, 9] = 1e7
    assert_each_result_is_of_its_own_window(filter, [image], 4, {})


def test_an_infinite_weight_stays_in_its_filter():
    filter = normal(32, 32, 3, 3)
    filter[3, 4, 1, 1] = np.inf
    assert_each_result_is_of_its_own_window(filter, [normal(1, 32, 20, 20)], 4, {})
