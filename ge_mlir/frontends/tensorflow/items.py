"""What flows along a TensorFlow edge. Only a `Value` is in the IR; the rest resolve on import.

Strings are constants, held on the host as an array of `bytes`. A node that cannot be converted
gives its `UnsupportedOps` error, which matters only if an output comes to depend on it.
"""

from dataclasses import dataclass
from typing import TypeAlias

from ge_mlir.core.dims import Dim
from ge_mlir.core.dtypes import Array, DType
from ge_mlir.dialects.ascend import Value
from ge_mlir.frontends.support import UnsupportedOps


@dataclass(eq=False)
class Resource:
    name: str
    failure: UnsupportedOps | None = None
    """Why loading could not fill it."""


@dataclass(eq=False)
class Variable(Resource):
    is_reference: bool = False
    """Whether it is TensorFlow 1's kind, which any op may take in place of its value."""
    value: Array | None = None
    """What the checkpoint and the init op left in it."""


@dataclass(eq=False)
class Table(Resource):
    type_codes: tuple[int, int] = (0, 0)
    """Of the keys and of the values."""
    keys: Array | None = None
    values: Array | None = None


@dataclass(frozen=True)
class TensorList:
    """A tensor list or a TensorArray, as a tensor whose first axis counts the elements."""

    dtype: DType
    length: Dim | Value
    stacked: Value | None = None
    """None until an element has been put in, as files often leave its shape open."""
    grows: bool = False
    """Whether writing past the end lengthens it."""


Item: TypeAlias = Value | Array | Resource | TensorList | UnsupportedOps | None
