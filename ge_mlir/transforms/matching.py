"""Small questions that patterns ask about the values around an op."""

import math
from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from ge_mlir.core.dtypes import Array, DType
from ge_mlir.dialects.ascend import AscendOp, Value, ops
from ge_mlir.dialects.ascend.folding import constant_array, constant_scalar

OpT = TypeVar("OpT", bound=AscendOp)


def producer(value: Value | None, op_class: type[OpT]) -> OpT | None:
    return value.owner if value is not None and isinstance(value.owner, op_class) else None


def sole_producer(value: Value | None, op_class: type[OpT]) -> OpT | None:
    """The producer, if nothing else uses its result, so that absorbing it repeats no work."""
    return producer(value, op_class) if value is not None and users(value, 2) == 1 else None


def users(value: Value, limit: int) -> int:
    """How many ops use `value`, counting no further than `limit`."""
    found = set()
    for use in value.uses:
        found.add(use.operation)
        if len(found) == limit:
            break
    return len(found)


def either_order(op: ops.Binary | None) -> Iterator[tuple[Value, Value]]:
    """The operands of `op` and, if it commutes, the same swapped."""
    if op is not None:
        yield op.x1, op.x2
        if op.commutative:
            yield op.x2, op.x1


def is_about(value: Value, number: float) -> bool:
    """Whether `value` is the constant `number`, as well as its type can hold that."""
    scalar = constant_scalar(value)
    tolerance = {DType.F16: 1e-3, DType.BF16: 8e-3}.get(value.type.dtype, 1e-6)
    return scalar is not None and math.isclose(scalar, number, rel_tol=tolerance)


def per_channel(value: Value, of: Value, axis: int) -> Array | None:
    """A constant's entry for each index of `axis` in `of`, if it varies along no other axis."""
    array, shape = constant_array(value), of.type.shape
    channels = shape[axis]
    if array is None or array.ndim > len(shape) or not isinstance(channels, int):
        return None
    sizes = (1,) * (len(shape) - array.ndim) + array.shape
    if array.size != sizes[axis] or sizes[axis] not in (1, channels):
        return None
    return np.broadcast_to(array.reshape(-1), (channels,))
