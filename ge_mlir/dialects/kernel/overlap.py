"""A product whose neighbouring rows read the same values, as a convolution's do at stride 1."""

from __future__ import annotations

from typing import NamedTuple

from ge_mlir.core.hardware.targets import Microkernel
from ge_mlir.core.types import dims
from ge_mlir.dialects.ascend.formula import Axis, nodes
from ge_mlir.dialects.kernel import scratch
from ge_mlir.dialects.kernel.product import Product


class Overlap(NamedTuple):
    """In the left operand, one step along `tap` is the same as `dilation` steps along `place`."""

    place: Axis
    """The last axis of the rows."""
    tap: Axis
    taps: int
    dilation: int
    depth: int
    """Of one tap."""

    @staticmethod
    def of(product: Product) -> Overlap | None:
        """Along the first of the product's taps."""
        if not (product.rows and product.taps):
            return None
        place, tap = product.rows[-1], product.taps[0]
        indices = (index for node in nodes(product.left) for index in node.indices)
        steps = {(index.coefficient(place), index.coefficient(tap)) for index in indices}
        match list(steps - {(0, 0)}), dims.static((tap.extent, product.depth_count)):
            case [(1, int(dilation))], (taps, depth) if min(dilation, depth) > 0:
                return Overlap(place, tap, taps, dilation, depth // taps)
        return None

    @property
    def halo(self) -> int:
        """How many places a run of rows reads beyond its last."""
        return (self.taps - 1) * self.dilation

    def suits(self, microkernel: Microkernel) -> bool:
        """Whether a tap is whole words that fit a row of scratch memory, beside the halo."""
        words, rest = divmod(self.depth, microkernel.depth_step)
        fits = words <= scratch.MAX_DEPTH and self.halo < scratch.MAX_ROWS
        return fits and not rest and not microkernel.widens
