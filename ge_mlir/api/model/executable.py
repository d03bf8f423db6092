"""A lowered module with its kernels and its variables: what a `Model` and a session both run."""

from collections.abc import Callable
from functools import cached_property

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.analysis.memory_safety import verify_module
from ge_mlir.api.model.host_kernels import kernels_lowered
from ge_mlir.api.model.summary import Summary
from ge_mlir.api.model.variables import StatefulRun, Variables
from ge_mlir.core.collector import Ballast, rare_collections
from ge_mlir.core.options.table import Options
from ge_mlir.runtime.device import Device
from ge_mlir.runtime.executor import Executor
from ge_mlir.transforms.exe.stages import finish_lowering


class Executable:
    """Making one generates the kernels. It is loaded by `executor.load`, or by its first run."""

    @rare_collections()
    def __init__(
        self,
        module: ModuleOp,
        options: Options,
        variables: Variables,
        progress: Callable[[int, int], object] = lambda done, total: None,
        device: Device | None = None,
    ) -> None:
        if finish_lowering(module):
            verify_module(module, options.verify)
        self.module = module
        with kernels_lowered(module, options):
            self.executor = Executor(module, options, progress, device)
        self.state = StatefulRun(module, self.executor, variables)
        self._ballast = Ballast(self.executor.const_memory_size)

    @cached_property
    def summary(self) -> Summary:
        return Summary.of(self.executor)
