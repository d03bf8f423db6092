"""The pipelines and their stages, and the table of every pass by name."""

import copy
import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.arg_spec import parse_pipeline as parse_pass_specs
from xdsl.utils.exceptions import ArgSpecParseError

from ge_mlir.core.errors import GeError
from ge_mlir.core.options.table import Options
from ge_mlir.dialects.ascend.traits import CANONICALIZATIONS
from ge_mlir.transforms.exe.stages import LOWERING, PLACEMENT, STREAMS
from ge_mlir.transforms.fusion.absorb_pads import AbsorbPads
from ge_mlir.transforms.fusion.align_attention import AlignAttention
from ge_mlir.transforms.fusion.fold_affine import FoldAffine
from ge_mlir.transforms.fusion.fuse_all_reduces import FuseAllReduces
from ge_mlir.transforms.fusion.fuse_kernels import FuseKernels
from ge_mlir.transforms.fusion.fuse_matmul import FuseMatmul
from ge_mlir.transforms.fusion.merge_siblings import MergeSiblings
from ge_mlir.transforms.fusion.recognize_activations import RecognizeActivations
from ge_mlir.transforms.fusion.recognize_norms import RecognizeNorms
from ge_mlir.transforms.fusion.recognize_softmax import RecognizeSoftmax
from ge_mlir.transforms.graph.canonicalize import Canonicalize
from ge_mlir.transforms.graph.cse import Cse
from ge_mlir.transforms.graph.dce import Dce
from ge_mlir.transforms.graph.decompose import Decompose
from ge_mlir.transforms.graph.expand_gears import ExpandGears
from ge_mlir.transforms.graph.fold_constants import FoldConstants
from ge_mlir.transforms.graph.infer_shapes import InferShapes
from ge_mlir.transforms.graph.inline import Inline
from ge_mlir.transforms.graph.insert_aipp import InsertAipp
from ge_mlir.transforms.graph.keep_weights_narrow import KeepWeightsNarrow
from ge_mlir.transforms.graph.lift_variables import LiftVariables
from ge_mlir.transforms.graph.remove_dead_branches import RemoveDeadBranches
from ge_mlir.transforms.graph.set_input_shapes import SetInputShapes
from ge_mlir.transforms.graph.set_io_types import SetIoTypes
from ge_mlir.transforms.graph.simplify_arithmetic import SimplifyArithmetic
from ge_mlir.transforms.graph.simplify_regions import SimplifyRegions
from ge_mlir.transforms.infra.canonicalization import Canonicalization
from ge_mlir.transforms.infra.check_passes import PassChecker
from ge_mlir.transforms.infra.hooks import (
    USER_PASSES,
    AfterAssignStreams,
    AfterBuiltinFusion,
    AfterInferShape,
    AfterPlacement,
    BeforeInferShape,
    BeforePlacement,
)
from ge_mlir.transforms.infra.passes import Compilation, FixedPoint, Pass, Pipeline, Stage
from ge_mlir.transforms.infra.records import Dumps, write_fusion_result
from ge_mlir.transforms.infra.switches import switched_off
from ge_mlir.transforms.kernel.stages import LowerKernels
from ge_mlir.transforms.layout.assign_formats import AssignFormats
from ge_mlir.transforms.layout.flatten_channels_last import FlattenChannelsLast
from ge_mlir.transforms.layout.hoist_elementwise import HoistElementwise
from ge_mlir.transforms.layout.sink_transposes import SinkTransposes
from ge_mlir.transforms.placement.fit_memory_budget import FitMemoryBudget
from ge_mlir.transforms.placement.order_ops import OrderOps
from ge_mlir.transforms.placement.overlap_collectives import OverlapCollectives
from ge_mlir.transforms.precision.assign_precision import AssignPrecision
from ge_mlir.transforms.precision.open_attention import OpenAttention
from ge_mlir.transforms.precision.quantize_weights import QuantizeWeights
from ge_mlir.transforms.quantization.keep_quantized import KeepQuantized
from ge_mlir.transforms.quantization.quantize_products import QuantizeProducts
from ge_mlir.transforms.quantization.requantize import Requantize

CANONICALIZATIONS.append(Canonicalization((*Canonicalize.patterns, *SimplifyArithmetic.patterns)))


