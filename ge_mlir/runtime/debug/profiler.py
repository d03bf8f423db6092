"""Watching a run: timing its launches, and ending it early."""

from typing import NamedTuple

from ge_mlir.analysis.accesses import stream_of
from ge_mlir.core.errors import GeError, Status
from ge_mlir.core.types.dims import Bindings
from ge_mlir.dialects.exe.work import KernelUse
from ge_mlir.runtime.tasks.kernels import Kernels, LoadedKernel

_PATIENCE = 200_000_000


class Span(NamedTuple):
    """One launch. Times are by `time.monotonic_ns`; the host's stream is -1."""

    launch: KernelUse
    name: str
    engine: str
    stream: int
    start: int
    end: int
    kernel: LoadedKernel
    bindings: Bindings


class Monitor:
    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels
        self.is_interrupted = False
        self.profile(None)

    def profile(self, spans: list[Span] | None) -> None:
        self.spans = spans
        self.patience = _PATIENCE if spans is None else 0
        """How many nanoseconds native code may go on before it reports back."""
        self._latest: dict[int, int] = {}

    def check(self) -> None:
        if self.is_interrupted:
            raise GeError("the run was interrupted", status=Status.FAILED)

    def ran(
        self, launch: KernelUse, start: int, end: int, bindings: Bindings, goes_on: bool = False
    ) -> None:
        """A launch that `goes_on` has already had its first part recorded."""
        if self.spans is None:
            return
        stream, kernel = stream_of(launch), self._kernels.of[launch]
        if goes_on:
            number = self._latest[stream]
            # Between the parts the list has paused for the profiler, which must not count.
            earlier = self.spans[number]
            self.spans[number] = earlier._replace(end=earlier.end + end - start)
        else:
            self._latest[stream] = len(self.spans)
            name = kernel.op.symbol
            self.spans.append(
                Span(launch, name, kernel.engine, stream, start, end, kernel, bindings)
            )
