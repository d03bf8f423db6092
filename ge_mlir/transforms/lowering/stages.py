"""The passes of `ge-lower`, in the three groups that users' passes go between."""

from ge_mlir.transforms.lowering.assign_streams import AssignStreams
from ge_mlir.transforms.lowering.hoist import Hoist
from ge_mlir.transforms.lowering.in_place import InPlace
from ge_mlir.transforms.lowering.lower_to_exe import LowerToExe
from ge_mlir.transforms.lowering.partition import Partition
from ge_mlir.transforms.lowering.place import PlaceOnEngines
from ge_mlir.transforms.lowering.plan_memory import PlanMemory
from ge_mlir.transforms.lowering.sink import SinkLaunches
from ge_mlir.transforms.lowering.zero_copy import ZeroCopy

PLACEMENT = (PlaceOnEngines(),)
STREAMS = (Partition(), AssignStreams())
LOWERING = (LowerToExe(), Hoist(), InPlace(), ZeroCopy(), SinkLaunches(), PlanMemory())
