"""Saves multiplications in 3 x 3 convolutions, by Winograd's method."""

from dataclasses import dataclass

from ge_mlir.analysis.work_split import REFETCH_PANEL, patch_block_time
from ge_mlir.core.types.dims import ceildiv
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.kernel.nest import typical
from ge_mlir.dialects.kernel.ops import Contract, Loops
from ge_mlir.dialects.kernel.ops.products import PLAIN_TYPES
from ge_mlir.dialects.kernel.packings import Panels
from ge_mlir.dialects.kernel.scratch import MAX_PATCHES
from ge_mlir.dialects.kernel.winograd import DTYPES, METHODS, Patches
from ge_mlir.transforms.kernel.base import AlgorithmPass, as_contract, lone_product, weight_panels
from ge_mlir.transforms.kernel.use_microkernels import fastest_microkernel

_WORTHWHILE = 0.85  # of the direct sum's time, as both are only estimates
_MANY_PATCHES = 64  # for fewer, a filter of bf16 is not worth ten times its memory


def _time(patches: Patches, filter: Panels) -> float:
    count = max(typical(patches.count), 1)
    blocks = ceildiv(count, MAX_PATCHES)
    per_block = ceildiv(count, blocks)
    return blocks * patch_block_time(patches.method, filter.channels, per_block, filter.panel_count)


@dataclass(frozen=True)
class UseWinograd(AlgorithmPass):
    """Chooses Winograd's method for a 3 x 3 convolution in f32 or bf16, if that should pay."""

    name = "ge-use-winograd"

    def replacement(self, op: Loops) -> Contract | None:
        if (product := lone_product(op)) is None or product.column_count == 1:
            return None
        filter = weight_panels(op, product)
        if filter is None or filter.dtype not in DTYPES:
            return None
        direct = (typical(product.row_count) + REFETCH_PANEL) * filter.depth * filter.panel_count
        fastest = fastest_microkernel(op, product)
        best, best_time = None, _WORTHWHILE * direct / (fastest.depth_step if fastest else 1)
        fewest = 0 if filter.dtype is DType.F32 else _MANY_PATCHES
        for name, method in METHODS.items():
            patches = Patches.of(product, method)
            if patches and typical(patches.count) >= fewest and _time(patches, filter) < best_time:
                best, best_time = name, _time(patches, filter)
        return as_contract(op, product, algorithm=best, types=PLAIN_TYPES) if best else None
