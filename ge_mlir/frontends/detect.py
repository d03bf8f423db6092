"""Recognising a model file by its content, and handing it to its frontend."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.files import ascii_head, read_head
from ge_mlir.frontends.request import Request


@dataclass(frozen=True)
class Frontend:
    title: str
    recognises: Callable[[Path, bytes], bool]
    """Given the path and the file's first bytes, which are empty for a folder."""
    package: str
    """Has `import_file(path, request)`. It is imported only once a file needs it."""


def _is_onnx(path: Path, head: bytes) -> bool:
    # A ModelProto starts with its ir_version, and goes on with another of its fields.
    return re.match(rb"\x08[\x01-\x40][\x12\x1a\x22\x28\x32\x3a\x42]", head) is not None


def _is_air(path: Path, head: bytes) -> bool:
    dump = rb'(\s*(#.*\n|(name|version|custom_version)\s*:\s*(".*?"|\d+)))*+\s*graph\s*:?\s*\{'
    if re.match(dump, ascii_head(head)):
        return True
    # A ModelDef may have a name, a version and a custom version before its first graph.
    for field in (rb"\x0a([\x00-\x7f])", rb"\x10[\x80-\xff]*[\x00-\x7f]()", rb"\x1a([\x00-\x7f])"):
        if match := re.match(field, head):
            head = head[match.end() + sum(match[1]) :]
    return re.match(rb"\x3a[\x80-\xff]*[\x00-\x7f][\x0a\x22\x2a\x32]", head) is not None


def _is_pytorch(path: Path, head: bytes) -> bool:
    # A zip file, or a bare pickle, which the frontend refuses with the cure.
    return re.match(rb"PK\x03\x04|\x80[\x02-\x05]", head) is not None


FRONTENDS = [
    Frontend("AIR", _is_air, "ge_mlir.frontends.air"),
    Frontend("ONNX", _is_onnx, "ge_mlir.frontends.onnx"),
    Frontend("PyTorch (.pt2)", _is_pytorch, "ge_mlir.frontends.pytorch"),
]

_NOT_MODELS = [
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the real file with `git lfs pull`"),
    (rb"(?i)\s*<(!doctype|html|\?xml)", "a web page", "download the raw file, not its page"),
    (rb"IMOD", "an .om file, compiled for a chip", "use the model that it was made from"),
]


def frontend_for(path: Path) -> Frontend | None:
    head = b"" if path.is_dir() else read_head(path)
    return next((frontend for frontend in FRONTENDS if frontend.recognises(path, head)), None)


def import_file(path: Path, request: Request) -> ModuleOp:
    if frontend := frontend_for(path):
        module: ModuleOp = import_module(frontend.package).import_file(path, request)
        return module
    head = b"" if path.is_dir() else read_head(path)
    if not head and not path.is_dir():
        raise GeError(f"'{path}' is empty", "copy or export it again")
    for signature, what, cure in _NOT_MODELS:
        if re.match(signature, head):
            raise unsupported(f"'{path}' is {what}", cure)
    formats = ", ".join(frontend.title for frontend in FRONTENDS)
    raise unsupported(
        f"'{path}' is damaged, or not a model", f"use {formats}, IR text or a .gem file"
    )
