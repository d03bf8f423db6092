"""The exe dialect: GE's execute graph, in which streams, allocators and buffers are values.

A lowered module holds kernels, and three frames. Init runs when the model is loaded, Main on
every call and DeInit when it is unloaded. Init's results are arguments of the other two.
"""

from xdsl.ir import Dialect

from ge_mlir.dialects.exe import allocators, control, frames, memory, streams, work
from ge_mlir.dialects.exe.base import OPS, TYPES

__all__ = ["allocators", "control", "exe_dialect", "frames", "memory", "streams", "work"]


def exe_dialect() -> Dialect:
    return Dialect("exe", list(OPS.values()), list(TYPES))
