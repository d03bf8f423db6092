"""Allocators and buffers. L1 and L2 are levels of software pool, not the chip's caches."""

from ge_mlir.core.checks import require_equal
from ge_mlir.core.formats import Format
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.dialects.exe.base import (
    AllocatorsType,
    AllocatorType,
    BufferType,
    ExeOp,
    StreamType,
    buffer,
    exe_op,
    handle,
)
from ge_mlir.dialects.fields import Attr
from ge_mlir.dialects.kinds import INT, Keyword
from ge_mlir.dialects.literals import TENSOR

PLACEMENT = Keyword("hbm")
BLOCK_SIZE = 512
"""Buffers start at, and are rounded up to, multiples of this many bytes."""


@exe_op
class CreateL1Allocator(ExeOp):
    """A caching pool over the device's memory."""

    syntax = "$placement"
    result_class = AllocatorType
    placement = Attr(PLACEMENT)


@exe_op
class CreateL2Allocators(ExeOp):
    """A pool for each stream, which reuses blocks in stream order."""

    syntax = "$placement, streams = $streams"
    result_class = AllocatorsType
    placement = Attr(PLACEMENT)
    streams = Attr(INT)

    def check(self) -> None:
        require(self.streams == 1, "a model has one stream")


@exe_op
class SelectL2Allocator(ExeOp):
    """The pool of stream `index`, bound to the L1 allocator that it grows from."""

    syntax = "$index, $stream, $l1, $pools"
    result_class = AllocatorType
    index = Attr(INT)
    stream = handle(StreamType)
    l1 = handle(AllocatorType)
    pools = handle(AllocatorsType)

    def check(self) -> None:
        require(self.index == 0, f"there is no stream {self.index}")


@exe_op
class LoadWeight(ExeOp):
    """A read-only buffer that holds a constant, in the result's format."""

    syntax = "$allocator, $value"
    result_class = BufferType
    allocator = handle(AllocatorType)
    value = Attr(TENSOR)

    def check(self) -> None:
        type, weight = self.result.type, self.value
        require(
            (type.shape, type.dtype) == (weight.shape, weight.dtype), "the value has another type"
        )


@exe_op
class Alloc(ExeOp):
    """A buffer whose content is undefined."""

    syntax = "$allocator"
    result_class = BufferType
    allocator = handle(AllocatorType)


@exe_op
class Free(ExeOp):
    """Gives a buffer back. Work that is already on the stream may still use it."""

    syntax = "$buffer"
    buffer = buffer()


@exe_op
class AllocOutput(ExeOp):
    """A buffer that the caller will own, mapped so that the device writes it directly."""

    result_class = BufferType

    def check(self) -> None:
        require(self.result.type.format is Format.ND, "an output must be ND")


@exe_op
class Place(ExeOp):
    """A buffer inside the feature memory of the `exe.sink` around it.

    It has no `offset` until memory is planned; for symbolic shapes that is at run time.
    """

    result_class = BufferType
    offset = Attr[int | None](INT, None)  # type: ignore[arg-type]

    def check(self) -> None:
        aligned = self.offset is None or (self.offset >= 0 and self.offset % BLOCK_SIZE == 0)
        require(aligned, f"offset {self.offset} is not a multiple of {BLOCK_SIZE}")


@exe_op
class View(ExeOp):
    """The same memory in another shape."""

    syntax = "$source"
    result_class = BufferType
    source = buffer()

    def check(self) -> None:
        source, result = self.source.type, self.result.type
        alike = source.dtype is result.dtype and source.format is result.format is Format.ND
        require(alike, f"cannot view {source.describe()} as {result.describe()}")
        require_equal(
            source.size, result.size, "cannot reshape {} to {}", source.shape, result.shape
        )
