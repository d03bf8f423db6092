"""Gives each remaining product to the target's fastest microkernel for its types."""

from dataclasses import dataclass

from ge_mlir.core.hardware.targets import Microkernel, Target
from ge_mlir.core.types import dims
from ge_mlir.dialects.kernel.ops import Contract, Loops
from ge_mlir.dialects.kernel.ops.products import is_exactly
from ge_mlir.dialects.kernel.packings import Panels
from ge_mlir.dialects.kernel.product import Product
from ge_mlir.transforms.kernel.base import AlgorithmPass, as_contract, lone_product, weight_panels
from ge_mlir.transforms.kernel.costs import right_lane
from ge_mlir.transforms.kernel.tile import best_depth_block

_NARROW = 128  # columns, of which a few rows stay in the first cache


def _is_dot_products(product: Product, is_packed: bool) -> bool:
    """Whether it is a matrix by a vector, and would spend most of its time filling panels."""
    if product.node.group is not None:
        return False
    if product.column_count == 1:
        return True
    if product.row_count != 1 or is_packed:
        return False
    is_narrow = dims.provably_le(product.column_count, _NARROW)
    return is_narrow or right_lane(product) is product.channel


def _suits(microkernel: Microkernel, product: Product, weight: Panels, target: Target) -> bool:
    depth_block = best_depth_block(target, microkernel)
    return (
        microkernel.packed is weight.dtype
        and microkernel.accumulator is product.node.accumulator
        and is_exactly(product.left, microkernel.operand)
        and product.passes_end_with_words(depth_block, microkernel.depth_step)
    )


def fastest_microkernel(op: Loops, product: Product) -> Microkernel | None:
    """Of those that read the right operand as a packed weight."""
    target, weight = op.function.target, weight_panels(op, product)
    suited = (m for m in target.microkernels if weight and _suits(m, product, weight, target))
    return next(suited, None)


@dataclass(frozen=True)
class UseMicrokernels(AlgorithmPass):
    """Makes a direct `kernel.contract` of a product, unless it is better as dot products."""

    name = "ge-use-microkernels"
    level = "required"

    def replacement(self, op: Loops) -> Contract | None:
        if (product := lone_product(op)) is None:
            return None
        fastest = fastest_microkernel(op, product)
        if _is_dot_products(product, is_packed=fastest is not None):
            return None
        return (
            as_contract(op, product, types=fastest.types) if fastest else as_contract(op, product)
        )
