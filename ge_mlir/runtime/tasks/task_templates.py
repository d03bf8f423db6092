"""The part of a task list that no size changes, made once at load.

An operand's address is a base, plus a buffer's planned offset, plus a shift for a slice of that
buffer. Bases change from run to run. Offsets, shifts and the tasks' rows change with the sizes, and
a `TaskList` holds them. The tables' layouts are those of `codegen/dispatch.py`.
"""

from __future__ import annotations

from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from operator import itemgetter
from typing import NamedTuple, TypeVar

from xdsl.ir import Operation

from ge_mlir.analysis.accesses import extent_of, stream_of
from ge_mlir.codegen import dispatch
from ge_mlir.codegen.emit.entry import Entry
from ge_mlir.core.types.dims import Bindings, Dim, evaluate
from ge_mlir.dialects.exe import control
from ge_mlir.dialects.exe.base import Buffer, ExeOp
from ge_mlir.dialects.exe.memory import Alias, Place
from ge_mlir.dialects.exe.streams import Signal
from ge_mlir.dialects.exe.work import Copy, KernelUse
from ge_mlir.dialects.kernel.ops import Loops
from ge_mlir.runtime.memory.sizes import alias_check, sizer
from ge_mlir.runtime.steps.resolver import Resolver
from ge_mlir.runtime.tasks.rows import FOR_THE_HOST, NOTHING_TO_DO, Row, RowRule
from ge_mlir.runtime.tasks.waves import WaveKind, waves

Key = TypeVar("Key")

_COPY_GRAIN = 1 << 18
_NO_JUMP = -1
_ALL_BITS = -1


class Home(Enum):
    """The kinds of base, in the order in which the table of bases holds them."""

    FEATURE_MEMORY = auto()
    SUPPLIED = auto()  # by each run
    WEIGHT = auto()


class Operand(NamedTuple):
    home: Home = Home.FEATURE_MEMORY
    number: int = 0
    """Among the bases of its home."""
    place: int = 0
    shift: int = 0
    """The numbers of its offset and of its shift. Number 0 of each is 0."""


@dataclass(eq=False)
class Task:
    op: ExeOp
    row: int
    function: int = 0
    """Its address, or 0 for a task of the host's."""
    operands: Sequence[Operand] = ()
    goes_on: bool = False
    """Whether the task before it on its stream is of the same launch."""
    kind: WaveKind = WaveKind.RUN
    wave_size: int = 1
    """With `kind`, these count only in a wave's first task."""
    jump: int = _NO_JUMP


