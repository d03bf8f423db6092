"""A stage's axes, sorted into the batches, rows, columns and depth of a matrix product."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ge_mlir.analysis.kernel_form import Element, Stage
from ge_mlir.codegen.addressing import LANES
from ge_mlir.codegen.nest import Nest
from ge_mlir.core import dims
from ge_mlir.core.dims import Dim
from ge_mlir.core.dtypes import Array, DType
from ge_mlir.dialects.ascend.formula import ZERO, Axis, Scalar


@dataclass(frozen=True)
class Product:
    node: Scalar
    batch: tuple[Axis, ...]
    group: Axis
    rows: tuple[Axis, ...]
    column: Axis
    taps: tuple[Axis, ...]
    channel: Axis
    """The depth is `taps` by `channel`, along which the left operand is read in vectors."""

    @staticmethod
    def of(stage: Stage, node: Scalar) -> Product:
        (reduction, column), (left, right) = node.detail, node.args
        others = [axis for axis in stage.axes if axis is not column and axis.extent != 1]
        batch = tuple(axis for axis in others if axis in Nest(right).free[right])
        rows = tuple(axis for axis in others if axis not in batch)
        channel = Nest(left).best_lane(reduction.axes) or reduction.axes[0]
        taps = tuple(axis for axis in reduction.axes if axis is not channel and axis.extent != 1)
        return Product(node, batch, reduction.group or Axis(1), rows, column, taps, channel)

    @property
    def left(self) -> Scalar:
        return self.node.args[0]

    @property
    def right(self) -> Scalar:
        return self.node.args[1]

    @property
    def batch_count(self) -> Dim:
        return dims.product(axis.extent for axis in (*self.batch, self.group))

    @property
    def row_count(self) -> Dim:
        return dims.product(axis.extent for axis in self.rows)

    @property
    def column_count(self) -> Dim:
        """In one group."""
        return self.column.extent // self.group.extent

    @property
    def tap_count(self) -> Dim:
        return dims.product(axis.extent for axis in self.taps)

    @property
    def right_element(self) -> Element | None:
        """Where the right operand is read, if it is nothing but a load."""
        node = self.right.args[0] if self.right.kind == "cast" else self.right
        return node.detail if node.kind == "load" and not node.args else None


@dataclass(frozen=True)
class Panels:
    """A weight as [batches, groups, panels, depth, 16]. For one matrix this is FRACTAL_NZ."""

    dtype: DType
    order: tuple[int, ...]
    """The weight's axes as batches, depth and columns."""
    batches: int
    groups: int
    depth: int
    columns: int

    @staticmethod
    def of(product: Product) -> Panels | None:
        """None unless the product reads all of its right operand, each element once."""
        if (element := product.right_element) is None:
            return None
        shape, places = element.type.shape, element.position
        if element.type.dtype.arithmetic is not DType.F32 or any(
            (index.axis.extent if index.axis else 1 if index == ZERO else None) != size
            for index, size in zip(places, shape)
        ):
            return None
        axes = [*product.batch, *product.taps, product.channel, product.column]
        wanted = [axis for axis in axes if axis.extent != 1]
        found = {index.axis: n for n, index in enumerate(places) if shape[n] != 1}
        if found.keys() != set(wanted) or len(found) != sum(size != 1 for size in shape):
            return None
        order = (*(found[axis] for axis in wanted), *(n for n, s in enumerate(shape) if s == 1))
        depth, groups = product.tap_count * product.channel.extent, product.group.extent
        sizes = (product.batch_count // groups, groups, depth, product.column_count)
        return Panels(element.type.dtype, order, *dims.evaluate_shape(sizes, {}))

    @property
    def shape(self) -> tuple[int, ...]:
        panels, depth = (-(-size // LANES) for size in (self.columns, self.depth))
        return (self.batches, self.groups, panels, depth * LANES, LANES)

    @property
    def byte_size(self) -> int:
        return math.prod(self.shape) * self.dtype.size

    def pack(self, weight: Array, storage: Array) -> None:
        shape = (self.batches, self.depth, self.groups, self.columns)
        source = weight.transpose(self.order).reshape(shape).swapaxes(1, 2)
        target = storage.view(self.dtype.numpy).reshape(self.shape)[:, :, :, : self.depth]
        whole, rest = divmod(self.columns, LANES)
        panels = source[..., : whole * LANES].reshape(*source.shape[:3], whole, LANES)
        target[:, :, :whole] = panels.swapaxes(2, 3)
        if rest:
            target[:, :, whole] = np.zeros((), self.dtype.numpy)
            target[:, :, whole, :, :rest] = source[..., whole * LANES :]
