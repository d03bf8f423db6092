"""Activations that are a formula over other ops."""

from collections.abc import Callable

from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.frontends.layers.terms import Term

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def prelu(b: Builder, x: Value, slope: Value) -> Value:
    term = Term(b, x)
    return (term * slope).where(term < 0, term).value


def softplus(b: Builder, x: Value, beta: float, threshold: float) -> Value:
    """It is `x` itself where `beta * x` is above `threshold`."""
    scaled = Term(b, x) * beta
    return Term(b, x).where(scaled > threshold, scaled.apply(ops.Softplus) / beta).value


def hard_shrink(b: Builder, x: Value, limit: float) -> Value:
    term = Term(b, x)
    return term.where(abs(term) > limit, 0).value


def soft_shrink(b: Builder, x: Value, limit: float) -> Value:
    term = Term(b, x)
    return (term - term.clip(-limit, limit)).value


def celu(b: Builder, x: Value, alpha: float) -> Value:
    return b(ops.Elu, x, alpha=alpha, input_scale=1 / alpha)


def logit(b: Builder, x: Value, margin: float) -> Value:
    """`x` is first kept `margin` away from 0 and 1, if that is positive."""
    term = Term(b, x).clip(margin, 1 - margin) if margin > 0 else Term(b, x)
    return (term / (1 - term)).apply(ops.Log).value


PLAIN: dict[str, Callable[[Builder, Value], Value]] = {
    "fastgelu": lambda b, x: b(ops.Swish, x, scale=1.702),
    "logsigmoid": lambda b, x: b(ops.Neg, b(ops.Softplus, b(ops.Neg, x))),
    "mish": lambda b, x: b(ops.Mul, x, b(ops.Tanh, b(ops.Softplus, x))),
    "selu": lambda b, x: b(ops.Elu, x, alpha=SELU_ALPHA, scale=SELU_SCALE),
    "softsign": lambda b, x: b(ops.RealDiv, x, b(ops.Add, b(ops.Abs, x), 1)),
    "tanhshrink": lambda b, x: b(ops.Sub, x, b(ops.Tanh, x)),
}
"""Those without parameters, by their names in lower case."""
