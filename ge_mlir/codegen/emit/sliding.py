"""`kernel.contract` by the algorithm `sliding`, which takes a block's rows a line at a time.

The line's pixels are copied for the first tap across alone. For each further tap, the microkernel
reads the same copy a few rows further on.
"""

from collections.abc import Sequence
from dataclasses import replace

from ge_mlir.codegen.emit.contraction import ProductBlock, ProductEmitter, emit_blocks
from ge_mlir.codegen.emit.entry import Entry, Interval
from ge_mlir.codegen.emit.im2col import DepthPass, LineCopier
from ge_mlir.codegen.emit.register_tiles import Strip
from ge_mlir.codegen.emit.scope import Run, Scope
from ge_mlir.codegen.llvm.builder import Value
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.ops import Contract
from ge_mlir.dialects.kernel.scratch import ROW_STRIDE


def emit_sliding(op: Contract, processor: Processor) -> Entry:
    return emit_blocks(op, lambda f: _SlidingEmitter(f, op, processor))


class _SlidingEmitter(ProductEmitter):
    def emit_block(
        self, batch: Value, rows: Interval, strips: Interval, pass_size: Sequence[Value]
    ) -> None:
        f, length = self.f, self.f.size(self.op.overlap.place.extent)
        with f.loop(rows.begin // length, rows.end.ceildiv(length)) as line:
            base = line * length
            part = Interval(f.maximum(rows.begin, base), f.minimum(rows.end, base + length))
            _Line(self, batch, part, strips, line).emit(pass_size)


class _Line(ProductBlock):
    def __init__(
        self, whole: ProductEmitter, batch: Value, rows: Interval, strips: Interval, number: Value
    ) -> None:
        super().__init__(whole, batch, rows, strips)
        self.overlap, self.number = whole.op.overlap, number

    def _copy_rows(self, current: DepthPass) -> None:
        f, op, overlap = self.f, self.whole.op, self.overlap
        one_tap = replace(self.product, taps=self.product.taps[1:])
        current = current._replace(taps=Interval(f.constant(0), f.size(one_tap.tap_count)))
        copier = LineCopier(
            one_tap, one_tap.left, current, True, op.microkernel.operand, op.left_shift
        )
        base = self.number * f.size(overlap.place.extent)
        places = Interval(self.rows.begin - base, self.rows.end - base + overlap.halo)

        def copy_line(scope: Scope) -> None:
            copier.copy_run(scope, Run(overlap.place, places, 0 - places.begin), f.scratch)

        def in_batch(scope: Scope) -> None:
            scope.locate(one_tap.rows[:-1], self.number, copy_line)

        top = Scope.outermost(f, Nest([one_tap.left]), one_tap.channel)
        top.at(overlap.tap, f.constant(0)).locate(
            (*one_tap.batch, one_tap.group), self.batch, in_batch
        )

    def _copied_lines(self, current: DepthPass) -> tuple[Value, Value]:
        words = self.overlap.depth // self.whole.microkernel.depth_step
        return self.rows.length + self.overlap.halo, self.f.constant(words)

    def _strip(self, current: DepthPass, number: Value) -> Strip:
        overlap, (_, words) = self.overlap, self._copied_lines(current)
        strip = super()._strip(current, number)
        return strip._replace(
            depth=words, taps=overlap.taps, tap_stride=overlap.dilation * ROW_STRIDE
        )
