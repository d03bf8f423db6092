"""A template made ready for given sizes, so that the device runs it in one native call."""

from __future__ import annotations

import struct
import time
from array import array
from collections.abc import Sequence
from functools import partial

from ge_mlir.analysis.accesses import stream_of
from ge_mlir.codegen import dispatch
from ge_mlir.codegen.dispatch import Stop
from ge_mlir.core.errors import GeError
from ge_mlir.core.types.dims import Bindings, evaluate
from ge_mlir.dialects.exe.work import KernelUse
from ge_mlir.dialects.kernel.routine import Routine
from ge_mlir.runtime.memory.device_memory import address_of
from ge_mlir.runtime.tasks.rows import FOR_THE_HOST, Row, RowRule
from ge_mlir.runtime.tasks.searches import out_of_working_memory
from ge_mlir.runtime.tasks.task_templates import Task, Template
from ge_mlir.runtime.tasks.waves import WaveKind

_NO_OFFSETS = array("q", [0])


class TaskList:
    """Making one costs a row for each distinct kernel, however often each is launched."""

    def __init__(
        self, template: Template, bindings: Bindings, offsets: array[int] = _NO_OFFSETS
    ) -> None:
        self._template, self._bindings, self._offsets = template, bindings, offsets
        self._errors: dict[int, GeError] = {}
        self._values, most_words = self._evaluate_rows()
        job_words = len(dispatch.Job) + template.most_operands + most_words
        self._work = array("q", [0]) * (job_words * template.widest_wave)
        resolver = template.resolver
        self._monitor, self._cores = resolver.monitor, resolver.kernels.cores
        self._header = self._make_header()
        self._address = _address(self._header)
        changing_bases = f"{1 + template.supplied_count}q"
        self._set_bases = partial(struct.pack_into, changing_bases, template.bases, 0)

    def _make_header(self) -> array[int]:
        template, field = self._template, dispatch.TaskList
        header = array("q", [0]) * len(field)
        header[field.TASKS] = _address(template.task_words)
        header[field.TASK_COUNT] = len(template.tasks)
        header[field.OPERANDS] = _address(template.operand_words)
        header[field.BASES] = _address(template.bases)
        header[field.OFFSETS] = _address(self._offsets)
        header[field.VALUES] = _address(self._values)
        header[field.WORK] = _address(self._work)
        header[field.POOL] = self._cores.pool_address
        header[field.SCRATCH] = address_of(template.resolver.scratch[template.stream])
        return header

    def _evaluate_rows(self) -> tuple[array[int], int]:
        """The shifts, where each row starts, and the rows; and the most words that one needs."""
        template, bindings = self._template, self._bindings
        rows = [self._row(number, rule) for number, rule in enumerate(template.rules)]
        shifts = [evaluate(shift, bindings) for shift in template.shifts]
        starts, words = [], list[int]()
        for row in rows:
            starts.append(len(shifts) + len(rows) + len(words))
            words += (row.items, row.grain, row.room, len(row.arguments), *row.arguments)
        most_words = max((row.room + len(row.arguments) for row in rows), default=0)
        return array("q", shifts + starts + words), most_words

    def _row(self, number: int, rule: RowRule) -> Row:
        try:
            return rule(self._bindings, self._template.resolver.kernels.cores.count)
        except GeError as error:
            if number in self._template.certain_rows:
                raise
            self._errors[number] = error  # the host raises it, if a run gets to the task
            return FOR_THE_HOST

    def run(self, feature_memory: int, bases: Sequence[int]) -> None:
        self._set_bases(feature_memory, *bases)
        first = 0
        while result := self._cores.run(self._address, first, self._monitor.patience):
            number, stop = divmod(result, len(Stop))
            if stop == Stop.FAILED:
                raise self._failure(self._template.tasks[number])
            if stop == Stop.FOR_HOST:
                self._do_on_host(self._template.tasks[number])
            elif self._monitor.spans is not None:
                self._record(first)
            self._monitor.check()
            first = number + (stop == Stop.FOR_HOST)

    def _record(self, first: int) -> None:
        tasks, header = self._template.tasks, self._header
        start, end = header[dispatch.TaskList.STARTED], header[dispatch.TaskList.PAUSED]
        for task in tasks[first : first + tasks[first].wave_size]:
            if isinstance(task.op, KernelUse):
                self._monitor.ran(task.op, start, end, self._bindings, task.goes_on)

    def _addresses(self, task: Task) -> list[int]:
        template, offsets, shifts = self._template, self._offsets, self._values
        return [
            template.bases[template.base_of(each)] + offsets[each.place] + shifts[each.shift]
            for each in task.operands
        ]

    def _do_on_host(self, task: Task) -> None:
        if error := self._errors.get(task.row):
            raise type(error)(*error.args)
        threads = self._template.resolver.queues.threads
        if task.kind is WaveKind.CALL:
            self._call(task)
        elif task.kind is WaveKind.START:
            threads[stream_of(task.op)].put(partial(self._call, task))
        else:
            threads[stream_of(task.op)].synchronize()

    def _call(self, task: Task) -> None:
        assert isinstance(task.op, KernelUse)
        start, kernel = time.monotonic_ns(), self._template.resolver.kernels.of[task.op]
        kernel.run_reference(task.op, self._addresses(task), self._bindings)
        self._monitor.ran(task.op, start, time.monotonic_ns(), self._bindings)

    def _failure(self, task: Task) -> GeError:
        assert isinstance(task.op, KernelUse)
        kernel = self._template.resolver.kernels.of[task.op]
        if isinstance(kernel.entries[0].op, Routine):
            return out_of_working_memory().within(kernel.describe(task.op))
        if not kernel.packings:  # the reference says which index was wrong
            kernel.evaluate(task.op, self._addresses(task), self._bindings)
        return GeError("an index is out of range").within(kernel.describe(task.op))


def _address(words: array[int]) -> int:
    return words.buffer_info()[0]
