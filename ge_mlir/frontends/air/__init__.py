"""AIR, GE's own graph format: the frontend, and in `writer` the way back."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.core.errors import GeError
from ge_mlir.frontends.air.importer import Importer
from ge_mlir.frontends.air.reader import AirFile
from ge_mlir.frontends.request import Request


def import_file(path: Path, request: Request) -> ModuleOp:
    file = AirFile(path)
    try:
        return Importer(file).run(request)
    except GeError as error:
        raise error.within(f"'{path}'") from None
