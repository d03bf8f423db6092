"""Attention with an online softmax, which keeps only a block of scores at a time."""

from collections.abc import Sequence

from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim, ceildiv
from ge_mlir.dialects.ascend.formula import Axis
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.dialects.kernel import scratch
from ge_mlir.dialects.kernel.attending import Attending
from ge_mlir.dialects.kernel.base import StageOp, kernel_op
from ge_mlir.dialects.kernel.formula_printer import format_axes
from ge_mlir.dialects.kernel.formula_text import AXES
from ge_mlir.dialects.kernel.product import Tile
from ge_mlir.dialects.support.fields import Attr
from ge_mlir.dialects.support.kinds import INT, INTS


@kernel_op
class Attention(StageOp):
    """A mean of values over the visible keys, weighted by the softmax of a product's scores.

    The result's `rows` share keys and values, as the queries of grouped heads do, and its other
    axes are batches. A work item takes one of a batch's `blocks` of rows through the keys,
    `key_block` at a time. It skips the keys at either end of those that none of its rows sees, and
    keeps each row's largest score, total weight and mean so far. Both products go through the
    microkernel, a `tile` at a time. A block of at most `few_rows` rows reads keys and values where
    they are instead, `few_rows_block` at a time and once for every `shared_rows` rows. If a batch
    has only that block, and batches are few, cores share its keys in spans of at least
    `key_share`; 0 means never.
    """

    rows = Attr(AXES, ())
    tile = Attr(INTS, ())
    key_block = Attr(INT, 0)
    few_rows = Attr(INT, 0)
    few_rows_block = Attr(INT, 0)
    shared_rows = Attr(INT, 1)
    key_share = Attr(INT, 0)
    blocks = Attr(INT, 0)

    @property
    def undecided(self) -> Sequence[str]:
        return [name for name in ("tile", "key_block") if not getattr(self, name)]

    @property
    def parts(self) -> Attending:
        parts = Attending.of(self.stage)
        require(parts, f"its formula is not attention of a static depth up to {scratch.MAX_DEPTH}")
        assert parts is not None
        return parts

    @property
    def row_axes(self) -> list[Axis]:
        return self.axes(self.rows)

    @property
    def batch_axes(self) -> list[Axis]:
        others = (*self.row_axes, self.parts.column)
        return [axis for axis in self.stage.axes if axis not in others and axis.extent != 1]

    @property
    def row_count(self) -> Dim:
        return dims.product(axis.extent for axis in self.row_axes)

    @property
    def has_many_rows(self) -> bool:
        """Whether each block is sure to have more than `few_rows`."""
        rows = self.row_count
        return isinstance(rows, int) and 0 < self.blocks * (self.few_rows + 1) <= rows

    @property
    def summary_size(self) -> int:
        """The floats that a row keeps of a span of keys: its means, and a vector for the rest."""
        return (self.value_panels + 1) * LANES

    @property
    def value_panels(self) -> int:
        return ceildiv(dims.evaluate(self.parts.column.extent, {}), LANES)

    @property
    def register_tile(self) -> Tile:
        return Tile(*self.tile)

    def check(self) -> None:
        super().check()
        shared = self.parts.shared_axes(self.stage)
        message = f"only {format_axes(shared)} share keys and values, and can be rows"
        require(set(self.row_axes) <= set(shared), message)
        most = scratch.ATTENTION_STRIP_ROWS
        require(0 <= self.few_rows <= most, f"scratch memory holds {most} few_rows")
        most = scratch.MAX_SHARED_ROWS
        require(1 <= self.shared_rows <= most, f"its shared_rows must be from 1 to {most}")
        fits = self.few_rows_block in range(0, scratch.MAX_DEPTH + 1, LANES)
        require(fits, f"its few_rows_block must be whole vectors, up to {scratch.MAX_DEPTH} keys")
        require(self.key_share >= 0, "its key_share cannot be negative")
        if self.tile:
            self._check_tile()
        if self.key_block:
            require(self.tile, "it needs a tile before its key_block")
            step = self.register_tile.columns
            fits = self.key_block % step == 0 and 0 < self.key_block <= scratch.MAX_DEPTH
            require(fits, f"its key_block must be a multiple of {step}, up to {scratch.MAX_DEPTH}")
        if self.blocks:
            rows = self.row_count
            require(isinstance(rows, int), "its rows are symbolic, so its blocks are chosen later")
            assert isinstance(rows, int)
            require(0 < self.blocks <= rows, f"{rows} rows cannot make {self.blocks} blocks")
            fits = ceildiv(rows, self.blocks) <= scratch.MAX_ROWS
            require(fits, "a block would overrun the scratch memory", "cut it into more blocks")

    def _check_tile(self) -> None:
        require(len(self.tile) == 2, "its tile is [rows, columns]")
        tile, target = self.register_tile, self.function.target
        is_whole = tile.columns % LANES == 0 and 0 < tile.panels <= scratch.MAX_TILE_PANELS
        is_whole = is_whole and self.value_panels % tile.panels == 0
        require(is_whole, f"a tile's columns must divide the values' {self.value_panels} panels")
        most = target.most_tile_rows(tile.panels)
        message = f"the registers of {target.name} hold from 1 to {most} rows of its tile"
        require(0 < tile.rows <= most, message)
