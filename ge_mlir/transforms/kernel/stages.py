"""The passes of `ge-lower-kernels`, in order."""

from dataclasses import dataclass

from ge_mlir.transforms.infra.hooks import AfterChooseAlgorithms, AfterLowerKernels
from ge_mlir.transforms.infra.passes import Pipeline, Stage
from ge_mlir.transforms.kernel.from_ascend import FromAscend
from ge_mlir.transforms.kernel.pack_weights import PackWeights
from ge_mlir.transforms.kernel.plan_routines import PlanRoutines
from ge_mlir.transforms.kernel.split_over_cores import SplitOverCores
from ge_mlir.transforms.kernel.tile import TileKernels
from ge_mlir.transforms.kernel.use_attention import UseAttention
from ge_mlir.transforms.kernel.use_bands import UseBands
from ge_mlir.transforms.kernel.use_chains import UseChains
from ge_mlir.transforms.kernel.use_microkernels import UseMicrokernels
from ge_mlir.transforms.kernel.use_narrow import UseNarrow
from ge_mlir.transforms.kernel.use_sliding import UseSliding
from ge_mlir.transforms.kernel.use_tables import UseTables
from ge_mlir.transforms.kernel.use_wide import UseWide
from ge_mlir.transforms.kernel.use_windows import UseWindows
from ge_mlir.transforms.kernel.use_winograd import UseWinograd
from ge_mlir.transforms.kernel.vectorize import Vectorize


@dataclass(frozen=True)
class ChooseAlgorithms(Pipeline):
    """Puts a better op in the place of a loop nest. The first pass that offers one wins."""

    name = "ge-choose-algorithms"
    steps = (
        UseWindows(),
        UseAttention(),
        UseChains(),
        UseWinograd(),
        UseBands(),
        UseNarrow(),
        UseWide(),
        UseSliding(),
        UseMicrokernels(),
    )


@dataclass(frozen=True)
class LowerKernels(Stage):
    """Decides how this host runs each kernel. It runs at load, so a `.gem` holds none of it."""

    name = "ge-lower-kernels"
    steps = (
        FromAscend(),
        ChooseAlgorithms(),
        AfterChooseAlgorithms(),
        UseTables(),
        PackWeights(),
        TileKernels(),
        Vectorize(),
        PlanRoutines(),
        SplitOverCores(),
        AfterLowerKernels(),
    )
