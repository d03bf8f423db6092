"""The layout in which the microkernel reads a weight."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ge_mlir.codegen.addressing import LANES
from ge_mlir.codegen.cube.product import Product
from ge_mlir.codegen.target import Target
from ge_mlir.core import dims
from ge_mlir.core.dtypes import Array, DType
from ge_mlir.dialects.ascend.formula import ZERO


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
    paired: bool = False
    """Whether each two steps of the depth are side by side, for the bf16 dot product."""

    @staticmethod
    def of(product: Product, target: Target) -> Panels | None:
        """None unless the product reads all of its right operand, each element once."""
        if (element := product.right_element) is None:
            return None
        shape, dtype, places = element.type.shape, element.type.dtype, element.position
        if dtype.arithmetic is not DType.F32 or any(
            (index.axis.extent if index.axis else 1 if index == ZERO else None) != size
            for index, size in zip(places, shape)
        ):
            return None
        wanted = [a for a in (*product.batch, *product.depth, product.column) if a.extent != 1]
        found = {index.axis: n for n, index in enumerate(places) if shape[n] != 1}
        if found.keys() != set(wanted) or len(found) != sum(size != 1 for size in shape):
            return None
        order = (*(found[axis] for axis in wanted), *(n for n, s in enumerate(shape) if s == 1))
        depth, groups = product.tap_count * product.channel.extent, product.group.extent
        sizes = (product.batch_count // groups, groups, depth, product.column_count)
        is_bf16 = all(x.kind == "cast" and x.args[0].dtype is DType.BF16 for x in product.node.args)
        paired = target.pairs_bf16 and is_bf16 and product.channel.extent % 2 == 0
        batches, groups, depth, columns = dims.evaluate_shape(sizes, {})
        return Panels(dtype, order, batches, groups, depth, columns, paired)

    @property
    def panel_size(self) -> int:
        """In elements."""
        return -(-self.depth // LANES) * LANES * LANES

    @property
    def byte_size(self) -> int:
        panels = self.batches * self.groups * -(-self.columns // LANES)
        return panels * self.panel_size * self.dtype.size

    def pack(self, weight: Array, storage: Array) -> None:
        side, (whole, rest) = 1 + self.paired, divmod(self.columns, LANES)
        steps = self.depth // side
        source = weight.transpose(self.order).reshape(
            self.batches, steps, side, self.groups, self.columns
        )
        source = source.transpose(0, 3, 1, 4, 2)
        shape = (self.batches, self.groups, math.ceil(self.columns / LANES))
        target = storage.view(self.dtype.numpy).reshape(
            *shape, self.panel_size // (LANES * side), LANES, side
        )
        target = target[:, :, :, :steps]
        panels = source[:, :, :, : whole * LANES].reshape(*source.shape[:3], whole, LANES, side)
        target[:, :, :whole] = panels.swapaxes(2, 3)
        if rest:
            target[:, :, whole] = np.zeros((), self.dtype.numpy)
            target[:, :, whole, :, :rest] = source[:, :, :, whole * LANES :]
