"""A profiled run by kernel: how the host ran each, and at what rate."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ge_mlir.analysis.cost import size_of
from ge_mlir.core.types import dims
from ge_mlir.dialects.ascend.formula import Contraction
from ge_mlir.dialects.kernel.base import KernelOp
from ge_mlir.dialects.kernel.ops import Attention, Chain, Contract, Func, Loops, Reference, Window
from ge_mlir.runtime.debug.profiler import Span

_SHOWN = 12


def _algorithm(op: KernelOp) -> str:
    return op.algorithm if isinstance(op, Contract) else op.name.removeprefix("kernel.")


def _tiles(op: KernelOp) -> Iterator[str]:
    match op:
        case Contract():
            yield "x".join(map(str, [*op.tile, op.depth_block] if op.depth_block else op.tile))
        case Chain():
            yield from (*_tiles(op.links.first), *_tiles(op.links.second))
        case Window():
            yield f"run {op.run}"
        case Loops():
            yield f"vector %{op.vector}" if op.vector else "scalar"


def _distinct(texts: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(texts))


def _operations(form: Func | Reference, span: Span) -> int:
    """Of its products, counted as direct sums: a multiplication and an addition for each term."""
    total = 0
    for op in form.stages if isinstance(form, Func) else ():
        if isinstance(op, Attention):
            parts = op.parts
            scores = dims.product(a.extent for a in (*op.batch_axes, *op.row_axes, parts.key))
            total += 2 * size_of(scores * (parts.depth.extent + parts.column.extent), span.bindings)
            continue
        for fold in op.stage.reductions:
            if isinstance(fold, Contraction) or isinstance(op, Window):
                extents = (axis.extent for axis in {*op.stage.axes, *fold.axes})
                total += 2 * math.prod(size_of(extent, span.bindings) for extent in extents)
    return total


@dataclass
class ProfileRow:
    """The launches of one kernel."""

    kernel: str
    algorithm: str
    tiles: str
    """A product's are rows by columns by depth."""
    launches: int = 0
    nanoseconds: int = 0
    operations: int = 0
    bytes: int = 0
    """The sizes of the launches' buffers."""

    @staticmethod
    def of(spans: Sequence[Span]) -> "ProfileRow":
        form = spans[0].kernel.form
        row = ProfileRow(spans[0].name, "NumPy", "")
        if isinstance(form, Func):
            row.algorithm = _distinct(map(_algorithm, form.steps))
            row.tiles = _distinct(text for op in form.steps for text in _tiles(op))
        for span in spans:
            buffers = (*span.launch.ins, *span.launch.outs)
            row.launches += 1
            row.nanoseconds += span.end - span.start
            row.operations += _operations(form, span)
            row.bytes += size_of(dims.total(b.type.byte_size for b in buffers), span.bindings)
        return row

    @property
    def rate(self) -> str:
        amount, unit = (self.operations, "GFLOP/s") if self.operations else (self.bytes, "GB/s")
        return f"{amount / max(self.nanoseconds, 1):.1f} {unit}"


def profile_rows(spans: Sequence[Span]) -> list[ProfileRow]:
    """The costliest first."""
    by_kernel: dict[object, list[Span]] = {}
    for span in spans:
        by_kernel.setdefault(span.kernel, []).append(span)
    return sorted(map(ProfileRow.of, by_kernel.values()), key=lambda row: -row.nanoseconds)


def format_profile(spans: Sequence[Span]) -> str:
    rows = profile_rows(spans)
    total = max(sum(row.nanoseconds for row in rows), 1)
    table = [("kernel", "launches", "host ms", "share", "algorithm", "tiles", "rate")]
    for row in rows[:_SHOWN]:
        time, share = f"{row.nanoseconds / 1e6:.3f}", f"{row.nanoseconds / total:.0%}"
        table.append(
            (row.kernel, str(row.launches), time, share, row.algorithm, row.tiles, row.rate)
        )
    widths = [max(map(len, column)) for column in zip(*table)]
    lines = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, "<>>><<>", widths))
        for line in table
    ]
    if len(rows) > _SHOWN:
        lines.append(f"and {len(rows) - _SHOWN} more kernels, in the trace")
    return "\n".join(lines)
