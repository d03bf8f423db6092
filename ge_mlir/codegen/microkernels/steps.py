"""The one instruction that a product's microkernel repeats, for each row of a target's table.

A step takes a word of the left operand in every lane, a word of the right operand for each of 16
columns, and the 16 sums. A processor that lacks the instruction gets the same result from plain
ones, so that any layout can be run and tested anywhere.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from ge_mlir.codegen.llvm.builder import Type, Value
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.hardware.targets import LANES, WORD
from ge_mlir.core.types.dtypes import DType

Step: TypeAlias = Callable[[Value, Value, Value, Processor], Value]

_WORD_BITS = 8 * WORD


def multiply_add(left: Value, right: Value, sums: Value, processor: Processor) -> Value:
    return left.function.intrinsic("fmuladd", left, right, sums)


def dot_bf16(left: Value, right: Value, sums: Value, processor: Processor) -> Value:
    f = left.function
    if "avx512bf16" in processor.features:
        pairs = Type("bfloat", 2 * LANES)
        operands = (f.emit(pairs, f"bitcast {words} to {pairs}") for words in (left, right))
        return f.call("llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, *operands)
    return widened_bf16(left, right, sums, processor)


def widened_bf16(left: Value, right: Value, sums: Value, processor: Processor) -> Value:
    """Unlike the instruction, it keeps subnormal numbers."""
    words = [value.convert("bitcast", "i32") for value in (left, right)]
    upper = [word & 0xFFFF0000 for word in words]
    lower = [word << 16 for word in words]
    for half in (upper, lower):
        a, b = (bits.convert("bitcast", "float") for bits in half)
        sums = multiply_add(a, b, sums, processor)
    return sums


def _as_integers(words: Value, bits: int) -> Value:
    type = Type(f"i{bits}", words.type.lanes * words.type.bits // bits)
    return words.function.emit(type, f"bitcast {words} to {type}")


def _by_registers(lanes: int, instruction: Callable[..., Value], *vectors: Value) -> Value:
    """An intrinsic takes one register of so many lanes, and LLVM does not split it for more."""
    f = vectors[0].function
    parts = [
        instruction(*(f.shuffle(vector, vector, range(first, first + lanes)) for vector in vectors))
        for first in range(0, LANES, lanes)
    ]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2])
        parts = [f.shuffle(low, high, range(2 * low.type.lanes)) for low, high in pairs]
    return parts[0]


def _plain_dot(left: Value, right: Value, sums: Value, left_type: DType) -> Value:
    """The right operand's fields are as wide as the left's, and signed."""
    f, bits = left.function, 8 * left_type.size
    for unused_bits in range(0, _WORD_BITS, bits):
        a = f.binary(
            "ashr" if left_type.is_signed else "lshr", left << unused_bits, _WORD_BITS - bits
        )
        b = f.binary("ashr", right << unused_bits, _WORD_BITS - bits)
        sums += a * b
    return sums


_PAIR_INSTRUCTIONS = (
    ("avx512bw", 16, "llvm.x86.avx512.pmaddw.d.512"),
    ("avx2", 8, "llvm.x86.avx2.pmadd.wd"),
    ("sse2", 4, "llvm.x86.sse2.pmadd.wd"),
)


def dot_i16(left: Value, right: Value, sums: Value, processor: Processor) -> Value:
    for feature, lanes, name in _PAIR_INSTRUCTIONS:
        if feature in processor.features:
            return sums + _by_registers(lanes, partial(_dot_of_pairs, name), left, right)
    if "neon" in processor.features:
        return _widening_dot(left, right, sums)
    return _plain_dot(left, right, sums, DType.I16)


def _widening_dot(left: Value, right: Value, sums: Value) -> Value:
    """NEON multiplies halves of words twice as fast as it does words."""
    f = left.function

    def add_product(a: Value, b: Value, total: Value) -> Value:
        return total + f.call("llvm.aarch64.neon.smull.v4i32", total.type, a, b)

    for shift in (0, 16):
        a, b = ((words >> shift).convert("trunc", "i16") for words in (left, right))
        sums = _by_registers(4, add_product, a, b, sums)
    return sums


def _dot_of_pairs(name: str, left: Value, right: Value) -> Value:
    return left.function.call(name, left.type, _as_integers(left, 16), _as_integers(right, 16))


def _dot_of_bytes(name: str, left: Value, right: Value, sums: Value) -> Value:
    return left.function.call(name, sums.type, sums, _as_integers(left, 8), _as_integers(right, 8))


def dot_u8_i8(left: Value, right: Value, sums: Value, processor: Processor) -> Value:
    for feature, lanes in (("avx512vnni", 16), ("avxvnni", 8)):
        if feature in processor.features:
            name = f"llvm.x86.avx512.vpdpbusd.{lanes * _WORD_BITS}"
            return _by_registers(lanes, partial(_dot_of_bytes, name), left, right, sums)
    return _plain_dot(left, right, sums, DType.U8)


def dot_i8(left: Value, right: Value, sums: Value, processor: Processor) -> Value:
    if "dotprod" in processor.features:
        name = "llvm.aarch64.neon.sdot.v4i32.v16i8"
        return _by_registers(4, partial(_dot_of_bytes, name), left, right, sums)
    return _plain_dot(left, right, sums, DType.I8)


STEPS: dict[str, Step] = {
    step.__name__: step
    for step in (multiply_add, dot_bf16, widened_bf16, dot_i16, dot_u8_i8, dot_i8)
}
"""By `Microkernel.instruction`."""
