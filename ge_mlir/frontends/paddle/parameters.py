"""Finding a model's two files, and reading the one with its parameters."""

import math
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from ge_mlir.core.errors import GeError, quote_names
from ge_mlir.core.io.files import map_bytes
from ge_mlir.core.types.dtypes import Array
from ge_mlir.frontends.detect import refuse_known_mistakes
from ge_mlir.frontends.paddle.program import dtype_of
from ge_mlir.frontends.paddle.schema import PADDLE

_SUFFIX = ".pdiparams"
_COMPLEX = {23: "complex64", 24: "complex128"}
_OLDER_NAMES = ("__params__", "params")
NOT_STORED = "__non_persistable"
"""Ends the name of a parameter that only training uses."""


def program_for(path: Path) -> Path:
    """The program that a folder holds, or that a parameter file belongs to."""
    if not path.is_dir() and path.suffix.lower() != _SUFFIX:
        return path
    stored = sorted(path.glob(f"*{_SUFFIX}")) if path.is_dir() else [path]
    programs = (
        [p for suffix in (".json", ".pdmodel") if (p := file.with_suffix(suffix)).is_file()]
        for file in stored
    )
    found = [candidates[0] for candidates in programs if candidates]
    if len(found) > 1:
        names = quote_names(program.name for program in found)
        raise GeError(f"'{path}' holds several models: {names}", "give the one that you mean")
    if not found:
        hint = "keep the .json or .pdmodel file that paddle.jit.save wrote beside them"
        raise GeError(f"'{path}' holds Paddle's parameters, but no program", hint)
    return found[0]


def read_parameters(program: Path, names: Iterable[str]) -> dict[str, Array]:
    """The file has no names: its tensors are in the order of theirs."""
    if not (ordered := sorted(name for name in names if not name.endswith(NOT_STORED))):
        return {}
    beside = sorted(p for p in program.parent.iterdir() if p.suffix.lower() == _SUFFIX)
    candidates = [p for p in beside if p.stem in (program.stem, program.name)]
    candidates += [program.with_name(name) for name in _OLDER_NAMES]
    if (path := next((file for file in candidates if file.is_file()), None)) is None:
        message = f"the parameter file '{program.with_suffix(_SUFFIX)}' is missing"
        raise GeError(message, "keep it beside the program, under the same name")
    refuse_known_mistakes(path)
    data, position, arrays = map_bytes(path), 0, {}
    try:
        for name in ordered:
            arrays[name], position = _tensor(data, position)
        if position != len(data):
            raise ValueError(f"it has more than the program's {len(ordered)} tensors")
    except (ValueError, OverflowError, struct.error, DecodeError, GeError) as error:
        reason = "it ends too early" if isinstance(error, struct.error) else error
        hint = "copy it again, from the same export as the program"
        raise GeError(f"the parameter file '{path}' is damaged: {reason}", hint) from None
    return arrays


def _tensor(data: Array, position: int) -> tuple[Array, int]:
    version, levels, _, length = struct.unpack_from("<IQII", data.data, position)
    if version or levels:
        raise ValueError("a tensor has an unknown header")
    start = position + struct.calcsize("<IQII") + length
    stated = PADDLE.TensorDesc.FromString(data[start - length : start].tobytes())
    dtype = np.dtype(_COMPLEX.get(stated.data_type) or dtype_of(stated.data_type).numpy)
    shape = tuple(stated.dims)
    end = start + math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or end > len(data):
        raise ValueError("it ends too early")
    return data[start:end].view(dtype).reshape(shape), end
