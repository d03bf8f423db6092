"""3 x 3 convolutions as Winograd's method sees them.

F(m, 3) gives m results of a 3-tap filter in m + 2 products. It evaluates both polynomials at 0, at
plus and minus each of some roots, and at infinity. In two dimensions a patch of the image is
spread into (m + 2)^2 terms, each term is one product over the channels, and the products are
gathered into m x m results.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend.formula import Axis, Cast, Index
from ge_mlir.dialects.kernel.product import Product
from ge_mlir.dialects.kernel.scratch import MAX_DEPTH
from ge_mlir.dialects.kernel.stage import Element, Load

TAPS = 3
DTYPES = (DType.F32, DType.BF16)
"""Of pixels and filters. The terms are always f32."""


@dataclass(frozen=True)
class ToomCook:
    roots: tuple[float, ...]

    @property
    def results(self) -> int:
        """Along one side of a patch."""
        return 2 * len(self.roots)

    @property
    def size(self) -> int:
        """Pixels along one side of a patch."""
        return self.results + TAPS - 1

    @property
    def terms(self) -> int:
        return self.size**2

    def filter_matrix(self) -> Array:
        """Takes a filter's taps to its terms, along one side."""
        points = [0, *(sign * root for root in self.roots for sign in (1, -1))]
        rows = []
        for point in points:
            scale = math.prod(point - other for other in points if other != point)
            rows.append(np.power(point, range(TAPS)) / scale)
        return np.array([*rows, [0, 0, 1]])


# These roots, exact in binary, have a third of the error of the usual 1 and 2.
METHODS = {"winograd_2": ToomCook((1,)), "winograd_4": ToomCook((0.625, 1.5))}


@dataclass(frozen=True)
class Patches:
    """A convolution whose result is cut into the patches of `method`."""

    product: Product
    method: ToomCook
    image: Element
    """Guarded along the window's path, as the last patch may reach beyond the image."""
    places: tuple[Axis, ...]
    """The result's axes along which the window slides."""

    @staticmethod
    def of(product: Product, method: ToomCook) -> Patches | None:
        """None unless the product is a 3 x 3 convolution of floats, of one group and stride 1."""
        pixel, channels = product.left, product.channel.extent
        if isinstance(pixel, Cast):
            (pixel,) = pixel.args
        if not (isinstance(pixel, Load) and pixel.is_zero_padded and pixel.dtype in DTYPES):
            return None
        if product.batch_count != 1 or [tap.extent for tap in product.taps] != [TAPS, TAPS]:
            return None
        if not isinstance(channels, int) or not 0 < channels <= MAX_DEPTH:
            return None
        image, places = pixel.element, product.rows[-2:]
        if len(places) < 2 or image.scalars:
            return None
        guarded = list(image.guarded)
        for place, tap in zip(places, product.taps):
            dimension = _sliding_dimension(image, place, tap)
            if dimension is None:
                return None
            guarded.append(dimension)
        image = replace(image, guarded=tuple(dict.fromkeys(guarded)))
        return Patches(product, method, image, places)

    @property
    def counts(self) -> list[Dim]:
        """Along each of the product's row axes."""
        side = self.method.results
        return [
            dims.ceildiv(axis.extent, side) if axis in self.places else axis.extent
            for axis in self.product.rows
        ]

    @property
    def count(self) -> Dim:
        return dims.product(self.counts)


def _sliding_dimension(image: Element, place: Axis, tap: Axis) -> int | None:
    """The one dimension that the two move, if its index is their sum and an offset."""
    moved = [
        dimension
        for dimension, index in enumerate(image.position)
        if index.coefficient(tap) != 0 or index.coefficient(place) != 0
    ]
    if len(moved) != 1:
        return None
    rest = Index(image.position[moved[0]].terms) + Index.of(tap) * -1
    return moved[0] if rest.axis is place else None
