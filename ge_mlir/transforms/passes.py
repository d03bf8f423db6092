"""What a pass is, and how passes are run."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ge_mlir.core.options import Options
from ge_mlir.dialects.ascend.ops.structure import graph_in
from ge_mlir.transforms.driver import Pattern, rewrite


@dataclass
class Compilation:
    """What the passes of one run share."""

    options: Options = field(default_factory=Options)
    rewrites: Counter[str] = field(default_factory=Counter)
    """How often each pattern fired."""
    observers: list[Callable[[Pass, ModuleOp, float], object]] = field(default_factory=list)
    """Called after each pass, with the seconds that it took."""

    def run(self, passes: Iterable[Pass], module: ModuleOp) -> None:
        for step in passes:
            if isinstance(step, Pipeline):
                step.run(module, self)
                continue
            start = time.perf_counter()
            step.run(module, self)
            seconds = time.perf_counter() - start
            for observer in self.observers:
                observer(step, module, seconds)


@dataclass(frozen=True)
class Pass(ModulePass):
    """A named step. Its fields are its options, as in `-p 'name{field=4}'`."""

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        raise NotImplementedError

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.run(op, Compilation())


@dataclass(frozen=True)
class PatternPass(Pass):
    """Applies `patterns` to the graph until none fires."""

    patterns: ClassVar[Sequence[Pattern]]

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        compilation.rewrites += rewrite(graph_in(module), self.patterns)


@dataclass(frozen=True)
class Pipeline(Pass):
    def passes(self, options: Options) -> list[Pass]:
        raise NotImplementedError

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        compilation.run(self.passes(compilation.options), module)
