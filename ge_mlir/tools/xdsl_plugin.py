"""Makes the dialects and passes known to xDSL's own tools, such as `xdsl-opt`."""

from xdsl.universe import Universe

from ge_mlir.dialects.ascend import ascend_dialect
from ge_mlir.dialects.exe import exe_dialect
from ge_mlir.transforms.pipelines import all_passes

UNIVERSE = Universe(
    all_dialects={"ascend": ascend_dialect, "exe": exe_dialect},
    all_passes={name: (lambda step=step: step) for name, step in all_passes().items()},  # type: ignore[misc]
)
