"""A Paddle op as converters see it, and the table of converters."""

from dataclasses import dataclass
from typing import Any

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder
from ge_mlir.frontends.layers.complex_numbers import holds_complex
from ge_mlir.frontends.nodes import Converters, Node
from ge_mlir.frontends.paddle.program import dtype_of

_UNDEFINED = (-1, "Undefined(ALL_DTYPE)", "undefined")
_PART_TYPES = {"complex64": DType.F32, "complex128": DType.F64, 23: DType.F32, 24: DType.F64}


@dataclass(frozen=True)
class PaddleNode(Node):
    is_paddle2: bool

    def dtype(self, default: DType = DType.F32) -> DType:
        stated = self.get("dtype", -1)
        return default if stated in _UNDEFINED else dtype_of(stated)

    @property
    def complex_part_type(self) -> DType | None:
        """If its `dtype` is complex."""
        return _PART_TYPES.get(self.get("dtype", -1))

    @property
    def layout(self) -> str:
        return str(self.get("data_format", "NCHW"))


converts: Converters[PaddleNode] = Converters()
converts_complex: Converters[PaddleNode] = Converters()
"""Takes the place of `converts` for a node that reads complex tensors, or names a complex type."""


def convert(node: PaddleNode, b: Builder) -> Any:
    if not (holds_complex(node.inputs) or node.complex_part_type):
        return converts[node.op_type](node, b)
    if node.op_type not in converts_complex:
        raise unsupported("complex numbers")
    return converts_complex[node.op_type](node, b)
