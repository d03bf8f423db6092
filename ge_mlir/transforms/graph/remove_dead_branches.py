"""Replaces control flow whose course is known by the ops that would run."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.analysis.evaluate import is_true
from ge_mlir.core import dims
from ge_mlir.dialects.ascend import AscendOp, Value, ops
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.ops.structure import graph_in
from ge_mlir.transforms.passes import Compilation, Pass
from ge_mlir.transforms.refine import Expansion, Refiner


def truth_of(condition: Value) -> bool | None:
    if condition.type.rank == 0:
        array = constant_array(condition)
        return None if array is None else is_true(array)
    size = condition.type.size
    return False if size == 0 else True if dims.provably_le(1, size) else None


def taken_branch(op: AscendOp) -> Expansion | None:
    if isinstance(op, ops.If) and (truth := truth_of(op.cond)) is not None:
        return Expansion(op.regions[0 if truth else 1].block, op.inputs, {})
    if isinstance(op, ops.Case) and (array := constant_array(op.branch_index)) is not None:
        index = int(array.flat[0])
        region = op.regions[index if 0 <= index < len(op.regions) else -1]
        return Expansion(region.block, op.inputs, {})
    return None


@dataclass(frozen=True)
class RemoveDeadBranches(Pass):
    """Replaces an If or Case whose selector is constant by the branch that it takes."""

    name = "ge-remove-dead-branches"
    level = "O1"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        graph = graph_in(module)
        if any(taken_branch(op) for op in graph.walk() if isinstance(op, ops.Branching)):
            Refiner(graph, {}, taken_branch).run()
            compilation.journal.rewrote("take_branch")
