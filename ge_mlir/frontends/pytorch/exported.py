"""From an exported program to ascend IR: trace it into functional ATen ops, then convert those."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import sympy
import torch
from torch._dynamo.source import LocalSource
from torch._functorch.aot_autograd import aot_export_module
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.fx.traceback import preserve_node_meta
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ge_mlir.core import dims
from ge_mlir.core.dims import Dim, format_shape
from ge_mlir.core.dtypes import DType
from ge_mlir.core.errors import GeError, quote_names, unsupported
from ge_mlir.core.input_shapes import ANY_SIZE, InputShapes, Range
from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.dialects.signature import Limit
from ge_mlir.frontends.layers.tensors import sizes_in
from ge_mlir.frontends.nodes import Problems, dependency_order
from ge_mlir.frontends.pytorch.importer import Importer, is_arithmetic, op_name, source_name
from ge_mlir.frontends.pytorch.program import Program, TensorInfo
from ge_mlir.frontends.pytorch.tensors import dtype_of, to_torch_dtype
from ge_mlir.frontends.pytorch.tracing import composites_kept_whole, decompositions
from ge_mlir.frontends.request import Request


class _Part(torch.nn.Module):  # type: ignore[misc]
    """The part of a program that is asked for, as a function of `inputs` and then of `state`."""

    def __init__(self, program: Program, request: Request) -> None:
        super().__init__()
        self.program, graph = program, program.module.graph
        self.named = named = {node.name: node for node in graph.nodes}
        placeholders = [node.name for node in graph.find_nodes(op="placeholder")]
        given = [n for n in placeholders if n not in program.weights and n not in program.constants]
        self.inputs = [self._tensor(name) for name in request.inputs or ()] or given
        results = graph.output_node().args[0]
        owners = {target: name for name, (target, _) in program.weights.items()}
        self.updates = {owners.get(t, t): r for t, r in zip(program.updated, results) if t}
        self.outputs = self._user_outputs([r for t, r in zip(program.updated, results) if not t])
        self.nodes = list(named)
        if request.inputs or request.outputs:
            chosen = {name: named[self._tensor(name)] for name in request.outputs or ()}
            self.outputs, self.updates = chosen or self.outputs, {}
            self.nodes = self._needed()
            if missing := [
                name for name in given if name in self.nodes and name not in self.inputs
            ]:
                raise GeError(f"the outputs also need {quote_names(missing)}", "add to the inputs")
        self.state = [name for name in self.nodes if name in program.weights]

    def _tensor(self, name: str) -> str:
        own = name.rpartition("/")[2]
        if own not in self.named or own not in self.program.infos:
            raise GeError(f"the program has no tensor {name!r}", "print it to see the names")
        return own

    def _user_outputs(self, results: Sequence[Any]) -> dict[str, Any]:
        """Named by their keys if the module returns a dictionary, and else as their nodes are."""
        outputs: dict[str, Any] = {}
        for number, (path, result) in enumerate(zip(self.program.results.paths(), results)):
            name = getattr(result, "name", f"output{number}")
            if any(isinstance(key, str) for key in path):
                name = ".".join(map(str, path))
            if isinstance(result, Node | int | float):
                outputs[f"{name}_{number}" if name in outputs else name] = result
        return outputs

    def _needed(self) -> list[str]:
        def parents(name: str) -> list[str]:
            return [] if name in self.inputs else [n.name for n in self.named[name].all_input_nodes]

        wanted = [result.name for result in self.outputs.values() if isinstance(result, Node)]
        needed = set(dependency_order(wanted, parents))
        return [name for name in self.named if name in needed]

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        interpreter = torch.fx.Interpreter(self.program.module)
        given = {**self.program.constants, **dict(zip([*self.inputs, *self.state], tensors))}
        values = interpreter.env = {self.named[n]: v for n, v in given.items() if n in self.named}
        with preserve_node_meta():
            for node in map(self.named.__getitem__, self.nodes):
                if node not in values and node.op != "output":
                    self.place = f"node {node.name!r} ({op_name(node)})"
                    values[node] = interpreter.run_node(node)
        outputs = [torch.fx.map_arg(result, values.get) for result in self.outputs.values()]
        for name, result in self.updates.items():
            given[name].copy_(values[result])
        return tuple(x if torch.is_tensor(x) else _as_tensor(x) for x in outputs)


def _as_tensor(number: Any) -> torch.Tensor:
    kinds = {(bool, torch.SymBool): torch.bool, (int, torch.SymInt): torch.int64}
    dtype = next((kinds[kind] for kind in kinds if isinstance(number, kind)), torch.float64)
    return torch.scalar_tensor(number, dtype=dtype)


def _fixed_sizes(part: _Part, shapes: InputShapes) -> tuple[dict[Any, Any], dict[Any, Range]]:
    """The values and the limits that `input_shape` gives to symbols."""
    fixed, limits = {}, {}
    for name, sizes in shapes.items():
        if name not in part.inputs:
            hint = f"its inputs are {quote_names(part.inputs)}"
            raise GeError(f"input_shape names {name!r}, which the model does not take", hint)
        declared, fits = getattr(part.program.infos[name], "shape", ()), True
        for dim, size in zip(declared, sizes):
            if (dim := dim.subs(fixed)).is_Integer:
                fits &= size.admits(int(dim)) if isinstance(size, Range) else size == dim
            elif dim.is_Symbol and isinstance(size, int):
                fixed[dim] = size
                fits &= _exported_range(part.program, dim).admits(size)
            elif dim.is_Symbol and size != ANY_SIZE:
                limits[dim] = size
        if not fits or len(declared) != len(sizes):
            message = f"input_shape makes {name!r} {format_shape(sizes)}"
            hint = "export it with that shape, or with dynamic_shapes"
            raise GeError(f"{message}; the model expects {format_shape(declared)}", hint)
    return fixed, limits


def _exported_range(program: Program, symbol: sympy.Symbol) -> Range:
    low, high = program.ranges.get(symbol.name, (0, None))
    # Tracing takes every size to be at least 2, though what it records holds for 0 and 1 too.
    return Range(low if low > 2 else 0, -1 if high is None else high)


def _trace(part: _Part, fixed: Mapping[Any, int]) -> tuple[GraphModule, Any, dict[Any, Any]]:
    """The functional graph, its signature, and what stands in it for each symbol."""
    program, shapes = part.program, ShapeEnv(duck_shape=False)
    symbols = dict[Any, Any](fixed)

    def size(expression: sympy.Expr) -> Any:
        for symbol in sorted(expression.free_symbols - symbols.keys(), key=str):
            if symbol not in program.hints:
                raise unsupported("an input whose size depends on data")
            hint, source = max(program.hints[symbol], 2), LocalSource(symbol.name)
            own = shapes.create_symbol(hint, source, DimDynamic.DYNAMIC)
            low, high = program.ranges.get(symbol.name, (2, None))
            shapes.constrain_symbol_range(
                own, max(low, 2), shapes.var_to_range[own].upper if high is None else high
            )
            symbols[symbol] = shapes.create_symintnode(own, hint=hint, source=source)
        return sympy_interp(PythonReferenceAnalysis, symbols, expression)

    def example(name: str) -> Any:
        if name in part.state and name not in part.inputs:
            array = program.weights[name][1]
            return torch.empty(array.shape, dtype=to_torch_dtype(DType.of(array.dtype)))
        if isinstance(info := program.infos[name], TensorInfo):
            return torch.empty([size(dim) for dim in info.shape], dtype=info.dtype)
        return size(info)

    part.place = "the program"
    try:
        with FakeTensorMode(shape_env=shapes, allow_non_fake_inputs=True):
            examples = [example(name) for name in (*part.inputs, *part.state)]
        with torch.no_grad(), composites_kept_whole(), warnings.catch_warnings(action="ignore"):
            trace = partial(aot_export_module, trace_joint=False, decompositions=decompositions())
            return *trace(part, examples), symbols
    except GeError:
        raise
    except Exception as error:  # an op's rule for shapes may raise anything
        reason = next(iter(str(error).splitlines()), type(error).__name__)
        raise GeError(f"PyTorch cannot trace {part.place}: {reason}", "export it again") from None


def _declare(importer: Importer, name: str, example: Any) -> Any:
    b, known = importer.b, importer.sizes.known
    if isinstance(example, int):
        return example
    if isinstance(example, torch.SymInt):
        (known[example.node.expr],) = sizes_in(b, b.input(name, (), DType.I64))
        return known[example.node.expr]
    shape: list[Dim] = []
    for axis, size in enumerate(example.shape):
        if isinstance(size, torch.SymInt) and not importer.sizes.is_polynomial(size.node.expr):
            taken = dims.symbols_in(
                dim for dim in known.values() if not isinstance(dim, SSAValue | float)
            )
            label = dims.input_symbol_name(f"{name}_{axis}")
            dim = dims.symbol(f"{label}_{len(known)}" if label in taken else label)
            expression = size.node.expr
            match list(expression.free_symbols - known.keys()):
                case [symbol] if (step := expression.coeff(symbol)).is_Integer and step > 0:
                    rest = importer.sizes.polynomial(expression - step * symbol)
                    known[symbol] = (dim - rest) // int(step)
                case _:
                    known[expression] = dim
            shape.append(dim)
        else:
            shape.append(importer.sizes.dim(size))
    return b.input(name, shape, dtype_of(example.dtype))


def convert_program(program: Program, request: Request) -> ModuleOp:
    part = _Part(program, request)
    if not part.outputs:
        raise GeError("the program has no outputs")
    fixed, limits = _fixed_sizes(part, request.input_shape)
    module, signature, symbols = _trace(part, fixed)
    importer, problems = Importer(), Problems()
    b, values = importer.b, importer.values
    placeholders = module.graph.find_nodes(op="placeholder")
    names = dict(zip(placeholders, [*part.inputs, *part.state]))
    results = module.graph.output_node().args[0]
    mutated = {
        node: next(result for result in results if result.name == output)
        for output, input in signature.user_inputs_to_mutate.items()
        for node in placeholders
        if node.name == input
    }
    for node in placeholders[: len(part.inputs)]:
        values[node] = _declare(importer, names[node], node.meta["val"])
    given = values.copy()
    for node in placeholders[: len(part.inputs)]:
        if isinstance(values[node], SSAValue):  # a size such as 2*s must be even
            values[node] = b.reshape(
                values[node], list(map(importer.sizes.dim, node.meta["val"].shape))
            )
    for node in placeholders[len(part.inputs) :]:
        target, array = program.weights[names[node]]
        if node in mutated:
            values[node] = b(ops.Variable, b.constant(array), shared_name=target)
        elif node.users:
            values[node] = b.constant(array)

    for node in module.graph.nodes:
        if node.op == "call_function" and not is_arithmetic(node):
            sources = (n for n in node.all_input_nodes if n.op == "call_function")
            is_ready = all(n in values or is_arithmetic(n) for n in sources)
            if is_ready and importer.can_convert(node):
                with problems.converting(source_name(node), op_name(node)):
                    importer.convert(node)
            elif not importer.can_convert(node) and isinstance(
                node.target, torch._ops.OperatorBase
            ):
                problems.add(source_name(node), op_name(node))
    problems.raise_any()

    outputs: dict[str, Value] = dict(
        zip(part.outputs, map(importer.value, results[-len(part.outputs) :]))
    )
    aliases = [""] * len(outputs)
    for node, result in mutated.items():
        if node in given:
            outputs[f"{names[node]}.updated"] = b.reshape(values[result], given[node].type.shape)
            aliases.append(names[node])
        else:
            b(ops.Assign, values[node], values[result])
    for symbol, size in symbols.items():
        name = dims.symbol_name(importer.sizes.dim(size))
        limit = limits.get(symbol) or _exported_range(program, symbol)
        if name and not dims.is_runtime_symbol(name) and limit != ANY_SIZE:
            b.graph.limits = (*b.graph.limits, Limit(name, limit))
    finished = b.finish(outputs)
    if any(aliases):
        b.graph.net_output.aliases = tuple(aliases)
    return finished
