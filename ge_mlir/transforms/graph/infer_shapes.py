"""Replaces run-time symbols by the sizes that they can be shown to have."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter as IRRewriter

from ge_mlir.core import dims
from ge_mlir.core.dims import Dim
from ge_mlir.core.errors import GeError
from ge_mlir.dialects.ascend import AscendOp, ops
from ge_mlir.dialects.ascend.base import MAX_KNOWN_ELEMENTS, is_unknown, substituted
from ge_mlir.dialects.ascend.ops.structure import arguments, graph_in
from ge_mlir.dialects.locations import describe
from ge_mlir.transforms.driver import Rewriter, erase_dead
from ge_mlir.transforms.graph.fold_constants import folded
from ge_mlir.transforms.passes import Compilation, Pass


@dataclass(frozen=True)
class InferShapes(Pass):
    """Folds shape arithmetic, and gives each result the most precise type that follows."""

    name = "ge-infer-shapes"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        refine(graph_in(module), {})


def refine(graph: ops.Graph, known: dict[str, Dim]) -> None:
    """Infer every type again, with `known` sizes in place of symbols.

    This is one sweep in program order and not a pattern, as a symbol spans the whole graph.
    """
    _refine_regions(graph, graph, known)


def _refine_regions(parent: AscendOp, graph: ops.Graph, known: dict[str, Dim]) -> None:
    for region in parent.regions:
        for argument in arguments(region.block) if known else ():
            IRRewriter.replace_value_with_new_type(argument, substituted(argument.type, known))
        for op in list(region.block.ops):
            assert isinstance(op, AscendOp)
            _refine_regions(op, graph, known)
            try:
                _refine_op(op, graph, known)
            except GeError as error:
                raise error.within(describe(op)) from None


def _refine_op(op: AscendOp, graph: ops.Graph, known: dict[str, Dim]) -> None:
    for value, inferred in zip(op.outputs, op.inferred_types()):
        shape = []
        for declared, size in zip(value.type.shape, inferred.shape):
            declared = dims.substitute(declared, known)
            name = dims.symbol_name(declared)
            if name and dims.is_runtime_symbol(name) and not is_unknown(size) and size != declared:
                known[name] = size
            shape.append(declared if is_unknown(size) else size)
        if tuple(shape) != value.type.shape:
            IRRewriter.replace_value_with_new_type(value, inferred.having(tuple(shape)))
    builder = Rewriter(graph, op)
    if isinstance(op, ops.Dims) and not dims.symbols_in(op.value).isdisjoint(known):
        op.value = tuple(dims.substitute(size, known) for size in op.value)
        values = [builder.constant(op.sizes(), op.dtype)]
    else:
        values = folded(op, builder, MAX_KNOWN_ELEMENTS) or []
    for old, new in zip(op.outputs, values):
        old.replace_all_uses_with(new)
    if values:
        erase_dead([op])
