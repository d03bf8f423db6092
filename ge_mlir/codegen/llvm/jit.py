"""Getting machine code from the cache or the compiler, and loading it into this process."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import numpy as np
import xxhash

from ge_mlir.codegen.llvm import compiler
from ge_mlir.codegen.llvm.builder import Unit
from ge_mlir.codegen.llvm.cache import ObjectCache
from ge_mlir.codegen.llvm.closures import Closure, Constant, Table
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.types.dtypes import Array

_TRIM_ONE_IN = 64
_MOST_THREADS = 8  # each keeps the memory that it has used


def _key(unit: Unit, processor: Processor) -> str:
    identity = (unit.name, processor.triple, processor.cpu, processor.feature_list)
    return xxhash.xxh3_128_hexdigest(repr((identity, compiler.VERSION)).encode())


def _object_codes(
    units: Iterable[Unit], processor: Processor, objects: ObjectCache, threads: int
) -> Iterator[bytes]:
    def compiled(unit: Unit) -> bytes:
        key, code = _key(unit, processor), compiler.object_code(unit, processor)
        objects.put(key, code)
        # Listing the folder costs more than a small kernel does, so only some keys cause it.
        if int(key, 16) % _TRIM_ONE_IN == 0:
            objects.trim()
        return code

    missing = []
    for unit in units:
        if (code := objects.get(_key(unit, processor))) is None:
            missing.append(unit)
        else:
            yield code
    if min(threads, len(missing)) <= 1:
        yield from map(compiled, missing)
        return
    missing.sort(key=lambda unit: -len(unit.outline))  # so that the threads end together
    with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        yield from pool.map(compiled, missing)


class Library:
    """Machine code, which stays loaded for as long as this object lives."""

    def __init__(
        self,
        units: Iterable[Unit],
        processor: Processor,
        objects: ObjectCache,
        threads: int = 1,
        progress: Callable[[int, int], object] = lambda done, total: None,
    ) -> None:
        distinct = list(dict.fromkeys(units))
        machine = compiler.new_machine(processor)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        for done, code in enumerate(_object_codes(distinct, processor, objects, threads)):
            progress(done, len(distinct))
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._addresses = {u.name: self._engine.get_function_address(u.name) for u in distinct}
        self._records: dict[Closure | Table, Array] = {}

    def address(self, constant: Unit | Closure | Table) -> int:
        """Of a unit's code, of a closure's record, or of a table."""
        if isinstance(constant, Unit):
            return int(self._addresses[constant.name])
        if constant not in self._records:
            words = [self._word(word) for word in constant.words]
            self._records.setdefault(constant, np.array(words, np.int64))
        return self._records[constant].ctypes.data

    def _word(self, constant: Constant | None) -> int:
        if constant is None or isinstance(constant, int):
            return constant or 0
        return self.address(constant)
