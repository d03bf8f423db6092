"""What the passes on kernels share.

Each fills in only what is still undecided. So text can be edited after any of them, and running
the whole pipeline again keeps the edits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from ge_mlir.dialects.ascend.formula import Contraction
from ge_mlir.dialects.kernel.base import KernelOp, names_of
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.ops import Contract, Func, Loops, forms_in
from ge_mlir.dialects.kernel.ops.products import plain_types, sole_weight
from ge_mlir.dialects.kernel.packings import Panels
from ge_mlir.dialects.kernel.product import Product, contractions_of, row_axes
from ge_mlir.dialects.kernel.stage import Stage
from ge_mlir.transforms.infra.passes import Compilation, Pass
from ge_mlir.transforms.kernel.costs import best_lane

OpT = TypeVar("OpT", bound=KernelOp)


def kernel_ops(module: ModuleOp, kind: type[OpT]) -> list[OpT]:
    funcs = (form for form in forms_in(module) if isinstance(form, Func))
    return [op for func in funcs for op in func.walk() if isinstance(op, kind)]


def product_of(stage: Stage, node: Contraction) -> Product:
    """With all the rows that it can have, and the channel that the left operand lies along."""
    channel = best_lane(Nest([node.args[0]]), node.axes) or node.axes[0]
    return Product.of(stage, node, row_axes(stage, node), channel)


def lone_product(op: Loops) -> Product | None:
    folds = contractions_of(op.stage)
    return product_of(op.stage, folds[0]) if len(folds) == 1 else None


def weight_panels(op: Loops, product: Product) -> Panels | None:
    """The right operand as panels, if it is a weight that can be packed at load."""
    return Panels.of(product) if sole_weight(op, product) else None


def contract_attributes(op: Loops, product: Product, **choices: Any) -> dict[str, Any]:
    roles = {"rows": names_of(product.rows), "channel": product.channel.name}
    types = plain_types(product, op.function.target)[0]
    return {"algorithm": "direct", "types": types, **roles, **choices}


def as_contract(op: Loops, product: Product, **choices: Any) -> Contract:
    attributes = {"stage": op.stage, **contract_attributes(op, product, **choices)}
    return Contract.assemble([op.buffers], attributes)


@dataclass(frozen=True)
class AlgorithmPass(Pass):
    """Offers another op in place of each loop nest that is not yet vectorised."""

    level: ClassVar[str] = "O1"

    def replacement(self, op: Loops) -> KernelOp | None:
        raise NotImplementedError

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        for op in _undecided_nests(module):
            if (better := self.replacement(op)) is not None:
                better.location = op.location
                Rewriter.replace_op(op, better)
                compilation.journal.rewrote(self.name)


def _undecided_nests(module: ModuleOp) -> Iterator[Loops]:
    for op in kernel_ops(module, Loops):
        if op.parallel is None and isinstance(op.parent_op(), Func):
            yield op
