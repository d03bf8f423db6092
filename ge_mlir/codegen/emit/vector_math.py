"""Branch-free functions on all lanes at once, good to a few units of the last place.

They take f32, and the wide ones f64. The listed coefficients are minimax fits of relative error,
over the arguments' ranges.
"""

import math
from collections.abc import Callable, Sequence

from ge_mlir.codegen.llvm.builder import Operand, Value

_LN2_HIGH = 0.693359375  # has few bits, so that its products with exponents are exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
_PI_HIGH = math.floor(math.pi * 2**24) / 2**24
_PI_LOW = math.pi - _PI_HIGH + math.sin(math.pi)  # the last is what `math.pi` lacks
SINE_LIMIT = 1e6

_WIDE_PI = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497422333e-21, 1.69568553207378e-31)
"""Its parts. The first three have 32 bits, so that their products with half turns are exact."""
_WIDE_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(12)]
_SINE = _WIDE_SINE[:7]
_EXP = (1, 1, 0.499999934, 0.166665205, 0.0416683901, 0.00836873551, 0.00138145443)
_ERF_ABOVE = (1.12837915, 0.190406942, 0.0527487911, 0.0037656387, 2.84883445e-4, 2.05008665e-6)
_ERF_BELOW = (1, 0.5020765, 0.114109313, 0.01496926, 0.00116254121, 3.80917462e-5)
# A least-squares fit of erfc(x) * exp(x * x) / t, in t - 0.5, where t is 2 / (2 + x).
_ERFC = (
    *(0.510791354, 0.68716092, 0.558943777, 0.145744109, -0.172054342),
    *(-0.102959214, 0.0978236138, 0.0461173882, -0.0697807899, 0.014786863),
)
_ATAN = (
    *(1, -0.333331527, 0.199937728, -0.142110549, 0.10666003),
    *(-0.0755221055, 0.0432118146, -0.0163678984, 0.00292068452),
)
_WIDE_EXP_SERIES = [1 / math.factorial(n) for n in range(14)]
_EXP_SERIES = _WIDE_EXP_SERIES[:9]
_WIDE_ROUNDER = 1.5 * 2**52
_WIDE_LN2_LOW = _LN2_LOW + 2.3190468138462996e-17  # the last is what `math.log(2)` lacks
_TANH_ABOVE = (1, 0.133810271, 0.00349558979, 2.06091082e-5, 1.33546941e-8)
_TANH_BELOW = (1, 0.467143427, 0.0258769886, 3.28563748e-4, 7.77657233e-7)


def fma(a: Value, b: Operand, c: Operand) -> Value:
    return a.function.intrinsic("fmuladd", a, b, c)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.function.constant(coefficients[-1], x.type)
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def _clamp(x: Value, low: float, high: float) -> Value:
    """NaN stays NaN."""
    raised = x.function.select(x < low, low, x)
    return x.function.select(raised > high, high, raised)


def _magnitude(x: Value) -> Value:
    return x.function.intrinsic("fabs", x)


def _with_sign(size: Value, of: Value) -> Value:
    return size.function.intrinsic("copysign", size, of)


def _sqrt(x: Value) -> Value:
    return x.function.intrinsic("sqrt", x)


