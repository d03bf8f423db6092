"""Computing formulas inside loops, each node at the outermost level that can."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from ge_mlir.codegen.emit import primitives, quantizing
from ge_mlir.codegen.emit.access import Lanes, Point
from ge_mlir.codegen.emit.entry import EntryBuilder, Interval
from ge_mlir.codegen.emit.lookup import look_up
from ge_mlir.codegen.emit.transposition import transposing_loop
from ge_mlir.codegen.emit.vector_math import exp_up_to_one, fma
from ge_mlir.codegen.llvm.builder import I1, Value, Variable
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import (
    Axis,
    Cast,
    Checked,
    Constant,
    IndexValue,
    Kept,
    Primitive,
    Reduction,
    Scalar,
    nodes,
)
from ge_mlir.dialects.kernel.nest import INNERMOST, Nest, Stash
from ge_mlir.dialects.kernel.stage import Guard, Load, Stage
from ge_mlir.dialects.kernel.tables import TABLE_SIZE, Tabled

Body: TypeAlias = Callable[["Scope"], object]
NumberedBody: TypeAlias = Callable[["Scope", Value], object]

_MAX_UNROLLED = 9


class Run(NamedTuple):
    """Some turns along `axis`. A point's number is its turn plus `base`."""

    axis: Axis
    turns: Interval
    base: Value


def _is_below_peak(node: Scalar) -> bool:
    """Whether it is an f32 less the largest of its row, as in a softmax."""
    match node:
        case Primitive(name="sub", args=(x, Reduction(combine="max", args=(term,)))):
            return x is term and node.dtype is DType.F32
    return False


