"""Reading an ONNX file so that its weights stay in the file, mapped and not copied."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from ge_mlir.core.dtypes import Array, DType
from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.files import map_bytes

_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9
_LENGTH_DELIMITED = 2


def dtype_of(code: int) -> DType:
    try:
        return DType.of(onnx.helper.tensor_dtype_to_np_dtype(code))
    except (KeyError, GeError):
        known = code in onnx.TensorProto.DataType.values()
        name = onnx.TensorProto.DataType.Name(code) if known else code
        raise unsupported(f"element type {name} is not supported") from None


class Tensors:
    """Finds the data of a model's tensors: in the message, cut out of it, or in another file."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.cut_out: dict[str, Array] = {}
        self._files: dict[Path, Array] = {}

    def array(self, tensor: onnx.TensorProto, is_initializer: bool = False) -> Array:
        dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
        try:
            if min(shape, default=0) < 0:
                raise ValueError("it has a negative size")
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                raw = self._external(tensor, math.prod(shape) * dtype.size)
            elif is_initializer and tensor.name in self.cut_out:
                raw = self.cut_out[tensor.name]
            else:
                return numpy_helper.to_array(tensor)
            return raw.view(dtype.numpy).reshape(shape)
        except (ValueError, TypeError, OverflowError) as error:
            raise GeError(
                f"tensor {tensor.name!r} is damaged: {error}", "export the model again"
            ) from None

    def _external(self, tensor: onnx.TensorProto, size: int) -> Array:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if self.folder is None:
            raise GeError(
                f"tensor {tensor.name!r} is in the file {location!r}", "pass the model's path"
            )
        # Links are allowed, as model hubs' caches are made of them; the name may not lead out.
        if Path(location).is_absolute() or ".." in Path(location).parts:
            raise GeError(
                f"external data {location!r} is outside the model's folder", "move it there"
            )
        path = self.folder / location
        if not path.is_file():
            raise GeError(f"the external data '{path}' is missing", "keep it beside the model")
        if path not in self._files:
            self._files[path] = map_bytes(path)
        offset = int(entries.get("offset", 0))
        if not 0 <= offset <= len(self._files[path]) - size:
            raise GeError(f"the external data '{path}' is cut short", "copy it again")
        return self._files[path][offset : offset + size]


def read_model(path: Path) -> tuple[onnx.ModelProto, Tensors]:
    model, tensors = onnx.ModelProto(), Tensors(path.parent)
    try:
        for number, whole, payload in _fields(map_bytes(path).data):
            if number == _GRAPH:
                _read_graph(payload, model.graph, tensors)
            else:
                model.MergeFromString(bytes(whole))
        if not model.HasField("graph"):
            raise DecodeError("it holds no graph")
    except (DecodeError, IndexError) as error:
        reason = "it ends too early" if isinstance(error, IndexError) else error
        raise GeError(
            f"'{path}' is a damaged ONNX file: {reason}", "copy or export it again"
        ) from None
    return model, tensors


def _read_graph(data: memoryview, graph: onnx.GraphProto, tensors: Tensors) -> None:
    rest = []
    for number, whole, payload in _fields(data):
        if number != _INITIALIZER:
            rest.append(whole)
            continue
        fields = list(_fields(payload))
        tensor = graph.initializer.add()
        tensor.MergeFromString(b"".join(field[1] for field in fields if field[0] != _RAW_DATA))
        for raw in (field[2] for field in fields if field[0] == _RAW_DATA):
            tensors.cut_out[tensor.name] = np.frombuffer(raw, np.uint8)
    graph.MergeFromString(b"".join(rest))


def _fields(data: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """Each field of a protobuf message: its number, all its bytes, and its payload."""
    position = 0
    while position < len(data):
        start = position
        tag, position = _varint(data, position)
        if tag & 7 == 0:
            size = _varint(data, position)[1] - position
        elif tag & 7 == _LENGTH_DELIMITED:
            size, position = _varint(data, position)
        elif (size := {1: 8, 5: 4}.get(tag & 7, -1)) < 0:
            raise DecodeError("it has a malformed field")
        position += size
        if position > len(data):
            raise IndexError
        yield tag >> 3, data[start:position], data[position - size : position]


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        value, position = value | (byte & 0x7F) << shift, position + 1
        if byte < 0x80:
            return value, position
    raise DecodeError("it has a malformed number")
