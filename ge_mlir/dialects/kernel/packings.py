"""The layouts in which microkernels read weights, and how a weight is written in each at load."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from ge_mlir.core.arithmetic import round_up
from ge_mlir.core.copying import copy_in_pieces
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import ceildiv
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend.formula import ZERO
from ge_mlir.dialects.kernel.product import Product
from ge_mlir.dialects.kernel.winograd import TAPS, ToomCook


class Packing(ABC):
    """Equal packings of one weight are stored once."""

    @property
    @abstractmethod
    def panels(self) -> Panels:
        """The matrices that the microkernel reads, at the start of the storage."""

    @property
    @abstractmethod
    def byte_size(self) -> int: ...

    @abstractmethod
    def pack(self, weight: Array, storage: Array) -> None:
        """Write `weight` into the bytes `storage`."""


@dataclass(frozen=True)
class Panels(Packing):
    """A weight as [batches, groups, panels, depth, 16]. For one matrix this is FRACTAL_NZ."""

    dtype: DType
    order: tuple[int, ...]
    """The weight's dimensions as batches, depth and columns."""
    batches: int
    groups: int
    taps: tuple[int, ...]
    channels: int
    columns: int
    depth_step: int = 1
    """How many steps of the depth lie side by side in each lane, for a dot-product instruction."""

    @staticmethod
    def of(product: Product, depth_step: int = 1) -> Panels | None:
        """None unless the product reads all of its right operand, each element once."""
        element = product.right_element
        if element is None or dims.static(element.type.shape) is None:
            return None
        dimension_of, units = {}, []
        for dimension, (index, size) in enumerate(zip(element.position, element.type.shape)):
            axis = index.axis
            if size == 1 and (index == ZERO or (axis and axis.extent == 1)):
                units.append(dimension)
            elif axis and axis.extent == size and axis not in dimension_of:
                dimension_of[axis] = dimension
            else:
                return None
        axes = (*product.batch, *product.depth, product.column)
        wanted = [axis for axis in axes if axis.extent != 1]
        if dimension_of.keys() != set(wanted) or not isinstance(product.group.extent, int):
            return None
        *taps, channels = dims.evaluate_shape((axis.extent for axis in product.depth), {})
        return Panels(
            element.type.dtype,
            order=(*(dimension_of[axis] for axis in wanted), *units),
            batches=dims.evaluate(dims.product(axis.extent for axis in product.batch), {}),
            groups=product.group.extent,
            taps=tuple(taps),
            channels=channels,
            columns=dims.evaluate(product.column_count, {}),
            depth_step=depth_step,
        )

    @property
    def panels(self) -> Panels:
        return self

    @property
    def is_fractal_nz(self) -> bool:
        is_matrix = self.order == (0, 1) and self.batches == self.groups == 1 and not self.taps
        return is_matrix and self.depth_step == 1

    @property
    def depth(self) -> int:
        return math.prod(self.taps) * self.channels

    @property
    def panel_count(self) -> int:
        """In one matrix."""
        return ceildiv(self.columns, LANES)

    @property
    def panel_size(self) -> int:
        """In elements."""
        return round_up(self.depth, LANES) * LANES

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """As stored: matrices, panels, depth and lanes."""
        return self.batches * self.groups, self.panel_count, round_up(self.depth, LANES), LANES

    @property
    def byte_size(self) -> int:
        return math.prod(self.shape) * self.dtype.size

    def pack(self, weight: Array, storage: Array) -> None:
        if self.channels % self.depth_step:
            self._pack_across_taps(weight, storage)
            return
        side = self.depth_step
        whole, rest = divmod(self.columns, LANES)
        # Only splitting axes, which never copies.
        source = weight.transpose(self.order).reshape(
            self.batches, *self.taps, self.channels // side, side, self.groups, self.columns
        )
        source = np.moveaxis(source, (-2, -3), (1, -1))  # batches, groups, depth, columns, side
        target = storage.view(self.dtype.numpy).reshape(
            self.batches, self.groups, self.panel_count, self.panel_size
        )
        target = target[..., : self.depth * LANES].reshape(
            *target.shape[:3], *source.shape[2:-2], LANES, side
        )
        panels = source[..., : whole * LANES, :].reshape(*source.shape[:-2], whole, LANES, side)
        copy_in_pieces(target[:, :, :whole], np.moveaxis(panels, -3, 2))
        if rest:
            target[:, :, whole] = np.zeros((), self.dtype.numpy)
            target[:, :, whole, ..., :rest, :] = source[..., whole * LANES :, :]

    def _pack_across_taps(self, weight: Array, storage: Array) -> None:
        """A word then holds the end of one tap and the start of the next, or zeros at the end."""
        depth = round_up(self.depth, self.depth_step)
        matrices = weight.transpose(self.order).reshape(
            self.batches, self.depth, self.groups * self.columns
        )
        padded = np.pad(matrices, ((0, 0), (0, depth - self.depth), (0, 0)))
        replace(self, order=(0, 1, 2), taps=(), channels=depth).pack(padded, storage)


@dataclass(frozen=True)
class Shifted(Packing):
    """An integer weight's panels, and then for each column the i32 that its sums are too large by,
    when `shift` has been added to every element of the left operand."""

    weight: Panels
    shift: int

    @property
    def panels(self) -> Panels:
        return self.weight

    @property
    def byte_size(self) -> int:
        matrices, panels, _, lanes = self.weight.shape
        return self.weight.byte_size + matrices * panels * lanes * DType.I32.size

    def pack(self, weight: Array, storage: Array) -> None:
        panels = self.weight
        panels.pack(weight, storage[: panels.byte_size])
        outer = (panels.batches, *panels.taps, panels.channels)
        source = weight.transpose(panels.order).reshape(*outer, panels.groups, panels.columns)
        column_sums = source.sum(tuple(range(1, len(outer))), np.int32)
        excess = storage[panels.byte_size :].view(np.int32)
        excess[:] = 0
        by_column = excess.reshape(panels.batches, panels.groups, panels.panel_count * LANES)
        by_column[..., : panels.columns] = column_sums * np.int32(self.shift)


