"""Loading machine code into this process."""

from collections.abc import Callable, Iterable

import llvmlite.binding as llvm
import numpy as np

from ge_mlir.codegen.llvm import compiler
from ge_mlir.codegen.llvm.backlog import Backlog
from ge_mlir.codegen.llvm.builder import Unit
from ge_mlir.codegen.llvm.closures import Closure, Constant, Table
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.types.dtypes import Array


class Library:
    """Machine code, which stays loaded for as long as this object lives."""

    def __init__(
        self,
        units: Iterable[Unit],
        processor: Processor,
        backlog: Backlog,
        progress: Callable[[int, int], object] = lambda done, total: None,
    ) -> None:
        distinct = list(dict.fromkeys(units))
        machine = compiler.new_machine(processor)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        for done, code in enumerate(backlog.codes(distinct, processor)):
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
