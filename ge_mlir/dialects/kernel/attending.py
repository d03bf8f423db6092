"""A stage that is attention: its queries, keys, values and scores, and which keys are seen."""

from __future__ import annotations

import math
from typing import NamedTuple

from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import (
    Axis,
    Cast,
    Constant,
    Contraction,
    IndexValue,
    Primitive,
    Reduction,
    Scalar,
    free_axes,
    nodes,
    reductions_in,
)
from ge_mlir.dialects.kernel.scratch import MAX_DEPTH
from ge_mlir.dialects.kernel.stage import Stage


class _Mismatch(Exception):
    pass


def _expect(condition: object) -> None:
    if not condition:
        raise _Mismatch


def _arguments(node: Scalar, name: str) -> tuple[Scalar, ...]:
    _expect(isinstance(node, Primitive) and node.name == name)
    return node.args


def _term(node: Scalar, combine: str, key: Axis) -> Scalar:
    _expect(type(node) is Reduction and (node.combine, node.axes) == (combine, (key,)))
    return node.args[0]


def _unrounded(node: Scalar) -> tuple[Scalar, DType]:
    """What was rounded to a narrower float and widened again, and that type."""
    if (
        isinstance(node, Cast)
        and isinstance(narrow := node.args[0], Cast)
        and narrow.dtype.is_float
    ):
        return narrow.args[0], narrow.dtype
    return node, node.dtype


def _is_number(node: Scalar, number: float) -> bool:
    return isinstance(node, Constant) and node.value == number


def _is_same(a: Scalar, b: Scalar) -> bool:
    """The text names a node that is used twice, unless it is a constant."""
    return a is b or (isinstance(b, Constant) and _is_number(a, b.value))


class Attending(NamedTuple):
    """The parts of the formula that `softmax_mean` makes."""

    mean: Reduction
    """The rest of the stage is the epilogue."""
    product: Contraction
    """Of a query and a key."""
    score: Scalar
    visible: Scalar
    value: Scalar
    is_safe: bool
    """Whether a row of scores that are all -inf gives 0."""
    column: Axis
    """Of the values."""
    weight_type: DType
    """A weight that underflows in it makes an infinite value NaN."""

    @staticmethod
    def of(stage: Stage) -> Attending | None:
        try:
            return _matched(stage)
        except _Mismatch:
            return None

    @property
    def key(self) -> Axis:
        return self.product.column

    @property
    def depth(self) -> Axis:
        return self.product.axes[0]

    def shared_axes(self, stage: Stage) -> list[Axis]:
        """Those of the result along which keys and values stay the same."""
        keys = self.product.args[1]
        free = free_axes(keys, self.value)
        varying = free[keys] | free[self.value] | {self.column}
        return [axis for axis in stage.axes if axis not in varying and axis.extent != 1]

    def limits(self) -> tuple[list[Scalar], list[Scalar]]:
        """Numbers that a visible key is at least, and numbers that it is at most."""
        least, most, free = [], [], free_axes(self.visible)
        conditions = [self.visible]
        for condition in conditions:
            if isinstance(condition, Primitive) and condition.name == "and":
                conditions += condition.args
            elif isinstance(condition, Primitive) and condition.name == "le":
                low, high = condition.args
                if self._is_key(high) and self.key not in free[low]:
                    least.append(low)
                if self._is_key(low) and self.key not in free[high]:
                    most.append(high)
        return least, most

    def _is_key(self, node: Scalar) -> bool:
        return isinstance(node, IndexValue) and node.index.axis is self.key


def _matched(stage: Stage) -> Attending:
    _expect(len(stage.reductions) == 4 and not stage.in_order and not stage.target.scalars)
    product, *_, mean = stage.reductions
    _expect(isinstance(product, Contraction) and len(product.axes) == 1 and not product.group)
    assert isinstance(product, Contraction)
    key = product.column
    visible, term, unread = _arguments(_term(mean, "add", key), "select")
    weight, value = _arguments(term, "mul")
    weight, weight_type = _unrounded(weight)
    is_safe = isinstance(weight, Primitive) and weight.name == "select"
    power, total = _arguments(weight.args[2] if is_safe else weight, "div")
    masked, top = _arguments(_arguments(power, "exp")[0], "sub")
    seen, score, hidden = _arguments(masked, "select")
    _expect(_term(total, "add", key) is power and _term(top, "max", key) is masked)
    _expect(_is_same(seen, visible) and _is_number(hidden, -math.inf) and _is_number(unread, 0))
    if is_safe:
        compared, lowest = _arguments(weight.args[0], "eq")
        _expect(compared is masked and _is_number(lowest, -math.inf))
        _expect(_is_number(weight.args[1], 0))

    free, epilogue = free_axes(mean), list(nodes(stage.value, stop=[mean]))
    _expect(reductions_in(score) == [product] and not reductions_in(visible, value))
    _expect(not any(isinstance(node, Reduction) for node in epilogue))
    _expect({key, *product.axes}.isdisjoint(stage.axes))
    _expect(all(fold.accumulator is DType.F32 for fold in stage.reductions))
    columns = [axis for axis in stage.axes if axis in free[value] - free[masked]]
    _expect(columns)
    depths = dims.static((product.axes[0].extent, columns[-1].extent)) or [0]
    _expect(all(0 < depth <= MAX_DEPTH for depth in depths))
    return Attending(mean, product, score, visible, value, is_safe, columns[-1], weight_type)