class Template:
    def __init__(
        self, ops: Iterable[Operation], places: Mapping[Place, int], stream: int, resolver: Resolver
    ) -> None:
        self.resolver, self.stream, self._places = resolver, stream, places
        self.tasks: list[Task] = []
        self.rules: list[RowRule] = []
        self.certain_rows: set[int] = set()
        """Those that every run needs. Wrong sizes in another matter only if a run gets there."""
        self.shifts: dict[Dim, int] = {0: 0}
        self._rows: dict[Hashable, int] = {}
        self._supplied_slots: dict[int, int] = {}
        self._weight_addresses: dict[int, int] = {}
        self._branch_depth = 0
        self._add_block(ops)
        self._encode()

    def base_of(self, operand: Operand) -> int:
        """Its number in `bases`."""
        if operand.home is Home.FEATURE_MEMORY:
            return 0
        return 1 + operand.number + (self.supplied_count if operand.home is Home.WEIGHT else 0)

    def _encode(self) -> None:
        """A list's `values` start with the shifts, and then say where each row is."""
        self.supplied_count = len(self._supplied_slots)
        self.bases = array("q", [0] * (1 + self.supplied_count) + list(self._weight_addresses))
        self.supplied_in = _getter(list(self._supplied_slots))
        """Picks the supplied bases from a run's slots."""
        self.task_words, self.operand_words = array("q"), array("q")
        for task in self.tasks:
            first_operand = len(self.operand_words) // len(dispatch.Operand)
            row = len(self.shifts) + task.row
            self.task_words.extend(
                (task.function, first_operand, len(task.operands), row, task.wave_size, task.jump)
            )
            for operand in task.operands:
                self.operand_words.extend((self.base_of(operand), operand.place, operand.shift))
        self.widest_wave = max((task.wave_size for task in self.tasks), default=0)
        self.most_operands = max((len(task.operands) for task in self.tasks), default=0)

    def _add_block(self, ops: Iterable[Operation]) -> None:
        streams: defaultdict[int, deque[Task | Signal]] = defaultdict(deque)
        for op in ops:
            if isinstance(op, control.Control):
                self._add_waves(streams)
                self._branch_depth += 1
                self._add_control(op)
                self._branch_depth -= 1
            elif isinstance(op, Signal):
                streams[stream_of(op)].append(op)
            elif isinstance(op, Copy):
                streams[stream_of(op)].append(self._copy_task(op))
            elif isinstance(op, KernelUse):
                kernel = self.resolver.kernels.of[op]
                if kernel.checks and not kernel.is_native:  # the first misfit is the cause
                    self._add_check_row(op, kernel, partial(kernel.check_sizes, op))
                streams[stream_of(op)].extend(self._launch_tasks(op))
            elif isinstance(op, Place | Alias):
                self._add_check(op)
        self._add_waves(streams)

    def _add_waves(self, streams: dict[int, deque[Task | Signal]]) -> None:
        """Empty the streams into the list."""
        for kind, tasks in waves(list(streams.values()), lambda task: task.function != 0):
            self.tasks += [replace(tasks[0], kind=kind, wave_size=len(tasks)), *tasks[1:]]

    def _row(self, key: Hashable, rule: RowRule) -> int:
        """Tasks with equal keys share a row."""
        if key not in self._rows:
            self._rows[key] = len(self.rules)
            self.rules.append(rule)
        if not self._branch_depth:
            self.certain_rows.add(self._rows[key])
        return self._rows[key]

    def _add_check(self, op: Place | Alias) -> None:
        """It comes before all the work of its stretch, which is still in the streams."""
        type, chip = op.result.type, self.resolver.device.memory.chip
        surely_fits = isinstance(type.byte_size, int) and type.byte_size <= chip.memory_size
        if isinstance(op, Place) and surely_fits:
            return
        check = sizer(op, type, chip) if isinstance(op, Place) else alias_check(op)
        if check is not None:
            self._add_check_row(op, (type, op.operand_types, op.properties.get("offset")), check)

    def _add_check_row(self, op: ExeOp, key: Hashable, check: Callable[[Bindings], object]) -> None:
        def rule(bindings: Bindings, cores: int) -> Row:
            check(bindings)
            return NOTHING_TO_DO

        row = self._row(key, rule)
        if self._branch_depth:  # a task, so that its error waits until a run gets there
            self.tasks.append(Task(op, row))

    def _operand(self, op: ExeOp, number: int, buffer: Buffer) -> Operand:
        extent, weights = extent_of(buffer), self.resolver.weights
        shift = _numbered(self.shifts, extent.offset)
        if weight := weights.behind(extent.root):
            address = weights.address_for(weight, op, number)
            return Operand(Home.WEIGHT, _numbered(self._weight_addresses, address), shift=shift)
        source = extent.root.owner
        if isinstance(source, Place) and source in self._places:
            return Operand(Home.FEATURE_MEMORY, place=self._places[source], shift=shift)
        slot = self.resolver.slot(extent.root)
        return Operand(Home.SUPPLIED, _numbered(self._supplied_slots, slot), shift=shift)

    def _operands(self, op: ExeOp) -> list[Operand]:
        return [self._operand(op, *each) for each in enumerate((*op.reads, *op.writes))]

    def _copy_task(self, op: Copy) -> Task:
        size = op.source.type.byte_size

        def rule(bindings: Bindings, cores: int) -> Row:
            return Row(max(evaluate(size, bindings), 0), _COPY_GRAIN)

        copier = self.resolver.kernels.cores.copier
        return Task(op, self._row(("copy", size), rule), copier, self._operands(op))

    def _launch_tasks(self, launch: KernelUse) -> list[Task]:
        kernels, operands = self.resolver.kernels, self._operands(launch)
        kernel = kernels.of[launch]
        if not kernel.is_native:
            return [Task(launch, self._row("host", lambda *_: FOR_THE_HOST), operands=operands)]
        tasks: list[Task] = []
        for entry, rule in zip(kernel.entries, kernel.row_rules):
            if not _copies_onto_itself(entry, operands):
                row = self._row(entry, kernel.checked(rule, launch))
                function = kernels.library.address(entry.closure)
                tasks.append(Task(launch, row, function, operands, goes_on=bool(tasks)))
        return tasks

    def _add_control(self, op: control.Control) -> None:
        if isinstance(op, control.While):
            self._add_loop(op)
            return
        assert isinstance(op, control.Branching)
        blocks = [region.block for region in op.regions]
        if isinstance(op, control.If):
            blocks.reverse()
            jumps = [self._jump_if_false(op, op.selector)]
        else:
            width = op.selector.type.dtype.size
            cases = range(len(blocks) - 1)
            jumps = [self._jump(op, op.selector, width, _ALL_BITS, case) for case in cases]
        # The last block is the one that runs if no jump is taken.
        self._add_block(blocks[-1].ops)
        exits = []
        for jump, block in zip(jumps, blocks):
            exits.append(self._jump(op))
            jump.jump = len(self.tasks)
            self._add_block(block.ops)
        for jump in exits:
            jump.jump = len(self.tasks)

    def _add_loop(self, op: control.While) -> None:
        condition, body = (region.block for region in op.regions)
        start = len(self.tasks)
        self._add_block(condition.ops)
        test = condition.last_op
        assert isinstance(test, control.Yield)
        leave = self._jump_if_false(test, test.reads[0])
        self._add_block(body.ops)
        self._jump(op).jump = start
        leave.jump = len(self.tasks)

    def _jump_if_false(self, op: ExeOp, condition: Buffer) -> Task:
        type = condition.type
        if type.rank:  # as in GE, a tensor is true unless it is empty
            return self._jump(op, value=type.size)
        width = type.dtype.size
        without_sign = (1 << (8 * width - 1)) - 1  # so that -0.0 is false
        return self._jump(op, condition, width, without_sign if type.dtype.is_float else _ALL_BITS)

    def _jump(
        self, op: ExeOp, buffer: Buffer | None = None, width: int = 0, mask: int = 0, value: Dim = 0
    ) -> Task:
        """Is taken if the first `width` bytes of `buffer`, under `mask`, are `value`."""

        def rule(bindings: Bindings, cores: int) -> Row:
            return Row(1, arguments=(width, mask, evaluate(value, bindings)))

        row = self._row(("jump", width, mask, value), rule)
        operand = self._operand(op, 0, buffer) if buffer else Operand()
        self.tasks.append(Task(op, row, self.resolver.kernels.cores.comparer, [operand]))
        return self.tasks[-1]


def _numbered(numbers: dict[Key, int], key: Key) -> int:
    return numbers.setdefault(key, len(numbers))


def _copies_onto_itself(entry: Entry, operands: Sequence[Operand]) -> bool:
    """As the first step of a scatter does, if the launch updates its input in place."""
    copied = entry.op.copied_arguments if isinstance(entry.op, Loops) else None
    return copied is not None and operands[copied[0]] == operands[copied[1]]


def _getter(slots: list[int]) -> Callable[[list[int]], Sequence[int]]:
    """`itemgetter` is the fastest way, but gives a sequence only for several items or a slice."""
    if len(slots) > 1:
        return itemgetter(*slots)
    return itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))
