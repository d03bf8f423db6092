"""The MindSpore frontend, for MindIR files."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.core.errors import GeError
from ge_mlir.frontends.mindspore.importer import import_program
from ge_mlir.frontends.mindspore.reader import read_program
from ge_mlir.frontends.request import Request


def import_file(path: Path, request: Request) -> ModuleOp:
    program = read_program(path)
    try:
        return import_program(program, request)
    except GeError as error:
        raise error.within(f"'{path}'") from None
