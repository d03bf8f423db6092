"""Keeps attention's scores in scratch memory."""

from dataclasses import dataclass, replace

from xdsl.ir import Block, Region

from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import Cast, Contraction, Index, Scalar, nodes, reductions_in
from ge_mlir.dialects.kernel.ops import Chain, Contract, Loops, Scratch
from ge_mlir.dialects.kernel.product import Product, contractions_of, row_axes
from ge_mlir.dialects.kernel.stage import Element, Stage, Substitution, load
from ge_mlir.dialects.kernel.types import ScratchType
from ge_mlir.transforms.kernel.base import AlgorithmPass, contract_attributes, product_of


def _scores_in(left: Scalar, inner: Contraction) -> Scalar:
    """The last f32 node that all uses of `inner` go through, and that needs no other reduction."""
    return next(
        node
        for node in reversed(list(nodes(left)))
        if node.dtype is DType.F32
        and reductions_in(node) == [inner]
        and inner not in nodes(left, stop=[node])
    )


@dataclass(frozen=True)
class UseChains(AlgorithmPass):
    """Cuts a formula with two products, and whole rows between them, into a `kernel.chain`."""

    name = "ge-use-chains"
    level = "required"  # as loops, it would compute the first product again for each column

    def replacement(self, op: Loops) -> Chain | None:
        if len(folds := contractions_of(op.stage)) != 2:
            return None
        units = {axis for axis in op.stage.axes if axis.extent == 1} - {folds[1].column}
        stage = Substitution(dropped=units).stage(op.stage)
        inner, outer = contractions_of(stage)
        shared = row_axes(stage, inner)
        rows = [axis for axis in row_axes(stage, outer) if axis in shared]
        whole = Product.of(stage, outer, rows, inner.column)
        axes = (*whole.batch, *whole.rows, inner.column)

        row_length = dims.ceildiv(inner.column.extent, LANES) * LANES
        type = ScratchType.of((*(axis.extent for axis in whole.rows), row_length), DType.F32)
        scratch = Scratch.assemble(result_types=[type])
        scratch.results[0].name_hint = "scores"
        buffers = [*op.buffers, scratch.results[0]]
        place = tuple(map(Index.of, (*whole.rows, inner.column)))
        middle = Element(len(op.buffers), type, place)

        scores = _scores_in(whole.left, inner)
        weights = Substitution({scores: load(middle)}).scalar(whole.left)
        left: Scalar = load(middle)
        match weights:
            case Cast(args=(Cast(dtype=DType.BF16, args=(exact,)),)) if exact.dtype is DType.F32:
                # The second product rounds them, and so knows that it multiplies bf16.
                weights, left = exact, left.to(DType.BF16).widened()
        last = replace(outer, args=(left, whole.right))
        result = Substitution({outer: last}).scalar(stage.value)

        def contract(part: Stage, node: Contraction) -> Contract:
            product = replace(product_of(part, node), rows=whole.rows)
            return Contract.of(part, buffers, **contract_attributes(op, product))

        links = [
            scratch,
            contract(Stage(axes, scores, middle), inner),
            Loops.of(Stage(axes, weights, middle), buffers),
            contract(replace(stage, value=result), last),
        ]
        return Chain.assemble(regions=[Region(Block(links))])
