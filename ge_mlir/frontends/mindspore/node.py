"""A MindSpore primitive as converters see it, and the table of converters."""

from dataclasses import dataclass
from typing import Any

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder
from ge_mlir.frontends.layers.complex_numbers import holds_complex
from ge_mlir.frontends.nodes import Converters, Node

_FORMATS = {0: "NCHW", 1: "NHWC", 14: "NCDHW"}
_TYPE_IDS = {
    30: DType.BOOL,
    32: DType.I8,
    33: DType.I16,
    34: DType.I32,
    35: DType.I64,
    37: DType.U8,
    38: DType.U16,
    39: DType.U32,
    40: DType.U64,
    42: DType.F16,
    43: DType.F32,
    44: DType.F64,
    45: DType.BF16,
}
_PART_TYPES = {51: DType.F32, 52: DType.F64}


@dataclass(frozen=True)
class MindNode(Node):
    """Each release turns more attributes into inputs, so an argument may be either."""

    def arg(self, position: int, name: str, default: Any = None) -> Any:
        if self.optional(position) is None:
            return self.attributes.get(name, default)
        return self.number(position)

    def axes(self, position: int, name: str = "axis") -> tuple[int, ...]:
        """An argument of one integer or several. It is empty if it is absent."""
        if self.optional(position) is not None:
            return self.ints(position)
        given = self.attributes.get(name)
        return () if given is None else given if isinstance(given, tuple) else (given,)

    def choice(self, position: int, name: str, *words: str) -> str:
        """An enum, as an input by its number or as an attribute by its word in any case."""
        given = self.arg(position, name, 0)
        return words[given] if isinstance(given, int) else str(given).upper()

    def layout(self, position: int) -> str:
        given = self.arg(position, "format", 0)
        return _FORMATS[given] if isinstance(given, int) else str(given).upper()

    @property
    def complex_part_type(self) -> DType | None:
        """If it casts to a complex type."""
        return _PART_TYPES.get(self.arg(1, "dst_type")) if self.op_type == "Cast" else None

    def dtype(self, position: int, default: DType, name: str = "dtype") -> DType:
        given = self.arg(position, name, default)
        if not (isinstance(given, DType) or given in _TYPE_IDS):
            raise unsupported(f"element type {given}")
        return given if isinstance(given, DType) else _TYPE_IDS[given]


converts: Converters[MindNode] = Converters()
converts_complex: Converters[MindNode] = Converters()
"""Takes the place of `converts` for a node that reads complex tensors, or names a complex type."""


def convert(node: MindNode, b: Builder) -> Any:
    if not (holds_complex(node.inputs) or node.complex_part_type):
        return converts[node.op_type](node, b)
    if node.op_type not in converts_complex:
        raise unsupported("complex numbers")
    return converts_complex[node.op_type](node, b)
