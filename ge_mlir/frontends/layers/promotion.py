"""Operands of different types, which some frameworks convert without saying so."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ge_mlir.core.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value


def promoted(b: Builder, operands: Sequence[Any]) -> list[Value]:
    """Values and Python numbers in one type. Any float beats any integer, and then size counts."""
    dtypes = {x.type.dtype for x in operands if isinstance(x, SSAValue)}
    numbers = {type(x) for x in operands}
    if floats := [dtype for dtype in dtypes if dtype.is_float]:
        is_tied = {DType.F16, DType.BF16} == set(floats)
        common = DType.F32 if is_tied else max(floats, key=lambda dtype: dtype.size)
    elif float in numbers:
        common = DType.F32
    elif dtypes <= {DType.BOOL}:
        common = DType.I64 if int in numbers else DType.BOOL
    else:
        common = DType.of(np.result_type(*(dtype.numpy for dtype in dtypes)))
    return [
        b.cast(x, common) if isinstance(x, SSAValue) else b.constant(x, common) for x in operands
    ]
