"""A model as imported, before it is compiled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ge_mlir.api.sources import read_source
from ge_mlir.core.errors import GeError
from ge_mlir.core.files import PathLike
from ge_mlir.core.options import Options
from ge_mlir.dialects.ascend.ops.structure import graph_in
from ge_mlir.dialects.exe.frames import is_lowered
from ge_mlir.dialects.text import print_module, write_module
from ge_mlir.frontends.request import Request


@dataclass(frozen=True)
class TensorSpec:
    """An input or output. A size that varies is a string: a symbol, or an expression of symbols."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]


def specs_of(names: Iterable[str], values: Iterable[SSAValue[Any]]) -> list[TensorSpec]:
    return [
        TensorSpec(
            name,
            value.type.dtype.numpy,
            tuple(dim if isinstance(dim, int) else str(dim) for dim in value.type.shape),
        )
        for name, value in zip(names, values)
    ]


class Graph:
    """A model in the ascend dialect. `str` gives its text, and compiling leaves it as it is."""

    def __init__(self, module: ModuleOp) -> None:
        self.module = module

    @property
    def inputs(self) -> list[TensorSpec]:
        graph = graph_in(self.module)
        return specs_of(graph.input_names, graph.inputs)

    @property
    def outputs(self) -> list[TensorSpec]:
        end = graph_in(self.module).net_output
        return specs_of(end.output_names, end.values)

    def save(self, path: PathLike) -> None:
        """Write IR text, with the large weights in a file beside it."""
        write_module(self.module, path)

    def __str__(self) -> str:
        return print_module(self.module)


def _listed(names: str | Sequence[str] | None) -> Sequence[str] | None:
    return [names] if isinstance(names, str) else None if names is None else list(names)


def load(
    path: Any,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    signature: str | None = None,
    tags: Sequence[str] | None = None,
    *,
    input_shape: object = None,
) -> Graph:
    """Import a model, whose format is known by its content.

    `inputs` and `outputs` name tensors at which to cut the graph. `signature` and `tags` choose
    among the graphs of a file that has several. `input_shape` replaces shapes that the file has.
    """
    shapes = Options().updated({"input_shape": input_shape}).input_shape
    request = Request(_listed(inputs), _listed(outputs), signature, _listed(tags), shapes)
    module = read_source(path, request)
    if is_lowered(module):
        raise GeError(f"'{path}' is already compiled", "open it with ge.load_model")
    return Graph(module)
