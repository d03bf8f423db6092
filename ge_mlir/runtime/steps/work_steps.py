"""The steps of the ops with which the host issues work, one piece at a time."""

import ctypes
import time
from functools import partial

from ge_mlir.analysis.accesses import HOST, stream_of
from ge_mlir.analysis.evaluate import bind_shape
from ge_mlir.core.errors import GeError
from ge_mlir.core.types.dims import Bindings
from ge_mlir.core.types.dtypes import Array
from ge_mlir.core.types.formats import Format
from ge_mlir.dialects.exe import streams, work
from ge_mlir.dialects.exe.base import BufferType
from ge_mlir.runtime.memory.device_memory import address_of
from ge_mlir.runtime.memory.sizes import sizer
from ge_mlir.runtime.steps.memory_steps import allocate, pool_of
from ge_mlir.runtime.steps.resolver import Resolver, Step, resolves
from ge_mlir.runtime.steps.run_state import BySizes, Run
from ge_mlir.runtime.tasks.kernels import storage_at
from ge_mlir.runtime.tasks.searches import NativeSearch
from ge_mlir.runtime.tasks.task_lists import TaskList
from ge_mlir.runtime.tasks.task_templates import Template


@resolves(streams.Send, streams.Wait)
def _signal(op: streams.Signal, resolver: Resolver) -> Step:
    pools = resolver.pools_of[stream_of(op)]
    return lambda run: resolver.queues.signal(op, pools)


@resolves(work.Launch, work.Call)
def _launch(op: work.KernelUse, resolver: Resolver) -> Step:
    stream = stream_of(op)
    template = Template([op], {}, max(stream, 0), resolver)
    tasks = BySizes(partial(TaskList, template))

    def step(run: Run) -> None:
        launch = partial(run.plan[tasks].run, 0, template.supplied_in(run.slots))
        resolver.queues.put(op, stream, launch, partial(resolver.uses, op, run))

    return step


@resolves(work.Copy, work.CopyToHost, work.CopyToDevice)
def _copy(op: work.AnyCopy, resolver: Resolver) -> Step:
    queues = resolver.queues
    addresses = resolver.addresses(op, (op.source, op.target))
    size = BySizes(sizer(op, op.source.type, resolver.device.memory.chip))
    stream = HOST if op.synchronizes else stream_of(op)

    def step(run: Run) -> None:
        if op.synchronizes:
            queues.synchronize()
        source, target = addresses(run)
        copy = partial(ctypes.memmove, target, source, run.plan[size])
        queues.put(op, stream, copy, partial(resolver.uses, op, run))

    return step


@resolves(work.LaunchDynamic)
def _launch_dynamic(op: work.LaunchDynamic, resolver: Resolver) -> Step:
    queues, kernel = resolver.queues, resolver.kernels.of[op]
    pool = pool_of(op, resolver)
    addresses = resolver.addresses(op, (*op.ins, op.sizes))
    names = list(map(str, op.binds))
    sizes_type = ctypes.c_int64 * len(names)
    chip = resolver.device.memory.chip
    results = [(value, resolver.slot(value), sizer(op, value.type, chip)) for value in op.outs]
    rules = [kernel.checked(rule, op) for rule in kernel.row_rules]
    row = BySizes(lambda bindings: rules[0](bindings, 1))
    search = kernel.finds_sizes and NativeSearch(kernel.entries[0], resolver.kernels.library)

    def results_for(run: Run, inputs: list[int], bindings: Bindings) -> list[Array]:
        if not search:
            return kernel.evaluate(op, inputs, bindings)
        return search.run(run.plan[row], inputs, bindings, resolver.scratch[0])

    def step(run: Run) -> None:
        queues.synchronize()
        *inputs, shape_buffer = addresses(run)
        bindings = {name: size for name, size in run.plan.bindings.items() if name not in names}
        arrays: list[Array] = []
        start = time.monotonic_ns()

        def compute() -> None:
            arrays.extend(results_for(run, inputs, bindings))

        def store() -> None:
            sizes_type.from_address(shape_buffer)[:] = [bindings[name] for name in names]
            for (value, slot, _), array in zip(results, arrays):
                _store(array, run.slots[slot], value.type, bindings)

        queues.put(op, HOST, compute, partial(resolver.uses, op, run, writes=False))
        for (value, slot, size_of), array in zip(results, arrays):
            try:
                bind_shape(value.type.shape, array.shape, bindings)
            except GeError as error:
                raise error.within(kernel.describe(op)) from None
            size = size_of(bindings)
            run.slots[slot] = allocate(op, pool, size, "output", run, resolver)
            queues.allocated(op, value, run.slots[slot], size)
        queues.put(op, HOST, store, partial(resolver.uses, op, run, bindings))
        resolver.monitor.ran(op, start, time.monotonic_ns(), bindings)

    return step


@resolves(work.ReadSizes)
def _read_sizes(op: work.ReadSizes, resolver: Resolver) -> Step:
    addresses = resolver.addresses(op, [op.sizes])
    names = list(map(str, op.launch.binds))
    sizes_type = ctypes.c_int64 * len(names)

    def step(run: Run) -> None:
        sizes = sizes_type.from_address(addresses(run)[0])[:]
        run.plan = resolver.plans.get({**run.plan.bindings, **dict(zip(names, sizes))})

    return step


def _store(array: Array, address: int, type: BufferType, bindings: Bindings) -> None:
    _, dtype, format = type.data
    if format is Format.ND and array.flags.c_contiguous and array.dtype == dtype.numpy:
        ctypes.memmove(address, address_of(array), array.nbytes)
    else:
        format.pack(array, storage_at(address, type, bindings))
