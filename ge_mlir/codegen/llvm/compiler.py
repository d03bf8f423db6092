"""From LLVM's text to object code, in any number of threads at once.

LLVM allows that if the threads share no context and no target machine. llvmlite still puts one lock
around all its calls, so the two that take long are made here without it.
"""

import ctypes
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import llvmlite
import llvmlite.binding as llvm
from llvmlite.binding import ffi

from ge_mlir.codegen.llvm.builder import Unit
from ge_mlir.core.hardware.processor import Processor

# The code is already in vectors and hoisted, so LLVM's own pipelines would only take longer.
_PASSES = (
    "sroa",
    "sccp",
    "simplify_cfg",
    "loop_rotate",
    "loop_unroll",
    "new_gvn",
    "instruction_combine",
    "simplify_cfg",
)
VERSION = (llvmlite.__version__, _PASSES)
"""What the object code depends on, beside its text and the processor."""

_lock = ffi.lib._lock._lock
_run_passes = ffi.lib.LLVMPY_RunNewModulePassManager._cfn
_emit_to_memory = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn


class _Calls:
    """A fork waits for the calls into LLVM that are under way, or the child would find LLVM's own
    locks taken for ever."""

    def __init__(self) -> None:
        self._unlocked: set[threading.Event] = set()
        os.register_at_fork(
            before=self._hold, after_in_parent=_lock.release, after_in_child=_lock.release
        )

    def _hold(self) -> None:
        _lock.acquire()
        for has_ended in list(self._unlocked):
            has_ended.wait()

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        has_ended = threading.Event()
        try:
            with _lock:
                self._unlocked.add(has_ended)
            yield
        finally:
            self._unlocked.discard(has_ended)
            has_ended.set()


_calls = _Calls()
_idle_machines: defaultdict[Processor, list[llvm.TargetMachine]] = defaultdict(list)


def release_lock() -> None:
    """For a thread that is in no call into LLVM. llvmlite takes and releases its lock in Python, so
    Ctrl-C can leave it taken, and every other thread would then wait for ever."""
    with suppress(RuntimeError):  # this thread does not hold it
        while True:
            _lock.release()


def new_machine(processor: Processor) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(processor.triple).create_target_machine(
        processor.cpu, processor.feature_list, opt=2, jit=True
    )


@contextmanager
def _borrowed_machine(processor: Processor) -> Iterator[llvm.TargetMachine]:
    idle = _idle_machines[processor]
    try:
        machine = idle.pop()
    except IndexError:
        machine = new_machine(processor)
    yield machine
    idle.append(machine)


@contextmanager
def _optimized(
    unit: Unit, processor: Processor
) -> Iterator[tuple[llvm.ModuleRef, llvm.TargetMachine]]:
    with (
        _borrowed_machine(processor) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly(unit.text, context) as module,
    ):
        module.triple, module.data_layout = processor.triple, str(machine.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        for name in _PASSES:
            getattr(passes, f"add_{name}_pass")()
        builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1))
        with passes, builder, _calls.unlocked():
            _run_passes(passes, module, builder)
        yield module, machine


def optimized_text(unit: Unit, processor: Processor) -> str:
    with _optimized(unit, processor) as (module, _):
        return str(module)


def assembly(unit: Unit, processor: Processor) -> str:
    """For reading, when tuning a kernel."""
    with _optimized(unit, processor) as (module, machine):
        return str(machine.emit_assembly(module))


def object_code(unit: Unit, processor: Processor) -> bytes:
    """As `TargetMachine.emit_object` gives it."""
    with _optimized(unit, processor) as (module, machine), ffi.OutputString() as error:
        with _calls.unlocked():
            buffer = _emit_to_memory(machine, module, True, error)
        if not buffer:
            raise RuntimeError(str(error))
    try:
        start = ffi.lib.LLVMPY_GetBufferStart(buffer)
        return ctypes.string_at(start, ffi.lib.LLVMPY_GetBufferSize(buffer))
    finally:
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
