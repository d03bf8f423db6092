"""Checks that a lowered module uses memory soundly, independently of the planner's search."""

from xdsl.ir import BlockArgument, Operation, SSAValue

from ge_mlir.analysis.liveness import root_of
from ge_mlir.analysis.planner import concurrent_pairs, requests_in
from ge_mlir.core.errors import GeError
from ge_mlir.dialects.exe.base import BufferType
from ge_mlir.dialects.exe.frames import Program, is_lowered
from ge_mlir.dialects.exe.memory import Alloc, AllocOutput, Free, LoadWeight, Place
from ge_mlir.dialects.exe.work import Copy, Launch, LaunchDynamic, Sink
from ge_mlir.dialects.locations import describe
from ge_mlir.dialects.verify import verify


def verify_module(module: Operation) -> None:
    """Verify each op and, in a lowered module, its use of memory."""
    verify(module)
    if is_lowered(module):
        _verify_memory(Program.of(module))


def _verify_memory(program: Program) -> None:
    freed: set[SSAValue] = set()
    for op in program.main.walk():
        try:
            roots = [root_of(v) for v in op.operands if isinstance(v.type, BufferType)]
            if not freed.isdisjoint(roots):
                raise GeError("it uses a buffer that has been freed")
            _verify_op(op)
            if isinstance(op, Free):
                freed.update(roots)
        except GeError as error:
            raise error.within(describe(op)) from None
    for value in program.main.outputs:
        if not isinstance(root_of(value).owner, AllocOutput):
            raise GeError("exe.main: each output must come from exe.alloc_output")
    for op in (*program.init.body.walk(), *program.deinit.body.walk()):
        if isinstance(op, Place | AllocOutput | Sink | Launch | LaunchDynamic | Copy):
            raise GeError(f"{op.name} belongs in exe.main")


def _verify_op(op: Operation) -> None:
    written = op.outs if isinstance(op, Launch) else (op.target,) if isinstance(op, Copy) else ()
    for value in map(root_of, written):
        if isinstance(value, BlockArgument) or isinstance(value.owner, LoadWeight):
            raise GeError("it writes to an input or a weight")
    if isinstance(op, Free) and not isinstance(op.buffer.owner, Alloc | LaunchDynamic):
        raise GeError("only a buffer that Main allocated can be freed there")
    if isinstance(op, Place) and not isinstance(op.parent_op(), Sink):
        raise GeError("it belongs in an exe.sink")
    if isinstance(op, Sink) and op.size is not None:
        _verify_plan(op, op.size)


def _verify_plan(sink: Sink, size: int) -> None:
    if any(isinstance(op, Place) and op.result.type.symbols for op in sink.body.ops):
        raise GeError("buffers of symbolic size cannot be planned at compile time")
    requests = requests_in(sink.body, {})
    spans = [(p, p.offset or 0, (p.offset or 0) + r.size) for p, r in requests.items()]
    for place, _, end in spans:
        if end > size:
            raise GeError(f"the buffer of {describe(place)} ends at {end}, beyond its {size} bytes")
    for a, b in concurrent_pairs(list(requests.values())):
        (first, start, end), (second, other_start, other_end) = spans[a], spans[b]
        if start < other_end and other_start < end:
            raise GeError(
                f"the buffers of {describe(first)} and {describe(second)} overlap while live"
            )
