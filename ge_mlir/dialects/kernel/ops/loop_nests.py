"""Work for vector instructions: elementwise formulas, reductions, gathers, copies and windows."""

from collections.abc import Sequence
from itertools import pairwise

from xdsl.ir import BlockArgument

from ge_mlir.core.hardware.targets import Microkernel
from ge_mlir.core.types.dims import Dim
from ge_mlir.dialects.ascend.formula import Axis, Contraction
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.dialects.kernel.base import StageOp, kernel_op
from ge_mlir.dialects.kernel.formula_text import AXES, AXIS
from ge_mlir.dialects.kernel.nest import Nest, Stash
from ge_mlir.dialects.kernel.product import microkernel_of
from ge_mlir.dialects.kernel.scratch import MAX_BAND_WIDTH, MAX_WINDOW_RUN
from ge_mlir.dialects.kernel.stage import Stage
from ge_mlir.dialects.kernel.window import Sliding
from ge_mlir.dialects.support.fields import Attr
from ge_mlir.dialects.support.kinds import BOOL, DTYPE, INT, ListOf


def row_of(stage: Stage) -> list[Axis]:
    """The result's axes that one work item must go all along: those of a softmax's row, which are
    stored after its reductions, and those whose stores must keep their order."""
    bound = {axis for fold in stage.reductions for axis in fold.axes}
    return [axis for axis in stage.axes if axis in bound or axis in stage.in_order]


def collapsible_reductions(stage: Stage) -> list[tuple[Axis, ...]]:
    """The sets of axes that are always reduced together."""
    sets = list(dict.fromkeys(fold.axes for fold in stage.reductions))
    return [a for a in sets if all(a == other or set(a).isdisjoint(other) for other in sets)]


@kernel_op
class Loops(StageOp):
    """A loop nest, in which each node of the formula is computed in the outermost loop that can.

    Each list in `collapse` is one loop, which goes by the name of its last axis. A work item is a
    point of the `parallel` axes, the outermost first, and the other axes are loops inside it. The
    loop over `vector` takes 16 turns at once. With `keeps`, the formula's `kept` value waits in the
    result between two passes over a row. A core is given at least `share` points of all the axes.
    """

    collapse = Attr(ListOf(AXES), ())
    parallel = Attr[tuple[str, ...] | None](AXES, None)  # type: ignore[arg-type]
    vector = Attr(AXIS, "")
    keeps = Attr(BOOL, False)
    share = Attr(INT, 0)

    @property
    def undecided(self) -> Sequence[str]:
        needs_share = self.parent_op() is self.function and not self.share
        return ["parallel"] * (self.parallel is None) + ["share"] * needs_share

    def nest(self) -> Nest:
        nest = Nest.of(self.stage)
        for names in self.collapse:
            for outer, inner in pairwise(self.axes(names)):
                nest.collapse(outer, inner)
        return nest

    @property
    def parallel_axes(self) -> list[Axis]:
        return self.axes(self.parallel or ())

    @property
    def serial_axes(self) -> list[Axis]:
        return [axis for axis in self.stage.axes if axis.name not in (self.parallel or ())]

    @property
    def lane(self) -> Axis | None:
        return self.axis(self.vector) if self.vector else None

    @property
    def copied_arguments(self) -> tuple[int, int] | None:
        """The numbers of the kernel's two buffers, if all that it does is copy one to the other."""
        if (element := self.stage.copied) is None:
            return None
        source, target = self.buffers[element.buffer], self.buffers[self.stage.target.buffer]
        if isinstance(source, BlockArgument) and isinstance(target, BlockArgument):
            return source.index, target.index
        return None

    def stash(self, nest: Nest) -> Stash | None:
        return nest.stash(self.serial_axes, self.stage.target)

    def check(self) -> None:
        super().check()
        require(self.share >= 0, "its share cannot be negative")
        if self.parallel is None:
            require(not (self.collapse or self.vector or self.keeps), "it needs parallel too")
            return
        stage, nest = self.stage, self._checked_collapse()
        grouped = (fold for fold in stage.reductions if isinstance(fold, Contraction))
        require(not any(fold.group for fold in grouped), "a grouped product needs kernel.contract")
        for axis in self.parallel_axes:
            is_free = axis in stage.axes and axis not in row_of(stage)
            require(is_free, f"%{axis.name} cannot be parallel: it is reduced, or in order")
        if lane := self.lane:
            require(nest.loops([lane]), f"there is no loop over %{lane.name} to make vectors of")
            require(lane not in stage.in_order, f"%{lane.name} is in order, and so has no vectors")
            is_apart = lane not in stage.axes or nest.lane_stride(stage.target, lane) != 0
            is_empty = stage.target.type.size == 0  # its strides may be 0, but nothing is stored
            require(is_apart or is_empty, f"the lanes of %{lane.name} store to one place")
        require(not self.keeps or self.stash(nest), "it has nothing to keep")

    def _checked_collapse(self) -> Nest:
        stage, nest = self.stage, Nest.of(self.stage)
        self.axes(name for names in self.collapse for name in names)
        families = [set(stage.axes) - set(row_of(stage)), *map(set, collapsible_reductions(stage))]
        for axes in map(self.axes, self.collapse):
            is_family = any(family.issuperset(axes) for family in families)
            for outer, inner in pairwise(axes):
                can = is_family and outer.extent != 1 != inner.extent
                can = can and nest.can_collapse(outer, inner) and outer not in stage.in_order
                require(can, f"%{outer.name} and %{inner.name} do not walk memory as one loop")
                nest.collapse(outer, inner)
        return nest


@kernel_op
class Window(StageOp):
    """A depthwise convolution or a pool on a blocked image, whose windows overlap.

    A work item slides down a band of one block of channels. The rows under the window are kept in
    a ring in scratch memory, padded, so that no tap needs a test. `run` neighbouring results are
    summed at once and share their loads. The image's height is cut into `bands`.

    With `types`, whole numbers are summed by the instruction of that microkernel, which takes
    several neighbouring taps at once. The formula's sum must be exact in f32, so it stays the same.
    """

    types = Attr(ListOf(DTYPE), ())
    run = Attr(INT, 0)
    bands = Attr(INT, 0)

    @property
    def undecided(self) -> Sequence[str]:
        return () if self.run else ("run",)

    @property
    def sliding(self) -> Sliding:
        sliding = Sliding.of(self.stage)
        require(sliding, "its formula is not one reduction over a window that fits scratch memory")
        assert sliding is not None
        return sliding

    @property
    def microkernel(self) -> Microkernel | None:
        return microkernel_of(self.function.target, self.types) if self.types else None

    def check(self) -> None:
        super().check()
        sliding = self.sliding
        if microkernel := self.microkernel:
            message = "its types need an exact sum of products of bytes, and no dilation across"
            require(sliding.fits_words(microkernel), message, "leave types out")
        require(0 <= self.run <= MAX_WINDOW_RUN, f"its run must be from 1 to {MAX_WINDOW_RUN}")
        height = sliding.down.place.extent
        fits = not self.bands or (isinstance(height, int) and 0 < self.bands <= height)
        require(fits, f"a height of {height} cannot be cut into {self.bands} bands")


def band_width(width: Dim) -> int:
    """The most results across one band of a window."""
    return min(max(width, 1), MAX_BAND_WIDTH) if isinstance(width, int) else MAX_BAND_WIDTH
