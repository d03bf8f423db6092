"""Hands runs of launches to the device whole, so that the host does nothing between them."""

from dataclasses import dataclass
from itertools import groupby

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region

from ge_mlir.dialects.exe.frames import Program
from ge_mlir.dialects.exe.memory import Alloc, AllocOutput, Free, Place, SelectL2Allocator, View
from ge_mlir.dialects.exe.work import Launch, Sink
from ge_mlir.transforms.driver import erase
from ge_mlir.transforms.passes import Compilation, Pass


@dataclass(frozen=True)
class SinkLaunches(Pass):
    """Wraps launches in `exe.sink`, and places the buffers that never leave it in one block."""

    name = "ge-sink"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        main = Program.of(module).main.body
        selected = next((op for op in main.ops if isinstance(op, SelectL2Allocator)), None)
        sinkable = Alloc | AllocOutput | View | Launch | Free
        for is_run, group in groupby(list(main.ops), lambda op: isinstance(op, sinkable)):
            run = list(group)
            if selected and is_run and any(isinstance(op, Launch) for op in run):
                _sink(run, main, selected)


def _sink(run: list[Operation], main: Block, selected: SelectL2Allocator) -> None:
    inside: set[Operation] = {op for op in run if isinstance(op, Launch)}
    frees = {op.buffer: op for op in run if isinstance(op, Free)}
    for op in reversed(run):
        if isinstance(op, View) or (isinstance(op, Alloc) and op.result in frees):
            users = {use.operation for use in op.result.uses} - {frees.get(op.result)}
            if users <= inside:
                inside.add(op)

    body = Block()
    sink = Sink.make(selected.result, selected.stream, regions=[Region(body)])
    main.insert_op_after(sink, run[-1])
    for op in run:
        if isinstance(op, Alloc) and op in inside:
            body.add_op(place := Place.make(results=op.result_types))
            place.location = op.location
            erase(frees.pop(op.result))
            op.result.replace_all_uses_with(place.result)
            erase(op)
        elif op in inside:
            body.add_op(main.detach_op(op))
    for free in frees.values():
        main.insert_op_after(main.detach_op(free), sink)
