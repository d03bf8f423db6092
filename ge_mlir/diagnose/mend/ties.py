"""Making two runs of a quantised model round their ties the same way.

A value within float rounding of a tie may take either step. The other step moves many values of the
next layer across their own ties, until the runs differ by as much as quantising costs. A tolerance
that allowed for that would also let a wrong op pass.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.ascend import AscendOp, ops
from ge_mlir.dialects.ascend.folding import compute

_NEAR = 0.01
"""In steps. Float rounding moves a value of up to 255 steps by far less."""


class _Rounding(NamedTuple):
    """The elements of one op's operand that lay near a tie, and their results."""

    places: Array
    values: Array
    results: Array


def _margin(op: AscendOp) -> float | None:
    """`_NEAR` in the operand's units, for an op that rounds floats to steps."""
    if isinstance(op, ops.AscendQuant):
        return _NEAR / abs(op.scale**2 if op.sqrt_mode else op.scale)
    return _NEAR if isinstance(op, ops.Round) else None


def _kind(op: AscendOp, x: Array) -> Hashable:
    return op.name, *op.attribute_values().values(), x.size


class Ties:
    """`note` observes the first run, and `settle_alike` the second.

    The ops may come in another order there, so each is recognised by its operand's values.
    """

    def __init__(self) -> None:
        self._noted: dict[Hashable, list[_Rounding]] = defaultdict(list)

    def note(self, op: AscendOp, operands: Sequence[Array], results: list[Array]) -> None:
        if (margin := _margin(op)) is None:
            return
        (x,), (y,) = operands, results
        (below,), (above,) = compute(op, [x - margin]), compute(op, [x + margin])
        places = np.flatnonzero((below != above) & np.isfinite(x))
        if places.size:
            self._noted[_kind(op, x)].append(_Rounding(places, x.flat[places], y.flat[places]))

    def settle_alike(self, op: AscendOp, operands: Sequence[Array], results: list[Array]) -> None:
        if (margin := _margin(op)) is None:
            return
        (x,) = operands
        candidates = self._noted[_kind(op, x)]
        for number, noted in enumerate(candidates):
            if (abs(x.flat[noted.places] - noted.values) <= margin).all():
                results[0] = np.array(results[0])
                results[0].flat[noted.places] = noted.results
                del candidates[number]
                return
