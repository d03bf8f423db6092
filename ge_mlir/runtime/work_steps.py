"""The steps of the ops that put work on streams."""

import ctypes
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from xdsl.ir import SSAValue

from ge_mlir.analysis.evaluate import bind_shape
from ge_mlir.analysis.liveness import root_of
from ge_mlir.analysis.planner import plan, requests_in
from ge_mlir.codegen.entry import Packing
from ge_mlir.core.dims import Bindings, evaluate
from ge_mlir.dialects.exe import work
from ge_mlir.dialects.exe.memory import Place, View
from ge_mlir.runtime.buffers import Buffer, LoadedWeight
from ge_mlir.runtime.kernels import storage_at
from ge_mlir.runtime.memory_steps import byte_size, view_check
from ge_mlir.runtime.resolver import Resolver, Step, resolves
from ge_mlir.runtime.run_state import BySizes, Run
from ge_mlir.runtime.task_lists import Call, Location, TaskList

_FEATURE_MEMORY = 0


class _Launches:
    """Where the buffers of some launches are. Base 0 is the feature memory; slots give the rest."""

    def __init__(self, launches: Sequence[work.Launch], resolver: Resolver) -> None:
        self._resolver = resolver
        self._bases: dict[int, int] = {}
        self._buffers = {
            launch: [
                self._locate(value, resolver.kernels.of[launch].packings.get(number))
                for number, value in enumerate((*launch.ins, *launch.outs))
            ]
            for launch in launches
        }
        self.slots = list(self._bases)

    def _locate(self, value: SSAValue, packing: Packing | None) -> Location | Place:
        root = root_of(value)
        if isinstance(root.owner, Place):
            return root.owner
        if isinstance(weight := self._resolver.known(root), LoadedWeight):
            return Location(None, weight.address_in(packing))
        return Location(self._bases.setdefault(self._resolver.slot(root), len(self._bases) + 1), 0)

    def task_list(self, bindings: Bindings, offsets: dict[Place, int]) -> TaskList:
        kernels, calls = self._resolver.kernels, []
        for launch, buffers in self._buffers.items():
            located = [
                Location(_FEATURE_MEMORY, offsets[b]) if isinstance(b, Place) else b
                for b in buffers
            ]
            calls.append(Call(launch, kernels.of[launch], located))
        return TaskList(calls, bindings, kernels, self._resolver.device)


class _Sunk(NamedTuple):
    size: int
    tasks: TaskList


@resolves(work.SplitRtStreams)
def _split_streams(op: work.SplitRtStreams, resolver: Resolver) -> None:
    resolver.know(op.results, resolver.known(op.streams))


@resolves(work.Sink)
def _sink(op: work.Sink, resolver: Resolver) -> Step:
    allocator, stream = resolver.known(op.allocator), resolver.known(op.stream)
    launches = _Launches(
        [inner for inner in op.body.ops if isinstance(inner, work.Launch)], resolver
    )
    places = [inner for inner in op.body.ops if isinstance(inner, Place)]
    views = [view_check(inner) for inner in op.body.ops if isinstance(inner, View)]
    one_of_each_type = {place.result.type: place for place in reversed(places)}

    def prepare(bindings: Bindings) -> _Sunk:
        for check in views:
            check(bindings)
        for type, place in one_of_each_type.items():
            byte_size(place, type, resolver, bindings)
        if op.size is not None:
            offsets, size = [place.offset or 0 for place in places], op.size
        else:
            offsets, size = plan(list(requests_in(op.body, bindings).values()))
        return _Sunk(size, launches.task_list(bindings, dict(zip(places, offsets))))

    sunk, slots = BySizes(prepare), launches.slots

    def step(run: Run) -> None:
        size, tasks = run.plan[sunk]
        block = allocator.allocate(size) if size else 0
        stream.put(partial(tasks.run, [block, *[run.slots[slot].address for slot in slots]]))
        if size:
            allocator.free(block)

    return step


@resolves(work.Launch)
def _launch(op: work.Launch, resolver: Resolver) -> Step:
    stream, launches = resolver.known(op.stream), _Launches([op], resolver)
    tasks = BySizes(lambda bindings: launches.task_list(bindings, {}))

    def step(run: Run) -> None:
        bases = [0, *[run.slots[slot].address for slot in launches.slots]]
        stream.put(partial(run.plan[tasks].run, bases))

    return step


@resolves(work.LaunchDynamic)
def _launch_dynamic(op: work.LaunchDynamic, resolver: Resolver) -> Step:
    stream, allocator = resolver.known(op.stream), resolver.known(op.allocator)
    kernel, inputs = resolver.kernels.of[op], [resolver.slot(value) for value in op.ins]
    results = [(resolver.slot(value), value.type) for value in op.outs]

    def step(run: Run) -> None:
        stream.synchronize()
        bindings = dict(run.plan.bindings)
        arrays = kernel.evaluate(op, [run.slots[slot].address for slot in inputs], bindings)
        for (slot, type), array in zip(results, arrays):
            bind_shape(type.shape, array.shape, bindings)
            address = allocator.allocate(byte_size(op, type, resolver, bindings))
            run.slots[slot], run.held[address] = Buffer(address, allocator), allocator
            type.format.pack(array, storage_at(address, type, bindings))
        run.plan = resolver.plans.get(bindings)

    return step


@resolves(work.Copy)
def _copy(op: work.Copy, resolver: Resolver) -> Step:
    stream, size = resolver.known(op.stream), BySizes(partial(evaluate, op.source.type.byte_size))
    source, target = resolver.slot(op.source), resolver.slot(op.target)

    def step(run: Run) -> None:
        addresses = run.slots[target].address, run.slots[source].address
        stream.put(partial(ctypes.memmove, *addresses, run.plan[size]))

    return step
