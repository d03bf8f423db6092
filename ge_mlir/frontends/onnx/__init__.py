"""The ONNX frontend."""

from pathlib import Path

import onnx
from xdsl.dialects.builtin import ModuleOp

from ge_mlir.core.errors import GeError
from ge_mlir.frontends.onnx import converters
from ge_mlir.frontends.onnx.importer import Importer
from ge_mlir.frontends.onnx.reader import Tensors, read_model
from ge_mlir.frontends.request import Request

__all__ = ["converters", "import_file", "import_proto"]


def import_file(path: Path, request: Request) -> ModuleOp:
    model, tensors = read_model(path)
    try:
        return Importer(model, tensors).run(request)
    except GeError as error:
        raise error.within(f"'{path}'") from None


def import_proto(model: onnx.ModelProto, request: Request) -> ModuleOp:
    return Importer(model, Tensors(None)).run(request)
