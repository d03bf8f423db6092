"""What each name of a program holds, also after an op has written to a tensor in place."""

from collections import defaultdict
from collections.abc import Collection

from ge_mlir.core.errors import GeError, unsupported
from ge_mlir.frontends.mindspore.items import Item
from ge_mlir.frontends.mindspore.program import Function, Program
from ge_mlir.frontends.mindspore.reader import own_name

IN_PLACE = {
    f"Inplace{name}": pure
    for pure, names in {
        "Add": "AddExt AddsExt",
        "Sub": "SubExt SubScalar",
        "Mul": "Mul Muls",
        "Div": "Div Divs",
        "FloorDiv": "FloorDivide FloorDivides",
        "FloorMod": "RemainderTensorScalar RemainderTensorTensor",
        "ClampScalar": "ClampScalar",
        "MaskedFill": "MaskedFillScalar",
        "ReLU": "ReLU",
    }.items()
    for name in names.split()
}
"""The primitives that overwrite their first input, and those that compute the same."""


class Scope:
    """Names are unique in the file, so an inner function finds its outer one's values here."""

    def __init__(self, program: Program) -> None:
        self._main, self._globals = program.main, program.globals
        self._items: dict[str, Item] = dict(program.globals)
        self._first_names: dict[str, str] = {}
        """For each result of an in-place op, the name that its tensor had at first."""
        self._viewed: dict[str, str] = {}
        self._outdated: set[str] = set()
        for function in program.functions:
            self._follow_tensors(function)
        self._views = defaultdict[str, list[str]](list)
        for view, base in self._viewed.items():
            self._views[base].append(view)

    def _follow_tensors(self, function: Function) -> None:
        # A constant is not overwritten, as each call of the function must find it as it was.
        local = {*function.arguments, *(step.output for step in function.steps)}
        for step in function.steps:
            if step.inputs and step.inputs[0] in local:
                source = self._first_name(step.inputs[0])
                if step.op_type in IN_PLACE:
                    self._first_names[step.output] = source
                elif step.op_type.endswith("View"):
                    self._viewed[step.output] = self._viewed.get(source, source)

    def _first_name(self, name: str) -> str:
        return self._first_names.get(name, name)

    def __setitem__(self, name: str, item: Item) -> None:
        name = self._first_name(name)
        self._items[name] = item
        self._outdated.discard(name)

    def __getitem__(self, name: str) -> Item:
        name = self._first_name(name)
        if name not in self._items:
            raise GeError(f"nothing gives the value {own_name(name)!r}")
        if name in self._outdated:
            raise unsupported(
                "a tensor that was changed in place under another name; write x = x + y for x += y"
            )
        return self._items[name]

    def overwrite(self, name: str, active: Collection[Function]) -> None:
        """The tensor's views, and the callers' names for it, can no longer be read."""
        if name in self._globals:
            return
        name = self._first_name(name)
        base = self._viewed.get(name, name)
        self._outdated |= {base, *self._views[base]}
        if any(base in function.arguments for function in active):
            callers = (f for f in (self._main, *active) if base not in f.arguments)
            calls = (s for f in callers for s in f.steps if s.op_type in ("", "Partial"))
            passed = {self._first_name(n) for call in calls for n in call.inputs}
            self._outdated |= {n for n in passed if self._items.get(n) is self._items[base]}
