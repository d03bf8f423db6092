"""Options and providers. Those that only tune ONNX Runtime's own engine are kept, and unused."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NoReturn

from ge_mlir.core.errors import GeError, unsupported

PROVIDER = "CPUExecutionProvider"
"""The emulated NPU runs on the CPU, and programs ask for this provider by name."""


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class _Configurable:
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict)

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise GeError(f"there is no entry {key!r} in the configuration")
        return self._entries[key]


@dataclass(slots=True)
class SessionOptions(_Configurable):
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    fixed_sizes: dict[str, int] = field(default_factory=dict)
    """By the name that the model gives an axis."""

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self.fixed_sizes[name] = size

    def register_custom_ops_library(self, path: str) -> NoReturn:
        hint = "add its ops with ge_mlir.extend.register_op"
        raise unsupported(f"'{path}' is native code for ONNX Runtime, which is not used here", hint)


@dataclass(slots=True)
class RunOptions(_Configurable):
    terminate: bool = False
    """Is read as a run starts."""
    only_execute_path_to_fetches: bool = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)


def get_available_providers() -> list[str]:
    return [PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """There is no log: problems are exceptions and Python's warnings."""


set_default_logger_verbosity = set_default_logger_severity


def disable_telemetry_events() -> None:
    """There are none."""


def preload_dlls(*libraries: object, **options: object) -> None:
    """It loads CUDA's libraries, which no provider here needs."""
