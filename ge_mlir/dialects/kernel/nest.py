"""What formulas say about their loops: what varies with which axis, and how it lies in memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import (
    Axis,
    Index,
    IndexValue,
    Kept,
    Reduction,
    Scalar,
    axes_in,
    free_axes,
    nodes,
)
from ge_mlir.dialects.kernel.addressing import Address
from ge_mlir.dialects.kernel.stage import Element, Load, Stage

_TYPICAL_SIZE = 64

SHORT_STRIDES = (-1, 2, 3, 4)
"""Lanes that lie so far apart are read as whole vectors, and shuffled."""

INNERMOST = Axis(1)
"""What a given node varies with, so that nothing which needs it is computed outside a loop."""


def typical(size: Dim) -> int:
    """A guess at a symbolic size, for choices that only affect speed."""
    if isinstance(size, int):
        return size
    return dims.evaluate(size, dict.fromkeys(size.symbols, _TYPICAL_SIZE))


class Stash(NamedTuple):
    """A costly node that a reduction leaves at `home`, for the final pass to read back."""

    node: Scalar
    home: Element


class Nest:
    """The formulas `roots`, and the `target` that the first is stored at.

    A `given` node's value comes from elsewhere, as a product's sums do for its epilogue.
    """

    def __init__(
        self, roots: Sequence[Scalar], target: Element | None = None, given: Scalar | None = None
    ) -> None:
        self.target, self.given = target, given
        self.free = free_axes(*roots)
        """The axes that each node varies with."""
        self.nodes = list(nodes(*roots, stop=[given] if given else ()))
        if given:
            self._make_innermost(given)
        elements = [node.element for node in self.nodes if isinstance(node, Load)]
        if target:
            elements.append(target)
        self.addresses = {element: Address.of(element) for element in elements}
        self._collapsed_extents: dict[Axis, Dim] = {}

    @staticmethod
    def of(stage: Stage, given: Scalar | None = None) -> Nest:
        return Nest(stage.roots, stage.target, given)

    def _make_innermost(self, given: Scalar) -> None:
        self.free[given] |= {INNERMOST}
        for node in self.nodes:
            if any(INNERMOST in self.free[arg] for arg in node.args):
                self.free[node] |= {INNERMOST}

    def extent(self, axis: Axis) -> Dim:
        return self._collapsed_extents.get(axis, axis.extent)

    def loops(self, axes: Iterable[Axis]) -> list[Axis]:
        """Those of `axes` that need a loop."""
        return [axis for axis in axes if self.extent(axis) != 1]

    def can_collapse(self, outer: Axis, inner: Axis) -> bool:
        """Whether two loops walk all memory as one would."""
        indices: list[Index] = [node.index for node in self.nodes if isinstance(node, IndexValue)]
        for element, address in self.addresses.items():
            indices += [address.linear, address.blocked]
            indices += [guard.place for guard in element.guards]
        span = self.extent(inner)
        return all(index.coefficient(outer) == index.coefficient(inner) * span for index in indices)

    def collapse(self, outer: Axis, inner: Axis) -> None:
        """Let `inner` take over the turns of `outer`, which then stays at 0."""
        self._collapsed_extents[inner] = self.extent(outer) * self.extent(inner)
        self._collapsed_extents[outer] = 1

    def collapse_all(self, axes: Sequence[Axis]) -> list[list[Axis]]:
        """Collapse each of `axes` into the next where that can be done, and give those runs."""
        runs: list[list[Axis]] = []
        for outer, inner in pairwise(self.loops(axes)):
            if not self.can_collapse(outer, inner):
                continue
            self.collapse(outer, inner)
            if runs and runs[-1][-1] is outer:
                runs[-1].append(inner)
            else:
                runs.append([outer, inner])
        return runs

    def varying(self, element: Element) -> frozenset[Axis]:
        """The axes that move `element`, directly or through data."""
        return axes_in(element.position).union(*(self.free[scalar] for scalar in element.scalars))

    def lane_stride(self, element: Element, lane: Axis) -> Dim | None:
        """The distance between the elements of neighbouring lanes, if it is always the same."""
        address = self.addresses[element]
        if any(lane in self.free[scalar] for scalar in element.scalars):
            return None
        if address.blocked.coefficient(lane) == 0:
            return address.linear.coefficient(lane)
        return 1 if address.is_whole_block(lane) else None

    def lies_along(self, element: Element, axis: Axis, lane: Axis) -> bool:
        """Whether its vectors along `lane` are best made by transposing vectors along `axis`."""
        stride = self.lane_stride(element, lane)
        if axis is lane or stride is None or typical(stride) in (0, 1):
            return False
        shortest = min(typical(self.extent(axis)), typical(self.extent(lane)))
        return (
            self.addresses[element].step(axis) == 1
            and shortest >= LANES // 2
            and not (element.guarded or element.scalars)
            and element.type.dtype.arithmetic is DType.F32
        )

    def stash(self, row: Sequence[Axis], home: Element) -> Stash | None:
        """A kept node that a reduction over `row` computes for every element of `home`."""
        row_loops = set(self.loops(row))
        home_loops = set(self.loops(axes_in(home.position)))
        for fold in self.nodes:
            if not (isinstance(fold, Reduction) and isinstance(kept := fold.args[0], Kept)):
                continue
            is_over_row = bool(row_loops) and set(self.loops(fold.axes)) == row_loops
            if is_over_row and home_loops <= self.free[kept] and kept.dtype is home.type.dtype:
                return Stash(kept, home)
        return None
