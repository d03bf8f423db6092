"""Which of a kernel's results may be written over one of its inputs."""

from xdsl.ir import BlockArgument, SSAValue

from ge_mlir.dialects.ascend import AscendOp, ops
from ge_mlir.dialects.ascend.base import Literal
from ge_mlir.dialects.exe.work import Kernel


def updated_input(kernel: Kernel) -> int | None:
    """The input that the kernel's one result is a copy of, but for some elements."""
    scatter = kernel.outputs[0].owner if len(kernel.outputs) == 1 else None
    if isinstance(scatter, ops.Scatter) and isinstance(scatter.x, BlockArgument):
        return scatter.x.index if scatter.x.has_one_use() else None
    return None


def overwritable_inputs(kernel: Kernel) -> frozenset[int]:
    """The inputs whose buffer may also be that of the kernel's one result."""
    if (updated := updated_input(kernel)) is not None:
        return frozenset([updated])
    members = [op for op in list(kernel.body.ops)[:-1] if isinstance(op, AscendOp)]
    is_simple = all(
        op.fusion in ("elementwise", "view") or isinstance(op, Literal) for op in members
    )
    if len(kernel.outputs) != 1 or not is_simple:
        return frozenset()
    # An input qualifies if each element of it reaches only the same element of the result.
    result, moved = kernel.outputs[0].type, set[SSAValue]()
    for op in reversed(members):
        if op.fusion != "elementwise" or op.y in moved or op.y.type.shape != result.shape:
            moved.update(op.operands)
    numbered = enumerate(kernel.inputs)
    return frozenset(n for n, value in numbered if value.type == result and value not in moved)
