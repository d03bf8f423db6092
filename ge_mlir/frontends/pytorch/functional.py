"""Tracing an exported program again, on fake tensors, into ops that have converters.

The result writes nothing in place: a changed input or buffer is one more output.
"""

import operator
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch._dynamo.source import LocalSource
from torch._functorch.aot_autograd import aot_export_module
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.fx.traceback import preserve_node_meta
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.reference import PythonReferenceAnalysis

from ge_mlir.core.errors import GeError, quote_names, unsupported
from ge_mlir.frontends.nodes import dependency_order, distinct_names
from ge_mlir.frontends.pytorch.complex_parts import split_complex_tensors
from ge_mlir.frontends.pytorch.importer import op_name
from ge_mlir.frontends.pytorch.program import Program, TensorInfo
from ge_mlir.frontends.pytorch.table import aten
from ge_mlir.frontends.pytorch.tracing import composites_kept_whole, decompositions
from ge_mlir.frontends.request import Request


class Part(torch.nn.Module):  # type: ignore[misc]
    """The part of a program that is asked for, as a function of `inputs` and then of `state`."""

    def __init__(self, program: Program, request: Request) -> None:
        super().__init__()
        self.program, graph = program, program.module.graph
        self.place = "the program"
        """What is being traced."""
        self._named = named = {node.name: node for node in graph.nodes}
        placeholders = [node.name for node in graph.find_nodes(op="placeholder")]
        given = [n for n in placeholders if n not in program.weights and n not in program.constants]
        self.inputs = [self._tensor(name) for name in request.inputs or given]
        results = list(zip(program.updated, graph.output_node().args[0]))
        owners = {target: name for name, (target, _) in program.weights.items()}
        self._updates = {owners.get(target, target): node for target, node in results if target}
        self.outputs = self._by_name([result for target, result in results if not target])
        self._nodes = [node for node in graph.nodes if node.op != "output"]
        if request.inputs or request.outputs:
            chosen = {name: named[self._tensor(name)] for name in request.outputs or ()}
            self.outputs = chosen or self.outputs
            self._cut(given)
        used = (node.name for node in self._nodes if node.name not in self.inputs)
        self.state = [name for name in used if name in program.weights]

    def _tensor(self, name: str) -> str:
        own = name.rpartition("/")[2]
        if own not in self._named or own not in self.program.infos:
            raise GeError(f"the program has no tensor {name!r}", "print it to see the names")
        return own

    def _by_name(self, results: Sequence[Any]) -> dict[str, Any]:
        """Named by their keys if the module returns a dictionary, and else as their nodes are."""
        names, kept = [], []
        for path, result in zip(self.program.results.paths(), results):
            if isinstance(result, Node | int | float):
                is_keyed = any(isinstance(key, str) for key in path)
                names.append(
                    ".".join(map(str, path)) if is_keyed else getattr(result, "name", "number")
                )
                kept.append(result)
        return dict(zip(distinct_names(names), kept))

    def _cut(self, given: Sequence[str]) -> None:
        """Keep what the outputs need, which includes writes into it through views, and the
        assertions that the inputs suffice for."""

        def parents(name: str) -> list[str]:
            sources = [] if name in self.inputs else self._named[name].all_input_nodes
            return [source.name for source in sources]

        wanted = [result.name for result in self.outputs.values() if isinstance(result, Node)]
        needed = set(dependency_order(wanted, parents))
        is_due = False  # whether a needed node comes later
        for node in reversed(self._nodes):
            is_due |= node.name in needed
            if is_due and node.name not in self.inputs and _written(node) & needed:
                needed.update(dependency_order([node.name], parents))
        if missing := [name for name in given if name in needed and name not in self.inputs]:
            raise GeError(f"the outputs also need {quote_names(missing)}", "add to the inputs")
        for node in filter(_is_assertion, self._nodes):
            sources = set(dependency_order([node.name], parents))
            if sources.isdisjoint(set(given).difference(self.inputs)):
                needed |= sources
        self._nodes, self._updates = [node for node in self._nodes if node.name in needed], {}

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        interpreter = torch.fx.Interpreter(self.program.module)
        given = {**self.program.constants, **dict(zip([*self.inputs, *self.state], tensors))}
        values = interpreter.env = {self._named[name]: value for name, value in given.items()}
        with preserve_node_meta():
            for node in self._nodes:
                if node not in values:
                    self.place = f"node {node.name!r} ({op_name(node)})"
                    values[node] = interpreter.run_node(node)
        outputs = [_as_tensor(torch.fx.map_arg(x, values.get)) for x in self.outputs.values()]
        if self._updates:  # the program is functional, so its outputs are from before these writes
            outputs = [output.clone() for output in outputs]
        for name, value in [(name, values[node].clone()) for name, node in self._updates.items()]:
            given[name].copy_(value)
        return tuple(outputs)


