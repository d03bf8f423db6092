"""Ascend's Graph Engine as an MLIR-style compiler, with an emulated NPU to run models on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ge_mlir.core.errors import GeError, GeWarning, Status
from ge_mlir.core.version import VERSION as __version__

if TYPE_CHECKING:
    from ge_mlir.api.graph import Graph, TensorSpec, load
    from ge_mlir.api.model import Model, compile, load_model
    from ge_mlir.api.summary import Summary

# Imported on first use, so that a tool which needs only the dialects does not wait for LLVM.
_HOMES = {
    "Graph": "api.graph",
    "Model": "api.model",
    "Summary": "api.summary",
    "TensorSpec": "api.graph",
    "compile": "api.model",
    "load": "api.graph",
    "load_model": "api.model",
}

__all__ = [
    "GeError",
    "GeWarning",
    "Graph",
    "Model",
    "Status",
    "Summary",
    "TensorSpec",
    "__version__",
    "compile",
    "load",
    "load_model",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
