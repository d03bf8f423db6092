"""Launches made ready for given sizes, so that the device runs them in one native call."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ge_mlir.codegen import dispatch
from ge_mlir.core.dims import Bindings, evaluate_shape
from ge_mlir.core.errors import GeError
from ge_mlir.dialects.exe.work import Launch
from ge_mlir.runtime.device import Device
from ge_mlir.runtime.kernels import Kernels, LoadedKernel
from ge_mlir.runtime.memory import address_of


class Location(NamedTuple):
    """`offset` bytes into a buffer that a run supplies or, without a `base`, an address."""

    base: int | None
    offset: int


@dataclass(frozen=True)
class Call:
    launch: Launch
    kernel: LoadedKernel
    buffers: Sequence[Location]

    def addresses(self, bases: Sequence[int]) -> list[int]:
        return [offset + (0 if base is None else bases[base]) for base, offset in self.buffers]


def _check_sizes(kernel: LoadedKernel, place: str, bindings: Bindings) -> None:
    try:
        for check in kernel.checks:
            check.enforce(bindings)
    except GeError as error:
        raise error.within(place) from None


class TaskList:
    """Native calls that follow one another are one segment; a reference call is one by itself."""

    def __init__(
        self, calls: Sequence[Call], bindings: Bindings, kernels: Kernels, device: Device
    ) -> None:
        for kernel, call in {call.kernel: call for call in reversed(calls)}.items():
            _check_sizes(kernel, kernel.describe(call.launch), bindings)
        self._segments: list[_Native | _Reference] = []
        for is_native, run in groupby(calls, lambda call: call.kernel.native is not None):
            if is_native:
                self._segments.append(_Native(list(run), bindings, kernels, device))
            else:
                self._segments += [_Reference(call, bindings) for call in run]

    def run(self, bases: Sequence[int]) -> None:
        for segment in self._segments:
            segment.run(bases)


@dataclass(frozen=True)
class _Reference:
    call: Call
    bindings: Bindings

    def run(self, bases: Sequence[int]) -> None:
        call = self.call
        call.kernel.run_reference(call.launch, call.addresses(bases), self.bindings)


class _Native:
    def __init__(
        self, calls: Sequence[Call], bindings: Bindings, kernels: Kernels, device: Device
    ) -> None:
        self._bindings, self._run = bindings, device.cores.run
        self._calls: list[Call] = []  # one for each task
        words: list[int] = []
        tasks, links, prepared = [], [], {}
        for call in calls:
            if call.kernel not in prepared:
                prepared[call.kernel] = _prepare(call.kernel, bindings, kernels, device)
            for function, items, grain, parameters in prepared[call.kernel]:
                tasks.append((function, len(words), items, grain))
                self._calls.append(call)
                for base, offset in call.buffers:
                    if base is not None:
                        links.append((len(words), base, offset))
                    words.append(offset)
                words += parameters
        self._words = np.array(words, np.int64)
        self._tasks = np.array(tasks, np.int64).reshape(-1, len(dispatch.Task))
        self._links = np.array(links, np.int64).reshape(-1, len(dispatch.Link))
        for column in (
            self._tasks[:, dispatch.Task.ARGUMENTS],
            self._links[:, dispatch.Link.ARGUMENT],
        ):
            column[:] = address_of(self._words) + column * self._words.itemsize
        self._base_count = 1 + max((base for _, base, _ in links), default=-1)
        self._bases = (ctypes.c_int64 * self._base_count)()
        fields = {
            dispatch.TaskList.TASKS: address_of(self._tasks),
            dispatch.TaskList.TASK_COUNT: len(tasks),
            dispatch.TaskList.LINKS: address_of(self._links),
            dispatch.TaskList.LINK_COUNT: len(links),
            dispatch.TaskList.BASES: ctypes.addressof(self._bases),
            dispatch.TaskList.POOL: device.cores.pool_address,
            dispatch.TaskList.SCRATCH: address_of(device.scratch),
        }
        self._header = np.array([fields[field] for field in dispatch.TaskList], np.int64)
        self._address = address_of(self._header)

    def run(self, bases: Sequence[int]) -> None:
        self._bases[:] = [*bases[: self._base_count]]
        if (failed := self._run(self._address)) < 0:
            return
        call = self._calls[failed]
        if not call.kernel.packings:  # the reference says which index was wrong
            call.kernel.evaluate(call.launch, call.addresses(bases), self._bindings)
        raise GeError("an index is out of range").within(call.kernel.describe(call.launch))


def _prepare(
    kernel: LoadedKernel, bindings: Bindings, kernels: Kernels, device: Device
) -> list[tuple[int, int, int, tuple[int, ...]]]:
    """For each entry that has work: its address, items, grain, and arguments after the buffers."""
    assert kernel.native is not None
    prepared = []
    for entry in kernel.native.entries:
        items, grain, parameters = entry.schedule(bindings, device.cores.count)
        if items:
            arguments = (*parameters, *evaluate_shape(entry.sizes, bindings))
            prepared.append((kernels.library.address(entry.unit), items, grain, arguments))
    return prepared
