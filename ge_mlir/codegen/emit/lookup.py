"""Looking bytes up in a table of 256."""

from collections.abc import Sequence

from ge_mlir.codegen.emit.access import load
from ge_mlir.codegen.emit.entry import EntryBuilder
from ge_mlir.codegen.llvm.builder import Value
from ge_mlir.core.hardware.targets import LANES, WORD
from ge_mlir.dialects.kernel.tables import TABLE_SIZE

_WORDS = TABLE_SIZE // WORD


def look_up(f: EntryBuilder, entries: Sequence[int], keys: Value) -> Value:
    """By the lowest byte of each i32 of `keys`."""
    if keys.type.lanes == LANES and "avx512f" in f.features:
        words = _from_registers(f, entries, keys)
    else:
        table = f.global_integers(entries, "i32")
        words = load(table.at("i32", keys & (TABLE_SIZE - 1)), keys.type, None)
    return words.convert("trunc", "i8")


def _from_registers(f: EntryBuilder, entries: Sequence[int], keys: Value) -> Value:
    """Four registers hold the table. A key's low six bits pick a word, and the other two a byte."""
    words = [
        int.from_bytes(bytes(entries[n::_WORDS]), "little", signed=True) for n in range(_WORDS)
    ]
    a, b, c, d = (f.integers(words[n : n + LANES], "i32") for n in range(0, _WORDS, LANES))
    low, high = (
        f.call("llvm.x86.avx512.vpermi2var.d.512", keys.type, first, keys, second)
        for first, second in ((a, b), (c, d))
    )
    return f.select((keys & 2 * LANES).equals(0), low, high) >> ((keys >> 3) & 24)
