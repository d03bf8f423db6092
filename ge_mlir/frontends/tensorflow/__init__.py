"""The TensorFlow frontend: SavedModels and frozen GraphDefs, read without TensorFlow."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.core.errors import GeError
from ge_mlir.frontends.nodes import MALFORMED
from ge_mlir.frontends.protobuf import damaged
from ge_mlir.frontends.request import Request
from ge_mlir.frontends.tensorflow import converters
from ge_mlir.frontends.tensorflow.loader import Loader
from ge_mlir.frontends.tensorflow.reader import read_model

__all__ = ["converters", "import_file"]


def import_file(path: Path, request: Request) -> ModuleOp:
    model = read_model(path, request.tags)
    try:
        return Loader(model).import_graph(request)
    except GeError as error:
        raise error.within(f"'{path}'") from None
    except MALFORMED as error:
        raise damaged(path, "TensorFlow", error) from None
