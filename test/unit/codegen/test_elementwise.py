"""Every op that states a scalar formula, native against reference, on awkward values."""

import math

import numpy as np
import pytest
from support.graphs import assert_native_matches, graph_of, normal, reference

import ge_mlir as ge
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import OPS, ops

FLOATS = [0.0, -0.0, 1, -1, 0.5, 2.5, -3.5, 20, -20, 1e-3, 1e4, np.inf, -np.inf, np.nan]
STEPS = {DType.F16: 2**-10, DType.BF16: 2**-7, DType.F32: 2e-6, DType.F64: 1e-13}


def both_signs(low, high):
    return np.outer([1, -1], np.geomspace(low, high, 50001)).ravel()


def awkward(dtype):
    if dtype.is_float:
        return np.array([*FLOATS, *normal(9)]).astype(dtype.numpy)
    return np.array(
        [*dtype.limits, *np.array([0, 1, -1, 2, -7, 3]).astype(dtype.numpy)], dtype.numpy
    )


@pytest.mark.parametrize("dtype", [*STEPS, DType.I32, DType.U8, DType.BOOL], ids=str)
@pytest.mark.parametrize("family", [ops.Unary, ops.Binary], ids=["unary", "binary"])
def test_formulas(family, dtype):
    members = [
        op
        for op in OPS.values()
        if issubclass(op, family) and op.__module__ == family.__module__ and dtype in op.dtypes
    ]
    members = [op for op in members if op is not ops.Cast]
    x = awkward(dtype)
    arrays = [x] if family is ops.Unary else [x[:, None].copy(), x]
    graph = graph_of(lambda b, *xs: [b(op, *xs) for op in members], *arrays)
    model = ge.compile(graph)
    assert model.summary.reference_kernels == {}
    step = STEPS.get(dtype, 0)
    for op, actual, expected in zip(members, model.run(arrays).values(), reference(graph, arrays)):
        wide = (array.astype(np.float64) for array in (actual, expected))
        np.testing.assert_allclose(*wide, rtol=step, atol=min(step, 1e-6), err_msg=op.name)


@pytest.mark.parametrize(
    ("op", "exact", "x"),
    [
        (ops.Exp, np.exp, np.linspace(-86, 88.7, 20001)),
        (ops.Log, np.log, np.geomspace(1e-44, 3e38, 20001)),
        (ops.Log1p, np.log1p, np.geomspace(1e-20, 1e20, 20001)),
        (ops.Tanh, np.tanh, np.geomspace(1e-20, 30, 20001)),
        (ops.Sin, np.sin, np.geomspace(1e-20, 1e12, 20001)),
        (ops.Sin, np.sin, np.arange(-300_000, 300_000, 7) * np.pi / 2),
        (ops.Cos, np.cos, -np.geomspace(1e-3, 1e12, 20001)),
        (ops.Cos, np.cos, np.arange(-300_000, 300_000, 7) * np.pi / 2),
        (ops.Tan, np.tan, np.geomspace(1e-20, 1e12, 20001)),
        (ops.Tan, np.tan, np.arange(-300_000, 300_000, 7) * np.pi / 2),
        (ops.Expm1, np.expm1, both_signs(1e-30, 88.7)),
        (ops.Sinh, np.sinh, both_signs(1e-30, 89.4)),
        (ops.Cosh, np.cosh, both_signs(1e-5, 89.4)),
        (ops.Atan, np.arctan, both_signs(1e-30, 3e38)),
        (ops.Asin, np.arcsin, np.append(both_signs(1e-30, 1), 1 - both_signs(1e-7, 1))),
        (ops.Acos, np.arccos, np.append(both_signs(1e-9, 1), 1 - both_signs(1e-7, 1))),
        (ops.Asinh, np.arcsinh, both_signs(1e-30, 3e38)),
        (ops.Acosh, np.arccosh, 1 + both_signs(1e-7, 3e38)),
        (ops.Atanh, np.arctanh, np.append(both_signs(1e-30, 1), 1 - both_signs(1e-7, 1))),
        (ops.Erf, np.vectorize(math.erf), np.linspace(-6, 6, 20001)),
        (ops.Erfc, np.vectorize(math.erfc), np.linspace(-6, 9, 20001)),
    ],
)
def test_vector_functions_are_accurate(op, exact, x):
    x = x.astype(np.float32)
    actual = ge.compile(graph_of(lambda b, x: b(op, x), x)).run([x])["y0"]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(actual, exact(x.astype(np.float64)), rtol=5e-7)


