"""The two pipelines, and the table of every pass by name."""

import difflib
import re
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
from ge_mlir.transforms.graph.set_input_shapes import SetInputShapes
from ge_mlir.transforms.kernels.fuse_kernels import FuseKernels
from ge_mlir.transforms.lowering.lower_to_exe import LowerToExe
from ge_mlir.transforms.lowering.plan_memory import PlanMemory
from ge_mlir.transforms.lowering.sink import SinkLaunches
from ge_mlir.transforms.lowering.zero_copy import ZeroCopy
from ge_mlir.transforms.passes import Compilation, Pass, Pipeline
from ge_mlir.transforms.precision.assign_precision import AssignPrecision


@dataclass(frozen=True)
class Optimize(Pipeline):
    """From a graph as imported to one that is ready to lower. O1 leaves out all fusion."""

    name = "ge-optimize"

    def passes(self, options: Options) -> list[Pass]:
        fuses = options.opt_level == "O3"
        simplify = [SetInputShapes(), Dce(), FoldConstants(), InferShapes(), Canonicalize(), Cse()]
        fuse_ops = [RecognizeLayerNorm(), RecognizeGelu(), FuseConv(), FuseMatmul()]
        prepare = [AssignPrecision(), Decompose(), FoldConstants(), Dce(), AssignFormats()]
        return [
            *simplify,
            *(fuse_ops if fuses else []),
            *prepare,
            *([FuseKernels()] if fuses else []),
        ]


@dataclass(frozen=True)
class Lower(Pipeline):
    """From a graph to a module that the runtime can run."""

    name = "ge-lower"

    def passes(self, options: Options) -> list[Pass]:
        return [LowerToExe(), ZeroCopy(), SinkLaunches(), PlanMemory()]


def compile_module(module: ModuleOp, compilation: Compilation) -> None:
    compilation.run([Optimize(), Lower()], module)


def all_passes() -> dict[str, type[Pass]]:
    """Every pass, in the order in which the pipelines first run it."""
    pipelines = (Optimize(), Lower())
    steps = [step for pipeline in pipelines for step in (pipeline, *pipeline.passes(Options()))]
    return {step.name: type(step) for step in steps}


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
