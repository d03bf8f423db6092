"""Converting a MindIR program by evaluating it: all but the tensors' elements is worked out now."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ge_mlir.core.errors import unsupported
from ge_mlir.core.limits import check_nodes
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, ops
from ge_mlir.dialects.ascend.base import OPS
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.ops import state
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.frontends.inputs import InputSymbols
from ge_mlir.frontends.layers import assertions, guards
from ge_mlir.frontends.layers.complex_numbers import Complex, constant
from ge_mlir.frontends.layers.operands import as_scalar, as_tensor
from ge_mlir.frontends.mindspore import converters, items
from ge_mlir.frontends.mindspore.calls import Caller, TailCall
from ge_mlir.frontends.mindspore.items import Choice, Item
from ge_mlir.frontends.mindspore.node import MindNode, convert, converts
from ge_mlir.frontends.mindspore.program import MONAD, Closure, Function, Parameter, Program, Step
from ge_mlir.frontends.mindspore.reader import own_name
from ge_mlir.frontends.mindspore.scope import IN_PLACE, Scope
from ge_mlir.frontends.nodes import Problems, distinct_names, needed_steps
from ge_mlir.frontends.request import Request

__all__ = ["converters", "import_program"]

_UPDATES = ("Assign", "AssignAdd", "AssignSub")
_TUPLES = ("MakeTuple", "make_tuple", "MakeList", "make_list", "RealMakeTuple")
_FLOW = ("", "Depend", "UpdateState", "Partial", "Switch", "SwitchLayer")
_STRUCTURAL = (*_FLOW, *_UPDATES, *_TUPLES, *IN_PLACE)
_INPUTS_READ = {"UpdateState": 0, "Depend": 1}
"""Their other inputs only order effects, and may have been overwritten."""


def import_program(program: Program, request: Request) -> ModuleOp:
    """A parameter is a constant, unless it turns out to be assigned to. Then start again."""
    variables: frozenset[Parameter] = frozenset()
    while True:
        importer = _Importer(program, variables)
        module = importer.run(request)
        if importer.assigned <= variables:
            return module
        variables |= importer.assigned


class _Importer:
    def __init__(self, program: Program, variables: frozenset[Parameter]) -> None:
        self.b, self.updates, self.assigned = Builder.new_graph(), 0, set[Parameter]()
        self._program, self._variables, self._caller = program, variables, Caller(self)
        self._scope, self._count, self._active = Scope(program), 0, set[Function]()

    def run(self, request: Request) -> ModuleOp:
        main = self._program.main
        named = {f"{s.name}{port}": s.output for s in main.steps for port in ("", ":0")}
        named |= {own_name(name): name for name in main.arguments}
        fed = [*map(own_name, main.arguments)] if request.inputs is None else request.inputs
        for name in (*fed, *(request.outputs or ())):
            require(name in named, f"the model has no input or node {name!r}")
        types, symbols = (
            main.arguments | {s.output: s.type for s in main.steps},
            InputSymbols(request.input_shape),
        )
        for name in dict.fromkeys(fed):
            if (type := types[named[name]]) is None:
                raise unsupported(f"input {name!r} is not a tensor of numbers")
            self._scope[named[name]] = self.b.input(
                name, symbols.shape(name, type.shape), type.dtype
            )
        wanted = {name: named[name] for name in request.outputs or ()} or {"output": main.result}
        steps = needed_steps(main.steps, wanted.values(), {named[name] for name in fed})
        require(not main.failure, f"the model always raises {main.failure}")
        self._check_support(steps)
        self._convert(steps)
        outputs = [
            (
                f"{name}{place}" if not request.outputs else f"{name}:{place}" if place else name,
                value,
            )
            for name, output in wanted.items()
            for place, value in enumerate(self._tensors(self._scope[output]))
        ]
        return self.b.finish(
            dict(zip(distinct_names(n for n, _ in outputs), (v for _, v in outputs)))
        )

    def _tensors(self, item: Item) -> list[Any]:
        kept = tuple(leaf for leaf in items.leaves(item) if leaf is not None and leaf is not MONAD)
        require(kept, "the model gives no tensor")
        try:
            return items.tensors_at(self.b, kept, range(len(kept)), self.read)
        except (TypeError, ValueError, OverflowError):
            raise unsupported("an output that is not a tensor or a number") from None

    def _check_support(self, steps: Sequence[Step]) -> None:
        program, problems = self._program, Problems()
        others = (f for f in program.functions if f is not program.main and not f.failure)
        for step in (*steps, *(step for function in others for step in function.steps)):
            if step.op_type not in converts and step.op_type not in _STRUCTURAL:
                problems.add(step.name, step.op_type)
        problems.raise_any()

    def read(self, item: Item) -> Item:
        """`item` with values in place of its arrays and parameters."""
        if isinstance(item, tuple):
            return tuple(map(self.read, item))
        if isinstance(item, Parameter) and item in self._variables:
            return self.b(state.Variable, item.array, shared_name=item.name)
        if not isinstance(item, Parameter | np.ndarray):
            return item
        with self.b.named():
            return constant(self.b, item.array if isinstance(item, Parameter) else item)

    def evaluate(self, function: Function, arguments: Sequence[Item]) -> Item:
        if function in self._active:
            raise unsupported("recursion that is not a loop")
        for name, item in zip(function.arguments, arguments, strict=True):
            self._scope[name] = item
        last = _last_call(function)
        self._active.add(function)
        try:
            self._convert(function.steps[:last])
        finally:
            self._active.remove(function)
        if last is None:
            return self._scope[function.result]
        callee, *rest = (self._scope[name] for name in function.steps[last].inputs)
        return TailCall(callee, tuple(rest))

    def _convert(self, steps: Sequence[Step]) -> None:
        self._count += len(steps) + 1
        check_nodes(self._count)
        problems = Problems()
        for step in steps:
            with problems.converting(step.name, step.op_type or "call"), self.b.named(step.name):
                read = step.inputs[: _INPUTS_READ.get(step.op_type)]
                self._scope[step.output] = self._apply(step, [self._scope[name] for name in read])
            problems.raise_any()

    def _apply(self, step: Step, inputs: list[Item]) -> Item:
        match step.op_type:
            case "":
                return self._caller.call(inputs[0], tuple(inputs[1:]))
            case "Depend":
                return inputs[0]
            case "UpdateState":
                return MONAD
            case "Partial":
                return Closure(inputs[0].function, (*inputs[0].arguments, *inputs[1:]))
            case "Switch":
                return self._switch(*inputs)
            case "SwitchLayer":
                index, (*others, chosen) = (
                    as_scalar(self.b, self.read(inputs[0]), DType.I64),
                    inputs[1],
                )
                guards.in_range(self.b, index, -len(inputs[1]), len(inputs[1]), "a layer's index")
                index = self.b(ops.FloorMod, index, len(others) + 1)
                for number, callee in reversed(list(enumerate(others))):
                    chosen = self._switch(self.b(ops.Equal, index, number), callee, chosen)
                return chosen
            case kind if kind in _TUPLES:
                return tuple(inputs)
            case kind if kind in _UPDATES:
                return self._update(kind, inputs[0], inputs[1])
            case kind if kind in IN_PLACE:
                return self._overwrite(step, inputs)
        return self._converted(step.op_type, inputs, step)

    def _converted(self, op_type: str, inputs: list[Item], step: Step) -> Item:
        given = [self.read(item) for item in inputs if item is not MONAD]
        result = convert(MindNode(op_type, given, step.attributes), self.b)
        return tuple(result) if isinstance(result, list) else result

    def _overwrite(self, step: Step, inputs: list[Item]) -> Item:
        target, result = inputs[0], self._converted(IN_PLACE[step.op_type], inputs, step)
        if isinstance(target, Parameter):
            return self._update("Assign", target, result)
        self._scope.overwrite(step.inputs[0], self._active)
        if isinstance(old := self.read(target), Complex):
            return result.to(self.b, old.real.type.dtype)
        return self.b.cast(result, old.type.dtype)

    def _switch(self, condition: Item, then: Item, otherwise: Item) -> Item:
        """A branch that only raises an exception becomes the assertion that it is not taken."""
        truth = as_scalar(self.b, self.read(condition), DType.BOOL)
        for failing, other, is_taken_on in ((then, otherwise, True), (otherwise, then, False)):
            if isinstance(failing, Closure) and (failure := failing.function.failure):
                assertions.assert_all(self.b, self.b(ops.NotEqual, truth, is_taken_on), failure)
                return other
        if (known := constant_array(truth)) is not None:
            return then if known else otherwise
        if isinstance(then, Closure | Choice):
            return Choice(truth, then, otherwise)
        return self.b(ops.SelectV2, truth, self.read(then), self.read(otherwise))

    def _update(self, kind: str, target: Item, value: Item) -> Item:
        if not isinstance(target, Parameter):
            raise unsupported("assigning to anything but a parameter")
        self.assigned.add(target)
        self.updates += 1
        current = self.b(state.Variable, target.array, shared_name=target.name)
        change = as_tensor(self.b, self.read(value), current.type.dtype)
        self.b(OPS[kind], current, self.b(ops.BroadcastTo, change, current.type.shape))
        return target


def _last_call(function: Function) -> int | None:
    """The position of the call that gives the function's result, if only bookkeeping follows it."""
    result = function.result
    for position, step in reversed(list(enumerate(function.steps))):
        if step.output == result and not step.op_type:
            return position
        if step.output == result and step.op_type == "Depend":
            result = step.inputs[0]
        elif step.op_type != "UpdateState" and (
            step.op_type not in _TUPLES or step.output == result
        ):
            break
    return None
