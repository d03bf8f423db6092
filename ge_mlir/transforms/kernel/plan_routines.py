"""Decides how scans, sorts, Fourier transforms and searches go about their work."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.dialects.kernel.nest import typical
from ge_mlir.dialects.kernel.ops import Fourier, Scan, Sort, Suppress
from ge_mlir.dialects.kernel.ops.rows import RADICES, transform_size
from ge_mlir.dialects.kernel.ranking import RUN
from ge_mlir.dialects.kernel.routine import Routine, RowRoutine
from ge_mlir.transforms.infra.passes import Compilation, Pass
from ge_mlir.transforms.kernel.base import kernel_ops

_SCAN_WIDTH = 2048  # long enough a stretch of memory for the processor to fetch ahead
_FEWEST_LINES_IN_VECTORS = 4
_LONGEST_IN_IDLE_LANES = 1 << 14  # as lanes without a row take memory too
_SHORTLIST = 256
_WORTH_A_CORE: dict[type[RowRoutine], int] = {Scan: 16_000, Sort: 4000, Fourier: 4000}  # elements


def _plan_fourier(op: Fourier) -> None:
    length, rows = op.points, op.row_count
    if not op.radices:
        op.radices = RADICES
        if isinstance(length, int):
            op.size = op.size or transform_size(length, RADICES)
            op.radices = tuple(radix for radix in RADICES if op.size % radix == 0) or (2,)
    if not op.lanes:
        is_short = dims.provably_le(length, _LONGEST_IN_IDLE_LANES)
        may_pay = is_short and typical(rows) >= _FEWEST_LINES_IN_VECTORS
        op.lanes = LANES if may_pay or dims.provably_le(LANES, rows) else 1


def _plan(op: Routine) -> None:
    match op:
        case Scan() if not op.width:
            op.width = _SCAN_WIDTH if typical(op.lines.inner) >= _FEWEST_LINES_IN_VECTORS else 1
        case Sort() if not op.batch:
            # A merge costs as much as the results are long, so gather as many before each.
            op.batch = (dims.maximum(op.count, RUN),)
        case Fourier():
            _plan_fourier(op)
        case Suppress() if not op.shortlist:
            op.shortlist = _SHORTLIST
    if isinstance(op, RowRoutine) and not op.share:
        op.share = _WORTH_A_CORE[type(op)]
    if op.memory == "undecided":
        op.memory = "scratch" if op.fits_scratch else "heap"


@dataclass(frozen=True)
class PlanRoutines(Pass):
    """Sets the widths, batches and radices of the ops without a formula, and their `memory`."""

    name = "ge-plan-routines"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        for op in kernel_ops(module, Routine):
            _plan(op)
