"""`kernel.chain`: a block of rows goes through a product, work on whole rows, and a product."""

from collections.abc import Sequence
from dataclasses import replace

from ge_mlir.codegen.emit.contraction import ProductEmitter
from ge_mlir.codegen.emit.entry import Entry, EntryBuilder, Interval
from ge_mlir.codegen.emit.scope import Scope
from ge_mlir.codegen.llvm.builder import Value
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.dialects.ascend.formula import Axis, Index
from ge_mlir.dialects.kernel import scratch
from ge_mlir.dialects.kernel.addressing import Address
from ge_mlir.dialects.kernel.nest import Nest, Stash
from ge_mlir.dialects.kernel.ops import Chain, Contract, Loops
from ge_mlir.dialects.kernel.stage import Element


def emit_chain(op: Chain, processor: Processor) -> Entry:
    matrix, first, on_rows, second = op.links
    f = EntryBuilder.of(op, parameter_count=5)
    row_blocks, first_pass, second_pass = f.split[0], f.split[1:3], f.split[3:]

    def emitter_for(link: Contract) -> ProductEmitter:
        emitter = ProductEmitter(f, link, processor)
        emitter.row_blocks = op.blocks or None
        return emitter

    with f.loop(*f.items) as item:
        batch = item // row_blocks
        rows = Interval.share(f.size(first.product.row_count), item % row_blocks, row_blocks)
        # The matrix is placed so that the block's first row comes after one spare row.
        spare_row = rows.begin - 1
        home = f.scratch.at("float", scratch.CHAIN_OFFSET)
        origin = home.at("float", (0 - spare_row) * f.size(op.row_length))
        f.local_buffers[matrix.results[0]] = origin
        with f.inside(first):
            _multiply(emitter_for(first), batch, rows, first_pass)
        with f.inside(on_rows):
            _rewrite_rows(f, on_rows, first, batch, rows, spare_row)
        with f.inside(second):
            _multiply(emitter_for(second), batch, rows, second_pass)
    return f.entry(op)


def _multiply(
    emitter: ProductEmitter, batch: Value, rows: Interval, pass_size: Sequence[Value]
) -> None:
    f = emitter.f
    count = step = emitter.strip_count
    if not emitter.is_one_pass:  # the sums must last from one pass to the next
        step = f.constant(scratch.SUMS_ROOM // emitter.tile.columns) // rows.length
    with f.loop(0, count, step) as strip:
        emitter.emit_block(batch, rows, Interval(strip, f.minimum(strip + step, count)), pass_size)


def _rewrite_rows(
    f: EntryBuilder, op: Loops, first: Contract, batch: Value, rows: Interval, spare_row: Value
) -> None:
    stage, nest = op.stage, op.nest()
    batch_rank = len(first.product.batch)
    batch_axes, row_axes, along = stage.axes[:batch_rank], stage.axes[batch_rank:-1], stage.axes[-1]
    top = Scope.outermost(f, nest, op.lane)
    if op.keeps and (stash := op.stash(nest)):
        top = _stashing_in_row(top, nest, stash, spare_row)

    def rewrite_row(scope: Scope, row: Value) -> None:
        scope.each([along], stage.roots, lambda point: point.finish(stage))

    def rewrite_block(scope: Scope) -> None:
        scope.walk(row_axes, rows, stage.roots, rewrite_row, [along])

    top.locate(batch_axes, batch, rewrite_block)


def _stashing_in_row(top: Scope, nest: Nest, stash: Stash, row: Value) -> Scope:
    """The kept value cannot wait in the row itself, which the last pass may still read."""
    matrix, spare = stash.home, Axis(1)
    rows_in_line = matrix.type.having((1, matrix.type.shape[-1]))
    home = Element(matrix.buffer, rows_in_line, (Index.of(spare), matrix.position[-1]))
    nest.addresses[home] = Address.of(home)
    return replace(top.at(spare, row), stash=Stash(stash.node, home))
