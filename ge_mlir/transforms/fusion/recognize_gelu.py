"""Finds GELU that an exporter has spelled out, with its factors in any order."""

import math
from dataclasses import dataclass

from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.transforms.driver import Rewriter, pattern
from ge_mlir.transforms.matching import either_order, is_about, producer, sole_producer
from ge_mlir.transforms.passes import PatternPass


def _scaled(value: Value, factor: float) -> Value | None:
    """`x`, if `value` is `x * factor`."""
    if (division := producer(value, ops.RealDiv)) and is_about(division.x2, 1 / factor):
        return division.x1
    pairs = either_order(producer(value, ops.Mul))
    return next((x for x, other in pairs if is_about(other, factor)), None)


def _is_cube(value: Value | None, x: Value) -> bool:
    pairs = either_order(producer(value, ops.Mul))
    return any(a is x and (square := producer(b, ops.Square)) and square.x is x for a, b in pairs)


def _approximation(gate: Value, x: Value) -> str | None:
    """Which form of 1 + erf(x / sqrt(2)) `gate` is."""
    for curve, one in either_order(producer(gate, ops.Add)):
        if not is_about(one, 1):
            continue
        if (erf := producer(curve, ops.Erf)) and _scaled(erf.x, math.sqrt(0.5)) is x:
            return "none"
        if tanh := producer(curve, ops.Tanh):
            terms = either_order(producer(_scaled(tanh.x, math.sqrt(2 / math.pi)), ops.Add))
            if any(a is x and _is_cube(_scaled(b, 0.044715), x) for a, b in terms):
                return "tanh"
    return None


@pattern(ops.Mul)
def recognize_gelu(op: ops.Mul, b: Rewriter) -> Value | None:
    for outer, rest in either_order(op):
        for first, second in either_order(sole_producer(rest, ops.Mul)):
            for half, x, gate in (
                (outer, first, second),
                (first, outer, second),
                (first, second, outer),
            ):
                if (
                    is_about(half, 0.5)
                    and x.type == op.y.type
                    and (form := _approximation(gate, x))
                ):
                    return b(ops.GeluV2, x, approximate=form)
    return None


@dataclass(frozen=True)
class RecognizeGelu(PatternPass):
    """Turns 0.5 * x * (1 + erf(x / sqrt(2))), and its tanh approximation, into GeluV2."""

    name = "ge-recognize-gelu"
    patterns = (recognize_gelu,)
