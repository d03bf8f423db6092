"""Joining what several cores have found for one block of queries, each in its span of the keys.

The core that is last to finish joins them all, so none waits. It takes them in the order of the
keys, so the result does not depend on which core that is.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ge_mlir.codegen.emit.access import VECTOR
from ge_mlir.codegen.emit.entry import EntryBuilder, Interval
from ge_mlir.codegen.emit.vector_math import exp_up_to_one, fma
from ge_mlir.codegen.llvm.builder import F32, I64, Value, Variable
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.dialects.kernel.ops import Attention


class Summary(NamedTuple):
    """What a row keeps of some keys."""

    top: Variable
    """The largest score."""
    total: Variable
    """Of exp(score - top)."""
    means: list[Variable]
    """Of the values, by those weights."""

    def copy_to(self, other: Summary) -> None:
        pairs = zip((self.top, self.total, *self.means), (other.top, other.total, *other.means))
        for source, target in pairs:
            target.set(source.get())


def shift_for(top: Value) -> Value:
    """What scores lose before `exp`. A top of -inf would make them NaN."""
    return top.function.select(top.equals(-math.inf), 0, top)


def inverse_of(total: Value) -> Value:
    """0 for a row that has seen nothing."""
    f = total.function
    return f.select(total.equals(0), 0, f.constant(1, F32) / total)


class Meeting:
    """A block's part of the task's room: a count of its finished spans, then their summaries."""

    def __init__(self, f: EntryBuilder, op: Attention, block: Value, rows: Interval, spans: Value):
        self.f, self._rows, self._spans, self._panels = f, rows, spans, op.value_panels
        self._summary_size = op.summary_size
        size = spans * rows.length * op.summary_size + LANES
        self._home = f.room_end.at("float", 0 - (block + 1) * size)

    def _summary(self, span: Value, row: Value) -> Summary:
        number = span * self._rows.length + (row - self._rows.begin)
        home = self._home.at("float", number * self._summary_size + LANES)
        means = [Variable(home.at("float", n * LANES), VECTOR) for n in range(self._panels)]
        top, total = (Variable(home.at("float", self._panels * LANES + n), F32) for n in range(2))
        return Summary(top, total, means)

    def arrive(self, span: Value, own: Callable[[Value], Summary]) -> Value:
        """Hand in each row's `own` summary. For the last to do so, they become those of all keys,
        and it is true."""
        f = self.f
        with f.loop(*self._rows) as row:
            own(row).copy_to(self._summary(span, row))
        earlier = f.emit(I64, f"atomicrmw add {self._home}, i64 1 acq_rel")
        is_last = (earlier + 1).equals(self._spans)
        with f.when(is_last), f.loop(*self._rows) as row:
            self._joined(row).copy_to(own(row))
        return is_last

    def _joined(self, row: Value) -> Summary:
        f = self.f
        top, total = (f.variable(f.constant(start, F32)) for start in (-math.inf, 0))
        means = [f.variable(f.constant(0, VECTOR)) for _ in range(self._panels)]
        with f.loop(0, self._spans) as span:
            top.set(f.intrinsic("maxnum", top.get(), self._summary(span, row).top.get()))
        with f.loop(0, self._spans) as span:
            part = self._summary(span, row)
            part.total.set(part.total.get() * exp_up_to_one(part.top.get() - shift_for(top.get())))
            total.set(total.get() + part.total.get())
        inverse = inverse_of(total.get())
        with f.loop(0, self._spans) as span:
            part = self._summary(span, row)
            share = part.total.get() * inverse
            for mean, its_mean in zip(means, part.means):
                mean.set(fma(its_mean.get(), share, mean.get()))
        return Summary(top, total, means)