@pytest.mark.parametrize(("op", "exact"), [(ops.Sin, np.sin), (ops.Cos, np.cos), (ops.Tan, np.tan)])
def test_angles_in_f64_are_accurate_at_their_zeros_too(op, exact, options):
    zeros = np.arange(1, 636_000, 7) * (np.pi / 2)
    spread = [np.linspace(-1e6, 1e6, 40001), np.linspace(-7, 7, 40001), both_signs(1e-300, 1e300)]
    x = np.concatenate([[-0.0, np.inf, np.nan], zeros, *spread])
    actual = ge.compile(graph_of(lambda b, x: b(op, x), x), **options).run([x])["y0"]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(actual, exact(x), rtol=7e-16, atol=0)
    assert np.signbit(actual[0]) == np.signbit(exact(x[0]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_huge_angle_does_not_change_the_bits_of_its_neighbours(dtype):
    x = np.linspace(-100, 100, 1600, dtype=dtype)
    model = ge.compile(graph_of(lambda b, x: b(ops.Cos, x), x))
    is_kept = np.arange(x.size) % 4 > 0
    plain, mixed = (model.run([angles])["y0"] for angles in (x, np.where(is_kept, x, 1e7)))
    np.testing.assert_array_equal(mixed[is_kept], plain[is_kept])


def test_exp_in_f64_is_accurate_to_both_ends_of_its_range(options):
    edges = [0, 709.782712893384, 709.7827128933841, -745.13, -745.14, np.inf, -np.inf, np.nan]
    x = np.concatenate([edges, both_signs(1e-300, 1e300), np.linspace(-750, 712, 40001)])
    actual = ge.compile(graph_of(lambda b, x: b(ops.Exp, x), x), **options).run([x])["y0"]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(actual, np.exp(x), rtol=2.3e-16, atol=5e-324)
    assert actual[0] == 1 and actual[3] > 0 and actual[4] == 0


def test_tanh_in_f64_is_accurate():
    x = both_signs(1e-300, 1e3)
    x = np.append(x, np.linspace(0, 21, 20001))
    actual = ge.compile(graph_of(lambda b, x: b(ops.Tanh, x), x)).run([x])["y0"]
    np.testing.assert_allclose(actual, np.tanh(x), rtol=9e-16)


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_quotients_next_to_whole_numbers_are_exact(dtype):
    most = np.iinfo(dtype).max
    divisors = np.unique(np.geomspace(2, most, 500).astype(dtype)) * np.array([[1], [-1]], dtype)
    dividends = most // np.abs(divisors) * divisors - np.sign(divisors)
    assert_native_matches(lambda b, *xs: [b(ops.Div, *xs), b(ops.Mod, *xs)], dividends, divisors)


EDGES = np.outer([1, -1], [0, 1e-45, 1e-38, 0.5, 1, 2, 3, 2.5, 90, 2**24 - 1, 3e38, np.inf, np.nan])


def assert_as_in_c(actual, exact, *args):
    with np.errstate(all="ignore"):
        expected = exact(*(arg.astype(np.float64) for arg in args)).astype(np.float32)
    np.testing.assert_allclose(actual, expected, rtol=5e-7, atol=1.5e-45, err_msg=exact.__name__)
    is_number = ~np.isnan(expected)
    assert (np.signbit(actual) == np.signbit(expected))[is_number].all(), exact.__name__


def test_vector_functions_at_special_values():
    names = ["Expm1", "Log1p", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan"]
    names += ["Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"]
    # One large angle would send the whole vector to the C library.
    x = np.repeat(EDGES.astype(np.float32), 16)
    model = ge.compile(graph_of(lambda b, x: [b(OPS[name], x) for name in names], x))
    for name, actual in zip(names, model.run([x]).values()):
        assert_as_in_c(actual, getattr(np, name.replace("A", "arc").lower()), x)


@pytest.mark.parametrize(("op", "exact"), [(ops.Pow, np.power), (ops.Atan2, np.arctan2)])
def test_vector_functions_of_two(op, exact):
    spread = np.exp(normal(300) * 20) * np.sign(normal(300, seed=1))
    values = [EDGES.ravel(), spread, normal(200) * 9, 1 + normal(100) * 1e-4, normal(50) * 1e5]
    x = np.concatenate(values).astype(np.float32)
    arrays = [x[:, None].copy(), x]
    (actual,) = ge.compile(graph_of(lambda b, *xs: b(op, *xs), *arrays)).run(arrays).values()
    assert_as_in_c(actual, exact, *arrays)


def test_exp_underflows_where_the_type_does():
    x = np.array([*np.linspace(-110, -80, 3001), -175, -177, -1e9, -np.inf], np.float32)
    (actual,) = ge.compile(graph_of(lambda b, x: b(ops.Exp, x), x)).run([x]).values()
    smallest = np.finfo(np.float32).smallest_subnormal
    np.testing.assert_allclose(actual, np.exp(x.astype(np.float64)), rtol=5e-7, atol=smallest)
    assert not actual[x < -104].any()


def test_a_softmax_underflows_where_the_type_does():
    x = np.array([0, *np.linspace(-115, -30, 3001), -1e9, -np.inf], np.float32)
    (actual,) = ge.compile(graph_of(lambda b, x: b(ops.SoftmaxV2, x), x)).run([x]).values()
    smallest = np.finfo(np.float32).smallest_subnormal
    np.testing.assert_allclose(actual, np.exp(x.astype(np.float64)), rtol=5e-7, atol=smallest)
    assert not actual[x < -104].any()


@pytest.mark.parametrize("kernels", ["native", "reference"])
def test_the_sign_of_minus_zero_is_plus_zero(kernels):
    x = np.array([-0.0, 0.0], np.float32)
    model = ge.compile(graph_of(lambda b, x: b(ops.Sign, x), x), kernels=kernels)
    assert not np.signbit(model.run([x])["y0"]).any()
