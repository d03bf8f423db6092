"""ONNX Runtime's Python interface on the emulated NPU. Nothing here uses ONNX Runtime itself.

from ge_mlir.adapters import onnxruntime as ort
"""

from ge_mlir.adapters.onnxruntime.descriptions import ModelMetadata, NodeArg
from ge_mlir.adapters.onnxruntime.session import InferenceSession
from ge_mlir.adapters.onnxruntime.settings import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ge_mlir.adapters.onnxruntime.values import IOBinding, OrtValue

__version__ = "1.32.0"
"""The release of ONNX Runtime whose interface and ops this follows, as programs test for it."""

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
