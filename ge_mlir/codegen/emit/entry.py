"""The calling convention of generated code, and what the runtime needs to know to call it.

An entry is a closure, `i32 f(i64* arguments, i64 begin, i64 end, ptr scratch, i64* record)`. It
does the work items from `begin` to `end`, and returns 1 if an index from data was out of range. Its
arguments are the addresses of the kernel's buffers, then the `parameters` of its split, then its
symbolic `sizes`.
Just before the arguments lies the `room` of its split, which all its items share.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import BlockArgument, SSAValue

from ge_mlir.codegen.llvm.builder import I32, I64, PTR, VOID, Function, Operand, Type, Unit, Value
from ge_mlir.codegen.llvm.closures import Closure, Constant, Table
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.types.dims import Dim
from ge_mlir.dialects.kernel.base import KernelOp, StageOp
from ge_mlir.dialects.kernel.ops import Pack

RECORD = "%p4"
"""The name of the record, in an entry and in its parts."""


class Interval(NamedTuple):
    begin: Value
    end: Value

    @staticmethod
    def share(total: Value, number: Value, count: Value) -> Interval:
        """Part `number` of `count` nearly equal parts."""
        return Interval(total * number // count, total * (number + 1) // count)

    @property
    def length(self) -> Value:
        return self.end - self.begin


@dataclass(frozen=True, eq=False)
class Entry:
    """The code of one op of a `kernel.func`."""

    op: KernelOp
    closure: Closure
    sizes: tuple[Dim, ...]


class EntryBuilder(Function):
    def __init__(self, buffer_count: int, parameter_count: int = 0) -> None:
        super().__init__(I32, [PTR, I64, I64, PTR, PTR])
        self._arguments, begin, end, self.scratch, self._record = self.parameters
        self.items = Interval(begin, end)
        self.split = [self._argument(buffer_count + n, I64) for n in range(parameter_count)]
        """The `parameters` of the op's split over cores."""
        self.failed = self.variable(self.constant(0, I32))
        self.local_buffers: dict[SSAValue, Value] = {}
        """The addresses of the buffers that are in scratch memory."""
        self.has_lane_masks = False
        self.features: frozenset[str] = frozenset()
        """Those of the processor that formulas may use instructions of."""
        self._first_size = buffer_count + parameter_count
        self._operands: Sequence[SSAValue] = ()
        self._addresses: dict[int, Value] = {}
        self._sizes: dict[Dim, Value] = {}
        self._size_numbers: dict[Dim, int] = {}
        self._constants: list[Constant] = []

    @staticmethod
    def of(
        op: KernelOp, parameter_count: int = 0, processor: Processor | None = None
    ) -> EntryBuilder:
        builder = EntryBuilder(len(op.function.body.args), parameter_count)
        builder._operands = op.operands
        builder.has_lane_masks = op.function.target.has_lane_masks
        builder.features = processor.features if processor else frozenset()
        return builder

    @contextmanager
    def inside(self, op: StageOp) -> Iterator[None]:
        """Let buffers' numbers be those of `op`, which is nested in the entry's own op."""
        outer, self._operands = self._operands, op.operands
        yield
        self._operands = outer

    @property
    def room_end(self) -> Value:
        return self._arguments

    def _argument(self, number: int, type: Type) -> Value:
        with self.at_start():
            return self._arguments.at("i64", number).load(type)

    def address(self, number: int) -> Value:
        """Of the kernel's buffer. Fetched on demand, as each part of a long join needs few."""
        if number not in self._addresses:
            self._addresses[number] = self._argument(number, PTR)
        return self._addresses[number]

    def buffer(self, number: int) -> Value:
        """The address of the buffer that the formula calls by `number`."""
        operand = self._operands[number]
        if isinstance(operand.owner, Pack):  # the launch passes the packed copy in its place
            return self.address(operand.owner.input_number)
        if isinstance(operand, BlockArgument):
            return self.address(operand.index)
        return self.local_buffers[operand]

    def size(self, size: Dim) -> Value:
        if isinstance(size, int):
            return self.constant(size)
        if size not in self._sizes:
            number = self._size_numbers.setdefault(size, len(self._size_numbers))
            self._sizes[size] = self._argument(self._first_size + number, I64)
        return self._sizes[size]

    def _address_of(self, constant: Unit | Closure | Table) -> Value:
        self._constants.append(constant)
        return self._record.at("i64", self.constant(len(self._constants)).pinned()).load(PTR)

    def call_helper(self, helper: Unit, *args: Operand) -> None:
        self.call(self._address_of(helper), VOID, *(self.like(arg, I64) for arg in args))

    def call_one_of(self, helpers: Table, number: Value, *args: Operand) -> None:
        helper = self._address_of(helpers).at("ptr", number).load(PTR)
        self.call(helper, VOID, *(self.like(arg, I64) for arg in args))

    def part(self, stem: str, body: Callable[[], object]) -> None:
        """Emit `body` as a function of its own, and call that.

        Kernels that differ elsewhere can then share it, and those that differ in it the rest.
        """
        outer = self._addresses, self._sizes, self._constants
        self._addresses, self._sizes, self._constants = {}, {}, []
        outline, (_, *arguments) = self.outlined(body, self._record)
        closure = Closure(Unit.named(stem, outline), tuple(self._constants))
        self._addresses, self._sizes, self._constants = outer
        record = self._address_of(closure)
        self.call(record.load(PTR), VOID, record, *arguments)

    def entry(self, op: KernelOp) -> Entry:
        self.finish(self.failed.get())
        unit = Unit.of(self, op.name.removeprefix("kernel."))
        return Entry(op, Closure(unit, tuple(self._constants)), tuple(self._size_numbers))
