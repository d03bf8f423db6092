"""How much device memory a frame needs for the tensors between its kernels."""

from xdsl.ir import Block, SSAValue

from ge_mlir.dialects.exe.allocators import SelectL2Allocator
from ge_mlir.dialects.exe.control import Sink
from ge_mlir.dialects.exe.memory import Alloc, Free, whole_blocks


def peak_feature_memory(block: Block) -> int:
    """The most that sinks and the buffers between them hold at once. Symbolic sizes count 0."""
    held: dict[SSAValue, int] = {}
    peak = total = 0
    for op in block.ops:
        if isinstance(op, Alloc) and isinstance(op.allocator.owner, SelectL2Allocator):
            size = op.result.type.byte_size
            held[op.result] = whole_blocks(size) if isinstance(size, int) else 0
            total += held[op.result]
        elif isinstance(op, Free):
            total -= held.pop(op.buffer, 0)
        inner = (
            [op.size or 0]
            if isinstance(op, Sink)
            else [peak_feature_memory(r.block) for r in op.regions]
        )
        peak = max(peak, total + max(inner, default=0))
    return peak
