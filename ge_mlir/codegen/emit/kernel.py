"""A `kernel.func` as LLVM: one entry for each of its ops. They run one after the other."""

from collections.abc import Callable, Iterable

from xdsl.ir import Operation

from ge_mlir.codegen.emit.attention import emit_attention
from ge_mlir.codegen.emit.chain import emit_chain
from ge_mlir.codegen.emit.contraction import emit_contraction
from ge_mlir.codegen.emit.entry import Entry
from ge_mlir.codegen.emit.fourier import emit_fourier
from ge_mlir.codegen.emit.loops import emit_loops
from ge_mlir.codegen.emit.narrow import emit_narrow
from ge_mlir.codegen.emit.scan import emit_scan
from ge_mlir.codegen.emit.searches import emit_search
from ge_mlir.codegen.emit.sharing import shared
from ge_mlir.codegen.emit.sliding import emit_sliding
from ge_mlir.codegen.emit.sort import emit_sort
from ge_mlir.codegen.emit.wide import emit_wide
from ge_mlir.codegen.emit.window import emit_window
from ge_mlir.codegen.emit.winograd import emit_winograd
from ge_mlir.codegen.llvm.builder import Unit
from ge_mlir.codegen.llvm.closures import helpers_in, units_in
from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.hardware.processor import Processor
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.kernel.base import KernelOp
from ge_mlir.dialects.kernel.ops import (
    Attention,
    Chain,
    Contract,
    Fourier,
    Func,
    Loops,
    Narrow,
    Scan,
    Sort,
    Wide,
    Window,
)
from ge_mlir.dialects.kernel.routine import Search
from ge_mlir.dialects.kernel.winograd import METHODS
from ge_mlir.dialects.support.locations import blamed


def emit_all(
    funcs: Iterable[Func],
    processor: Processor,
    on_helpers: Callable[[Iterable[Unit]], object] = lambda units: None,
) -> dict[Operation, list[Entry]]:
    """A model's kernels, which share what code they can. Sharing leaves the helpers as they are, so
    `on_helpers` is given those at once."""
    alone = {}
    for func in funcs:
        alone[func] = emit(func, processor)
        on_helpers(unit for entry in alone[func] for unit in helpers_in(entry.closure))
    sharing = shared([entry for entries in alone.values() for entry in entries])
    return {func: [sharing[entry] for entry in entries] for func, entries in alone.items()}


def emit(func: Func, processor: Processor) -> list[Entry]:
    for op in func.body.walk():
        if isinstance(op, KernelOp) and op.undecided:
            message = f"it still lacks {' and '.join(op.undecided)}"
            raise blamed(GeError(message, "run ge-lower-kernels"), op)
    if not processor.converts_f16 and DType.F16 in func.dtypes:
        hint = "take the kernel.func out, and it is made again for this processor"
        raise blamed(unsupported("this processor has no instructions for f16", hint), func)
    return [_entry(op, processor) for op in func.steps]


def _entry(op: KernelOp, processor: Processor) -> Entry:
    match op:
        case Loops():
            return emit_loops(op, processor)
        case Scan():
            return emit_scan(op)
        case Sort():
            return emit_sort(op)
        case Fourier():
            return emit_fourier(op)
        case Search():
            return emit_search(op)
        case Wide():
            return emit_wide(op)
        case Window():
            return emit_window(op, processor)
        case Chain():
            return emit_chain(op, processor)
        case Attention():
            return emit_attention(op, processor)
        case Narrow():
            return emit_narrow(op, processor)
        case Contract(algorithm="sliding"):
            return emit_sliding(op, processor)
        case Contract() if op.algorithm in METHODS:
            return emit_winograd(op, processor)
    assert isinstance(op, Contract)
    return emit_contraction(op, processor)


def units_of(entries: Iterable[Entry]) -> list[Unit]:
    """Each once, and the helpers before the entries that call them."""
    return list(dict.fromkeys(unit for entry in entries for unit in units_in(entry.closure)))
