"""A function for each op, named as in GE: `es.Relu(es.Conv2D(x, w, strides=...))`.

Given a tensor of a `GraphBuilder`, a function adds its op to that graph. Given only arrays and
numbers, it runs at once and returns arrays. Operands go by position and attributes by keyword.
"""

from collections.abc import Callable
from typing import Any

from ge_mlir.api.building import functions as _functions
from ge_mlir.api.building.control_flow import Case, If, While
from ge_mlir.api.building.functions import Operand
from ge_mlir.dialects.ascend.base import OPS as _OPS

__all__ = ["Case", "If", "Operand", "While"]


def __getattr__(name: str) -> Callable[..., Any]:
    # Looked up at each use, so that ops which a plug-in registers later are here too.
    if name in _OPS and _functions.has_function(_OPS[name]):
        return _functions.function_of(_OPS[name])
    raise AttributeError(f"there is no op function {name!r}; dir(ge_mlir.es) lists them")


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name, op in _OPS.items() if _functions.has_function(op))})
