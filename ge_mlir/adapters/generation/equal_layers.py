"""Tracing only one of a model's equal layers, since PyTorch takes seconds for each.

Equality is not read from a configuration. Every layer's Python code runs, but on stand-ins: if it
makes just the calls that an earlier layer made, on tensors of the same layout, it has the same
graph. The export gets one op in its place, which becomes a copy of that graph once PyTorch is
done. Whatever a copy would not reproduce makes PyTorch trace all layers after all.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, NoReturn
from unittest.mock import patch

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only
from xdsl.dialects.builtin import ModuleOp

from ge_mlir.frontends.pytorch.exported import convert_program
from ge_mlir.frontends.pytorch.importer import is_arithmetic
from ge_mlir.frontends.pytorch.program import Program
from ge_mlir.frontends.pytorch.sizes import SYMBOLIC
from ge_mlir.frontends.request import Request


class NotRepeatable(Exception):
    """The model needs all its layers traced."""


# These three ops are only marks in a graph, and never run.
_MARKS = torch.library.Library("ge_layers", "DEF")
_MARKS.define("entry(Tensor x) -> Tensor")
_MARKS.define("end(Tensor start, Tensor[] entries, Tensor[] results, str path) -> Tensor")
_MARKS.define("repeat(Tensor end, Tensor[] inputs, Tensor[] like, str path) -> Tensor[]")
_entry = torch.ops.ge_layers.entry.default
_end = torch.ops.ge_layers.end.default
_repeat = torch.ops.ge_layers.repeat.default
torch.library.register_fake(_entry, lambda x: torch.empty(0))
torch.library.register_fake(_end, lambda start, entries, results, path: torch.empty(0))
torch.library.register_fake(_repeat, lambda end, inputs, like, path: [*map(torch.empty_like, like)])


class _StandIn(Tensor):  # type: ignore[misc]
    """A result inside a layer that is not traced. It must leave that layer only by `return`."""

    device = torch.device("cpu")  # a fake tensor answers this too without a call

    @classmethod
    def __torch_dispatch__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotRepeatable

    __torch_function__ = __torch_dispatch__


def _comparable(argument: object) -> object:
    """Comparing symbolic numbers themselves would add a guard, and 0.0 equals -0.0."""
    if isinstance(argument, SYMBOLIC):
        return argument.node.expr
    return repr(argument) if isinstance(argument, float) else (type(argument), argument)


def _layout(x: Tensor) -> object:
    """All that a layer's code can learn of a tensor while it is traced."""
    if not isinstance(x, FakeTensor) or x.constant is not None:
        return id(x)
    return x.dtype, [_comparable(number) for number in (*x.shape, *x.stride())]


def _shares_memory(tensors: Sequence[Tensor], others: Sequence[Tensor]) -> bool:
    """Whether one of `tensors` is a view of the same memory as another of them, or of `others`."""
    return any(
        x is not y and torch._C._is_alias_of(x, y) for x in tensors for y in (*tensors, *others)
    )


def _ambient_types() -> object:
    """What decides the type of a call's result, apart from its arguments."""
    autocast = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu")
    return torch.get_default_dtype(), autocast


class _Call(NamedTuple):
    description: object
    result: Any


class _Numbering(TorchFunctionMode):  # type: ignore[misc]
    """Describes a layer's calls, with its tensors numbered in the order in which they appear."""

    def __init__(self) -> None:
        super().__init__()
        self.tensors: list[Tensor] = []
        self.numbers: dict[int, int] = {}
        """By `id`."""
        self.inputs: list[Tensor] = []
        """The tensors from outside the layer: its arguments, its weights and its cache."""

    def number(self, x: Tensor) -> int:
        if id(x) not in self.numbers:
            self.numbers[id(x)] = len(self.tensors)
            self.tensors.append(x)
        return self.numbers[id(x)]

    def describe(self, function: object, args: object, kwargs: object) -> object:
        def describe(argument: object) -> object:
            if not isinstance(argument, Tensor):
                return _comparable(argument)
            if id(argument) in self.numbers:
                return self.number(argument)
            self.inputs.append(argument)
            return self.number(argument), _layout(argument)

        return function, _ambient_types(), map_aggregate((args, kwargs), describe)


