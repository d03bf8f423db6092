"""Running a native kernel whose results have a size that depends on data."""

import ctypes
import math
from collections.abc import Sequence

import numpy as np

from ge_mlir.codegen.emit.entry import Entry
from ge_mlir.codegen.llvm.jit import Library
from ge_mlir.core.errors import GeError, Status
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Bindings, evaluate_shape
from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.kernel.routine import Search
from ge_mlir.runtime.memory.device_memory import address_of
from ge_mlir.runtime.tasks.rows import Row

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 5)


def run_entry(entry: Entry, library: Library, arguments: Array, items: int, scratch: Array) -> bool:
    """On this thread. Tells whether it succeeded."""
    function, record = _ENTRY(library.address(entry.closure.unit)), library.address(entry.closure)
    return not function(address_of(arguments), 0, items, address_of(scratch), record)


def out_of_working_memory() -> GeError:
    hint = "work on shorter rows, or on fewer threads"
    return GeError("the host has no memory left for this op's work", hint, Status.MEMALLOC_FAILED)


class NativeSearch:
    def __init__(self, entry: Entry, library: Library) -> None:
        assert isinstance(entry.op, Search)
        self._library = library  # which keeps the code loaded
        self._function = _ENTRY(library.address(entry.closure.unit))
        self._record = library.address(entry.closure)
        self._shapes_for = entry.op.result_shapes
        self._largest = [dims.product(shape) for shape in self._shapes_for(entry.op.most_found)]
        self._dtypes = [result.type.dtype.numpy for result in entry.op.written]

    def run(
        self, row: Row, inputs: Sequence[int], bindings: Bindings, scratch: Array
    ) -> list[Array]:
        """On this thread. The results get room for the most that can be found, which costs only
        the pages that are written."""
        try:
            rooms = list(map(np.empty, evaluate_shape(self._largest, bindings), self._dtypes))
        except MemoryError:
            raise out_of_working_memory() from None
        found = ctypes.c_int64()
        words = [*inputs, *map(address_of, rooms), ctypes.addressof(found), *row.arguments]
        arguments = np.array(words, np.int64)
        if self._function(address_of(arguments), 0, 1, address_of(scratch), self._record):
            raise out_of_working_memory()
        shapes = [evaluate_shape(shape, bindings) for shape in self._shapes_for(found.value)]
        return [room[: math.prod(shape)].reshape(shape) for room, shape in zip(rooms, shapes)]
