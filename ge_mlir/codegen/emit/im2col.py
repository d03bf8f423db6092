"""Copying an operand's rows or columns into scratch memory, each as one line of its depth.

For a convolution this is im2col, done for one block of rows at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ge_mlir.codegen.emit import primitives
from ge_mlir.codegen.emit.entry import Interval
from ge_mlir.codegen.emit.scope import Run, Scope
from ge_mlir.codegen.llvm.builder import Value
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.core.types.formats import Format
from ge_mlir.dialects.ascend.formula import Scalar
from ge_mlir.dialects.kernel.product import Product
from ge_mlir.dialects.kernel.scratch import ROW_STRIDE


class DepthPass(NamedTuple):
    """The stretch of the depth that one pass covers."""

    taps: Interval
    channels: Interval
    start: Value
    depth: Value


@dataclass(frozen=True)
class LineCopier:
    """Lanes beyond the last channel are overwritten by the next tap, or never read."""

    product: Product
    operand: Scalar
    current: DepthPass
    is_whole_depth: bool
    dtype: DType = DType.F32
    """Of the lines."""
    shift: int = 0
    """Is added to an integer, so that `dtype` holds it."""

    @property
    def _width(self) -> int:
        """The lanes that are stored."""
        channels = self.product.channel.extent
        return next((width for width in (4, 8) if dims.provably_le(channels, width)), LANES)

    @property
    def _is_thin(self) -> bool:
        """As in a first layer, where loops and guards would cost more than the copying."""
        return self.is_whole_depth and self._width < LANES

    def copy(self, scope: Scope, line: Value) -> None:
        self._each_vector(scope, lambda inner, step: self._store(inner, line, step))

    def copy_rows(self, scope: Scope, rows: Interval, home: Value) -> None:
        def copy_run(scope: Scope, run: Run) -> None:
            self.copy_run(scope, run._replace(base=run.base - rows.begin), home)

        scope.runs(self.product.rows, rows, copy_run)

    def copy_run(self, scope: Scope, run: Run, home: Value) -> None:
        """A point's number in `run` is that of its line."""
        roots, nest, product = [self.operand], scope.nest, self.product

        def line(number: Value) -> Value:
            return home.at("float", number * ROW_STRIDE)

        def down_the_rows(inner: Scope, step: Value) -> None:
            inner.along(run, roots, lambda at, row: self._store(at, line(row), step))

        rows_lie_together = any(
            element.type.format is Format.NC1HWC0
            or nest.lies_along(element, run.axis, product.channel)
            for element in nest.addresses
        )
        if rows_lie_together:
            self._each_vector(scope, down_the_rows)
        else:
            scope.along(run, roots, lambda at, row: self.copy(at, line(row)), product.depth)

    def _each_vector(self, scope: Scope, body: Callable[[Scope, Value], object]) -> None:
        """`body` is given the vector's place in its line."""
        f, product, current = scope.f, self.product, self.current
        channels = product.channel.extent

        def in_tap(scope: Scope, tap: Value) -> None:
            start = tap * f.size(channels) - current.start
            with f.loop(*current.channels, LANES, unrolled=self._width < LANES) as channel:
                scope.with_lanes(channel, channels, lambda inner: body(inner, start + channel))

        def in_numbered_tap(scope: Scope) -> None:
            tap = f.constant(0)
            for axis in product.taps:
                tap = tap * f.size(axis.extent) + scope.coordinates[axis]
            in_tap(scope, tap)

        if self._is_thin:
            scope.each(product.taps, [], in_numbered_tap, [product.channel])
        else:
            scope.walk(product.taps, current.taps, [], in_tap, [product.channel])

    def _store(self, scope: Scope, line: Value, step: Value) -> None:
        f = scope.f
        value = f.splat(scope.value(self.operand), LANES)
        if self.dtype.is_integer:
            value = primitives.cast(value + self.shift, self.operand.dtype, self.dtype)
        value = primitives.to_memory(value, self.dtype)
        line.at(value.type.element, step).store(f.shuffle(value, value, range(self._width)))