class _Recording(_Numbering):
    """A layer that is traced."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []
        self._start = _entry(torch.empty(0))
        self._entries: list[Tensor] = []
        self._versions: list[int] = []
        self._layouts: list[object] = []

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        description = self.describe(function, args, kwargs)
        for x in self.inputs[len(self._entries) :]:
            self._entries.append(_entry(x))
            self._versions.append(x._version)
            self._layouts.append(_layout(x))
        result = function(*args, **kwargs or {})
        tree_map_only(Tensor, self.number, result)
        self.calls.append(_Call(description, result))
        return result

    def finish(self, returned: Any, path: str) -> None:
        written = [x for x, old in zip(self.inputs, self._versions) if x._version != old]
        made = self.numbers.keys() - map(id, self.inputs)
        self.results = [*written, *(x for x in tree_leaves(returned) if id(x) in made)]
        self.end = _end(self._start, self._entries, self.results, path)
        # A repeat's results are new tensors, so no later write to one would show in another.
        has_views = _shares_memory(self.results, self.inputs)
        self.can_repeat = not has_views and self._layouts == list(map(_layout, self.inputs))


class _Replay(_Numbering):
    """A layer whose calls are answered from a recording, for as long as they are the same."""

    def __init__(self, recording: _Recording) -> None:
        super().__init__()
        self._recording, self._calls = recording, iter(recording.calls)
        self._has_differed = False

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        call = next(self._calls, None)
        if call is None or call.description != self.describe(function, args, kwargs):
            self._has_differed = True  # in case the layer's code catches the exception
            raise NotRepeatable
        return tree_map_only(Tensor, self._counterpart, call.result)

    def _counterpart(self, recorded: Tensor) -> Tensor:
        number = self._recording.number(recorded)
        if number == len(self.tensors):
            self.number(Tensor._make_wrapper_subclass(_StandIn, ()))
        return self.tensors[number]

    def matches(self) -> bool:
        return not self._has_differed and next(self._calls, None) is None

    def finish(self, returned: Any, path: str) -> Any:
        recording, results = self._recording, {}
        counterparts = list(map(self._counterpart, recording.results))
        written = [x for x in counterparts if not isinstance(x, _StandIn)]
        if not recording.can_repeat or _shares_memory(written, self.inputs):
            raise NotRepeatable
        repeated = _repeat(recording.end, self.inputs, recording.results, path)
        for own, result in zip(counterparts, repeated):
            if isinstance(own, _StandIn):
                results[id(own)] = result
            else:
                own.copy_(result)
        return tree_map_only(_StandIn, lambda x: results.get(id(x), x), returned)


class _Export:
    """One run of the model's code. A plan has, for each layer, the recording that it repeats."""

    def __init__(self, plan: Sequence[int] | None = None) -> None:
        self._given = None if plan is None else iter(plan)
        self._recordings: list[_Recording] = []
        self.plan: list[int] = []
        self.ran_a_layer_twice = False

    def run_layer(
        self, path: str, forward: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        for number in self._candidates():
            replay, is_equal = _Replay(self._recordings[number]), False
            # A true fault is raised again when the layer is traced.
            with suppress(Exception), _modules_untraced(), replay:
                returned = forward(*args, **kwargs)
                is_equal = replay.matches()
            if is_equal:
                self.plan.append(number)
                return replay.finish(returned, path)
            if self._given is not None:
                raise NotRepeatable
            self.ran_a_layer_twice = True
        with _Recording() as recording:
            returned = forward(*args, **kwargs)
        recording.finish(returned, path)
        self.plan.append(len(self._recordings))
        self._recordings.append(recording)
        return returned

    def _candidates(self) -> Sequence[int]:
        recorded = range(len(self._recordings))
        if self._given is None:
            return recorded[::-1]
        planned = next(self._given, None)
        return [number for number in recorded if number == planned]


def convert_model(model: torch.nn.Module, export: Callable[[], Program]) -> ModuleOp:
    """`export` exports something that calls `model`. It must let `NotRepeatable` through."""
    with suppress(NotRepeatable):
        with _layers_run_by(first := _Export(), model):
            program = export()
        if first.ran_a_layer_twice:  # and so whatever its code does in Python, such as counting
            with _layers_run_by(_Export(first.plan), model):
                program = export()
        return convert_program(replace(program, after_tracing=_expand_repeats), Request())
    return convert_program(export(), Request())


def _modules_untraced() -> AbstractContextManager[object]:
    """The tracer wraps each call of a module, and loses its place if one of them raises."""
    return patch.object(torch.nn.Module, "__call__", torch.nn.Module._wrapped_call_impl)


def _layers(module: torch.nn.Module, path: str = "") -> Iterator[tuple[str, torch.nn.Module]]:
    """The members of the outermost lists of modules."""
    for name, child in module.named_children():
        if isinstance(module, torch.nn.ModuleList):
            yield path + name, child
        else:
            yield from _layers(child, f"{path}{name}.")


@contextmanager
def _layers_run_by(export: _Export, model: torch.nn.Module) -> Iterator[None]:
    layers = dict(_layers(model))
    for path, layer in layers.items():
        layer.forward = partial(export.run_layer, path, layer.forward)
    try:
        yield
    finally:
        for layer in layers.values():
            vars(layer).pop("forward", None)


def _expand_repeats(graph: Graph) -> None:
    """Put a copy of the traced layer in place of each repeat, in a graph that writes nothing."""
    for repeat in graph.find_nodes(op="call_function", target=_repeat):
        _expand(graph, repeat)
    graph.eliminate_dead_code()


def _expand(graph: Graph, repeat: Node) -> None:
    end, inputs, _, path = repeat.args
    _, entries, results, traced_path = end.args
    copies = _substitutes([entry.args[0] for entry in entries], inputs)

    def copy_of(node: Node) -> Node:
        return copies.get(node, node)

    with graph.inserting_before(repeat):
        for node in _body(end):
            copies[node] = graph.node_copy(node, copy_of)
            _move(copies[node], traced_path, path)
    for part in list(repeat.users):
        _, position = part.args
        part.replace_all_uses_with(copy_of(results[position]))


def _substitutes(traced: Sequence[Node], own: Sequence[Node]) -> dict[Node, Node]:
    substitutes = dict(zip(traced, own))
    if [substitutes[node] for node in traced] != list(own):  # two inputs have become one node
        raise NotRepeatable
    return substitutes


def _body(end: Node) -> list[Node]:
    """The ops of a traced layer, which must read only its inputs and give only its results."""
    start, entries, results, _ = end.args
    inputs = {entry.args[0] for entry in entries}
    body = [node for node in _between(start, end) if node not in inputs]
    inside = {*body, *inputs}
    for node in body:
        if node.meta.get("unbacked_bindings"):  # each layer would need its own symbol for the size
            raise NotRepeatable
        if not all(x in inside or is_arithmetic(x) for x in node.all_input_nodes):
            raise NotRepeatable
        if node not in results and not all(x in inside or is_arithmetic(x) for x in node.users):
            raise NotRepeatable
    return body


def _between(start: Node, end: Node) -> Iterator[Node]:
    node = start
    while (node := node.next) is not end:
        if node.target is not _entry and not is_arithmetic(node):
            yield node


def _move(node: Node, old_path: str, new_path: str) -> None:
    """Name the node after the layer that it now stands in."""
    stack = node.meta.get("nn_module_stack", {})
    node.meta["nn_module_stack"] = {
        key: (path.replace(old_path, new_path, 1), kind) for key, (path, kind) in stack.items()
    }
