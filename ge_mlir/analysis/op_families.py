"""What kind of work an op is. Ops are judged by their family, so a new one needs no entry."""

from ge_mlir.dialects.ascend import AscendOp, ops


def is_cube_work(op: AscendOp | type[AscendOp]) -> bool:
    """Whether Ascend runs it on the cube, which takes depthwise convolutions too."""
    op_class = op if isinstance(op, type) else type(op)
    return op_class.fusion == "cube" or issubclass(op_class, ops.Convolution)


def only_moves(op: AscendOp) -> bool:
    """Whether each element of its result is an element of an operand."""
    return op.moves_elements or op.fusion == "view"