@dataclass(frozen=True)
class Prepare(Stage):
    """From a graph as imported to one without functions, whose shapes are as known as can be."""

    name = "ge-prepare"
    steps = (
        Inline(),
        LiftVariables(),
        BeforeInferShape(),
        SetInputShapes(),
        InsertAipp(),
        SetIoTypes(),
        OpenAttention(),
        KeepWeightsNarrow(),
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
        InferShapes(),
        RemoveDeadBranches(),
        SimplifyRegions(),
        Cse(),
        RecognizeNorms(),
        RecognizeActivations(),
        RecognizeSoftmax(),
        SimplifyArithmetic(),
        AlignAttention(),
        FuseMatmul(),
        SinkTransposes(),
        FoldAffine(),
        AbsorbPads(),
        HoistElementwise(),
        ExpandGears(),
    )


@dataclass(frozen=True)
class OptimizeGraph(Stage):
    """Everything that does not depend on the device."""

    name = "ge-optimize-graph"
    steps = (
        KeepQuantized(),
        QuantizeProducts(),
        Requantize(),
        Rewrite(),
        MergeSiblings(),
        FuseAllReduces(),
        AfterBuiltinFusion(),
    )


@dataclass(frozen=True)
class Specialize(Stage):
    """Chooses the ops, element types and formats that suit the device."""

    name = "ge-specialize"
    steps = (
        FlattenChannelsLast(),
        QuantizeWeights(),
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
    steps = (FuseKernels(), OrderOps(), FitMemoryBudget(), OverlapCollectives())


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
    run_passes([Optimize(), Lower()], module, compilation)


def run_passes(passes: Iterable[Pass], module: ModuleOp, compilation: Compilation) -> None:
    """Run `passes` with the switches, checks and records that the options ask for."""
    options, known = compilation.options, every_pass()
    compilation.switched_off = switched_off(options, known)
    if options.check_passes:
        compilation.observers.append(PassChecker(module, compilation))
    if options.dump_ir:
        dumps = Dumps(options.dump_ir)
        dumps.write("imported", module)
        compilation.stage_observers.append(lambda stage, ir: dumps.write(stage.name, ir))
    for step in passes:
        if step.settings:
            _run_with_settings(step, module, compilation)
        else:
            compilation.run([step], module)
    if options.fusion_result:
        write_fusion_result(options.fusion_result, compilation.journal, known)


def _run_with_settings(step: Pass, module: ModuleOp, outer: Compilation) -> None:
    """`outer` goes on keeping the checks and records that its own options ask for."""
    bare = copy.copy(step)
    vars(bare)["settings"] = {}
    quiet = replace(outer.options, check_passes=False, dump_ir=None, fusion_result=None)
    inner = Compilation(quiet.updated(step.settings), outer.journal)
    inner.observers += outer.observers
    inner.stage_observers += outer.stage_observers
    run_passes([bare], module, inner)


def _within(steps: Iterable[Pass], options: Options) -> Iterator[Pass]:
    for step in steps:
        yield step
        if isinstance(step, Pipeline):
            yield from _within(step.passes(options), options)


def every_pass() -> list[Pass]:
    """Users' too, in the order in which the pipelines first run them."""
    stages = (Optimize(), Lower(), LowerKernels())
    staged = {step.name: step for step in _within(stages, Options())}
    return [*staged.values(), *(step for stage, step in USER_PASSES.values() if stage is None)]


def built_in_passes() -> list[Pass]:
    return [step for step in every_pass() if step.name not in USER_PASSES]


def all_passes() -> dict[str, type[Pass]]:
    return {step.name: type(step) for step in every_pass()}


def parse_pipeline(
    text: str, others: Callable[[], Mapping[str, Callable[[], type[Pass]]]] = dict
) -> list[Pass]:
    """The passes of `a,b{option=1}`. `others` is asked only for a name that is not ours."""
    known, passes = all_passes(), []
    try:
        for spec in parse_pass_specs(re.sub(r"\s*,\s*", ",", text.strip())):
            if spec.name not in known and spec.name in (more := others()):
                known[spec.name] = more[spec.name]()
            if spec.name not in known:
                close = difflib.get_close_matches(spec.name, [*known, *more], n=1)
                hint = f"did you mean {close[0]}?" if close else "see ge-opt --list-passes"
                raise GeError(f"there is no pass {spec.name!r}", hint)
            passes.append(known[spec.name].from_spec(spec))
    except (ArgSpecParseError, ValueError, TypeError) as error:
        raise GeError(f"cannot read the passes {text!r}: {error}") from None
    return passes
