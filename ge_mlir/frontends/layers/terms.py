"""Arithmetic on values with Python's operators, so that a decomposition reads as its formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ge_mlir.core.types.dims import Dim, Expr, Shape
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import AscendOp, Builder, Value, ops


def _operator(op: type[AscendOp], swapped: bool = False) -> Callable[[Term, Any], Term]:
    def apply(term: Term, other: Any) -> Term:
        return term.like(other).apply(op, term) if swapped else term.apply(op, other)

    return apply


@dataclass(frozen=True, eq=False)
class Term:
    """A value and its builder. The other operand may be a term, a value, a number or a size."""

    b: Builder
    value: Value

    @property
    def shape(self) -> Shape:
        return self.value.type.shape

    @property
    def dtype(self) -> DType:
        return self.value.type.dtype

    def like(self, other: Any) -> Term:
        """`other` as a term. A number or a size takes this one's type."""
        if isinstance(other, int | float | Expr):
            other = self.b.constant(other, self.dtype)
        return other if isinstance(other, Term) else Term(self.b, other)

    def apply(self, op: type[AscendOp], *others: Any, **attributes: Any) -> Term:
        """The op, with this as its first operand."""
        operands = (self.like(other).value for other in others)
        return Term(self.b, self.b(op, self.value, *operands, **attributes))

    __add__, __radd__ = _operator(ops.Add), _operator(ops.Add)
    __sub__, __rsub__ = _operator(ops.Sub), _operator(ops.Sub, swapped=True)
    __mul__, __rmul__ = _operator(ops.Mul), _operator(ops.Mul)
    __truediv__, __rtruediv__ = _operator(ops.Div), _operator(ops.Div, swapped=True)
    __floordiv__, __mod__ = _operator(ops.FloorDiv), _operator(ops.FloorMod)
    __lt__, __le__ = _operator(ops.Less), _operator(ops.LessEqual)
    __gt__, __ge__ = _operator(ops.Greater), _operator(ops.GreaterEqual)
    __and__, __or__ = _operator(ops.LogicalAnd), _operator(ops.LogicalOr)
    equals = _operator(ops.Equal)
    maximum, minimum = _operator(ops.Maximum), _operator(ops.Minimum)

    def __neg__(self) -> Term:
        return self.apply(ops.Neg)

    def __abs__(self) -> Term:
        return self.apply(ops.Abs)

    def floor(self) -> Term:
        return self.apply(ops.Floor)

    def clip(self, low: Any, high: Any) -> Term:
        return self.apply(ops.ClipByValue, low, high)

    def where(self, condition: Term, otherwise: Any) -> Term:
        """This where `condition` holds, else `otherwise`."""
        return condition.apply(ops.SelectV2, self, self.like(otherwise))

    def to(self, dtype: DType) -> Term:
        return self.like(self.b.cast(self.value, dtype))

    def widened(self) -> Term:
        """This in the type that arithmetic on it is done in."""
        return self.to(self.dtype.arithmetic)

    def reshape(self, shape: Sequence[Dim]) -> Term:
        return self.like(self.b.reshape(self.value, shape))

    def transpose(self, order: Sequence[int]) -> Term:
        return self.like(self.b.transpose(self.value, order))

    def unsqueeze(self, *axes: int) -> Term:
        return self.like(self.b.unsqueeze(self.value, axes))

    def take(self, indices: Term, axis: int) -> Term:
        return self.like(self.b(ops.GatherV2, self.value, indices.value, axis))

    def reduce(self, op: type[ops.Reduce], axes: Sequence[int], keep: bool = False) -> Term:
        return self.like(self.b(op, self.value, list(axes), keep_dims=keep))


def count_to(b: Builder, size: Dim, dtype: DType = DType.I64) -> Term:
    """0, 1 and so on, up to but without `size`."""
    return Term(b, b(ops.Range, 0, size, 1)).to(dtype)
