"""Kernels, streams, and the work that is put on streams."""

from collections.abc import Sequence

from xdsl.traits import IsolatedFromAbove

from ge_mlir.dialects.ascend.base import AscendOp, TensorType, Value
from ge_mlir.dialects.ascend.ops.structure import arguments, yielded
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.dialects.exe.base import (
    AllocatorType,
    Buffer,
    BufferType,
    ExeOp,
    StreamsType,
    StreamType,
    buffer,
    buffers,
    exe_op,
    handle,
)
from ge_mlir.dialects.exe.memory import Place, View
from ge_mlir.dialects.fields import Attr
from ge_mlir.dialects.kinds import INT, STRING, SYMBOL, Keyword


@exe_op
class Kernel(ExeOp):
    """A function of tensors, as ascend ops. `reason` says why one on the AI CPU is not native."""

    op_traits = (IsolatedFromAbove(),)
    syntax = "$symbol on $engine"
    region_count = 1
    symbol = Attr(SYMBOL)
    engine = Attr(Keyword("cube", "vector", "aicpu"))
    reason = Attr(STRING, "")

    @property
    def inputs(self) -> Sequence[Value]:
        return arguments(self.body)

    @property
    def outputs(self) -> Sequence[Value]:
        return yielded(self.body)

    def check(self) -> None:
        require(
            all(isinstance(op, AscendOp) for op in self.body.walk()), "it holds only ascend ops"
        )
        values = (*self.inputs, *self.outputs)
        require(all(isinstance(v.type, TensorType) for v in values), "it takes and gives tensors")


@exe_op
class SplitRtStreams(ExeOp):
    """The caller's streams, one by one."""

    syntax = "$streams"
    result_class = StreamType
    streams = handle(StreamsType)


@exe_op
class Launch(ExeOp):
    """Puts a kernel on a stream."""

    syntax = "$kernel on $stream ins($ins) outs($outs)"
    kernel = Attr(SYMBOL)
    stream = handle(StreamType)
    ins = buffers()
    outs = buffers()


@exe_op
class LaunchDynamic(ExeOp):
    """Runs a kernel whose result shapes depend on data, and waits for it.

    It allocates the results, and binds the run-time symbols in their shapes.
    """

    syntax = "$kernel on $stream, $allocator ins($ins)"
    result_class = BufferType
    result_count = None
    kernel = Attr(SYMBOL)
    stream = handle(StreamType)
    allocator = handle(AllocatorType)
    ins = buffers()

    @property
    def outs(self) -> Sequence[Buffer]:
        return self.results  # type: ignore[return-value]


@exe_op
class Copy(ExeOp):
    """Puts a copy between two buffers of one type on a stream."""

    syntax = "$source to $target on $stream"
    source = buffer()
    target = buffer()
    stream = handle(StreamType)

    def check(self) -> None:
        source, target = self.source.type, self.target.type
        require(source == target, f"cannot copy {source.describe()} to {target.describe()}")


@exe_op
class Sink(ExeOp):
    """Launches that the device takes as one task list, over one block of feature memory.

    With static shapes the block's `size` and the offsets in it are planned at compile time.
    """

    syntax = "$allocator on $stream"
    region_count = 1
    allocator = handle(AllocatorType)
    stream = handle(StreamType)
    size = Attr[int | None](INT, None)  # type: ignore[arg-type]

    def check(self) -> None:
        for op in self.body.ops:
            require(isinstance(op, Place | View | Launch), f"it cannot hold {op.name}")
            if isinstance(op, Place):
                both = (op.offset is None) == (self.size is None)
                require(both, "it needs a size and every offset, or neither")