BF16_MAGNITUDE, BF16_FRACTION_BITS = 0x7FFF, 7
_SCANNED_AT_ONCE = 1 << 18  # elements, which stay in the cache


@dataclass(frozen=True)
class Pairs(Packing):
    """Panels of bf16 in pairs, and then an i32 for each: the least biased exponent of its weights
    that are not zero. It tells where the dot-product instruction would drop subnormal numbers."""

    weight: Panels

    @property
    def panels(self) -> Panels:
        return self.weight

    @property
    def byte_size(self) -> int:
        matrices, panels, *_ = self.weight.shape
        return self.weight.byte_size + matrices * panels * DType.I32.size

    def pack(self, weight: Array, storage: Array) -> None:
        panels = self.weight
        panels.pack(weight, storage[: panels.byte_size])
        exponents = storage[panels.byte_size :].view(np.int32)
        bits = (
            storage[: panels.byte_size].view(np.uint16).reshape(len(exponents), panels.panel_size)
        )
        bits = bits[:, : round_up(panels.depth, panels.depth_step) * LANES]
        step = max(_SCANNED_AT_ONCE // max(panels.panel_size, 1), 1)
        for first in range(0, len(bits), step):
            below = (bits[first : first + step] & BF16_MAGNITUDE) - 1  # a zero wraps round
            least = below.min(axis=1, initial=0xFFFF).astype(np.int32) + 1
            exponents[first : first + step] = least >> BF16_FRACTION_BITS


@dataclass(frozen=True)
class Bands(Packing):
    """A filter whose groups are narrower than a panel, as if each panel were one group.

    Where a column meets another group's channels there is a gap. That wastes multiplications, but
    fewer than part-filled panels do. A gap is -0.0 and no weight is, so that the microkernel can
    leave the gaps out when an infinity or a NaN would otherwise cross one.
    """

    filter: Panels

    @property
    def _groups_per_band(self) -> int:
        return LANES // self.filter.columns

    @property
    def panels(self) -> Panels:
        filter = self.filter
        return replace(
            filter,
            order=tuple(range(len(filter.taps) + 2)),
            groups=ceildiv(filter.groups, self._groups_per_band),
            channels=filter.channels * self._groups_per_band,
            columns=LANES,
        )

    @property
    def byte_size(self) -> int:
        return self.panels.byte_size

    def pack(self, weight: Array, storage: Array) -> None:
        filter, panels = self.filter, self.panels
        source = weight.transpose(filter.order).reshape(
            *filter.taps, filter.channels, filter.groups, filter.columns
        )
        source = np.where(source == 0, np.zeros((), weight.dtype), source)
        wide = np.full((*filter.taps, panels.channels, panels.groups * LANES), -0.0, weight.dtype)
        for group in range(filter.groups):
            top = group % self._groups_per_band * filter.channels
            left = group * filter.columns
            block = wide[..., top : top + filter.channels, left : left + filter.columns]
            block[...] = source[..., group, :]
        panels.pack(wide, storage)


_PIECE = 768  # stays in cache, and is too small for BLAS to start its threads
_LEAST_GAIN, _MOST_GAIN = 1e-12, 1e30


@dataclass(frozen=True)
class Terms(Packing):
    """A 3 x 3 filter for Winograd's method: a matrix for each term, one for each tap, and gains.

    The taps serve the patches that the method would get wrong. A channel's gain is its largest
    weight, by which the kernel judges how much a pixel matters.
    """

    method: ToomCook
    filter: Panels

    @property
    def panels(self) -> Panels:
        return replace(self.filter, dtype=DType.F32, batches=self.method.terms + TAPS**2, taps=())

    @property
    def byte_size(self) -> int:
        return self.panels.byte_size + round_up(self.filter.channels, LANES) * DType.F32.size

    def pack(self, weight: Array, storage: Array) -> None:
        matrices = storage[: self.panels.byte_size].view(np.float32)
        terms, taps = np.split(matrices.reshape(self.panels.batches, -1), [self.method.terms])
        taps[:] = 0
        replace(self.panels, batches=TAPS**2).pack(weight, taps.reshape(-1).view(np.uint8))
        transform = np.kron(*[self.method.filter_matrix()] * 2).astype(np.float32)
        with np.errstate(all="ignore"):
            for start in range(0, taps.shape[1], _PIECE):
                piece = slice(start, start + _PIECE)
                terms[:, piece] = transform @ taps[:, piece]
        storage[self.panels.byte_size :].view(np.float32)[:] = self._gains(taps)

    def _gains(self, taps: Array) -> Array:
        """The floor keeps a huge pixel in sight where its weights are zero, as it could overflow
        a term. Weights that could do so themselves get an infinite gain, which no patch passes."""
        by_panel = taps.reshape(-1, self.panels.panel_size)
        largest = np.maximum(by_panel.max(axis=0), -by_panel.min(axis=0)).reshape(-1, LANES)
        gains = np.maximum(largest.max(axis=1), _LEAST_GAIN)
        return np.where(gains < _MOST_GAIN, gains, np.inf)
