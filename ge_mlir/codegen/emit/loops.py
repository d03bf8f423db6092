"""`kernel.loops`: elementwise work, reductions, pools, gathers and copies."""

from dataclasses import replace

from ge_mlir.codegen.emit.entry import Entry, EntryBuilder
from ge_mlir.codegen.emit.scope import Scope
from ge_mlir.codegen.llvm.builder import Value
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.dialects.kernel.ops import Loops


def emit_loops(op: Loops, processor: Processor) -> Entry:
    f, stage, nest = EntryBuilder.of(op, processor=processor), op.stage, op.nest()
    roots, serial = stage.roots, op.serial_axes

    def store(point: Scope) -> None:
        point.by_interior([], roots, lambda inside: inside.finish(stage))

    def work_item(scope: Scope, number: Value) -> None:
        scope.each(serial, roots, store)

    top = replace(Scope.outermost(f, nest, op.lane), stash=op.stash(nest) if op.keeps else None)
    top.walk(op.parallel_axes, f.items, roots, work_item, inside=serial)
    return f.entry(op)
