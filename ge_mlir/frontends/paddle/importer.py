"""Converting a program's ops in turn, with its branches and loops."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.checks import unchecked
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend import Builder, TensorType, Value, ops
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.frontends.inputs import InputSymbols
from ge_mlir.frontends.layers import control
from ge_mlir.frontends.layers.complex_numbers import Complex, constant
from ge_mlir.frontends.layers.regions import discarded
from ge_mlir.frontends.nodes import Problems, distinct_names, needed_steps
from ge_mlir.frontends.paddle import converters
from ge_mlir.frontends.paddle.converters.arrays import TensorArray
from ge_mlir.frontends.paddle.node import PaddleNode, convert, converts
from ge_mlir.frontends.paddle.program import (
    ASSERTED,
    Block,
    Op,
    Program,
    Var,
    dtype_of,
    variables_in,
)
from ge_mlir.frontends.request import Request

__all__ = ["Importer", "converters"]

Scope: TypeAlias = dict[Var, Any]
"""What each variable holds now: a value, a tensor array, a list of values, or a parameter."""


class Importer:
    def __init__(self, program: Program, parameters: Mapping[str, Array]) -> None:
        self.program, self.parameters, self.b = program, parameters, Builder.new_graph()
        self._control = {"if": self._if, "while": self._while, "conditional_block": self._when}

    def run(self, request: Request) -> ModuleOp:
        program, scope = self.program, self._parameters()
        fed = program.inputs if request.inputs is None else request.inputs
        symbols, given = InputSymbols(request.input_shape), {}
        for name in dict.fromkeys(fed):
            require((variable := self._named(name)) in program.types, f"{name!r} is not a tensor")
            dtype, shape = program.types[variable]
            given[variable] = self.b.input(name, symbols.shape(name, shape), dtype_of(dtype))
        outputs = program.outputs
        if request.outputs is not None:
            outputs = [(name, self._named(name)) for name in request.outputs]
        require(outputs, "the program has no outputs", "export it with paddle.jit.save")
        wanted = [variable for _, variable in outputs]
        cut = given.keys() - program.inputs.values()
        scope |= given
        steps = self._without_assertions_cut_off(given.keys(), wanted, request)
        self._convert(needed_steps(steps, [*wanted, ASSERTED], cut), scope)
        names = distinct_names(name for name, _ in outputs)
        return self.b.finish(dict(zip(names, self._tensors(wanted, scope))))

    def _without_assertions_cut_off(
        self, fed: Collection[Var], wanted: Sequence[Var], request: Request
    ) -> list[Op]:
        """The ops, but for assertions about what the chosen inputs and outputs have cut off."""
        missing, steps = set(self.program.inputs.values()).difference(fed), []
        needed = set(map(id, needed_steps(self.program.ops, wanted, fed)))
        for op in self.program.ops:
            is_unsupported = op.type not in converts and op.type not in self._control
            if not missing.isdisjoint(op.reads()) or (request.outputs and is_unsupported):
                missing |= op.writes().difference(fed)
                if ASSERTED in op.writes() and id(op) not in needed:
                    continue
            steps.append(op)
        return steps

    def _parameters(self) -> Scope:
        scope: Scope = dict.fromkeys(self.program.parameters.values())
        for name, array in self.parameters.items():
            variable = self.program.parameters[name]
            stated = self.program.types.get(variable)
            if stated is None or (-1 not in stated.shape and np.prod(stated.shape) != array.size):
                message = f"parameter {name!r} has the shape {list(array.shape)} in its file"
                raise GeError(message, "use the parameter file of the same export as the program")
            scope[variable] = array
        return scope

    def _named(self, name: str) -> Var:
        """An input, an output, a variable, or as `op` or `op:1` the result of an op."""
        program = self.program
        named = {str(variable): variable for variable in program.types}
        for op in program.ops:
            for number, variable in enumerate(variables_in(op.outputs)):
                named[f"{op.name}:{number}"] = variable
                named.setdefault(op.name, variable)
        named |= dict(program.outputs) | program.inputs
        require(name in named, f"the program has no tensor {name!r}")
        return named[name]

    def _resolved(self, entry: Any, scope: Scope) -> Any:
        if isinstance(entry, list):
            return [self._resolved(item, scope) for item in entry]
        if not isinstance(entry, Var):
            return entry
        held = scope.get(entry)
        if not isinstance(held, np.ndarray):
            return held
        with self.b.named():
            return constant(self.b, held)

    def _tensors(self, variables: Sequence[Var], scope: Scope) -> list[Value]:
        values = self._resolved(list(variables), scope)
        for variable, value in zip(variables, values):
            if isinstance(value, Complex):
                raise unsupported("an output holds complex numbers", "return paddle.as_real of it")
            require(isinstance(value, SSAValue), f"nothing makes {variable} a tensor")
        return list(values)

    def _convert(self, steps: Sequence[Op], scope: Scope) -> None:
        problems, failed = Problems(), set[Var]()
        for op in steps:
            is_blocked = failed and not failed.isdisjoint(op.reads())
            if op.type not in converts and op.type not in self._control:
                problems.add(op.name, op.type)
            elif not is_blocked:
                with problems.converting(op.name, op.type), self.b.named(op.name):
                    self._apply(op, scope)
                    continue
            failed |= op.writes()
        problems.raise_any()

    def _apply(self, op: Op, scope: Scope) -> None:
        if op.type in self._control:
            self._control[op.type](op, scope)
            return
        attributes = {name: self._resolved(value, scope) for name, value in op.attributes.items()}
        inputs = self._resolved(op.inputs, scope)
        node = PaddleNode(op.type, inputs, attributes, self.program.is_paddle2)
        converted = convert(node, self.b)
        results = converted if isinstance(converted, tuple) else (converted,)
        for target, result in zip(op.outputs, results):
            scope.update(zip(target, result) if isinstance(target, list) else {target: result})
        if op.updated:
            scope[op.updated] = results[0]

    def _inside(self, block: Block, scope: Scope, results: Sequence[Var]) -> list[Any]:
        """What `results` hold after the block has run in a copy of `scope`."""
        scope = dict(scope)
        self._convert(needed_steps(block.ops, [*results, ASSERTED], ()), scope)
        return list(self._resolved(list(results), scope))

    def _truth(self, item: Value) -> Value:
        return self.b.reshape(self.b.cast(item, DType.BOOL), [])

    def _if(self, op: Op, scope: Scope) -> None:
        updated = sorted(op.writes() & scope.keys())
        then, otherwise = op.blocks
        self._branch(
            self._tensors(op.inputs, scope)[0],
            lambda: self._inside(then, scope, [*then.results, *updated]),
            lambda: self._inside(otherwise, scope, [*otherwise.results, *updated]),
            [*op.outputs, *updated],
            scope,
        )

    def _when(self, op: Op, scope: Scope) -> None:
        """Half a branch. What it alone writes is otherwise zeros, which `select_input` drops."""
        condition, built = self._truth(self._tensors(op.inputs, scope)[0]), list[Any]()
        if (known := constant_array(condition)) is not None and not known:
            return
        written = sorted(op.writes() & set(op.outputs[0]))

        def then() -> list[Any]:
            built.extend(self._inside(op.blocks[0], scope, written))
            return built

        def otherwise() -> list[Any]:
            before = self._resolved(written, scope)
            return [old or self._zeros(new) for old, new in zip(before, built)]

        self._branch(condition, then, otherwise, written, scope)

    def _branch(
        self, condition: Value, then: Any, otherwise: Any, targets: Sequence[Var], scope: Scope
    ) -> None:
        seen: list[Any] = []

        def packed(build: Any) -> list[Value]:
            seen[:] = build()
            return [_stacked(item) for item in seen]

        branches = (lambda: packed(then), lambda: packed(otherwise))
        results = control.branch(self.b, self._truth(condition), *branches)
        scope.update(zip(targets, map(_like, seen, results)))

    def _while(self, op: Op, scope: Scope) -> None:
        """Its body gives the next condition and arguments, or else updates variables in place."""
        (body,), (flag, *given) = op.blocks, op.inputs
        updated = sorted((op.writes() & _held(scope, body)) - {flag})
        results = [*(body.results or [flag]), *updated]
        items = self._resolved([flag, *given, *updated], scope)
        items[0] = self._truth(items[0])

        def step(current: Sequence[Any]) -> list[Any]:
            inner = scope | dict(zip([flag, *body.arguments, *updated], current))
            is_going, *rest = self._inside(body, inner, results)
            return [self._truth(is_going), *rest]

        if any(item is None or item == TensorArray() for item in items):
            with (
                unchecked(),
                discarded(self.b),
            ):  # only the body can tell what an empty array will hold
                after = step(items)
            items = [
                TensorArray(self._zeros(new.stacked, rows=0))
                if old in (None, TensorArray())
                else old
                for old, new in zip(items, after)
            ]
        final = control.loop(
            self.b,
            [_stacked(item) for item in items],
            lambda values: values[0],
            lambda values: [_stacked(item) for item in step(list(map(_like, items, values)))],
        )
        scope.update(zip([*op.outputs, *updated], map(_like, items[1:], final[1:])))

    def _zeros(self, like: Any, rows: int | None = None) -> Any:
        type: TensorType = _stacked(like).type
        is_local = (any(map(dims.is_runtime_symbol, dims.symbols_in([s]))) for s in type.shape)
        shape = [0 if local else size for size, local in zip(type.shape, is_local)]
        shape = shape if rows is None else [rows, *shape[1:]]
        return _like(like, self.b(ops.BroadcastTo, self.b.constant(0, type.dtype), shape))


def _held(scope: Scope, body: Block) -> set[Var]:
    """The variables that exist before a loop. Paddle 2 makes an array by first writing to it."""
    return scope.keys() | {op.inputs[0] for op in body.ops if op.type == "array_write"}


def _stacked(item: Any) -> Value:
    value = item.stacked if isinstance(item, TensorArray) else item
    if isinstance(value, Complex):
        raise unsupported("a branch or a loop that gives complex numbers")
    if not isinstance(value, SSAValue):
        raise unsupported("a branch or a loop that gives no tensor for a variable")
    return value


def _like(item: Any, value: Value) -> Any:
    return TensorArray(value) if isinstance(item, TensorArray) else value
