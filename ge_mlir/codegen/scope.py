"""Computing formulas inside loops, each node at the outermost level that can."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from ge_mlir.analysis.kernel_form import Element
from ge_mlir.codegen import primitives
from ge_mlir.codegen.addressing import LANES
from ge_mlir.codegen.entry import EntryBuilder
from ge_mlir.codegen.llvm import I1, Operand, Value, Variable
from ge_mlir.codegen.nest import INNERMOST, Nest, axes_in, reduction_of
from ge_mlir.codegen.places import Lanes, Place, lanes_below
from ge_mlir.codegen.vector_math import fma
from ge_mlir.core import dims
from ge_mlir.core.dims import Dim
from ge_mlir.core.dtypes import DType
from ge_mlir.dialects.ascend.formula import Axis, Reduction, Scalar, nodes

Body: TypeAlias = Callable[["Scope"], object]

_MAX_UNROLLED = 9
_MAX_F32_TERMS = 4096  # beyond this, a sum in f32 drifts


class Stash(NamedTuple):
    """A costly node that a reduction leaves at `home`, for the final pass to read back."""

    node: Scalar
    home: Element


@dataclass(frozen=True)
class Scope(Place):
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

        def run(mask: Value | None) -> None:
            lanes = Lanes(axis, mask, origin is None)
            body(self.at(axis, first + origin if origin else first, lanes))

        if is_even:
            run(None)
        elif dims.provably_le(extent, LANES):
            run(lanes_below(self.f.size(extent)))
        else:
            tail = self.f.size(extent % LANES) if isinstance(extent, int) else left
            self.f.branch(left >= LANES, lambda: run(None), lambda: run(lanes_below(tail)))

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

    def walk(
        self,
        axes: Sequence[Axis],
        span: tuple[Value, Value],
        roots: Sequence[Scalar],
        body: Callable[[Scope, Value], object],
        inside: Sequence[Axis] = (),
    ) -> None:
        """Run `body` at the points of `axes` whose numbers are in `span`, and give it the number.

        It goes in runs along the last axis, so that only the start of a run takes divisions.
        `inside` are the axes that the body loops over.
        """
        f, (begin, end) = self.f, span
        *outer, last = self.nest.loops(axes) or [Axis(1)]
        self.hoist(roots, [*axes, *inside])

        def run(scope: Scope, first: Operand, stop: Operand, base: Operand) -> None:
            scope.hoist(roots, [last, *inside])
            with f.loop(first, stop) as number:
                scope.turn(last, number, lambda inner: body(inner, number + base))

        if not outer:
            run(self, begin, end, 0)
            return
        length = f.size(self.turns(last))
        with f.loop(begin // length, (end + length - 1) // length) as line:
            base = line * length
            first, stop = f.maximum(begin - base, 0), f.minimum(end - base, length)
            self.locate(outer, line, lambda scope: run(scope, first, stop, base))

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

    def by_interior(self, axes: Sequence[Axis], roots: Sequence[Scalar], body: Body) -> None:
        """Run `body`, which loops over `axes`, without its guards where none of them can fail."""
        f, loops = self.f, self.nest.loops(axes)
        known = {*self.coordinates, *loops}
        loads = (node.detail for node in nodes(*roots, stop=self.values) if node.kind == "load")
        guards = {
            (index, size): None
            for element in loads
            for index, size in element.guards
            if (index, size) not in self.proved
            and all(
                isinstance(axis, Axis) and (axis in known or self.nest.extent(axis) == 1)
                for axis, _ in index.terms
            )
            and all(dims.provably_le(0, factor) for _, factor in index.terms)
        }
        if not guards:
            body(self)
            return
        reach = {a: self.turns(a) * (LANES if a is self.lane_axis else 1) - 1 for a in loops}
        if self.lane_axis is not None:
            reach.setdefault(self.lane_axis, LANES - 1)
        inside = f.constant(1, I1)
        for index, size in guards:
            first = self.index(index, each_lane=False)
            span = dims.total(index.coefficient(axis) * steps for axis, steps in reach.items())
            inside = inside & (first >= 0) & (first < f.size(size - span))
        f.branch(
            inside,
            lambda: body(replace(self, values={**self.values}, proved=self.proved.union(guards))),
            lambda: body(replace(self, values={**self.values}, is_rare=True)),
        )

    def hoist(self, roots: Iterable[Scalar], axes: Iterable[Axis]) -> None:
        """Compute now what `roots` need and loops over `axes` do not change."""
        inside = frozenset([*self.nest.loops(axes), INNERMOST])
        pending, seen = [(root, inside) for root in roots], set()
        while pending:
            node, varying = task = pending.pop()
            if node in self.values or task in seen:
                continue
            seen.add(task)
            if self.nest.free[node].isdisjoint(varying):
                self.value(node)
            elif node is not self.nest.given:
                inner = varying.union(r.axes) if (r := reduction_of(node)) else varying
                pending += [(arg, inner) for arg in node.args]

    def finish(self, root: Scalar) -> None:
        """Store `root` at the nest's target."""
        assert self.nest.target is not None
        if self.stash:
            self.values[self.stash.node] = self.load(self.stash.home, None)
        self.store(self.nest.target, self.value(root))

    def value(self, root: Scalar) -> Value:
        pending = [root]
        while pending:
            node = pending[-1]
            needed = () if reduction_of(node) else node.args
            if node in self.values:
                pending.pop()
            elif missing := [arg for arg in needed if arg not in self.values]:
                pending += reversed(missing)
            else:
                self.values[node] = self._compute(node, [self.values[arg] for arg in needed])
        return self.values[root]

    def _compute(self, node: Scalar, args: list[Value]) -> Value:
        if reduction := reduction_of(node):
            return self._reduce(node, reduction)
        match node.kind:
            case "constant":
                return primitives.constant(self.f, node.detail, node.dtype)
            case "index":
                return self.index(node.detail)
            case "load":
                return self.load(node.detail, args[-1] if node.detail.guards else None)
            case "checked":
                return self._checked(*args)
            case "placed":  # its other arguments say where it is stored
                return args[0]
            case "cast":
                return primitives.cast(args[0], node.args[0].dtype, node.dtype)
            case "kept":
                if self.stash and node is self.stash.node:
                    self.store(self.stash.home, args[0])
                return args[0]
        return primitives.apply(node.kind, node.args[-1].dtype, args)

    def _checked(self, index: Value, bound: Value) -> Value:
        f = self.f
        wrong = outside = f.compare("uge", index, bound)
        if outside.type.lanes > 1:
            real = outside & self.lanes.mask if self.lanes and self.lanes.mask else outside
            wrong = f.call(f"llvm.vector.reduce.or.{real.type.suffix}", I1, real)
        f.failed.set(f.failed.get() | wrong.convert("zext", "i32"))
        return f.select(outside, 0, index)

    def _reduce(self, node: Scalar, reduction: Reduction) -> Value:
        f, lane, combine = self.f, self.lane_axis, reduction.combine
        is_across_lanes = lane in reduction.axes
        lanes = LANES if is_across_lanes or lane in self.nest.free[node] else 1
        dtype = DType.F64 if self._would_drift(node, reduction) else node.dtype
        identity = primitives.constant(f, reduction.identity(dtype), dtype)
        total = f.variable(f.splat(identity, lanes))
        is_product = combine == "add" and node.args[0].kind == "mul" and node.kind == "reduce"
        factors = node.args[0].args if is_product else node.args

        def accumulate(scope: Scope, total: Variable) -> None:
            first, *second = (primitives.cast(scope.value(x), x.dtype, dtype) for x in factors)
            if second and dtype.is_float:
                combined = fma(first, second[0], total.get())
            else:
                term = first * second[0] if second else first
                combined = primitives.apply(combine, dtype, [total.get(), term])
            if is_across_lanes and scope.lanes and scope.lanes.mask:
                combined = f.select(scope.lanes.mask, combined, total.get())
            total.set(combined)

        def add_line(scope: Scope) -> None:
            """A line has its own sum, so that it need not wait for the line before."""
            part = f.variable(f.splat(identity, lanes)) if outer else total
            scope.each(inner, factors, lambda at: accumulate(at, part))
            if outer:
                total.set(primitives.apply(combine, dtype, [total.get(), part.get()]))

        loops = self.nest.loops(reduction.axes)
        outer, inner = loops[:-1], loops[-1:]
        self.hoist(factors, loops)
        self.by_interior(loops, factors, lambda scope: scope.each(outer, factors, add_line, inner))
        result = (
            primitives.fold_lanes(combine, dtype, total.get()) if is_across_lanes else total.get()
        )
        return primitives.cast(result, dtype, node.dtype)

    def _would_drift(self, node: Scalar, reduction: Reduction) -> bool:
        if node.dtype is not DType.F32 or reduction.combine != "add":
            return False
        terms = dims.product(map(self.turns, reduction.axes))
        if isinstance(terms, int):
            return terms > _MAX_F32_TERMS
        # The rows of a softmax or a normalisation are short, and their speed matters.
        target = self.nest.target
        return not target or axes_in(target.position).isdisjoint(reduction.axes)