def _in_octaves(x: Value, bias: int) -> tuple[Value, Value]:
    """`n + bias` in the low bits of an i32, and the small rest of `x - n * log(2)`."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER + bias)
    exponent = rounded - (_ROUNDER + bias)
    return rounded.convert("bitcast", "i32"), fma(exponent, -_LN2_LOW, fma(exponent, -_LN2_HIGH, x))


def exp(x: Value) -> Value:
    """The power of 2 is applied in two halves, so that results reach both ends of the range.

    At the lower clamp both halves are exactly 0. A masked score thus gives 0 with no underflow,
    which some processors are slow at.
    """
    biased, rest = _in_octaves(_clamp(x, -254 * math.log(2), 89), 2 * 127)
    first = biased >> 1
    scales = [(half << 23).convert("bitcast", "float") for half in (first, biased - first)]
    return _polynomial(rest, _EXP) * scales[0] * scales[1]


def exp_up_to_one(x: Value) -> Value:
    """`exp` of what is not positive, in fewer instructions: one half of the power is a constant."""
    bias = 127 + 64
    raised = x.function.select(x < -bias * math.log(2), -bias * math.log(2), x)
    exponent, rest = _in_octaves(raised, bias)
    scale = (exponent << 23).convert("bitcast", "float")
    return _polynomial(rest, [coefficient * 2.0**-64 for coefficient in _EXP]) * scale


def expm1(x: Value) -> Value:
    exponent, rest = _in_octaves(_clamp(x, -20, 89), 126)
    small = fma(rest * rest, _polynomial(rest, _EXP_SERIES[2:]), rest)
    half_scale = (exponent << 23).convert("bitcast", "float")  # as 2 ** 128 overflows
    return x.function.select(
        _magnitude(x) < 2.0**-25, x, fma(half_scale, small, half_scale - 0.5) * 2
    )


def log(x: Value) -> Value:
    f = x.function
    is_subnormal = x < 2.0**-126
    bits = f.select(is_subnormal, x * 2.0**23, x).convert("bitcast", "i32")
    power = f.binary("ashr", bits - 0x3F3504F3, 23)  # leaves a factor within sqrt(2) of 1
    factor = (bits - (power << 23)).convert("bitcast", "float")
    exponent = f.select(is_subnormal, power - 23, power).convert("sitofp", "float")
    ratio = (factor - 1) / (factor + 1)
    series = ratio * _polynomial(ratio * ratio, [2 / n for n in (1, 3, 5, 7, 9)])
    result = fma(exponent, _LN2_HIGH, fma(exponent, _LN2_LOW, series))
    special = f.select(x.equals(0), -math.inf, f.select(x < 0, math.nan, x))
    return f.select((x > 0) & (x < math.inf), result, special)


def log1p(x: Value) -> Value:
    # Dividing by what was really added to 1 cancels the rounding of that sum.
    f, total = x.function, x + 1
    added = total - 1
    return f.select(added.equals(0) | x.equals(math.inf), x, log(total) * (x / added))


def _saturating(x: Value, limit: float, above: Sequence[float], below: Sequence[float]) -> Value:
    """An odd rational function that is exactly 1 from `limit` on."""
    f, square = x.function, x * x
    inside = _clamp(x * _polynomial(square, above) / _polynomial(square, below), -1, 1)
    return f.select(square >= limit * limit, f.intrinsic("copysign", 1, x), inside)


def erfc(x: Value) -> Value:
    f = x.function
    size = _clamp(f.intrinsic("fabs", x), 0, 10.25)  # from there on it rounds to 0
    # `exp` would magnify the rounding of x * x, so square the leading 12 bits, which is exact.
    high = f.binary("and", size.convert("bitcast", "i32"), -(1 << 12)).convert("bitcast", "float")
    bell = exp(0 - high * high) * _polynomial((high - size) * (high + size), _EXP)
    t = f.constant(2, x.type) / (size + 2)
    tail = bell * (t * _polynomial(t - 0.5, _ERFC))
    return f.select(x < 0, 2 - tail, tail)


def sine(x: Value, half_turns: float = 0) -> Value:
    """Of `x + half_turns * pi`, for `x` up to `SINE_LIMIT`."""
    wide = x.convert("fpext", "double")
    nearest = x.function.intrinsic("rint", fma(wide, 1 / math.pi, half_turns))
    turns = nearest - half_turns
    rest = fma(turns, -_PI_LOW, fma(turns, -_PI_HIGH, wide)).convert("fptrunc", "float")
    sign = (nearest.convert("fptrunc", "float") + _ROUNDER).convert("bitcast", "i32") << 31
    bits = (rest * _polynomial(rest * rest, _SINE)).convert("bitcast", "i32")
    result = x.function.binary("xor", bits, sign).convert("bitcast", "float")
    return result if half_turns else x.function.select(x.equals(0), x, result)


def wide_sine(x: Value, half_turns: float = 0) -> Value:
    """As `sine`, of an f64, to a few units of its last place."""
    nearest = x.function.intrinsic("rint", fma(x, 1 / math.pi, half_turns))
    turns, rest = nearest - half_turns, x
    for part in _WIDE_PI:
        rest = fma(turns, -part, rest)
    square = rest * rest
    size = fma(rest * square, _polynomial(square, _WIDE_SINE[1:]), rest)
    sign = (nearest + _WIDE_ROUNDER).convert("bitcast", "i64") << 63
    bits = x.function.binary("xor", size.convert("bitcast", "i64"), sign)
    result = _clamp(bits.convert("bitcast", "double"), -1, 1)
    return result if half_turns else x.function.select(x.equals(0), x, result)


def atan2(y: Value, x: Value) -> Value:
    f, rise, run = x.function, _magnitude(y), _magnitude(x)
    is_steep = rise > run
    slope = f.select(is_steep, run, rise) / f.select(is_steep, rise, run)
    # Two zeros, or two infinities, have no quotient.
    slope = f.select(rise.equals(run), f.select(run.equals(0), run, 1), slope)
    square = slope * slope
    angle = fma(slope * square, _polynomial(square, _ATAN[1:]), slope)
    angle = f.select(is_steep, math.pi / 2 - angle, angle)
    return _with_sign(f.select(x.convert("bitcast", "i32") < 0, math.pi - angle, angle), y)


def _other_leg(x: Value) -> Value:
    """`sqrt(1 - x * x)`, without cancellation near 1."""
    return _sqrt((1 - x) * (x + 1))


def _hyperbolic(x: Value, near_zero: Callable[[Value], Value]) -> Value:
    """`near_zero` of `expm1(|x|)`. Further out it is half of `exp(|x|)`, which overflows sooner."""
    f, size = x.function, _magnitude(x)
    is_large = size > 80
    grown = expm1(f.select(is_large, size * 0.5, size))
    return f.select(is_large, grown * 0.5 * grown, near_zero(grown))


def sinh(x: Value) -> Value:
    def near_zero(grown: Value) -> Value:
        return (grown + grown / (grown + 1)) * 0.5

    return x.function.select(_magnitude(x) < 2.0**-12, x, _with_sign(_hyperbolic(x, near_zero), x))


def cosh(x: Value) -> Value:
    return _hyperbolic(x, lambda grown: fma(grown * 0.5, grown / (grown + 1), 1))


def _area(x: Value, excess: Value) -> Value:
    """`log1p(excess)`, or `log(2 * x)` where the squares in `excess` could overflow."""
    f, is_large = x.function, x > 2.0**26
    logarithm = log1p(f.select(is_large, x, excess))
    return f.select(is_large, logarithm + math.log(2), logarithm)


def asinh(x: Value) -> Value:
    size = _magnitude(x)
    return _with_sign(_area(size, size + x * x / (_sqrt(fma(x, x, 1)) + 1)), x)


def acosh(x: Value) -> Value:
    above = x - 1
    return x.function.select(x < 1, math.nan, _area(x, above + _sqrt(above * (x + 1))))


def atanh(x: Value) -> Value:
    size = _magnitude(x)
    return _with_sign(log1p(size * 2 / (1 - size)) * 0.5, x)


def _wide_log(x: Value) -> Value:
    """Of an f64 that is not negative, to 1e-10."""
    f, bits = x.function, x.convert("bitcast", "i64")
    # The exponent is read off the upper half, as few processors convert vectors of i64.
    upper = (bits >> 32).convert("trunc", "i32")
    power = f.binary("ashr", upper - 0x3FE6A09E, 20)  # leaves a factor within sqrt(2) of 1
    factor = (bits - (power.convert("zext", "i64") << 52)).convert("bitcast", "double")
    ratio = (factor - 1) / (factor + 1)
    series = ratio * _polynomial(ratio * ratio, [2 / n for n in range(1, 12, 2)])
    result = fma(power.convert("sitofp", "double"), math.log(2), series)
    return f.select((x > 0) & (x < math.inf), result, f.select(x.equals(0), -math.inf, x))


def _exp_for_f32(x: Value) -> Value:
    """Of an f64, to 1e-9 wherever f32 can hold the result."""
    scale, rest = _in_wide_octaves(_clamp(x, -120, 120))
    return _polynomial(rest, _EXP_SERIES) * scale


def _in_wide_octaves(x: Value) -> tuple[Value, Value]:
    """For an f64: `2 ** n`, and the small rest of `x - n * log(2)`."""
    rounded = fma(x, 1 / math.log(2), _WIDE_ROUNDER + 1023)
    exponent = rounded - (_WIDE_ROUNDER + 1023)
    scale = (rounded.convert("bitcast", "i64") << 52).convert("bitcast", "double")
    return scale, fma(exponent, -_WIDE_LN2_LOW, fma(exponent, -_LN2_HIGH, x))


def wide_exp(x: Value) -> Value:
    """Of an f64, to its last place. The power of 2 is applied in two halves, as in `exp`."""
    x, rounder = _clamp(x, -746, 710), _WIDE_ROUNDER + 2 * 1023
    rounded = fma(x, 1 / math.log(2), rounder)
    exponent, biased = rounded - rounder, rounded.convert("bitcast", "i64")
    rest = fma(exponent, -_WIDE_LN2_LOW, fma(exponent, -_LN2_HIGH, x))
    small = fma(rest * rest, _polynomial(rest, _WIDE_EXP_SERIES[2:]), rest)
    first = biased >> 1
    scales = [(half << 52).convert("bitcast", "double") for half in (first, biased - first)]
    return (small + 1) * scales[0] * scales[1]


def wide_tanh(x: Value) -> Value:
    """Of an f64, to a few units of its last place."""
    scale, rest = _in_wide_octaves(_clamp(_magnitude(x) * 2, 0, 40))  # from there on it is 1
    small = fma(rest * rest, _polynomial(rest, _WIDE_EXP_SERIES[2:]), rest)
    grown = fma(scale, small, scale - 1)
    return _with_sign(grown / (grown + 2), x)


def power(x: Value, y: Value) -> Value:
    """In f64, as `exp` magnifies the error of a logarithm up to a hundred times."""
    f, size = x.function, _magnitude(x)
    exponent = _wide_log(size.convert("fpext", "double")) * y.convert("fpext", "double")
    result = _exp_for_f32(exponent).convert("fptrunc", "float")
    result = f.select(size.equals(1) & _magnitude(y).equals(math.inf), 1, result)
    is_whole, half = f.intrinsic("trunc", y).equals(y), y * 0.5
    is_odd = is_whole & ~f.intrinsic("trunc", half).equals(half)
    result = f.select(is_odd, _with_sign(result, x), result)
    result = f.select((x < 0) & (x > -math.inf) & ~is_whole, math.nan, result)
    return f.select(x.equals(1) | y.equals(0), 1, result)


def _any_sine(x: Value, half_turns: float = 0) -> Value:
    return (sine if x.type.element == "float" else wide_sine)(x, half_turns)


WIDE: dict[str, Callable[[Value], Value]] = {"exp": wide_exp, "tanh": wide_tanh}
PERIODIC: dict[str, Callable[[Value], Value]] = {
    "sin": _any_sine,
    "cos": lambda x: _any_sine(x, 0.5),
    "tan": lambda x: _any_sine(x) / _any_sine(x, 0.5),
}
"""They hold up to `SINE_LIMIT`."""

FUNCTIONS: dict[str, Callable[..., Value]] = {
    "pow": power,
    "atan2": atan2,
    "atan": lambda x: atan2(x, x.function.constant(1, x.type)),
    "asin": lambda x: atan2(x, _other_leg(x)),
    "acos": lambda x: atan2(_other_leg(x), x),
    "sinh": sinh,
    "cosh": cosh,
    "asinh": asinh,
    "acosh": acosh,
    "atanh": atanh,
    "expm1": expm1,
    "exp": exp,
    "log": log,
    "log1p": log1p,
    "erf": lambda x: _saturating(x, 3.92, _ERF_ABOVE, _ERF_BELOW),
    "erfc": erfc,
    "tanh": lambda x: _saturating(x, 9, _TANH_ABOVE, _TANH_BELOW),
}
