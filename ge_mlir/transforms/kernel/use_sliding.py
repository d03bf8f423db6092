"""Copies a convolution's pixels once for a whole row of its taps."""

from dataclasses import dataclass

from ge_mlir.core.hardware.targets import LANES, Target
from ge_mlir.dialects.kernel import scratch
from ge_mlir.dialects.kernel.nest import typical
from ge_mlir.dialects.kernel.ops import Contract, Loops
from ge_mlir.dialects.kernel.overlap import Overlap
from ge_mlir.dialects.kernel.packings import Panels
from ge_mlir.transforms.kernel.base import AlgorithmPass, as_contract, lone_product, weight_panels
from ge_mlir.transforms.kernel.use_microkernels import fastest_microkernel

_SHORTEST_LINE = 20  # a tile cannot span two lines, so shorter ones make low tiles
_LONG_LINE = 128  # rows, which pay for fetching weights that do not stay in the second cache
_MOST_FLOAT_TERMS = 1024  # more would drift in one running sum


def _pays(overlap: Overlap, filter: Panels, target: Target) -> bool:
    line = typical(overlap.place.extent)
    stays_cached = filter.byte_size <= target.l2_bytes // 2
    return (
        line >= (_SHORTEST_LINE if stays_cached else _LONG_LINE)
        and overlap.halo <= min(line, scratch.MAX_ROWS // 2)
        and overlap.depth >= LANES
    )


@dataclass(frozen=True)
class UseSliding(AlgorithmPass):
    """Chooses the algorithm `sliding` for a convolution of stride 1 whose lines are long enough."""

    name = "ge-use-sliding"

    def replacement(self, op: Loops) -> Contract | None:
        if (product := lone_product(op)) is None or product.column_count == 1:
            return None
        target, filter = op.function.target, weight_panels(op, product)
        microkernel = fastest_microkernel(op, product)
        overlap = Overlap.of(product.with_last_tap_first())
        if not (filter and microkernel and overlap and overlap.suits(microkernel)):
            return None
        if microkernel.accumulator.is_float and filter.depth > _MOST_FLOAT_TERMS:
            return None
        if not _pays(overlap, filter, target):
            return None
        return as_contract(op, product, algorithm="sliding", types=microkernel.types)
