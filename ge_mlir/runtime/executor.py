"""Loads a lowered module onto the device, and runs it."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial

from xdsl.ir import Operation

from ge_mlir.core.dims import evaluate_shape
from ge_mlir.core.dtypes import Array
from ge_mlir.core.options import Options
from ge_mlir.dialects.exe.frames import Program
from ge_mlir.runtime import memory_steps, work_steps  # noqa: F401  (they register their rules)
from ge_mlir.runtime.buffers import Buffer
from ge_mlir.runtime.device import Device
from ge_mlir.runtime.inputs import Inputs, Signature
from ge_mlir.runtime.kernels import Kernels
from ge_mlir.runtime.memory import address_of
from ge_mlir.runtime.resolver import Resolver, Step
from ge_mlir.runtime.run_state import MAX_PLANS, BySizes, Plans, Run


class Executor:
    """Making one runs Init. Runs of one model take turns, as they share its feature memory."""

    def __init__(
        self, module: Operation, options: Options, progress: Callable[[int, int], object]
    ) -> None:
        self.program = program = Program.of(module)
        self.device = Device(options)
        self.kernels = Kernels(program, self.device, options.kernels == "native", progress)
        self.plans = Plans()
        self.signature = Signature(program.main)
        self._bind = lru_cache(MAX_PLANS)(self.signature.bind)
        self._lock = threading.Lock()

        resolver = Resolver(self.device, self.kernels, self.plans)
        init = resolver.steps(program.init.body)
        self._execute(init, Run(resolver.slots, self.plans.get({})))
        shared = [resolver.known(value) for value in program.init.yielded]
        resolver.know(program.main.body.args, [self.device.streams, *shared])
        resolver.know(program.deinit.body.args, shared)
        self._main = resolver.steps(program.main.body)
        self._deinit = resolver.steps(program.deinit.body)
        self._inputs = [resolver.slot(value) for value in program.main.inputs]
        self._outputs = [
            (name, resolver.slot(value), BySizes(partial(evaluate_shape, value.type.shape)))
            for name, value in zip(program.main.output_names, program.main.outputs)
        ]
        self._slots = resolver.slots

    def run(self, inputs: Inputs) -> dict[str, Array]:
        arrays = self.signature.arrays(inputs)
        bindings = self._bind(tuple([array.shape for array in arrays]))
        slots = self._slots.copy()
        for slot, array in zip(self._inputs, arrays):
            slots[slot] = Buffer(address_of(array), array)
        with self._lock:
            run = Run(slots, self.plans.get(bindings))
            self._execute(self._main, run)
        return {
            name: slots[slot].owner.reshape(run.plan[shape]) for name, slot, shape in self._outputs
        }

    def _execute(self, steps: list[Step], run: Run) -> None:
        try:
            for step in steps:
                step(run)
            for stream in self.device.streams:
                stream.synchronize()
        except BaseException:
            for stream in self.device.streams:
                stream.discard()
            raise
        finally:
            for address, allocator in run.held.items():
                allocator.free(address)
