"""Sizes the innermost work to the target's registers and its first cache."""

import math
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.core.arithmetic import round_down
from ge_mlir.core.hardware.targets import LANES, WORD, Microkernel, Target
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim, ceildiv
from ge_mlir.dialects.kernel import scratch
from ge_mlir.dialects.kernel.nest import typical
from ge_mlir.dialects.kernel.ops import Attention, Contract, Narrow, Window
from ge_mlir.dialects.kernel.ops.loop_nests import band_width
from ge_mlir.dialects.kernel.ops.narrow_products import MAX_RUN_STEPS
from ge_mlir.dialects.kernel.product import Product, Tile
from ge_mlir.dialects.kernel.winograd import METHODS
from ge_mlir.transforms.infra.passes import Compilation, Pass
from ge_mlir.transforms.kernel.base import kernel_ops

_FEW_ROWS = 4  # each count of rows has code of its own, which takes time to compile
_FEW_QUERIES = 8  # more pay for copying keys and values into panels
_KEY_BLOCK = 256  # a panel of values then takes half of the first cache
_FEW_QUERIES_BLOCK = 64  # these keys, their values and the next keys stay in the first cache
_SHALLOW = 256  # a product of this depth makes results faster than memory takes them


def _best_tile(target: Target, temporaries: int, row_count: Dim, panel_count: Dim) -> Tile:
    """The widest, as it loads least for each multiplication, that leaves no thin last strip."""
    panels, sums = target.best_tile_panels, target.sum_vectors - temporaries
    if isinstance(row_count, int) and row_count > 0:
        # Few rows take more columns, or each multiply-add would wait for the one before.
        panels = max(panels, min(sums // row_count, scratch.MAX_TILE_PANELS))
    if isinstance(panel_count, int) and panel_count > 0:
        strips = ceildiv(panel_count, panels)
        panels = ceildiv(panel_count, strips)
    return Tile(target.most_tile_rows(panels, temporaries), panels * LANES)


def best_depth_block(target: Target, microkernel: Microkernel) -> int:
    """One panel takes three quarters of the first cache, and leaves the rest to a tile's rows."""
    words = round_down(target.l1_bytes * 3 // 4 // (LANES * WORD), LANES)
    return min(words, scratch.MAX_DEPTH) * microkernel.depth_step


def _is_bound_by_memory(product: Product, target: Target) -> bool:
    results = typical(dims.product(axis.extent for axis in product.stage.axes))
    return results * WORD > target.l2_bytes and typical(product.depth_count) <= _SHALLOW


def _tile_contract(op: Contract) -> None:
    target, is_by_patches = op.function.target, op.algorithm in METHODS
    if not op.tile:
        rows = op.patches.count if is_by_patches else op.product.row_count
        op.tile = _best_tile(target, op.microkernel.temporaries, rows, op.product.panel_count)
        op.prefetch = not is_by_patches and _is_bound_by_memory(op.product, target)
    if op.has_passes and not op.depth_block:
        op.depth_block = best_depth_block(target, op.microkernel)


def _tile_narrow(op: Narrow) -> None:
    if not op.run:
        parts = op.unpacking
        op.run = math.gcd(parts.words_in_group, MAX_RUN_STEPS // parts.fields)
        op.few_rows = op.few_rows or min(op.most_few_rows, _FEW_ROWS)


def _tile_attention(op: Attention) -> None:
    target = op.function.target
    if not op.tile:
        widths = range(1, target.best_tile_panels + 1)
        panels = max(width for width in widths if op.value_panels % width == 0)
        op.tile = Tile(target.most_tile_rows(panels), panels * LANES)
        op.few_rows = op.few_rows or _FEW_QUERIES
        if not dims.provably_le(op.few_rows + 1, op.row_count):
            op.few_rows_block = op.few_rows_block or _FEW_QUERIES_BLOCK
            op.key_share = op.key_share or _KEY_BLOCK
        # With one query, the rows are the heads that share a key.
        extents = (axis.extent for axis in op.row_axes)
        heads = max(math.prod(size for size in extents if isinstance(size, int)), 1)
        op.shared_rows = ceildiv(heads, ceildiv(heads, min(_FEW_ROWS, target.sum_vectors)))
    op.key_block = op.key_block or round_down(_KEY_BLOCK, op.register_tile.columns)


def _tile_window(op: Window) -> None:
    """In runs of nearly equal length, whose sums leave a register for the weight."""
    width = band_width(op.sliding.across.place.extent)
    longest = min(op.function.target.sum_vectors - 1, scratch.MAX_WINDOW_RUN)
    op.run = op.run or ceildiv(width, ceildiv(width, longest))


@dataclass(frozen=True)
class TileKernels(Pass):
    """Sets `tile`, `run`, `few_rows` and the blocks of the depth or keys, where an op has them."""

    name = "ge-tile"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        for contract in kernel_ops(module, Contract):
            _tile_contract(contract)
        for narrow in kernel_ops(module, Narrow):
            _tile_narrow(narrow)
        for attention in kernel_ops(module, Attention):
            _tile_attention(attention)
        for window in kernel_ops(module, Window):
            _tile_window(window)
