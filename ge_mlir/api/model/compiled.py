"""Compiling a model, and running it."""

import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from typing import Any, NoReturn, TypeAlias

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.api.files.model_file import write_gem
from ge_mlir.api.files.sources import exported_program, looks_like_ir, read_source
from ge_mlir.api.model.any_rank import OpenRanks, Ranks
from ge_mlir.api.model.executable import Executable
from ge_mlir.api.model.graph import Graph, TensorSpec, describe_interface, load, specs_of
from ge_mlir.api.model.host_kernels import portable
from ge_mlir.api.model.other_sizes import MAX_IMPORTS, OtherSizes
from ge_mlir.api.model.random_inputs import random_arrays
from ge_mlir.api.model.summary import Summary
from ge_mlir.api.model.variables import Variables
from ge_mlir.core.collector import rare_collections
from ge_mlir.core.errors import GeError, GeWarning, quote_names
from ge_mlir.core.io.files import PathLike, read_head, read_text
from ge_mlir.core.io.weight_files import looks_like_safetensors
from ge_mlir.core.options.table import OPTIONS, Options
from ge_mlir.core.types.checks import BrokenAssumption
from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.exe.frames import is_lowered
from ge_mlir.dialects.support.text import print_module
from ge_mlir.frontends.inputs import UnknownRank
from ge_mlir.frontends.request import Request
from ge_mlir.runtime.debug.profiler import Span
from ge_mlir.runtime.device import Device
from ge_mlir.runtime.forks import ForkSafeLock
from ge_mlir.runtime.inputs import Inputs
from ge_mlir.runtime.memory.pools import Stats
from ge_mlir.transforms.infra.passes import Compilation
from ge_mlir.transforms.pipelines import compile_module

Progress: TypeAlias = Callable[[str], object]
"""Is told what is being done, now and then."""


def _quiet(doing: str) -> None:
    pass


class Model:
    """A compiled model, loaded onto the emulated device. `str` gives its lowered text."""

    def __init__(
        self,
        module: ModuleOp,
        options: Options,
        progress: Progress = _quiet,
        load: bool = True,
        device: Device | None = None,
    ) -> None:
        self.variables = Variables()
        """By name. They are the model's own, and start from their initial values at each load."""
        executable = Executable(
            module,
            options,
            self.variables,
            lambda done, total: progress(f"generating kernel {done + 1} of {total}"),
            device,
        )
        self._module, self._executor, self._state = module, executable.executor, executable.state
        self._executable, self._options = executable, options
        self._other_sizes: OtherSizes | None = None
        self._compiled = lru_cache(MAX_IMPORTS)(partial(_compile_again, options, self.variables))
        # Without the allocators that only a session has, it can still be saved or added to one.
        if load and not self._executor.needs_external_allocator:
            self._executor.load()

    @property
    def inputs(self) -> list[TensorSpec]:
        main = self._executor.program.main
        return self._state.visible(specs_of(main.input_names, main.inputs))

    @property
    def outputs(self) -> list[TensorSpec]:
        main = self._executor.program.main
        return self._state.visible(specs_of(main.output_names, main.outputs))

    @property
    def gears(self) -> list[dict[str, int]]:
        """If it was compiled for gears, the size of each input symbol in each of them."""
        return [dict(gear) for gear in self._executor.signature.gears]

    @property
    def summary(self) -> Summary:
        return self._executable.summary

    def memory_stats(self) -> dict[str, Stats]:
        """Each allocator's bytes in use, peak, reserved bytes, and calls to the level below."""
        return self._executor.memory_stats()

    def run(self, inputs: Inputs) -> dict[str, Array]:
        """The outputs by name, in order, for inputs by name or in order. Any thread may call it."""
        return self._run(self._executable, self._other_sizes, inputs)

    def _run(
        self, executable: Executable, others: OtherSizes | None, inputs: Inputs
    ) -> dict[str, Array]:
        try:
            return executable.state.run(inputs)
        except BrokenAssumption as error:
            if others is None:
                raise
            cause = error
        try:
            if graph := others.graph_for(inputs, has_failed=True):
                return self._compiled(graph).state.run(inputs)
        except GeError as error:
            error.hint = error.hint or cause.message
            raise error from None
        raise cause

    def random_inputs(self, seed: int = 0) -> dict[str, Array]:
        """Inputs by name, as the commands make them up when none are given."""
        executor = self._executor
        arrays = random_arrays(executor.signature, seed, executor.device.memory.require_room)
        return {spec.name: arrays[spec.name] for spec in self.inputs}

    def _profiled(self) -> AbstractContextManager[list[Span]]:
        return self._executor.profiled()

    def save(self, path: PathLike) -> None:
        """Write a `.gem` file, for `load_model`."""
        write_gem(portable(self._module), path)

    def __reduce__(self) -> NoReturn:
        hint = "write it with Model.save, and open each copy with ge.load_model"
        raise GeError("a Model holds machine code, so it cannot be copied or pickled", hint)

    def __repr__(self) -> str:
        return describe_interface("Model", self.inputs, self.outputs)

    def __str__(self) -> str:
        return print_module(self._module)


