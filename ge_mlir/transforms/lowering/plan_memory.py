"""Fixes the offsets in feature memory at compile time."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.analysis.planner import plan, requests_in
from ge_mlir.dialects.exe.frames import Program
from ge_mlir.dialects.exe.memory import Place
from ge_mlir.dialects.exe.work import Sink
from ge_mlir.transforms.passes import Compilation, Pass


@dataclass(frozen=True)
class PlanMemory(Pass):
    """Gives each buffer of a static `exe.sink` an offset, reusing memory that is no longer live."""

    name = "ge-plan-memory"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        for sink in Program.of(module).main.walk():
            if isinstance(sink, Sink) and _is_static(sink):
                requests = requests_in(sink.body, {})
                offsets, sink.size = plan(list(requests.values()))
                for place, offset in zip(requests, offsets):
                    place.offset = offset


def _is_static(sink: Sink) -> bool:
    return not any(isinstance(op, Place) and op.result.type.symbols for op in sink.body.ops)
