"""The passes of `ge-lower`, in the three groups that users' passes go between."""

from ge_mlir.transforms.lowering.lower_to_exe import LowerToExe
from ge_mlir.transforms.lowering.plan_memory import PlanMemory
from ge_mlir.transforms.lowering.sink import SinkLaunches
from ge_mlir.transforms.lowering.zero_copy import ZeroCopy
from ge_mlir.transforms.passes import Pass

PLACEMENT: tuple[Pass, ...] = ()
STREAMS: tuple[Pass, ...] = ()
LOWERING: tuple[Pass, ...] = (LowerToExe(), ZeroCopy(), SinkLaunches(), PlanMemory())
