"""Lets kernels write a model's outputs where the caller will find them."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.analysis.liveness import root_of
from ge_mlir.dialects.exe.frames import Program
from ge_mlir.dialects.exe.memory import Alloc, AllocOutput, Free
from ge_mlir.dialects.exe.work import Copy
from ge_mlir.transforms.driver import erase
from ge_mlir.transforms.passes import Compilation, Pass


@dataclass(frozen=True)
class ZeroCopy(Pass):
    """Drops the copy into an output, unless its source is an input, a weight or another output."""

    name = "ge-zero-copy"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        main = Program.of(module).main.body
        for copy in [op for op in main.ops if isinstance(op, Copy)]:
            alloc, output = root_of(copy.source).owner, copy.target.owner
            if not (isinstance(alloc, Alloc) and isinstance(output, AllocOutput)):
                continue
            output.result.replace_all_uses_with(copy.source)
            frees = [use.operation for use in alloc.result.uses if isinstance(use.operation, Free)]
            direct = AllocOutput.make(results=alloc.result_types)
            direct.location = alloc.location
            main.insert_op_before(direct, alloc)
            alloc.result.replace_all_uses_with(direct.result)
            for op in (copy, output, alloc, *frees):
                erase(op)
            compilation.journal.rewrote("zero_copy")