class _AnyRankModel(Model):
    """It is the model for the ranks that were assumed, and compiles others as inputs need them."""

    def __init__(
        self, graph: Graph, ranks: OpenRanks, options: Options, progress: Progress
    ) -> None:
        super().__init__(lowered(graph, options, progress=progress), options, progress)
        self._graph, self._ranks = graph, ranks
        self._names = [spec.name for spec in self.inputs]
        self._first = ranks.in_shapes(options.input_shape)
        self._runs = {self._first: self._executable}
        self._others: dict[Ranks, OtherSizes | None] = {}
        self._guard = ForkSafeLock()

    def run(self, inputs: Inputs) -> dict[str, Array]:
        ranks = self._ranks.in_inputs(self._names, inputs)
        with self._guard.lock:
            if ranks not in self._runs:
                module = lowered(self._graph._with_ranks(ranks), self._options)
                self._runs[ranks] = Executable(module, self._options, self.variables)
            executable = self._runs[ranks]
            if ranks not in self._others:
                signature = executable.executor.signature
                self._others[ranks] = OtherSizes.of(self._graph, executable.module, signature, {})
        return self._run(executable, self._others[ranks], inputs)

    def save(self, path: PathLike) -> None:
        super().save(path)
        taken = ", ".join(f"{name!r} of rank {rank}" for name, rank in self._first)
        message = f"the model gives no shapes, so '{path}' takes {taken}; input_shape sets others"
        warnings.warn(message, GeWarning, stacklevel=2)


@rare_collections()
def build(source: Any, keywords: Mapping[str, object], progress: Progress = _quiet) -> Model:
    options = Options().updated(keywords)
    ranks = source._open_ranks if isinstance(source, Graph) else None
    if ranks and not all(name in options.input_shape for name, _ in ranks.assumed):
        return _AnyRankModel(source, ranks, options, progress)
    try:
        model = Model(lowered(source, options, keywords, progress), options, progress)
    except UnknownRank:
        return build(load(source, input_shape=keywords.get("input_shape")), keywords, progress)
    signature = model._executor.signature
    model._other_sizes = OtherSizes.of(source, model._module, signature, options.input_shape)
    return model


def _compile_again(options: Options, variables: Variables, graph: Graph) -> Executable:
    return Executable(lowered(graph, options), options, variables)


@rare_collections()
def lowered(
    source: Any, options: Options, keywords: Mapping[str, object] = {}, progress: Progress = _quiet
) -> ModuleOp:
    """`keywords` are the options that were asked for, which a compiled source may rule out."""
    progress("reading the model")
    if isinstance(source, Graph):
        ranks = source._open_ranks.in_shapes(options.input_shape) if source._open_ranks else ()
        module = source._with_ranks(ranks).module.clone()
    else:
        module = read_source(source, Request(input_shape=options.input_shape), options.verify)
    if is_lowered(module):
        refuse_compile_options(keywords, source)
    else:
        compilation = Compilation(options)
        compilation.observers.append(lambda step, *_: progress(f"running passes: {step.name}"))
        try:
            compile_module(module, compilation)
        except BrokenAssumption:
            origin = source._origin if isinstance(source, Graph) else None
            if not (origin and origin.takes_other_sizes and options.input_shape):
                raise
            return lowered(Graph(origin.with_shapes(options.input_shape)), options, {}, progress)
    return module


def refuse_compile_options(keywords: Mapping[str, object], source: object) -> None:
    given = (keyword for keyword, value in keywords.items() if value is not None)
    if late := [keyword for keyword in given if not OPTIONS[keyword].at_load]:
        subject = "the model" if isinstance(source, Model) else f"'{source}'"
        message = f"{subject} is already compiled, so {quote_names(late)} cannot apply"
        raise GeError(message, "compile the model that it was made from")


def already_compiled(source: Any, options: Options) -> ModuleOp | None:
    """The module of a `Model`, of a `.gem` file or of lowered text."""
    if isinstance(source, Model):
        return source._module
    if not (isinstance(source, str | os.PathLike) and os.path.isfile(source)):
        return None
    head = read_head(source)
    if looks_like_safetensors(head) or (looks_like_ir(head) and "exe.main" in read_text(source)):
        module = read_source(source, Request(), options.verify)
        return module if is_lowered(module) else None
    return None


def compile(
    graph_or_path: Any, example_inputs: Any = None, *, dynamic_shapes: Any = None, **options: object
) -> Model:
    """Compile a graph, a model file or an `onnx.ModelProto`. What is already compiled is loaded.

    A `torch.nn.Module` needs `example_inputs`, and takes `dynamic_shapes` as `torch.export` does.
    """
    if example_inputs is not None or dynamic_shapes is not None:
        graph_or_path = exported_program(graph_or_path, example_inputs, dynamic_shapes)
    return build(graph_or_path, options)


@rare_collections()
def load_model(path: PathLike, **options: object) -> Model:
    """Load a `.gem` file, or lowered text."""
    settings = Options().updated(options)
    refuse_compile_options(options, path)
    return Model(read_compiled(path, settings), settings)


def read_compiled(path: PathLike, options: Options) -> ModuleOp:
    module = read_source(path, Request(), options.verify)
    if not is_lowered(module):
        raise GeError(f"'{path}' is not compiled yet", "open it with ge.compile")
    return module
