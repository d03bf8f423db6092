"""Computing tensors of the types that are held in a wider one: 4-bit integers and small floats."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ml_dtypes
from onnx import helper

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.frontends.layers.terms import Term
from ge_mlir.frontends.onnx.node import Narrow, Node
from ge_mlir.frontends.onnx.reader import type_name

_OVERFLOWS = {
    "FLOAT8E4M3FN": math.nan,
    "FLOAT8E4M3FNUZ": math.nan,
    "FLOAT8E5M2": math.inf,
    "FLOAT8E5M2FNUZ": math.nan,
    "FLOAT4E2M1": None,
}
"""What a number beyond the type's largest becomes, unless it saturates. None: it always does."""
_MOVING = (
    *("Concat", "Expand", "Flatten", "Gather", "Pad", "Reshape", "Slice", "Split", "Squeeze"),
    *("Tile", "Transpose", "Unsqueeze"),
)
_MEASURING = ("Shape", "Size")


def as_small_float(x: Term, code: int, saturate: bool) -> Narrow:
    """The nearest number of the type `code`. Halves round to even."""
    if (name := type_name(code)) not in _OVERFLOWS:
        raise unsupported(f"element type {name} is not supported")
    info = ml_dtypes.finfo(helper.tensor_dtype_to_np_dtype(code))  # type: ignore[no-untyped-call]
    x = x if x.dtype is DType.F64 else x.to(DType.F32)
    step = _power_below(abs(x), info.minexp, info.maxexp) * float(info.eps)
    y, largest, overflow = (x / step).apply(ops.Round) * step, float(info.max), _OVERFLOWS[name]
    if saturate or overflow is None:
        y = y.clip(-largest, largest)
    else:
        y = (y * overflow).where(abs(y) > largest, y)
    if name.endswith("UZ"):  # it has no negative zero
        y = y.like(0).where(y.equals(0), y)
    return Narrow(y.to(DType.F32).value, code)


def _power_below(size: Term, least_exponent: int, most_exponent: int) -> Term:
    """The largest power of two up to `size`, by bisection, as a logarithm would round."""
    power = size.like(2.0**least_exponent)
    for bit in reversed(range((most_exponent - least_exponent).bit_length())):
        larger = power * 2.0 ** (1 << bit)
        power = larger.where(size >= larger, power)
    return power


def only_moves_narrow(op_type: str, node: Node) -> bool:
    return op_type in (*_MOVING, *_MEASURING) and isinstance(node.item(0), Narrow)


def on_holders(node: Node, convert: Callable[[Node], Any]) -> list[Any]:
    """The results of an op that does not look at elements, and so can work in the wider type."""
    codes = {item.code for item in node.inputs if isinstance(item, Narrow)}
    require(len(codes) == 1, "its inputs have different element types")
    (code,) = codes
    holders = [item.value if isinstance(item, Narrow) else item for item in node.inputs]
    converted = convert(replace(node, inputs=holders))
    results = list(converted) if isinstance(converted, list | tuple) else [converted]
    return results if node.op_type in _MEASURING else [Narrow(y, code) for y in results]
