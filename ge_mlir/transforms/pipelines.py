"""The two pipelines and their stages, and the table of every pass by name."""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.arg_spec import parse_pipeline as parse_pass_specs
from xdsl.utils.exceptions import ArgSpecParseError

from ge_mlir.core.errors import GeError
from ge_mlir.core.options import Options
from ge_mlir.transforms.formats.assign_formats import AssignFormats
from ge_mlir.transforms.fusion.fuse_conv import FuseConv
from ge_mlir.transforms.fusion.fuse_matmul import FuseMatmul
from ge_mlir.transforms.fusion.recognize_gelu import RecognizeGelu
from ge_mlir.transforms.fusion.recognize_layernorm import RecognizeLayerNorm
from ge_mlir.transforms.graph.canonicalize import Canonicalize
from ge_mlir.transforms.graph.cse import Cse
from ge_mlir.transforms.graph.dce import Dce
from ge_mlir.transforms.graph.decompose import Decompose
from ge_mlir.transforms.graph.fold_constants import FoldConstants
from ge_mlir.transforms.graph.infer_shapes import InferShapes
from ge_mlir.transforms.graph.inline import Inline
from ge_mlir.transforms.graph.lift_variables import LiftVariables
from ge_mlir.transforms.graph.remove_dead_branches import RemoveDeadBranches
from ge_mlir.transforms.graph.set_input_shapes import SetInputShapes
from ge_mlir.transforms.hooks import (
    AfterAssignStreams,
    AfterBuiltinFusion,
    AfterInferShape,
    AfterPlacement,
    BeforeInferShape,
    BeforePlacement,
)
from ge_mlir.transforms.kernels.fuse_kernels import FuseKernels
from ge_mlir.transforms.lowering.stages import LOWERING, PLACEMENT, STREAMS
from ge_mlir.transforms.passes import Compilation, FixedPoint, Pass, Pipeline, Stage
from ge_mlir.transforms.precision.assign_precision import AssignPrecision


@dataclass(frozen=True)
class Prepare(Stage):
    """From a graph as imported to one without functions, whose shapes are as known as can be."""

    name = "ge-prepare"
    steps = (
        Inline(),
        LiftVariables(),
        BeforeInferShape(),
        SetInputShapes(),
        Dce(),
        FoldConstants(),
        InferShapes(),
        AfterInferShape(),
    )


@dataclass(frozen=True)
class Rewrite(FixedPoint):
    """Simplifies and fuses, until no pass has anything left to do."""

    name = "ge-rewrite"
    steps = (
        Canonicalize(),
        FoldConstants(),
        RemoveDeadBranches(),
        Cse(),
        RecognizeLayerNorm(),
        RecognizeGelu(),
        FuseConv(),
        FuseMatmul(),
    )


@dataclass(frozen=True)
class OptimizeGraph(Stage):
    """Everything that does not depend on the device."""

    name = "ge-optimize-graph"
    steps = (Rewrite(), AfterBuiltinFusion())


@dataclass(frozen=True)
class Specialize(Stage):
    """Chooses the ops, element types and formats that suit the device."""

    name = "ge-specialize"
    steps = (
        AssignPrecision(),
        Decompose(),
        FoldConstants(),
        Dce(),
        BeforePlacement(),
        AssignFormats(),
    )


@dataclass(frozen=True)
class FormKernels(Stage):
    """Groups ops into kernels, and puts those in order."""

    name = "ge-form-kernels"
    steps = (FuseKernels(),)


@dataclass(frozen=True)
class Optimize(Pipeline):
    """From a graph as imported to one that is ready to lower. O1 leaves out all fusion."""

    name = "ge-optimize"
    steps = (Prepare(), OptimizeGraph(), Specialize(), FormKernels())


@dataclass(frozen=True)
class Lower(Stage):
    """From a graph to a module that the runtime can run."""

    name = "ge-lower"
    steps = (*PLACEMENT, AfterPlacement(), *STREAMS, AfterAssignStreams(), *LOWERING)


def compile_module(module: ModuleOp, compilation: Compilation) -> None:
    compilation.run([Optimize(), Lower()], module)


def _within(steps: Iterable[Pass]) -> Iterator[Pass]:
    for step in steps:
        yield step
        if isinstance(step, Pipeline):
            yield from _within(step.passes(Options()))


def all_passes() -> dict[str, type[Pass]]:
    """Every pass, in the order in which the pipelines first run it."""
    return {step.name: type(step) for step in _within((Optimize(), Lower()))}


def parse_pipeline(text: str) -> list[Pass]:
    """The passes of `a,b{option=1}`."""
    known, passes = all_passes(), []
    try:
        for spec in parse_pass_specs(re.sub(r"\s*,\s*", ",", text.strip())):
            if spec.name not in known:
                close = difflib.get_close_matches(spec.name, known, n=1)
                hint = f"did you mean {close[0]}?" if close else "see ge-opt --list-passes"
                raise GeError(f"there is no pass {spec.name!r}", hint)
            passes.append(known[spec.name].from_spec(spec))
    except (ArgSpecParseError, ValueError, TypeError) as error:
        raise GeError(f"cannot read the passes {text!r}: {error}") from None
    return passes
