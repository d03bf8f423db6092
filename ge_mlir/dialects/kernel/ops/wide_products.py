"""Products in a type that has no microkernel."""

from collections.abc import Sequence

from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import Axis, Contraction
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.dialects.kernel.base import StageOp, kernel_op
from ge_mlir.dialects.kernel.formula_text import AXIS
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.product import row_axes
from ge_mlir.dialects.kernel.stage import Stage
from ge_mlir.dialects.support.fields import Attr
from ge_mlir.dialects.support.kinds import INT

MAX_WIDE_ROWS = 8
_TILES_IN_BLOCK = 64  # enough to pay for copying the panel


def plain_product(stage: Stage) -> Contraction | None:
    """The stage's one reduction, if that is a product without groups whose stores never meet."""
    if len(stage.reductions) != 1 or stage.in_order or stage.target.scalars:
        return None
    (fold,) = stage.reductions
    if not isinstance(fold, Contraction) or fold.group or fold.column not in stage.axes:
        return None
    is_apart = Nest.of(stage).lane_stride(stage.target, fold.column) != 0
    return fold if is_apart and set(fold.axes).isdisjoint(stage.axes) else None


@kernel_op
class Wide(StageOp):
    """A product in f64. A work item copies 16 columns of the right operand into a panel, and takes
    a block of turns of the axis `row` through it, with the sums of `rows` of them in registers.
    """

    row = Attr(AXIS)
    rows = Attr(INT)

    @property
    def fold(self) -> Contraction:
        fold = plain_product(self.stage)
        require(fold, "its formula is not one product without groups")
        assert fold is not None
        return fold

    @property
    def batch(self) -> Sequence[Axis]:
        tiled = (self.axis(self.row), self.fold.column)
        return [axis for axis in self.stage.axes if axis not in tiled]

    @property
    def block_rows(self) -> int:
        return self.rows * _TILES_IN_BLOCK

    @property
    def row_blocks(self) -> Dim:
        return dims.ceildiv(self.axis(self.row).extent, self.block_rows)

    @property
    def item_count(self) -> Dim:
        strips = dims.ceildiv(self.fold.column.extent, LANES)
        return dims.product(axis.extent for axis in self.batch) * strips * self.row_blocks

    def check(self) -> None:
        super().check()
        require(self.fold.dtype is DType.F64, f"it multiplies f64, not {self.fold.dtype}")
        is_row = self.axis(self.row) in row_axes(self.stage, self.fold)
        require(is_row, f"%{self.row} cannot be its row: only the left operand may vary with that")
        require(1 <= self.rows <= MAX_WIDE_ROWS, f"it takes from 1 to {MAX_WIDE_ROWS} rows")
