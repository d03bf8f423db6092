"""Reading ONNX's tensors so that weights stay in their files, mapped and not copied."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import TensorProto, numpy_helper

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.frontends.external_data import ExternalData
from ge_mlir.frontends.protobuf import Blobs

NARROW_INTEGERS = {"INT2": (-2, 1), "UINT2": (0, 3), "INT4": (-8, 7), "UINT4": (0, 15)}
"""The limits of the integer types that are smaller than a byte."""


def type_name(code: int) -> str:
    known = code in TensorProto.DataType.values()
    return str(TensorProto.DataType.Name(code) if known else code)


def dtype_of(code: int) -> DType:
    try:
        return DType.of(onnx.helper.tensor_dtype_to_np_dtype(code))
    except (KeyError, GeError):
        raise unsupported(f"element type {type_name(code)} is not supported") from None


def holder_of(code: int) -> DType | None:
    """For a quantised type that ascend tensors do not have: a type that holds all its values."""
    name = type_name(code)
    if name in NARROW_INTEGERS:
        return DType.I8
    return DType.F32 if name.startswith(("FLOAT4", "FLOAT6", "FLOAT8")) else None


def elements_of(tensor: TensorProto | onnx.SparseTensorProto) -> TensorProto:
    """The part that has the tensor's name and type."""
    return tensor if isinstance(tensor, TensorProto) else tensor.values


def tensors_in(message: Message) -> Iterator[TensorProto]:
    """Also those in attributes, subgraphs and functions."""
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if isinstance(value, Message) else value:
                yield from tensors_in(inner)


class Tensors:
    """Finds the data of a model's tensors: in the message, cut out of it, or in another file."""

    def __init__(self, path: Path | None, blobs: Blobs) -> None:
        self._blobs = blobs
        self._external = None if path is None else ExternalData(path)

    def array(self, tensor: TensorProto | onnx.SparseTensorProto) -> Array:
        """A tensor of a narrow type comes in the type that `holder_of` gives."""
        try:
            if min(tensor.dims, default=0) < 0:
                raise ValueError("it has a negative size")
            return self._dense(tensor) if isinstance(tensor, TensorProto) else self._sparse(tensor)
        except (ValueError, TypeError, OverflowError, IndexError, MemoryError) as error:
            name = elements_of(tensor).name
            raise GeError(
                f"tensor {name!r} is damaged: {error}", "export the model again"
            ) from None

    def embed(self, message: Message) -> None:
        """Bring the external data of all the tensors in `message` into it."""
        for tensor in tensors_in(message):
            if tensor.data_location == TensorProto.EXTERNAL:
                tensor.raw_data = self._external_bytes(tensor).tobytes()
                tensor.ClearField("data_location")
                tensor.ClearField("external_data")

    def _dense(self, tensor: TensorProto) -> Array:
        holder, raw = holder_of(tensor.data_type), self._raw(tensor)
        if holder is not None:
            inline = TensorProto(dims=tensor.dims, data_type=tensor.data_type)
            inline.raw_data = b"" if raw is None else raw.tobytes()
            return numpy_helper.to_array(tensor if raw is None else inline).astype(holder.numpy)
        dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
        if raw is None:
            return numpy_helper.to_array(tensor)
        size = math.prod(shape) * dtype.size
        if tensor.data_location == TensorProto.EXTERNAL:
            if len(raw) < size:
                raise self._external_data(tensor).cut_short(_entries(tensor)["location"])
            raw = raw[:size]
        return raw.view(dtype.numpy).reshape(shape)

    def _sparse(self, tensor: onnx.SparseTensorProto) -> Array:
        values, places = self.array(tensor.values), self.array(tensor.indices)
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        if places.ndim == 1:
            dense.flat[places] = values
        else:
            dense[tuple(places.T)] = values
        return dense

    def _raw(self, tensor: TensorProto) -> Array | None:
        if tensor.data_location != TensorProto.EXTERNAL:
            return self._blobs[tensor.raw_data] if tensor.HasField("raw_data") else None
        return self._external_bytes(tensor)

    def _external_bytes(self, tensor: TensorProto) -> Array:
        entries = _entries(tensor)
        size = int(entries["length"]) if "length" in entries else None
        offset = int(entries.get("offset", 0))
        return self._external_data(tensor).read(entries.get("location", ""), offset, size)

    def _external_data(self, tensor: TensorProto) -> ExternalData:
        if self._external is None:
            message = f"tensor {tensor.name!r} is in the file {_entries(tensor).get('location')!r}"
            raise GeError(message, "pass the model's path")
        return self._external


def _entries(tensor: TensorProto) -> dict[str, Any]:
    return {entry.key: entry.value for entry in tensor.external_data}
