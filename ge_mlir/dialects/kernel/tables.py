"""Functions from a byte to a byte, such as a quantised activation, as tables of their values."""

from dataclasses import dataclass

import numpy as np

from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import Cast, Constant, Primitive, Scalar, nodes
from ge_mlir.dialects.ascend.interpret import on_arrays
from ge_mlir.dialects.ascend.rules import require

TABLE_SIZE = 256


def is_byte(dtype: DType) -> bool:
    return dtype.is_integer and dtype.size == 1


@dataclass(frozen=True, eq=False)
class Tabled(Scalar):
    """Its first argument, which is looked up by its second."""

    @staticmethod
    def of(value: Scalar, key: Scalar) -> "Tabled":
        return Tabled(value.dtype, (value, key))

    def check(self) -> None:
        value, key = self.args
        require(is_byte(value.dtype) and is_byte(key.dtype), "a table's value and key are bytes")
        kinds = Constant | Cast | Primitive
        is_of_key = all(isinstance(node, kinds) for node in nodes(value, stop=[key]))
        require(is_of_key, "a table's value must be made of its key and constants alone")

    def entries(self) -> list[int]:
        """By the bits of the key, and as bits. They are what the reference kernels compute."""
        value, key = self.args
        keys = np.arange(TABLE_SIZE, dtype=np.uint8).view(key.dtype.numpy)
        values = np.broadcast_to(on_arrays(value, {key: keys}), TABLE_SIZE)
        return [int(entry) for entry in values.astype(np.uint8)]
