"""`kernel.wide`: a product in f64 by register tiles."""

from ge_mlir.codegen.emit.entry import Entry, EntryBuilder, Interval
from ge_mlir.codegen.emit.scope import Scope
from ge_mlir.codegen.emit.vector_math import fma
from ge_mlir.codegen.llvm.builder import Operand, Type, Value
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.ops import Wide

_VECTOR = Type("double", LANES)
_PANEL_DEPTH = 128  # a panel then takes half of the first cache


class _Block:
    """One work item: some rows by 16 columns. Its panel and its sums are in scratch memory."""

    def __init__(self, op: Wide, strip: Scope, first_row: Value) -> None:
        self.op, self.strip, self.first_row = op, strip, first_row
        self.f = strip.f
        self.row = op.axis(op.row)
        self.row_count = self.f.minimum(self.f.size(self.row.extent) - first_row, op.block_rows)

    def _panel_line(self, step: Operand) -> Value:
        return self.f.scratch.at(_VECTOR.element, step * LANES)

    def _sums(self, row: Value) -> Value:
        return self._panel_line(row + _PANEL_DEPTH)

    def _pack(self, steps: Interval) -> None:
        _, right = self.op.fold.factors

        def copy(point: Scope, step: Value) -> None:
            self._panel_line(step - steps.begin).store(self.f.splat(point.value(right), LANES))

        self.strip.walk(self.op.fold.axes, steps, (), copy)

    def _multiply(self, first: Value, steps: Interval) -> None:
        f, (left, _) = self.f, self.op.fold.factors
        rows = [first + number for number in range(self.op.rows)]
        totals = [f.variable(self._sums(row).load(_VECTOR)) for row in rows]
        # Beyond the last row that one is summed again, and not stored.
        coordinates = [self.first_row + f.minimum(row, self.row_count - 1) for row in rows]

        def accumulate(point: Scope, step: Value) -> None:
            line = self._panel_line(step - steps.begin).load(_VECTOR)
            for coordinate, total in zip(coordinates, totals):
                total.set(fma(point.at(self.row, coordinate).value(left), line, total.get()))

        self.strip.walk(self.op.fold.axes, steps, (), accumulate)
        for row, total in zip(rows, totals):
            self._sums(row).store(total.get())

    def run(self) -> None:
        f, op = self.f, self.op
        depth = f.size(dims.product(axis.extent for axis in op.fold.axes))
        with f.loop(0, self.row_count + op.rows) as row:
            self._sums(row).store(f.constant(0, _VECTOR))
        with f.loop(0, depth, _PANEL_DEPTH) as first_step:
            steps = Interval(first_step, f.minimum(first_step + _PANEL_DEPTH, depth))
            self._pack(steps)
            with f.loop(0, self.row_count, op.rows) as first:
                self._multiply(first, steps)
        with f.loop(0, self.row_count) as row:
            point = self.strip.at(self.row, self.first_row + row)
            point.values[op.fold] = self._sums(row).load(_VECTOR)
            point.finish(op.stage)


def emit_wide(op: Wide) -> Entry:
    f, column = EntryBuilder.of(op), op.fold.column
    blocks = f.size(op.row_blocks)
    top = Scope.outermost(f, Nest.of(op.stage), column)
    with f.loop(*f.items) as item:
        first_row = item % blocks * op.block_rows
        top.locate(
            [*op.batch, column], item // blocks, lambda strip: _Block(op, strip, first_row).run()
        )
    return f.entry(op)
