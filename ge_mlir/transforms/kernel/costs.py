"""Roughly how many instructions a loop nest takes, which decides the axis of its vectors."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types.dims import ceildiv
from ge_mlir.dialects.ascend.formula import MATH_FUNCTIONS, Axis, Primitive, Reduction, Scalar
from ge_mlir.dialects.kernel.nest import SHORT_STRIDES, Nest, typical
from ge_mlir.dialects.kernel.product import Product
from ge_mlir.dialects.kernel.stage import Element

_FUNCTIONS = (*MATH_FUNCTIONS, "pow", "atan2")
_MATH_FUNCTION = _FOLD_ACROSS_LANES = 12
_TRANSPOSED_ACCESS = 8
_SHUFFLED_LOAD = 2
_GATHERED_LOAD = 2 * LANES
_SCATTERED_STORE = 3 * LANES


def node_cost(node: Scalar) -> int:
    is_function = isinstance(node, Primitive) and node.name in _FUNCTIONS
    return _MATH_FUNCTION if is_function else 1


def instructions(nest: Nest, lane: Axis | None, innermost: Sequence[Axis] = ()) -> float:
    """With vectors along `lane`, if any of `innermost` can be made the innermost loop."""
    by_loops: defaultdict[frozenset[Axis], float] = defaultdict(float)
    for node in nest.nodes:
        by_loops[nest.free[node]] += node_cost(node)
        if isinstance(node, Reduction) and lane in node.axes:
            by_loops[nest.free[node]] += _FOLD_ACROSS_LANES
    for element in nest.addresses:
        by_loops[nest.varying(element)] += _access_cost(nest, element, lane, innermost)
    return sum(cost * _turns(nest, axes, lane) for axes, cost in by_loops.items())


def _access_cost(nest: Nest, element: Element, lane: Axis | None, innermost: Sequence[Axis]) -> int:
    """Beyond the one instruction that a load counts for as a node."""
    if lane is not None and lane in nest.varying(element):
        if lane in innermost and any(nest.lies_along(element, axis, lane) for axis in innermost):
            return _TRANSPOSED_ACCESS
        stride = nest.lane_stride(element, lane)
        if stride in SHORT_STRIDES and element is not nest.target:
            return _SHUFFLED_LOAD * abs(typical(stride))
        if stride is None or typical(stride) not in (0, 1):
            return _SCATTERED_STORE if element is nest.target else _GATHERED_LOAD
    return 1 if element is nest.target else 0


def _turns(nest: Nest, axes: Iterable[Axis], lane: Axis | None) -> int:
    sizes = {axis: max(typical(nest.extent(axis)), 1) for axis in axes}
    return math.prod(ceildiv(size, LANES) if axis is lane else size for axis, size in sizes.items())


def best_lane(
    nest: Nest, candidates: Iterable[Axis], innermost: Sequence[Axis] = ()
) -> Axis | None:
    """Later candidates win a tie."""
    lanes = reversed(nest.loops(candidates))
    return min(lanes, key=lambda lane: instructions(nest, lane, innermost), default=None)


def right_lane(product: Product) -> Axis:
    """The axis along which a product's right operand is best read."""
    return best_lane(Nest([product.right]), [product.channel, product.column]) or product.column
