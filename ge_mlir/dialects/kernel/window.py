"""A stage whose one reduction slides over a blocked image: a depthwise convolution or a pool."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ge_mlir.core.hardware.targets import LANES, Microkernel
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.core.types.formats import Format
from ge_mlir.dialects.ascend.formula import (
    Axis,
    Cast,
    Constant,
    Contraction,
    Index,
    Reduction,
    Scalar,
    free_axes,
    nodes,
)
from ge_mlir.dialects.kernel.ranges import shift_into
from ge_mlir.dialects.kernel.scratch import MAX_BAND_WIDTH, MAX_WINDOW_RUN, RING_ROOM
from ge_mlir.dialects.kernel.stage import Load, Stage


class Slide(NamedTuple):
    """An index of `place * stride + tap * dilation + offset`."""

    place: Axis
    stride: int
    tap: Axis
    taps: int
    dilation: int
    offset: Dim

    @staticmethod
    def of(index: Index, tap: Axis) -> Slide | None:
        dilation = index.coefficient(tap)
        rest = index + Index.of(tap) * -dilation
        match rest.terms, dilation, tap.extent:
            case ((Axis() as place, int(stride)),), int(dilation), int(taps):
                if min(stride, dilation, taps) > 0:
                    return Slide(place, stride, tap, taps, dilation, index.offset)
        return None

    def reach(self, places: int) -> int:
        """How many pixels so many places cover."""
        return (places - 1) * self.stride + (self.taps - 1) * self.dilation + 1


def _as_float(pixel: Load, fold: Reduction) -> Scalar | None:
    """The pixel itself or, if that is an integer, the f32 made of it and constants alone."""
    made_of_pixel: list[Scalar] = [pixel]
    for node in nodes(fold.args[0]):
        varying = [arg for arg in node.args if not isinstance(arg, Constant)]
        if varying == made_of_pixel[-1:] and varying[0].dtype.is_integer and not node.indices:
            made_of_pixel.append(node)
    held = made_of_pixel[-1]
    return held if held.dtype.arithmetic is DType.F32 else None


@dataclass(frozen=True)
class Sliding:
    stage: Stage
    fold: Reduction
    pixel: Load
    held: Scalar
    """The pixel as the float that is kept of it."""
    channel: Axis
    down: Slide
    across: Slide

    @staticmethod
    def of(stage: Stage) -> Sliding | None:
        """None unless the stage has this form, and the window's rows fit in scratch memory."""
        if len(stage.reductions) != 1 or stage.in_order or stage.target.scalars:
            return None
        (fold,) = stage.reductions
        if isinstance(fold, Contraction) or fold.accumulator is not DType.F32:
            return None
        loads = (node for node in nodes(fold) if isinstance(node, Load))
        pixel = next((node for node in loads if node.element.type.format is Format.NC1HWC0), None)
        if pixel is None or len(fold.axes) != 2:
            return None
        if (held := _as_float(pixel, fold)) is None:
            return None
        _, channel, *image = pixel.element.position
        down, across = map(Slide.of, image, fold.axes)
        if not (down and across and channel.axis):
            return None
        sliding = Sliding(stage, fold, pixel, held, channel.axis, down, across)
        ring = down.reach(1) * across.reach(MAX_BAND_WIDTH + MAX_WINDOW_RUN) * LANES
        return sliding if sliding._is_plain() and ring < RING_ROOM else None

    def _is_plain(self) -> bool:
        """Whether the pixel is all that changes in the reduction from one place to the next."""
        places = {self.down.place, self.across.place}
        free = free_axes(self.fold)
        others = nodes(self.fold, stop=[self.held])
        batch = self.pixel.element.position[0]
        return (
            len({*places, self.channel} & set(self.stage.axes)) == 3
            and set(self.fold.axes).isdisjoint(self.stage.axes)
            and all(axis in self.batch for axis, _ in batch.terms)
            and all(places.isdisjoint(free[node]) for node in others if node.indices)
            and all(isinstance(fill, Constant) for fill in self.pixel.args)
            and set(self.pixel.element.guarded) <= {2, 3}
        )

    @property
    def widened_weight(self) -> Scalar | None:
        """What the pixel is multiplied by, if that is converted from an integer."""
        match self.fold.factors:
            case (pixel, Cast(args=(source,)) as weight) if pixel is self.held:
                is_alone = self.held not in nodes(weight)
                return weight if source.dtype.is_integer and is_alone else None
        return None

    def fits_words(self, microkernel: Microkernel) -> bool:
        """Whether its instruction can sum neighbouring taps, whose pixels then share a word."""
        weight, fold = self.widened_weight, self.fold
        return (
            weight is not None
            and microkernel.operand.size == 1  # pairs of i16 are no faster than floats
            and fold.combine == "add"
            and self.across.dilation == 1
            and shift_into(fold, DType.I32) == 0
            and shift_into(weight, microkernel.packed) == 0
            and shift_into(self.held, microkernel.operand) is not None
        )

    @property
    def batch(self) -> list[Axis]:
        inner = (self.channel, self.down.place, self.across.place)
        return [axis for axis in self.stage.axes if axis not in inner]

    @property
    def taps(self) -> int:
        return self.down.taps * self.across.taps
