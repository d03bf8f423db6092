"""`check_passes` for kernels: runs the native and the reference form on the same inputs."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ge_mlir.analysis.comparison import TOLERANCES, difference
from ge_mlir.analysis.evaluate import evaluate
from ge_mlir.codegen.emit.kernel import emit, units_of
from ge_mlir.codegen.llvm.backlog import Backlog
from ge_mlir.codegen.llvm.cache import ObjectCache
from ge_mlir.codegen.llvm.jit import Library
from ge_mlir.core.errors import GeError, Status
from ge_mlir.core.hardware.processor import host_processor
from ge_mlir.core.options.table import Options
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Bindings
from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.exe.frames import Program
from ge_mlir.dialects.exe.work import Kernel
from ge_mlir.dialects.kernel.base import KernelOp
from ge_mlir.dialects.kernel.ops import Func, forms_in
from ge_mlir.dialects.kernel.scratch import SCRATCH_BYTES
from ge_mlir.dialects.support.locations import located
from ge_mlir.dialects.support.shapes import ShapedType
from ge_mlir.dialects.support.text import print_module
from ge_mlir.dialects.support.verify import verify
from ge_mlir.runtime.memory.device_memory import address_of, map_pages
from ge_mlir.runtime.tasks.kernels import LoadedKernel
from ge_mlir.runtime.tasks.searches import NativeSearch, run_entry

_TRIAL_SIZES = (19, 32, 5, 1, 224)


class KernelChecker:
    """A `kernel.func` is tried once nothing in it is undecided, and again whenever it changes."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._agreeing: set[str] = set()

    def check(self, module: ModuleOp, author: str) -> None:
        """`author` is what last changed the module."""
        funcs = [form for form in forms_in(module) if isinstance(form, Func)]
        kernels = Program.of(module).kernels if funcs else {}
        for func in funcs:
            verify(func)
            is_whole = not any(op.undecided for op in func.walk() if isinstance(op, KernelOp))
            if not is_whole or (text := print_module(func)) in self._agreeing:
                continue
            if fault := self._fault(kernels[func.kernel], func):
                message = (
                    f"after {author}, kernel @{func.kernel} differs from its reference: {fault}"
                )
                hint = f"ge-opt --emit llvm --kernel {func.kernel} shows its code"
                raise located(GeError(message, hint, Status.INTERNAL_ERROR), func)
            self._agreeing.add(text)

    def _fault(self, kernel: Kernel, func: Func) -> str | None:
        options, processor = self._options, host_processor(self._options.max_isa)
        loaded = LoadedKernel.of(kernel, func, emit(func, processor))
        bindings, inputs, expected = _trial(kernel, func)
        with Backlog(ObjectCache(options.cache_dir)) as backlog:
            library = Library(units_of(loaded.entries), processor, backlog)
        try:
            actual = _run_native(loaded, library, inputs, bindings, options.threads)
        except GeError as error:
            return f"it fails: {error.message}"
        tolerance = max(TOLERANCES.get(dtype, 0) for dtype in func.dtypes)
        for number, (ours, theirs) in enumerate(zip(actual, expected)):
            if found := difference(ours, theirs, tolerance):
                return f"result {number} {found}"
        return None


def _trial(kernel: Kernel, func: Func) -> tuple[Bindings, list[Array], Sequence[Array]]:
    """Sizes and inputs that the reference takes, and its results for them."""
    sized = kernel.inputs if func.search else (*kernel.inputs, *kernel.outputs)
    symbols = func.symbols.union(*(value.type.symbols for value in sized))
    for size in _TRIAL_SIZES:
        bindings = dict.fromkeys(symbols, size)
        for integer_limit in (2, 1):  # 0 and 1 suit masks, and 0 is the safest index
            try:
                inputs = [_made_up(v.type, bindings, integer_limit) for v in kernel.inputs]
                return bindings, inputs, evaluate(kernel.body, inputs, bindings)
            except GeError as error:
                failure = error.message
    raise located(GeError(f"check_passes cannot run kernel @{kernel.symbol}: {failure}"), func)


def _made_up(type: ShapedType, bindings: Bindings, integer_limit: int) -> Array:
    shape = dims.evaluate_shape(type.shape, bindings)
    if min(shape, default=0) < 0:
        raise GeError(f"{type.describe()} has a negative size")
    rng = np.random.default_rng([0, *shape])
    drawn = (
        rng.standard_normal(shape) if type.dtype.is_float else rng.integers(0, integer_limit, shape)
    )
    return np.asarray(drawn).astype(type.dtype.numpy)


def _run_native(
    kernel: LoadedKernel, library: Library, inputs: list[Array], bindings: Bindings, cores: int
) -> list[Array]:
    """On this thread, with the work divided as for so many cores."""
    outputs = () if kernel.finds_sizes else kernel.op.outputs
    types = [value.type for value in (*kernel.op.inputs, *outputs)]
    sizes = [dims.evaluate(type.byte_size, bindings) for type in types]
    for number, packing in kernel.packings.items():
        sizes[number] = packing.byte_size
    memories = [map_pages(size + 1) for size in sizes]
    buffers = [memory[:size] for memory, size in zip(memories, sizes)]
    for number, (array, buffer) in enumerate(zip(inputs, buffers)):
        if number in kernel.packings:
            kernel.packings[number].pack(array, buffer)
        else:
            types[number].format.pack(array, buffer.view(array.dtype))
    scratch = map_pages(SCRATCH_BYTES)
    if kernel.finds_sizes:
        row, addresses = kernel.row_rules[0](bindings, cores), list(map(address_of, memories))
        search = NativeSearch(kernel.entries[0], library)
        return search.run(row, addresses, bindings, scratch)
    for entry, row_for in zip(kernel.entries, kernel.row_rules):
        row = row_for(bindings, cores)
        arguments = np.array(
            [*[0] * row.room, *map(address_of, memories), *row.arguments], np.int64
        )
        arguments = arguments[row.room :]
        if row.items and not run_entry(entry, library, arguments, row.items, scratch):
            raise GeError("an index is out of range")
    return [
        type.format.unpack(buffer.view(type.dtype.numpy), dims.evaluate_shape(type.shape, bindings))
        for type, buffer in zip(types[len(inputs) :], buffers[len(inputs) :])
    ]
