"""Reading attention's queries, keys and values by their formulas, and finding the keys in sight."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ge_mlir.codegen.emit.access import Lanes
from ge_mlir.codegen.emit.entry import EntryBuilder, Interval
from ge_mlir.codegen.emit.scope import Scope
from ge_mlir.codegen.llvm.builder import I1, Value
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.dialects.ascend.formula import Axis, Constant, Scalar
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.ops import Attention


def vectors_along(scope: Scope, axis: Axis) -> Iterator[Scope]:
    """At each vector of a short, static axis."""
    f, extent = scope.f, dims.evaluate(axis.extent, {})
    for first in range(0, extent, LANES):
        count = f.constant(extent - first) if extent - first < LANES else None
        yield scope.at(axis, f.constant(first), Lanes.of(axis, count, is_aligned=True))


def vector_of(scope: Scope, node: Scalar) -> Value:
    """With 0 in the lanes that do not exist."""
    f, mask = scope.f, scope.lanes and scope.lanes.mask
    vector = f.splat(scope.value(node), LANES)
    return f.select(mask, vector, 0) if mask else vector


class Operands:
    """Those of one batch. A row is numbered within the batch."""

    def __init__(self, f: EntryBuilder, op: Attention, batch: Value) -> None:
        self.f, self.parts, self._row_axes = f, op.parts, op.row_axes
        self._batch = self._coordinates(op.batch_axes, batch)
        self.key_count = f.size(self.parts.key.extent)

    def _coordinates(self, axes: Sequence[Axis], number: Value) -> dict[Axis, Value]:
        coordinates = {}
        for axis in reversed(axes[1:]):
            extent = self.f.size(axis.extent)
            rest = number // extent
            coordinates[axis], number = number - rest * extent, rest
        return coordinates | dict.fromkeys(axes[:1], number)

    def at_row(self, row: Value, nest: Nest, lane: Axis | None) -> Scope:
        coordinates = self._batch | self._coordinates(self._row_axes, row)
        return Scope(self.f, nest, coordinates, None, {}, lane_axis=lane)

    def _at_key(self, key: Value, node: Scalar, lane: Axis) -> Scope:
        coordinates = self._batch | {self.parts.key: key}
        return Scope(self.f, Nest([node]), coordinates, None, {}, lane_axis=lane)

    def _vectors(self, scope: Scope, node: Scalar, lane: Axis) -> list[Value]:
        scope.hoist([node], [lane])
        return [vector_of(inner, node) for inner in vectors_along(scope, lane)]

    def query(self, row: Value) -> list[Value]:
        node, depth = self.parts.product.args[0], self.parts.depth
        return self._vectors(self.at_row(row, Nest([node]), depth), node, depth)

    def key(self, key: Value) -> list[Value]:
        """Beyond the last key, that one again."""
        node, depth = self.parts.product.args[1], self.parts.depth
        scope = self._at_key(self.f.minimum(key, self.key_count - 1), node, depth)
        return self._vectors(scope, node, depth)

    def value(self, key: Value, panels: range | None = None) -> list[Value]:
        node, column = self.parts.value, self.parts.column
        vectors = self._vectors(self._at_key(key, node, column), node, column)
        return vectors if panels is None else [vectors[panel] for panel in panels]

    def prefetch_key(self, key: Value) -> None:
        self._prefetch(key, self.parts.product.args[1], self.parts.depth)

    def prefetch_value(self, key: Value) -> None:
        self._prefetch(key, self.parts.value, self.parts.column)

    def _prefetch(self, key: Value, node: Scalar, lane: Axis) -> None:
        scope = self._at_key(key, node, lane)
        for number, inner in enumerate(vectors_along(scope, lane)):
            for element in scope.nest.addresses:
                if number * element.type.dtype.size % 4 == 0:  # a cache line starts here
                    inner.prefetch_ahead(element, 0)

    def sight(self, row: Value, lane: Axis | None) -> Scope:
        scope = self.at_row(row, Nest([self.parts.visible]), lane)
        scope.hoist([self.parts.visible], [self.parts.key])
        return scope

    def keys_in_sight(self, rows: Interval, keys: Interval) -> Interval:
        """`keys` without the vectors at either end that no row sees. It may be less than empty."""
        f, visible = self.f, self.parts.visible
        if isinstance(visible, Constant) and visible.value:
            return keys
        begin, end = f.variable(keys.end), f.variable(keys.begin)
        with f.loop(*rows) as row:
            scope = self.sight(row, self.parts.key)
            low, high = self._limits(scope, keys)
            # Each search stops at what an earlier row has found.
            last = f.variable((high - 1) & -LANES)
            with f.repeat() as go_on_while:
                go_on_while((last.get() >= f.maximum(end.get(), low)) & (low < high))
                with f.when(self._sees_any(scope, last.get())):
                    end.set(last.get() + LANES)
                last.set(last.get() - LANES)
            first = f.variable(low)
            with f.repeat() as go_on_while:
                go_on_while(first.get() < f.minimum(f.minimum(begin.get(), end.get()), high))
                with f.when(self._sees_any(scope, first.get())):
                    begin.set(first.get())
                first.set(first.get() + LANES)
        return Interval(begin.get(), f.minimum(end.get(), keys.end))

    def _limits(self, scope: Scope, keys: Interval) -> Interval:
        """What a window and a used length leave of `keys`. It begins at a whole vector."""
        f, (least, most) = self.f, self.parts.limits()
        low, last = keys.begin, keys.end - 1
        for limit in least:
            low = f.maximum(low, scope.value(limit) & -LANES)
        for limit in most:
            last = f.minimum(last, f.maximum(scope.value(limit), -1))
        return Interval(low, last + 1)

    def _sees_any(self, scope: Scope, first: Value) -> Value:
        f, parts = self.f, self.parts
        found = f.variable(f.constant(0, I1))

        def look(inner: Scope) -> None:
            found.set(f.any_lane(vector_of(inner, parts.visible)))

        scope.with_lanes(first, parts.key.extent, look)
        return found.get()
