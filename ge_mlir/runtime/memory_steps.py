"""The steps of the ops that make allocators and buffers."""

from collections.abc import Callable
from functools import partial

import numpy as np
from xdsl.ir import Operation

from ge_mlir.core.checks import deferred_checks
from ge_mlir.core.dims import Bindings, evaluate, evaluate_shape, format_shape
from ge_mlir.core.errors import GeError, format_bytes
from ge_mlir.dialects.exe import memory
from ge_mlir.dialects.exe.base import BufferType
from ge_mlir.dialects.locations import describe
from ge_mlir.runtime.buffers import Buffer, LoadedWeight
from ge_mlir.runtime.memory import address_of, out_of_memory
from ge_mlir.runtime.pools import L1Pool, L2Pool
from ge_mlir.runtime.resolver import Resolver, Step, resolves
from ge_mlir.runtime.run_state import BySizes, Run


def byte_size(op: Operation, type: BufferType, resolver: Resolver, bindings: Bindings) -> int:
    """The size of a buffer of `op`, which must be one that the chip could hold."""
    shape, chip = evaluate_shape(type.shape, bindings), resolver.device.memory.chip
    size, tensor = evaluate(type.byte_size, bindings), f"{type.dtype}{format_shape(shape)}"
    if min(shape, default=0) < 0:
        error = GeError(f"its result would be {tensor}", "the inputs are too small for this model")
    elif size > chip.memory_size:
        room = f"{chip.name} has {format_bytes(chip.memory_size)}"
        error = out_of_memory(f"{tensor} takes {format_bytes(size)}, but {room}")
    else:
        return size
    raise error.within(describe(op))


def view_check(op: memory.View) -> Callable[[Bindings], None]:
    with deferred_checks() as checks:
        op.check()

    def enforce(bindings: Bindings) -> None:
        try:
            for check in checks:
                check.enforce(bindings)
        except GeError as error:
            raise error.within(describe(op, "Reshape")) from None

    return enforce


@resolves(memory.CreateL1Allocator)
def _create_l1(op: memory.CreateL1Allocator, resolver: Resolver) -> None:
    resolver.know(op.results, [L1Pool(resolver.device.memory)])


@resolves(memory.CreateL2Allocators)
def _create_l2(op: memory.CreateL2Allocators, resolver: Resolver) -> None:
    resolver.know(op.results, [{}])


@resolves(memory.SelectL2Allocator)
def _select_l2(op: memory.SelectL2Allocator, resolver: Resolver) -> None:
    stream, l1, pools = map(resolver.known, op.operands)
    resolver.know(op.results, [pools.setdefault(op.index, L2Pool(l1, stream.synchronize))])


@resolves(memory.LoadWeight)
def _load_weight(op: memory.LoadWeight, resolver: Resolver) -> None:
    byte_size(op, op.result.type, resolver, {})
    resolver.know(
        op.results, [LoadedWeight(op.value, op.result.type, resolver.known(op.allocator))]
    )


@resolves(memory.Alloc)
def _alloc(op: memory.Alloc, resolver: Resolver) -> Step:
    allocator, result = resolver.known(op.allocator), resolver.slot(op.result)
    size = BySizes(partial(byte_size, op, op.result.type, resolver))

    def step(run: Run) -> None:
        address = allocator.allocate(run.plan[size])
        run.slots[result], run.held[address] = Buffer(address, allocator), allocator

    return step


@resolves(memory.Free)
def _free(op: memory.Free, resolver: Resolver) -> Step:
    if isinstance(weight := resolver.known(op.buffer), LoadedWeight):
        return lambda run: weight.free()
    slot = resolver.slot(op.buffer)

    def step(run: Run) -> None:
        address = run.slots[slot].address
        run.held.pop(address).free(address)

    return step


@resolves(memory.AllocOutput)
def _alloc_output(op: memory.AllocOutput, resolver: Resolver) -> Step:
    type, result = op.result.type, resolver.slot(op.result)
    size, dtype = BySizes(partial(byte_size, op, type, resolver)), type.dtype.numpy
    shape = BySizes(partial(evaluate_shape, type.shape))

    def step(run: Run) -> None:
        needed = run.plan[size]
        try:
            array = np.empty(run.plan[shape], dtype)
        except (MemoryError, ValueError):
            error = out_of_memory(f"the host cannot provide {format_bytes(needed)}")
            raise error.within(describe(op)) from None
        run.slots[result] = Buffer(address_of(array), array)

    return step


@resolves(memory.View)
def _view(op: memory.View, resolver: Resolver) -> Step:
    source, result = resolver.slot(op.source), resolver.slot(op.result)
    checked = BySizes(view_check(op))

    def step(run: Run) -> None:
        run.plan[checked]
        run.slots[result] = run.slots[source]

    return step
