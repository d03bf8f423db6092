"""Turning a frame into a flat list of steps, once, so that a run never looks at the IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

from xdsl.ir import Block, Operation, SSAValue

from ge_mlir.core.errors import unsupported
from ge_mlir.runtime.device import Device
from ge_mlir.runtime.kernels import Kernels
from ge_mlir.runtime.run_state import Plans, Run

Step: TypeAlias = Callable[[Run], None]
OpT = TypeVar("OpT", bound=Operation)
Rule: TypeAlias = Callable[[OpT, "Resolver"], Step | None]

_RULES: dict[type[Operation], Rule[Any]] = {}


def resolves(op_class: type[OpT]) -> Callable[[Rule[OpT]], Rule[OpT]]:
    """Register the function that makes an op's step, or gives None if a run has nothing to do."""
    return lambda rule: _RULES.setdefault(op_class, rule)


class Resolver:
    def __init__(self, device: Device, kernels: Kernels, plans: Plans) -> None:
        self.device, self.kernels, self.plans = device, kernels, plans
        self.slots: list[Any] = []
        """What each run starts with: the values that are known at load, and None for the rest."""
        self._numbers: dict[SSAValue, int] = {}

    def slot(self, value: SSAValue) -> int:
        if value not in self._numbers:
            self._numbers[value] = len(self.slots)
            self.slots.append(None)
        return self._numbers[value]

    def know(self, values: Iterable[SSAValue], known: Iterable[object]) -> None:
        for value, content in zip(values, known):
            self.slots[self.slot(value)] = content

    def known(self, value: SSAValue) -> Any:
        return self.slots[self.slot(value)]

    def steps(self, block: Block) -> list[Step]:
        steps = []
        for op in list(block.ops)[:-1]:
            if type(op) not in _RULES:
                raise unsupported(f"{op.name} cannot run in this frame")
            if step := _RULES[type(op)](op, self):
                steps.append(step)
        return steps
