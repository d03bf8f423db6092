"""An exported program, whether it comes from memory or from a file."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import sympy
import torch
from torch.export.graph_signature import InputKind
from torch.utils._pytree import TreeSpec

from ge_mlir.core.errors import unsupported
from ge_mlir.core.io.spill import spilled
from ge_mlir.core.options.input_shapes import Range
from ge_mlir.core.types.dtypes import Array
from ge_mlir.frontends.pytorch.sizes import expression_of
from ge_mlir.frontends.pytorch.tensors import require_plain, to_array

Path: TypeAlias = tuple[object, ...]
"""The keys that lead to one of several nested values."""


class TensorInfo(NamedTuple):
    dtype: torch.dtype
    shape: tuple[sympy.Expr, ...]
    order: tuple[int, ...]
    """Of the axes in memory, which decides what the program could take as a view."""

    @staticmethod
    def of(dtype: torch.dtype, shape: Sequence[sympy.Expr], strides: Sequence[int]) -> TensorInfo:
        axes = range(len(shape))
        order = axes if 0 in strides else sorted(axes, key=lambda axis: -strides[axis])
        return TensorInfo(dtype, tuple(shape), tuple(order))


class Tree(NamedTuple):
    """How arguments or results nest. `keys` is None for a single one."""

    keys: Sequence[object] | None
    children: Sequence[Tree] = ()

    @staticmethod
    def of(context: object, children: Sequence[Tree]) -> Tree:
        is_keyed = isinstance(context, list) and len(context) == len(children)
        return Tree(context if is_keyed else range(len(children)), children)  # type: ignore[arg-type]

    @staticmethod
    def of_spec(spec: TreeSpec) -> Tree:
        children = [Tree.of_spec(child) for child in spec.children()]
        return Tree(None) if spec.is_leaf() else Tree.of(spec.context, children)

    @staticmethod
    def of_json(spec: Mapping[str, Any]) -> Tree:
        if spec["type"] is None:
            return Tree(None)
        context, children = spec["context"], [Tree.of_json(c) for c in spec["children_spec"]]
        is_list = isinstance(context, str) and context.startswith("[")
        return Tree.of(json.loads(context) if is_list else context, children)

    def paths(self, prefix: Path = ()) -> Iterator[Path]:
        if self.keys is None:
            yield prefix
        for key, child in zip(self.keys or (), self.children):
            yield from child.paths((*prefix, key))


def argument_paths(call: Tree, names: Sequence[str] | None) -> list[Path]:
    """`call` is the pair of the positional and the keyword arguments."""
    positional, keywords = call.children
    named = Tree(names or range(len(positional.children)), positional.children)
    return [*named.paths(), *keywords.paths()]


def _copy_of(weight: torch.Tensor) -> Array:
    """Without a copy, later training would change a graph that has been loaded."""
    return spilled(to_array(weight).copy())


@dataclass
class Program:
    """ATen ops that may still write in place. Nodes are referred to by their names."""

    module: torch.fx.GraphModule
    results: Tree
    infos: dict[str, TensorInfo | sympy.Expr] = field(default_factory=dict)
    """What each tensor is, and the value of each symbolic integer."""
    weights: dict[str, tuple[str, Array]] = field(default_factory=dict)
    """The placeholders that are state: each one's name in the user's module, and its value."""
    constants: dict[str, object] = field(default_factory=dict)
    """The placeholders for arguments that were fixed when exporting."""
    updated: list[str | None] = field(default_factory=list)
    """For each output, the input or state that it is the new value of. None for the user's own."""
    hints: dict[sympy.Symbol, int] = field(default_factory=dict)
    """The symbols' values in the example that was exported."""
    ranges: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    guards: Sequence[str] = ()
    argument_paths: Sequence[Path] = ()
    """For each of the user's inputs, the parameter of `forward` and the keys inside it."""
    after_tracing: Callable[[torch.fx.Graph], None] = lambda graph: None
    """Rewrites ops that whoever exported it has put in, once the graph writes nothing in place."""

    @staticmethod
    def of(
        exported: torch.export.ExportedProgram, value_of: Callable[[torch.Tensor], Array] = _copy_of
    ) -> Program:
        signature = exported.graph_signature
        program = Program(exported.graph_module, Tree.of_spec(exported.call_spec.out_spec))
        for node in exported.graph.nodes:
            program._describe(node.name, node.meta.get("val"))
        state = {**exported.state_dict, **exported.constants}
        for spec in signature.input_specs:
            if isinstance(tensor := state.get(spec.target), torch.Tensor):
                require_plain(tensor)
                program.weights[spec.arg.name] = spec.target, value_of(tensor)
            elif spec.kind is not InputKind.USER_INPUT:
                raise unsupported(f"input {spec.arg.name!r} is a {spec.kind.name.lower()}")
            elif spec.arg.name not in program.infos:
                program.constants[spec.arg.name] = spec.arg.value
        program.updated = [spec.target for spec in signature.output_specs]
        for symbol, bounds in exported.range_constraints.items():
            if bounds.is_int and bounds.lower >= 0:
                high = int(bounds.upper) if isinstance(bounds.upper, sympy.Integer) else None
                program.ranges[str(symbol)] = int(bounds.lower), high
        program.guards = exported._guards_code
        names = exported.module_call_graph[0].signature.forward_arg_names
        program.argument_paths = argument_paths(Tree.of_spec(exported.call_spec.in_spec), names)
        return program

    def input_at(self, path: Path) -> str | None:
        """The placeholder that a guard means by `path`."""
        placeholders = self.module.graph.find_nodes(op="placeholder")
        names = [node.name for node in placeholders if node.name not in self.weights]
        by_path: dict[Path, str] = dict(zip(self.argument_paths, names))
        by_path |= {("flat_args", number): name for number, name in enumerate(names)}
        if path in by_path:
            return by_path[path]
        # The paths lack the names of `*args`, `**kwargs` and fields, but placeholders have them.
        joined = ("_".join(map(str, keys)).lower() for keys in (path, path[1:]))
        return next((name for name in joined if name in names), None)

    def range_of(self, symbol: sympy.Symbol) -> Range:
        low, high = self.ranges.get(symbol.name, (0, None))
        # Tracing takes every size to be at least 2, though what it records holds for 0 and 1 too.
        return Range(low if low > 2 else 0, -1 if high is None else high)

    def _describe(self, name: str, example: Any) -> None:
        sizes = example.shape if isinstance(example, torch.Tensor) else [example]
        for size in sizes:
            if isinstance(size, torch.SymInt):
                known = size.node.shape_env.backed_var_to_val
                self.hints |= {s: int(known[s]) for s in size.node.expr.free_symbols if s in known}
        if isinstance(example, torch.Tensor):
            strides = example.stride() if example.layout is torch.strided else [0]
            hints = [getattr(getattr(each, "node", None), "hint", each) or 0 for each in strides]
            self.infos[name] = TensorInfo.of(example.dtype, list(map(expression_of, sizes)), hints)
        elif isinstance(example, torch.SymInt):
            self.infos[name] = example.node.expr
