"""Runs depthwise convolutions and pools from a ring of padded rows, where that pays."""

from dataclasses import dataclass

from ge_mlir.dialects.kernel.ops import Loops, Window
from ge_mlir.dialects.kernel.window import Sliding
from ge_mlir.transforms.kernel.base import AlgorithmPass

_MIN_OVERLAP = 3  # windows over each pixel, to pay for copying it
_MIN_OVERLAP_OF_BYTES = 2  # which are also converted as they are copied
_MAX_TAPS = 1024  # a longer sum needs more than f32


@dataclass(frozen=True)
class UseWindows(AlgorithmPass):
    """Makes a `kernel.window` of a reduction over windows that overlap."""

    name = "ge-use-windows"

    def replacement(self, op: Loops) -> Window | None:
        sliding = Sliding.of(op.stage)
        if sliding is None or sliding.taps > _MAX_TAPS:
            return None
        overlap = _MIN_OVERLAP if sliding.held is sliding.pixel else _MIN_OVERLAP_OF_BYTES
        if sliding.taps < overlap * sliding.down.stride * sliding.across.stride:
            return None
        suited = filter(sliding.fits_words, op.function.target.microkernels)
        types = next((microkernel.types for microkernel in suited), ())
        return Window.assemble([op.buffers], {"stage": op.stage, "types": types})
