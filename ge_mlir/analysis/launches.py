"""Which launches read which weights, and in which form of their kernel."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ge_mlir.analysis.accesses import root_of
from ge_mlir.core.types.dims import evaluate
from ge_mlir.core.types.formats import Format
from ge_mlir.dialects.exe.base import ExeOp, walk
from ge_mlir.dialects.exe.frames import Program
from ge_mlir.dialects.exe.memory import LoadWeight, whole_blocks
from ge_mlir.dialects.exe.work import KernelUse
from ge_mlir.dialects.kernel.ops import Func, Reference, forms_in
from ge_mlir.dialects.kernel.packings import Packing, Panels


class Variant(NamedTuple):
    """A kernel has a native form for each choice of inputs that are weights."""

    kernel: str
    weights: tuple[int, ...]


def variants_of(program: Program) -> dict[KernelUse, Variant]:
    from_init, variants = program.from_init(), {}
    for launch in (*program.init.walk(), *program.main.walk()):
        if isinstance(launch, KernelUse):
            sources = (from_init.get(value, value).owner for value in launch.ins)
            weights = (n for n, source in enumerate(sources) if isinstance(source, LoadWeight))
            variants[launch] = Variant(launch.kernel, tuple(weights))
    return variants


class Forms:
    """The ops of a module that say how the host runs its kernels."""

    def __init__(self, module: Operation) -> None:
        forms = forms_in(module)
        self._references = {op.kernel: op for op in forms if isinstance(op, Reference)}
        self._funcs = {Variant(op.kernel, op.weights): op for op in forms if isinstance(op, Func)}

    def of(self, variant: Variant) -> Func | Reference | None:
        return self._references.get(variant.kernel) or self._funcs.get(variant)


def stored_bytes(weight: LoadWeight, packing: Packing | None) -> int:
    return packing.byte_size if packing else evaluate(weight.result.type.byte_size, {})


class WeightLayouts:
    """The layouts that each weight is read in. None stands for the format of its type."""

    def __init__(self, program: Program, forms: Forms) -> None:
        self._from_init = program.from_init()
        variants = variants_of(program)
        funcs = {variant: forms.of(variant) for variant in variants.values()}
        packings = {v: func.packings for v, func in funcs.items() if isinstance(func, Func)}
        self._packings = {launch: packings.get(v, {}) for launch, v in variants.items()}
        self.of: dict[LoadWeight, dict[Packing | None, None]] = {}
        for op, number, weight in self._reads(program):
            self.of.setdefault(weight, {})[self.read_by(op, number)] = None
        for op, number, weight in self._reads(program):
            self._share_own_format(op, number, weight)

    def _share_own_format(self, op: ExeOp, number: int, weight: LoadWeight) -> None:
        """A tied embedding needs no packed copy that would have the same bytes."""
        packing, layouts = self.read_by(op, number), self.of[weight]
        is_same = type(packing) is Panels and packing.is_fractal_nz
        if is_same and None in layouts and weight.result.type.format is Format.FRACTAL_NZ:
            assert isinstance(op, KernelUse)
            self._packings[op] = {n: p for n, p in self._packings[op].items() if n != number}
            layouts.pop(packing, None)

    def _reads(self, program: Program) -> Iterator[tuple[ExeOp, int, LoadWeight]]:
        handing_over = program.init.body.last_op
        for op in (*walk(program.init.body), *walk(program.main.body)):
            for number, value in enumerate(() if op is handing_over else op.reads):
                if weight := self.behind(value):
                    yield op, number, weight

    def behind(self, value: SSAValue) -> LoadWeight | None:
        root = root_of(value)
        source = self._from_init.get(root, root).owner
        return source if isinstance(source, LoadWeight) else None

    def read_by(self, op: ExeOp, number: int) -> Packing | None:
        """The layout of the weight that is input `number` of `op`."""
        return self._packings[op].get(number) if isinstance(op, KernelUse) else None

    def device_bytes(self, weight: LoadWeight) -> int:
        layouts = self.of.get(weight, ())
        return sum(whole_blocks(stored_bytes(weight, packing)) for packing in layouts)
