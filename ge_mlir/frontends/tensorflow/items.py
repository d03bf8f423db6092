"""What flows along a TensorFlow edge. Only a `Value` is in the IR; the rest resolve on import.

Strings are constants, held on the host as an array of `bytes`. A node that cannot be converted
gives its `UnsupportedOps` error, which matters only if an output comes to depend on it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dims import Dim, Shape
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend import Builder, Value
from ge_mlir.frontends.layers.complex_numbers import Complex
from ge_mlir.frontends.support import UnsupportedOps, unsupported_ops


@dataclass(eq=False)
class Resource:
    name: str
    failure: UnsupportedOps | None = None
    """Why loading could not fill it."""


@dataclass(eq=False)
class Variable(Resource):
    is_reference: bool = False
    """Whether it is TensorFlow 1's kind, which any op may take in place of its value."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Those of the node that declares it."""
    value: Array | None = None
    """What the checkpoint and the init op left in it."""


@dataclass(eq=False)
class Table(Resource):
    type_codes: tuple[int, int] = (0, 0)
    """Of the keys and of the values."""
    keys: Array | None = None
    values: Array | None = None


@dataclass
class State:
    """What loading a model leaves behind."""

    resources: dict[str, Resource] = field(default_factory=dict)
    written: Collection[str] = ()
    """The variables that are not frozen."""


@dataclass
class Element:
    """What the versions of one list share. Files often leave the shape to the first write."""

    dtype: DType
    shape: Shape | None = None
    grows: bool = False
    """Whether writing past the end lengthens the list."""


@dataclass(frozen=True)
class TensorList:
    """A tensor list or a TensorArray, as a tensor whose first axis counts the elements."""

    element: Element
    length: Dim
    stacked: Value | None = None
    """None until it is written."""

    def holding(self, stacked: Value) -> "TensorList":
        return TensorList(self.element, stacked.type.shape[0], stacked)

    def dense(self, b: Builder) -> Value:
        """The elements, which are zeros until written."""
        if self.stacked is not None:
            return self.stacked
        if self.element.shape is None:
            raise unsupported("a list whose elements have no known shape")
        return b.full([self.length, *self.element.shape], 0, self.element.dtype)


Item: TypeAlias = Value | Array | Resource | TensorList | Complex | UnsupportedOps | None


def failure_among(items: Iterable[object]) -> UnsupportedOps | None:
    """One error for all the unsupported nodes behind `items`."""
    failures = list({id(item): item for item in items if isinstance(item, UnsupportedOps)}.values())
    if len(failures) < 2:
        return failures[0] if failures else None
    merged: dict[str, dict[str, None]] = defaultdict(dict)
    for failure in failures:
        for what, names in failure.nodes.items():
            merged[what] |= dict.fromkeys(names)
    joined = {what: list(names) for what, names in merged.items()}
    return next((f for f in failures if f.nodes == joined), None) or unsupported_ops(joined)


def raise_failures(items: Iterable[object]) -> None:
    if failure := failure_among(items):
        raise failure
