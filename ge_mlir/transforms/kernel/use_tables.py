"""Looks up what a quantised layer would compute from one byte, such as its activation."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.dialects.ascend.formula import Cast, Constant, Primitive, Scalar, nodes
from ge_mlir.dialects.kernel.base import StageOp
from ge_mlir.dialects.kernel.ops import Contract, Loops, Window
from ge_mlir.dialects.kernel.stage import Stage, Substitution
from ge_mlir.dialects.kernel.tables import Tabled, is_byte
from ge_mlir.transforms.infra.passes import Compilation, Pass
from ge_mlir.transforms.kernel.base import kernel_ops
from ge_mlir.transforms.kernel.costs import node_cost

_LOOKUP = 9  # instructions; a mere change of scale takes fewer


def _cost(node: Scalar) -> int:
    is_rounding = isinstance(node, Primitive) and node.name == "rint"  # a part of the cast after it
    return 0 if is_rounding or isinstance(node, Constant) else node_cost(node)


def _keys(stage: Stage) -> dict[Scalar, Scalar]:
    """For each node that is a function of one byte, the earliest such byte."""
    keys: dict[Scalar, Scalar] = {}
    for node in stage.nodes:
        found = {keys.get(arg) for arg in node.args if not isinstance(arg, Constant)}
        key = found.pop() if len(found) == 1 and isinstance(node, Cast | Primitive) else None
        if key or is_byte(node.dtype):
            keys[node] = key or node
    return keys


def _with_tables(stage: Stage) -> Stage:
    if any(isinstance(node, Tabled) for node in stage.nodes):
        return stage
    keys, substitution = _keys(stage), Substitution()
    covered = set(nodes(*stage.reductions))  # the op's algorithm was chosen for their form
    chosen = []
    for node in reversed(stage.nodes):
        if is_byte(node.dtype) and node not in covered:
            steps = list(nodes(node, stop=[keys[node]]))
            if sum(map(_cost, steps)) > _LOOKUP:
                chosen.append(node)
                covered.update(steps)
    for node in reversed(chosen):
        key = substitution.scalar(keys[node])
        value = Substitution({keys[node]: key}).scalar(node)
        substitution.scalars[node] = Tabled.of(value, key)
    return substitution.stage(stage) if chosen else stage


@dataclass(frozen=True)
class UseTables(Pass):
    """Marks each costly function from a byte to a byte as `tabled`."""

    name = "ge-use-tables"
    level = "O1"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        for op in kernel_ops(module, StageOp):
            is_open = isinstance(op, Contract | Loops | Window) and op.undecided
            if is_open and (stage := _with_tables(op.stage)) is not op.stage:
                op.stage = stage
                compilation.journal.rewrote(self.name)
