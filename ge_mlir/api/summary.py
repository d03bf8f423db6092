"""What the compiler made of a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ge_mlir.analysis.planner import whole_blocks
from ge_mlir.core.dims import evaluate
from ge_mlir.core.errors import format_bytes
from ge_mlir.dialects.exe.memory import LoadWeight
from ge_mlir.dialects.exe.work import LaunchDynamic, Sink
from ge_mlir.runtime.executor import Executor


@dataclass(frozen=True)
class Summary:
    """Sizes are in bytes."""

    is_static: bool
    const_memory_size: int
    feature_memory_size: int
    """Planned at compile time. Buffers of symbolic size are planned for each run's inputs."""
    stream_num: int
    launch_num: int
    reference_kernels: Mapping[str, str]
    """The nodes that run with NumPy on the AI CPU, each with the reason."""

    @staticmethod
    def of(executor: Executor) -> Summary:
        program, launches = executor.program, executor.kernels.of
        weights = (op.result.type for op in program.init.body.ops if isinstance(op, LoadWeight))
        return Summary(
            is_static=not any(value.type.symbols for value in program.main.inputs)
            and not any(isinstance(launch, LaunchDynamic) for launch in launches),
            const_memory_size=sum(whole_blocks(evaluate(type.byte_size, {})) for type in weights),
            feature_memory_size=max(
                (op.size or 0 for op in program.main.walk() if isinstance(op, Sink)), default=0
            ),
            stream_num=len(executor.device.streams),
            launch_num=len(launches),
            reference_kernels={
                k.describe(op): k.reason for op, k in launches.items() if not k.native
            },
        )

    def __str__(self) -> str:
        feature = format_bytes(self.feature_memory_size) if self.is_static else "planned per shape"
        lines = [
            f"launches: {self.launch_num}",
            f"streams: {self.stream_num}",
            f"const memory: {format_bytes(self.const_memory_size)}",
            f"feature memory: {feature}",
        ]
        by_reason: dict[str, list[str]] = {}
        for place, reason in self.reference_kernels.items():
            by_reason.setdefault(reason, []).append(place)
        for reason, (first, *others) in by_reason.items():
            more = f" and {len(others)} more" if others else ""
            lines.append(f"on the AI CPU, as {reason}: {first}{more}")
        return "\n".join(lines)
