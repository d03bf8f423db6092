"""An ONNX node as converters see it, and the table of converters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ge_mlir.core.dims import Shape
from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.dialects.ascend import Builder, Value
from ge_mlir.dialects.ascend.rules import dims_of, ints_of

_MISSING: Any = object()


@dataclass(frozen=True)
class Node:
    op_type: str
    opset: int
    inputs: Sequence[Value | None]
    attributes: dict[str, Any]
    output_count: int

    def __getitem__(self, position: int) -> Value:
        """An input that the op needs."""
        if (value := self.optional(position)) is None:
            raise GeError(f"input {position} is missing")
        return value

    def optional(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def values(self) -> list[Value]:
        """All inputs, for an op that takes one or more."""
        return [self[position] for position in range(max(len(self.inputs), 1))]

    def get(self, name: str, default: Any = _MISSING) -> Any:
        if default is _MISSING and name not in self.attributes:
            raise GeError(f"attribute {name} is missing")
        return self.attributes.get(name, default)

    def either(self, name: str, position: int) -> Any:
        """What later opsets take as an input, and earlier ones as an attribute."""
        value = self.optional(position)
        return self.attributes.get(name) if value is None else value

    def ints(self, name: str, position: int) -> tuple[int, ...] | None:
        """The same, for integers that must be known at compile time."""
        given = self.either(name, position)
        if given is None or isinstance(given, list):
            return None if given is None else tuple(given)
        if (integers := ints_of(given)) is None:
            raise unsupported(f"{name} computed at run time")
        return integers

    def sizes(self, position: int) -> Shape | None:
        return dims_of(self[position])


Converter: TypeAlias = Callable[[Node, Builder], Value | Sequence[Value]]
CONVERTERS: dict[str, Converter] = {}
"""By op type, with its domain in front unless that is the default one."""


def converts(*op_types: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(op_types, converter))
        return converter

    return register
