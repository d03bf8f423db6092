"""A program's kernels in runnable form, and the reference that stands behind each of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ge_mlir.analysis.evaluate import Generators, evaluate
from ge_mlir.analysis.launches import Forms, Variant, variants_of
from ge_mlir.analysis.shape_checks import checks_in
from ge_mlir.codegen.emit.entry import Entry
from ge_mlir.codegen.emit.kernel import emit_all, units_of
from ge_mlir.codegen.llvm.backlog import Backlog
from ge_mlir.codegen.llvm.cache import ObjectCache
from ge_mlir.codegen.llvm.jit import Library
from ge_mlir.core.errors import GeError
from ge_mlir.core.hardware.processor import host_processor
from ge_mlir.core.options.table import Options
from ge_mlir.core.types.checks import Check
from ge_mlir.core.types.dims import Bindings, evaluate_shape
from ge_mlir.core.types.dims import evaluate as evaluate_size
from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.exe.base import Buffer
from ge_mlir.dialects.exe.frames import Program
from ge_mlir.dialects.exe.work import Kernel, KernelUse, LaunchDynamic
from ge_mlir.dialects.kernel.ops import Func, Reference
from ge_mlir.dialects.kernel.packings import Packing
from ge_mlir.dialects.support.locations import describe
from ge_mlir.dialects.support.shapes import ShapedType
from ge_mlir.runtime.memory.device_memory import bytes_at
from ge_mlir.runtime.tasks.cores import expect_cores, shared_cores
from ge_mlir.runtime.tasks.rows import Row, RowRule, row_rule


def storage_at(address: int, type: ShapedType, bindings: Bindings) -> Array:
    return bytes_at(address, evaluate_size(type.byte_size, bindings)).view(type.dtype.numpy)


def _arrays_at(
    addresses: Sequence[int], buffers: Sequence[Buffer], bindings: Bindings
) -> list[Array]:
    """In origin layout; for ND they are views."""
    return [
        type.format.unpack(
            storage_at(address, type, bindings), evaluate_shape(type.shape, bindings)
        )
        for type, address in zip((buffer.type for buffer in buffers), addresses)
    ]


@dataclass(frozen=True, eq=False)
class LoadedKernel:
    op: Kernel
    form: Func | Reference
    checks: Sequence[Check]
    entries: Sequence[Entry]
    row_rules: Sequence[RowRule]
    """One for each entry."""
    generators: Generators = field(default_factory=dict)

    @staticmethod
    def of(kernel: Kernel, form: Func | Reference, entries: Sequence[Entry]) -> LoadedKernel:
        rules = [row_rule(entry) for entry in entries]
        return LoadedKernel(kernel, form, checks_in(kernel.body), entries, rules)

    @property
    def is_native(self) -> bool:
        return isinstance(self.form, Func)

    @property
    def finds_sizes(self) -> bool:
        return isinstance(self.form, Func) and self.form.search is not None

    @property
    def engine(self) -> str:
        """The chip's, whether or not the host has native code for the kernel."""
        return self.op.engine

    @cached_property
    def packings(self) -> Mapping[int, Packing]:
        return self.form.packings if isinstance(self.form, Func) else {}

    def describe(self, launch: KernelUse) -> str:
        return describe(launch, f"kernel {self.op.symbol}")

    def check_sizes(self, launch: KernelUse, bindings: Bindings) -> None:
        try:
            for check in self.checks:
                check.enforce(bindings)
        except GeError as error:
            raise error.within(self.describe(launch)) from None

    def checked(self, rule: RowRule, launch: KernelUse) -> RowRule:
        """`rule`, after the checks on the kernel's sizes, and with errors that name the launch."""

        def checked_rule(bindings: Bindings, cores: int) -> Row:
            self.check_sizes(launch, bindings)
            try:
                return rule(bindings, cores)
            except GeError as error:
                raise error.within(self.describe(launch)) from None

        return checked_rule

    def evaluate(
        self, launch: KernelUse, addresses: Sequence[int], bindings: Bindings
    ) -> list[Array]:
        """The reference form's results, for the inputs at `addresses`."""
        inputs = _arrays_at(addresses, launch.ins, bindings)
        try:
            return evaluate(self.op.body, inputs, bindings, generators=self.generators)
        except GeError as error:
            raise error.within(self.describe(launch)) from None

    def run_reference(
        self, launch: KernelUse, addresses: Sequence[int], bindings: Bindings
    ) -> None:
        self.check_sizes(launch, bindings)
        if collective := self._sole_collective:
            self._exchange(collective, launch, addresses, bindings)
            return
        results = self.evaluate(launch, addresses, bindings)
        for value, address, result in zip(launch.outs, addresses[len(launch.ins) :], results):
            value.type.format.pack(result, storage_at(address, value.type, bindings))

    @cached_property
    def _sole_collective(self) -> ops.Collective | None:
        first = self.op.body.first_op
        if not isinstance(first, ops.Collective) or first.next_op is not self.op.body.last_op:
            return None
        return first if list(first.results) == list(self.op.outputs) else None

    def _exchange(
        self, op: ops.Collective, launch: KernelUse, addresses: Sequence[int], bindings: Bindings
    ) -> None:
        """The transport works in the launch's own buffers."""
        arrays = _arrays_at(addresses, (*launch.ins, *launch.outs), bindings)
        given = dict(zip(self.op.inputs, arrays))
        try:
            op.compute(*op.grouped(given[value] for value in op.tensors), into=arrays[len(given) :])
        except GeError as error:
            raise error.within(self.describe(launch)) from None


class Kernels:
    """Each launch's kernel, in the form that `ge-lower-kernels` has given it."""

    def __init__(
        self,
        program: Program,
        forms: Forms,
        options: Options,
        progress: Callable[[int, int], object],
    ) -> None:
        processor = host_processor(options.max_isa)
        variants = variants_of(program)
        chosen: dict[Variant, Func | Reference] = {}
        for variant in dict.fromkeys(variants.values()):
            if (form := forms.of(variant)) is None:
                raise GeError(f"@{variant.kernel} has no form for the host", "run ge-lower-kernels")
            chosen[variant] = form
        funcs = [form for form in chosen.values() if isinstance(form, Func)]
        with Backlog(ObjectCache(options.cache_dir), options.threads) as backlog:
            expect_cores(options.threads, backlog)
            code = emit_all(funcs, processor, lambda units: backlog.add(units, processor))
            units = units_of(entry for entries in code.values() for entry in entries)
            self.library = Library(units, processor, backlog, progress)
            self.cores = shared_cores(options.threads, backlog)
        loaded = {
            variant: LoadedKernel.of(program.kernels[variant.kernel], form, code.get(form, []))
            for variant, form in chosen.items()
        }
        self.of = {launch: loaded[variant] for launch, variant in variants.items()}
        for launch, kernel in self.of.items():
            if kernel.finds_sizes and not isinstance(launch, LaunchDynamic):
                error = GeError("only an exe.launch_dynamic can run a search")
                raise error.within(kernel.describe(launch))
