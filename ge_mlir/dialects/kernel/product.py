"""A stage's axes, sorted into the batches, rows, columns and depth of a matrix product."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ge_mlir.core.arithmetic import round_up
from ge_mlir.core.errors import GeError
from ge_mlir.core.hardware.targets import LANES, Microkernel, Target
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim, ceildiv
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import (
    Axis,
    Contraction,
    Index,
    Scalar,
    constant,
    free_axes,
    nodes,
    reductions_in,
)
from ge_mlir.dialects.kernel.ranges import shift_into
from ge_mlir.dialects.kernel.stage import Element, Stage, load, load_under


class Tile(NamedTuple):
    """The sums that a microkernel holds in registers."""

    rows: int
    columns: int

    @property
    def panels(self) -> int:
        return self.columns // LANES


class PassSize(NamedTuple):
    """The depth goes in passes, each of whole taps or of some channels of one tap."""

    taps: int
    channels: int

    @staticmethod
    def within(depth_block: int, taps: int, channels: int) -> PassSize:
        """Passes of nearly equal depth, none deeper than `depth_block`."""
        if channels > depth_block:
            passes = ceildiv(channels, depth_block)
            return PassSize(1, round_up(ceildiv(channels, passes), LANES))
        channels = max(channels, 1)
        passes = max(ceildiv(taps, depth_block // channels), 1)
        return PassSize(max(ceildiv(taps, passes), 1), channels)


def microkernel_of(target: Target, types: tuple[DType, ...]) -> Microkernel:
    if (found := target.microkernel(types)) is None:
        known = ", ".join(dims.format_shape(kernel.types) for kernel in target.microkernels)
        message = f"{target.name} has no microkernel for {dims.format_shape(types)}"
        raise GeError(message, f"it has {known}")
    return found


def _suits_microkernel(fold: Scalar) -> bool:
    """A product in f32, or one in i32 of operands that have at most 16 bits."""
    if not isinstance(fold, Contraction):
        return False
    if fold.dtype is DType.I32:
        return all(shift_into(factor, DType.I16) == 0 for factor in fold.args)
    return fold.dtype is DType.F32


def contractions_of(stage: Stage) -> tuple[Contraction, ...]:
    """The products that microkernels can run: none, one, or two that make a chain, inner first."""
    folds = stage.reductions
    products = [fold for fold in folds if isinstance(fold, Contraction)]
    if not products or products[-1] is not folds[-1] or stage.in_order or stage.target.scalars:
        return ()
    if not all(map(_suits_microkernel, products)) or products[-1].column not in stage.axes:
        return ()
    is_chain = len(products) == 2 and _is_chain(stage.value, *products)
    return tuple(products) if len(folds) == 1 or is_chain else ()


def _is_chain(root: Scalar, inner: Contraction, outer: Contraction) -> bool:
    """Whether whole rows of `inner` make the left operand of `outer`, and nothing else."""
    row = (inner.column,)
    left, right = outer.args
    indirect = [node for node in nodes(root) if node.indices]
    return (
        outer.axes == row
        and inner.dtype is outer.dtype is DType.F32
        and not (outer.group or inner.group)
        and not reductions_in(root, right, *inner.args, stop=[outer])
        and not reductions_in(*indirect)
        and all(fold is inner or fold.axes == row for fold in reductions_in(left))
    )


def row_axes(stage: Stage, node: Contraction) -> tuple[Axis, ...]:
    """The axes of the result along which the right operand stays the same."""
    right = node.args[1]
    varying = free_axes(right)[right]
    others = (axis for axis in stage.axes if axis is not node.column and axis.extent != 1)
    return tuple(axis for axis in others if axis not in varying)


@dataclass(frozen=True)
class Product:
    stage: Stage
    node: Contraction
    left: Scalar
    right: Scalar
    batch: tuple[Axis, ...]
    group: Axis
    rows: tuple[Axis, ...]
    column_count: Dim
    """In one group."""
    taps: tuple[Axis, ...]
    channel: Axis
    """The depth is `taps` by `channel`, along which the left operand is read in vectors."""

    @staticmethod
    def of(stage: Stage, node: Contraction, rows: Sequence[Axis], channel: Axis) -> Product:
        """The result's axes that are neither rows nor the column are batches."""
        others = [axis for axis in stage.axes if axis is not node.column and axis.extent != 1]
        group = node.group or Axis(1)
        return Product(
            stage,
            node,
            left=node.args[0],
            right=node.args[1],
            batch=tuple(axis for axis in others if axis not in rows),
            group=group,
            rows=tuple(axis for axis in others if axis in rows),
            column_count=node.column.extent // group.extent,
            taps=tuple(axis for axis in node.axes if axis is not channel and axis.extent != 1),
            channel=channel,
        )

    @property
    def column(self) -> Axis:
        return self.node.column

    @property
    def depth(self) -> tuple[Axis, ...]:
        return (*self.taps, self.channel)

    @property
    def batch_count(self) -> Dim:
        return dims.product(axis.extent for axis in (*self.batch, self.group))

    @property
    def row_count(self) -> Dim:
        return dims.product(axis.extent for axis in self.rows)

    @property
    def panel_count(self) -> Dim:
        return dims.ceildiv(self.column_count, LANES)

    @property
    def tap_count(self) -> Dim:
        return dims.product(axis.extent for axis in self.taps)

    @property
    def depth_count(self) -> Dim:
        return self.tap_count * self.channel.extent

    @property
    def right_element(self) -> Element | None:
        """Where the right operand is read, if it is nothing but a load."""
        source = load_under(self.right)
        return source.element if source and not source.args else None

    def pass_size(self, depth_block: int) -> PassSize | None:
        """None if the depth is symbolic."""
        known = dims.static((self.tap_count, self.channel.extent))
        return PassSize.within(depth_block, *known) if known else None

    def is_one_pass(self, depth_block: int) -> bool:
        return self.pass_size(depth_block) == (self.tap_count, self.channel.extent)

    def passes_end_with_words(self, depth_block: int, depth_step: int) -> bool:
        """Whether no pass starts inside a word of a packed weight."""
        is_even = self.channel.extent % depth_step == 0
        return is_even or self.tap_count == 1 or self.is_one_pass(depth_block)

    def with_last_tap_first(self) -> Product:
        return replace(self, taps=(*self.taps[-1:], *self.taps[:-1]))

    def in_bands(self) -> Product | None:
        """The same with narrow groups merged, so that each panel is one group: a band.

        None unless a panel holds several whole groups, and the left operand is an image in memory.
        """
        sizes = dims.static((self.group.extent, self.column_count, self.channel.extent))
        pixel = load_under(self.left)
        if sizes is None or pixel is None or self.batch or not pixel.is_zero_padded:
            return None
        groups, columns, channels = sizes
        if groups < 2 or not 0 < columns < LANES or LANES % columns:
            return None
        image = pixel.element
        source = Index.of(self.group) * channels + Index.of(self.channel)
        moved = [
            dimension
            for dimension, index in enumerate(image.position)
            if index.coefficient(self.group) != 0 or index.coefficient(self.channel) != 0
        ]
        if len(moved) != 1 or image.position[moved[0]] != source or image.scalars:
            return None
        (dimension,) = moved
        merged = LANES // columns
        band, channel = Axis(ceildiv(groups, merged)), Axis(channels * merged)
        position = list(image.position)
        position[dimension] = Index.of(band) * channel.extent + Index.of(channel)
        is_full = dims.provably_le(band.extent * channel.extent, image.type.shape[dimension])
        guarded = image.guarded if is_full else (*image.guarded, dimension)
        image = replace(image, position=tuple(position), guarded=guarded)
        left = load(image, constant(0, pixel.dtype)).widened()
        return replace(self, left=left, group=band, channel=channel, column_count=LANES)