def _is_assertion(node: Node) -> bool:
    return getattr(node.target, "overloadpacket", None) in (aten._assert_async, aten._assert_scalar)


def _written(node: Node) -> set[str]:
    """The tensor that `node` writes into, and those that it is a view of."""
    schema, names = getattr(node.target, "_schema", None), set()
    if schema is not None and schema.is_mutable:
        while node.args and isinstance(node.args[0], Node) and _aliases(node):
            node = node.args[0]
            names.add(node.name)
    return names


def _aliases(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return node.target is operator.getitem or bool(schema and schema.arguments[0].alias_info)


def _as_tensor(result: Any) -> torch.Tensor:
    if torch.is_tensor(result):
        return result
    kinds = {(bool, torch.SymBool): torch.bool, (int, torch.SymInt): torch.int64}
    dtype = next((kinds[kind] for kind in kinds if isinstance(result, kind)), torch.float64)
    return torch.scalar_tensor(result, dtype=dtype)


class _Examples:
    """Fake inputs, with symbols of their own, so that tracing leaves the user's program alone."""

    def __init__(self, program: Program, fixed: Mapping[sympy.Symbol, int]) -> None:
        self._program, self._shapes = program, ShapeEnv(duck_shape=False)
        self._mode = FakeTensorMode(shape_env=self._shapes, allow_non_fake_inputs=True)
        self.symbols = dict[sympy.Symbol, Any](fixed)

    def of(self, name: str) -> Any:
        if not isinstance(info := self._program.infos[name], TensorInfo):
            return self._size(info)
        with self._mode:
            return torch.empty_permuted(
                list(map(self._size, info.shape)), info.order, dtype=info.dtype
            )

    def _size(self, expression: sympy.Expr) -> Any:
        for symbol in sorted(expression.free_symbols - self.symbols.keys(), key=str):
            if symbol not in self._program.hints:
                raise unsupported("an input's size depends on data")
            hint, source = max(self._program.hints[symbol], 2), LocalSource(symbol.name)
            own = self._shapes.create_symbol(hint, source, DimDynamic.DYNAMIC)
            low, high = self._program.range_of(symbol)
            self._shapes.constrain_symbol_range(own, max(low, 2), int_oo if high < 0 else high)
            self.symbols[symbol] = self._shapes.create_symintnode(own, hint=hint, source=source)
        size = sympy_interp(PythonReferenceAnalysis, self.symbols, expression)
        return size if isinstance(size, torch.SymInt) else int(size)


@dataclass(frozen=True)
class Traced:
    graph: torch.fx.Graph
    inputs: dict[str, Node]
    state: dict[str, Node]
    outputs: dict[str, Node]
    updates: dict[Node, Node]
    """The new value of each input or state that changes."""
    symbols: dict[sympy.Symbol, Any]
    """What stands for each of the program's symbols."""


def trace(part: Part, fixed: Mapping[sympy.Symbol, int]) -> Traced:
    examples = _Examples(part.program, fixed)
    try:
        args = [examples.of(name) for name in (*part.inputs, *part.state)]
        with torch.no_grad(), composites_kept_whole(), warnings.catch_warnings(action="ignore"):
            module, signature = aot_export_module(
                part, args, trace_joint=False, decompositions=decompositions()
            )
    except GeError:
        raise
    except Exception as error:  # an op's rule for shapes may raise anything
        reason = next(iter(str(error).splitlines()), type(error).__name__)
        raise GeError(f"PyTorch cannot trace {part.place}: {reason}", "export it again") from None
    graph = module.graph
    part.program.after_tracing(graph)
    split_complex_tensors(graph)
    named, placeholders = (
        {node.name: node for node in graph.nodes},
        graph.find_nodes(op="placeholder"),
    )
    return Traced(
        graph,
        dict(zip(part.inputs, placeholders)),
        dict(zip(part.state, placeholders[len(part.inputs) :])),
        dict(zip(part.outputs, graph.output_node().args[0][-len(part.outputs) :])),
        {named[old]: named[new] for new, old in signature.user_inputs_to_mutate.items()},
        examples.symbols,
    )