@dataclass(frozen=True)
class Scope(Point):
    """A point, with the ways to open loops from it. Each gives its body the scope further in."""

    lane_axis: Axis | None = None
    """The axis whose loops take 16 steps at once."""
    stash: Stash | None = None
    is_rare: bool = False
    """Whether the code here should be small rather than fast."""

    @staticmethod
    def outermost(f: EntryBuilder, nest: Nest, lane_axis: Axis | None) -> Scope:
        return Scope(f, nest, {}, None, {}, lane_axis=lane_axis)

    def at(self, axis: Axis, coordinate: Value, lanes: Lanes | None = None) -> Scope:
        return replace(
            self,
            coordinates={**self.coordinates, axis: coordinate},
            lanes=lanes or self.lanes,
            values={n: v for n, v in self.values.items() if axis not in self.nest.free[n]},
        )

    def turns(self, axis: Axis) -> Dim:
        extent = self.nest.extent(axis)
        return dims.ceildiv(extent, LANES) if axis is self.lane_axis else extent

    def turn(self, axis: Axis, number: Value, body: Body) -> None:
        """Run `body` at one turn of the loop over `axis`."""
        if axis is self.lane_axis:
            self.with_lanes(number * LANES, self.nest.extent(axis), body)
        else:
            body(self.at(axis, number))

    def with_lanes(
        self, first: Value, extent: Dim, body: Body, origin: Value | None = None
    ) -> None:
        """Run `body` on the lanes from `first`, which is a multiple of 16, that are below `extent`.

        They are counted from `origin`, which may be anywhere.
        """
        axis, left = self.lane_axis, self.f.size(extent) - first
        assert axis is not None
        is_even = extent % LANES == 0

        def run(count: Value | None) -> None:
            lanes = Lanes.of(axis, count, is_aligned=origin is None)
            body(self.at(axis, first + origin if origin else first, lanes))

        if is_even:
            run(None)
        elif dims.provably_le(extent, LANES):
            run(self.f.size(extent))
        else:
            tail = self.f.size(extent % LANES) if isinstance(extent, int) else left
            self.f.branch(left >= LANES, lambda: run(None), lambda: run(tail))

    def each(
        self, axes: Sequence[Axis], roots: Sequence[Scalar], body: Body, inside: Sequence[Axis] = ()
    ) -> None:
        """Run `body`, which needs `roots`, at every point of `axes`. It loops over `inside`."""
        if not (loops := self.nest.loops(axes)):
            body(self)
            return
        self.hoist(roots, [*loops, *inside])
        turns = self.turns(loops[0])
        points = dims.product(map(self.turns, self.nest.loops([*loops, *inside])))
        is_short = (
            isinstance(points, int) and points <= _MAX_UNROLLED and self.lane_axis not in loops
        )
        with self.f.loop(0, self.f.size(turns), unrolled=is_short and not self.is_rare) as number:
            self.turn(loops[0], number, lambda inner: inner.each(loops[1:], roots, body, inside))

    def runs(
        self, axes: Sequence[Axis], numbers: Interval, body: Callable[[Scope, Run], object]
    ) -> None:
        """Run `body` on the points of `axes` that have these `numbers`, a run at a time.

        Only the start of a run takes divisions.
        """
        f = self.f
        begin, end = numbers
        *outer, last = self.nest.loops(axes) or [Axis(1)]
        if not outer:
            body(self, Run(last, numbers, f.constant(0)))
            return
        length = f.size(self.turns(last))
        with f.loop(begin // length, end.ceildiv(length)) as line:
            base = line * length
            turns = Interval(f.maximum(begin - base, 0), f.minimum(end - base, length))
            run = Run(last, turns, base)
            self.locate(outer, line, lambda scope: body(scope, run))

    def walk(
        self,
        axes: Sequence[Axis],
        numbers: Interval,
        roots: Sequence[Scalar],
        body: NumberedBody,
        inside: Sequence[Axis] = (),
    ) -> None:
        """Run `body` at the points of `axes` that have these `numbers`, and give it the number.

        `inside` are the axes that the body loops over.
        """

        def follow(scope: Scope, run: Run) -> None:
            scope.hoist(roots, [run.axis, *inside])
            scope._follow(run, roots, body)

        self.hoist(roots, [*axes, *inside])
        self.runs(axes, numbers, follow)

    def _follow(self, run: Run, roots: Sequence[Scalar], body: NumberedBody) -> None:
        with transposing_loop(self, run.axis, run.turns, roots) as (turn, staged):
            scope = replace(self, staged=staged)
            scope.turn(run.axis, turn, lambda inner: body(inner, turn + run.base))

    def locate(self, axes: Sequence[Axis], number: Value, body: Body) -> None:
        """Run `body` at the point of `axes` that is `number` in row-major order."""
        if not axes:
            body(self)
        elif len(axes) == 1:
            self.turn(axes[0], number, body)
        else:
            turns = self.f.size(self.turns(axes[-1]))
            rest = number // turns
            self.turn(axes[-1], number - rest * turns, lambda s: s.locate(axes[:-1], rest, body))

    def _limits(self, axes: Sequence[Axis], roots: Sequence[Scalar]) -> dict[Guard, Value]:
        """For each guard that can be settled here, what its first index must be below for it to
        hold at every point of `axes`."""
        loops = self.nest.loops(axes)
        last_steps = {axis: self._steps(axis) - 1 for axis in loops}
        if self.lane_axis is not None:
            last_steps.setdefault(self.lane_axis, LANES - 1)
        known = {*self.coordinates, *loops}

        def only_grows(variable: Axis | Scalar, factor: Dim) -> bool:
            is_known = variable in known or (
                isinstance(variable, Axis) and self.nest.extent(variable) == 1
            )
            return is_known and isinstance(factor, int) and factor > 0

        limits = {}
        loads = (node for node in nodes(*roots, stop=self.values) if isinstance(node, Load))
        for guard in (guard for load in loads for guard in load.element.guards):
            if guard not in self.proved and all(only_grows(*term) for term in guard.place.terms):
                spans = (guard.place.coefficient(axis) * step for axis, step in last_steps.items())
                limits[guard] = self.f.size(guard.size - dims.total(spans))
        return limits

    def _steps(self, axis: Axis) -> Dim:
        """Its extent, with the lanes that do not exist."""
        return self.turns(axis) * (LANES if axis is self.lane_axis else 1)

    def _inside(self, guards: Iterable[Guard]) -> Scope:
        return replace(self, values={**self.values}, proved=self.proved.union(guards))

    def _at_edge(self) -> Scope:
        return replace(self, values={**self.values}, is_rare=True)

    def by_interior(self, axes: Sequence[Axis], roots: Sequence[Scalar], body: Body) -> None:
        """Run `body`, which loops over `axes`, without its guards where none of them can fail."""
        if not (limits := self._limits(axes, roots)):
            body(self)
            return
        inside = self.f.constant(1, I1)
        for (index, _), limit in limits.items():
            first = self.index(index, each_lane=False)
            inside = inside & (first >= 0) & (first < limit)
        self.f.branch(inside, lambda: body(self._inside(limits)), lambda: body(self._at_edge()))

    def along(
        self, run: Run, roots: Sequence[Scalar], body: NumberedBody, inside: Sequence[Axis] = ()
    ) -> None:
        """As `by_interior` at each point of `run`, in no order, but with one test for them all."""
        f = self.f
        begin, end = run.turns
        origin = self.at(run.axis, f.constant(0))
        self.hoist(roots, [run.axis, *inside])
        limits = origin._limits(inside, roots)
        low, high = begin, end  # the turns at which no guard can fail
        for (index, _), limit in limits.items():
            first = origin.index(index, each_lane=False)
            step = index.coefficient(run.axis)
            if step == 0:
                high = f.select((first >= 0) & (first < limit), high, begin)
            else:
                gaps = (f.maximum(edge - first, 0) for edge in (0, limit))
                enters, leaves = ((gap + f.size(step - 1)) // f.size(step) for gap in gaps)
                low, high = f.maximum(low, enters), f.minimum(high, leaves)
        self._inside(limits)._follow(run._replace(turns=Interval(low, high)), roots, body)
        if limits:
            skipped = f.maximum(high - low, 0)
            with f.loop(begin, end - skipped) as number:
                turn = f.select(number < low, number, number + skipped)
                body(self._at_edge().at(run.axis, turn), turn + run.base)

    def hoist(self, roots: Iterable[Scalar], axes: Iterable[Axis]) -> None:
        """Compute now what `roots` need and loops over `axes` do not change."""
        inside = frozenset([*self.nest.loops(axes), INNERMOST])
        pending = [(root, inside) for root in roots]
        seen: set[tuple[Scalar, frozenset[Axis]]] = set()
        while pending:
            node, varying = pending.pop()
            if node in self.values or (node, varying) in seen:
                continue
            seen.add((node, varying))
            if self.nest.free[node].isdisjoint(varying):
                self.value(node)
            elif node is not self.nest.given:
                inner = varying.union(node.axes) if isinstance(node, Reduction) else varying
                pending += [(arg, inner) for arg in node.args]

    def finish(self, stage: Stage) -> None:
        """Compute the stage's value here, and store it."""
        if self.stash:
            self.values[self.stash.node] = self.load(self.stash.home, None)
        value, *_ = map(self.value, stage.roots)
        self.store(stage.target, value)

    def value(self, root: Scalar) -> Value:
        pending = [root]
        while pending:
            node = pending[-1]
            # A reduction's arguments are inside its loops, and a table stands for its own.
            needed = () if isinstance(node, Reduction | Tabled) else node.args
            if node in self.values:
                pending.pop()
            elif missing := [arg for arg in needed if arg not in self.values]:
                pending += reversed(missing)
            else:
                self.values[node] = self._compute(node, [self.values[arg] for arg in needed])
        return self.values[root]

    def _compute(self, node: Scalar, args: list[Value]) -> Value:
        match node:
            case Reduction():
                return self._reduce(node)
            case Constant():
                return primitives.constant(self.f, node.value, node.dtype)
            case IndexValue():
                return self.index(node.index)
            case Load():
                return self.load(node.element, args[-1] if node.fill else None)
            case Checked():
                return self._checked(args[0], self.f.size(node.bound))
            case Cast() if primitives.is_already(node.args[0], node.dtype):
                return args[0]
            case Cast() if rounding := quantizing.Rounding.of(node):
                return rounding.as_bytes(self.value(rounding.source), self.f.features)
            case Cast() | Primitive() if widened := quantizing.Widened.of(node):
                return widened.rounding.as_floats(
                    self.value(widened.rounding.source), widened.added
                )
            case Tabled():
                return self._look_up(node)
            case Cast() if quantizing.cannot_saturate(node):
                return args[0].convert("fptosi", "i32")
            case Cast():
                return primitives.cast(args[0], node.args[0].dtype, node.dtype)
            case Kept():
                if self.stash and node is self.stash.node:
                    self.store(self.stash.home, args[0])
                return args[0]
            case Primitive(name="exp") if _is_below_peak(node.args[0]):
                return exp_up_to_one(args[0])
        assert isinstance(node, Primitive)
        return primitives.apply(node.name, node.args[-1].dtype, args)

    def _look_up(self, table: Tabled) -> Value:
        key, entries = table.args[1], table.entries()
        if (rounding := quantizing.Rounding.of(key)) is None:
            return look_up(self.f, entries, self.value(key).convert("zext", "i32"))
        turn = rounding.offset % TABLE_SIZE  # which saves adding the offset
        keys = rounding.in_low_bits(self.value(rounding.source))
        return look_up(self.f, entries[turn:] + entries[:turn], keys)

    def _checked(self, index: Value, bound: Value) -> Value:
        f = self.f
        wrong = outside = f.compare("uge", index, f.maximum(bound, 0))
        if outside.type.lanes > 1:
            real = outside & self.lanes.mask if self.lanes and self.lanes.mask else outside
            wrong = f.any_lane(real)
        f.failed.set(f.failed.get() | wrong.convert("zext", "i32"))
        return f.select(outside, 0, index)

    def folded_into(self, total: Value, fold: Reduction) -> Value:
        """`total`, with this point's term of the reduction."""
        dtype = fold.accumulator
        factors = [primitives.cast(self.value(x), x.dtype, dtype) for x in fold.factors]
        if len(factors) == 2 and dtype.is_float:
            return fma(factors[0], factors[1], total)
        term = factors[0] * factors[1] if len(factors) == 2 else factors[0]
        # An extreme tests its first operand for NaN, which need not wait for the total.
        return primitives.apply(fold.combine, dtype, [term, total])

    def _reduce(self, fold: Reduction) -> Value:
        f, dtype, factors = self.f, fold.accumulator, fold.factors
        is_across_lanes = self.lane_axis in fold.axes
        lanes = LANES if is_across_lanes or self.lane_axis in self.nest.free[fold] else 1
        identity = primitives.constant(f, fold.identity, dtype)
        total = f.variable(f.splat(identity, lanes))
        loops = self.nest.loops(fold.axes)
        outer, inner = loops[:-1], loops[-1:]

        def accumulate(scope: Scope, total: Variable) -> None:
            combined = scope.folded_into(total.get(), fold)
            if is_across_lanes and scope.lanes and scope.lanes.mask:
                combined = f.select(scope.lanes.mask, combined, total.get())
            total.set(combined)

        def add_line(scope: Scope) -> None:
            """A line has its own sum, so that it need not wait for the line before."""
            part = f.variable(f.splat(identity, lanes)) if outer else total
            scope.each(inner, factors, lambda at: accumulate(at, part))
            if outer:
                total.set(primitives.apply(fold.combine, dtype, [total.get(), part.get()]))

        self.hoist(factors, loops)
        self.by_interior(loops, factors, lambda scope: scope.each(outer, factors, add_line, inner))
        result = total.get()
        if is_across_lanes:
            result = primitives.fold_lanes(fold.combine, dtype, result)
        return primitives.cast(result, dtype, fold.dtype)
