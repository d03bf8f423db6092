"""Reading and writing an ONNX model with its weights, for the tools that edit one."""

import math
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from ge_mlir.core.io.files import write_atomically
from ge_mlir.frontends.onnx.reader import Tensors, tensors_in
from ge_mlir.frontends.protobuf import Blobs

_LARGEST_FILE = 1900 << 20
"""Protobuf stops at 2 GiB, so the weights of a larger model go into a file beside it."""
_LARGEST_INLINE = 1 << 10


def read_whole(source: Path | onnx.ModelProto) -> onnx.ModelProto:
    """A copy with all its weights inside.

    ONNX's own loader would refuse external data behind a link, as Hugging Face's cache has it.
    """
    if not isinstance(source, Path):
        model = onnx.ModelProto()
        model.CopyFrom(source)
        return model
    model = onnx.load(source, "protobuf", load_external_data=False)
    Tensors(source, Blobs()).embed(model)
    return model


def weight_bytes(model: onnx.ModelProto) -> int:
    return sum(
        math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in tensors_in(model)
    )


def save(model: onnx.ModelProto, target: Path) -> None:
    """`model` is used up."""
    with write_atomically(target) as file:
        if weight_bytes(model) > _LARGEST_FILE:
            _move_weights(model, target.with_name(f"{target.name}.data"))
        file.write(model.SerializeToString())


def _move_weights(model: onnx.ModelProto, path: Path) -> None:
    with write_atomically(path) as file:
        for tensor in tensors_in(model):
            if len(data := tensor.raw_data) > _LARGEST_INLINE:
                place = {"location": path.name, "offset": file.tell(), "length": len(data)}
                file.write(data)
                for key, value in place.items():
                    tensor.external_data.add(key=key, value=str(value))
                tensor.data_location = TensorProto.EXTERNAL
                tensor.ClearField("raw_data")
