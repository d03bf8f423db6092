"""Finding the blocks of bf16 that a dot-product instruction would get wrong.

The instruction takes subnormal factors and sums as zero. Neither can occur if the least exponents
of the two operands, zeros aside, are normal and add up to enough.
"""

from functools import cache

from ge_mlir.codegen.emit.access import lanes_below, load
from ge_mlir.codegen.emit.entry import EntryBuilder
from ge_mlir.codegen.llvm.builder import I32, I64, PTR, VOID, Function, Operand, Type, Unit, Value
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.dialects.kernel.packings import BF16_FRACTION_BITS, BF16_MAGNITUDE

_BIAS, _LEAST_NORMAL = 127, -126
_ENOUGH = _LEAST_NORMAL + 2 * (_BIAS + BF16_FRACTION_BITS)
"""All products, and so all their sums, are then multiples of the least normal number."""


@cache
def _scanner() -> Unit:
    """A zero less one wraps round to the largest number, and so is never the least."""
    f = Function(VOID, [PTR, I64, I64, I64, PTR])
    lines, count, stride, words, result = f.parameters
    halves, whole = Type("i16", 2 * LANES), words & -LANES
    least, in_tail = f.variable(f.constant(-1, halves)), lanes_below(words - whole)

    def see(place: Value, mask: Value | None) -> None:
        pairs = f.emit(halves, f"bitcast {load(place, Type('i32', LANES), mask)} to {halves}")
        least.set(f.intrinsic("umin", least.get(), (pairs & BF16_MAGNITUDE) - 1))

    with f.loop(0, count) as number:
        line = lines.at("i32", number * stride)
        with f.loop(0, whole, LANES) as word:
            see(line.at("i32", word), None)
        see(line.at("i32", whole), in_tail)
    below = f.call(f"llvm.vector.reduce.umin.{halves.suffix}", Type("i16"), least.get())
    result.store((below.convert("zext", "i32") + 1) >> BF16_FRACTION_BITS)
    f.finish()
    return Unit.of(f, "least_exponent")


def least_exponent(
    f: EntryBuilder, lines: Value, count: Operand, stride: int, words: Operand
) -> Value:
    """Of the numbers in so many `lines` that are not zero, with its bias, as `Pairs` stores it."""
    result = f.local_array(I32)
    f.call_helper(_scanner(), lines, count, stride, words, result)
    return result.load(I32)


def may_underflow(left: Value, right: Value) -> Value:
    """Given each operand's least exponent."""
    return left.equals(0) | right.equals(0) | (left + right < _ENOUGH)
