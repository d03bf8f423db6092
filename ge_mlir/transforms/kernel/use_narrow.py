"""Unpacks a weight of a few bits inside the product that reads it."""

from dataclasses import dataclass, replace

from ge_mlir.dialects.kernel.ops import Loops, Narrow
from ge_mlir.dialects.kernel.ops.narrow_products import Unpacking
from ge_mlir.dialects.kernel.ops.products import PLAIN_TYPES
from ge_mlir.transforms.kernel.base import AlgorithmPass, contract_attributes, lone_product


@dataclass(frozen=True)
class UseNarrow(AlgorithmPass):
    """Makes a `kernel.narrow` of a product whose right operand is fields of words."""

    name = "ge-use-narrow"

    def replacement(self, op: Loops) -> Narrow | None:
        product = lone_product(op)
        if product is None or product.node.group or not (parts := Unpacking.of(product.node)):
            return None
        roles = contract_attributes(op, replace(product, channel=parts.field), types=PLAIN_TYPES)
        attributes = {"stage": op.stage, "right_vector": product.column.name, **roles}
        return Narrow.assemble([op.buffers], attributes)
