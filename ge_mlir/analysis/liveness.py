"""Which buffer a value is a view of, and when buffers are in use."""

from xdsl.ir import Block, SSAValue

from ge_mlir.dialects.exe.memory import Place, View
from ge_mlir.dialects.exe.work import Launch


def root_of(value: SSAValue) -> SSAValue:
    """The value that owns the memory of `value`."""
    while isinstance(value.owner, View):
        value = value.owner.source
    return value


def lifetimes(sunk: Block) -> dict[Place, tuple[int, int]]:
    """For each buffer placed in a sunk block, the first and last launch that touches it."""
    spans = {op: (-1, -1) for op in sunk.ops if isinstance(op, Place)}
    for step, launch in enumerate(op for op in sunk.ops if isinstance(op, Launch)):
        for value in (*launch.ins, *launch.outs):
            if isinstance(place := root_of(value).owner, Place) and place in spans:
                first = spans[place][0]
                spans[place] = (step if first < 0 else first, step)
    return spans
