"""Gives attention an online softmax."""

from dataclasses import dataclass

from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import formula
from ge_mlir.dialects.ascend.formula import (
    Constant,
    Contraction,
    Kept,
    Primitive,
    Reduction,
    Scalar,
)
from ge_mlir.dialects.ascend.ops.attention import softmax_mean
from ge_mlir.dialects.kernel.attending import Attending
from ge_mlir.dialects.kernel.base import names_of
from ge_mlir.dialects.kernel.ops import Attention, Loops
from ge_mlir.dialects.kernel.product import contractions_of
from ge_mlir.dialects.kernel.stage import Stage, Substitution
from ge_mlir.transforms.kernel.base import AlgorithmPass

_MANY_KEYS = 256  # a `kernel.chain` is as fast for fewer, whose scores stay in the cache


def _score_in(outer: Contraction) -> Scalar | None:
    """If the product's left operand is the formula of a softmax along its depth."""
    match outer.args[0]:
        case Primitive(name="mul", args=(Kept() as power, Primitive(name="div") as inverse)):
            pass
        case _:
            return None
    match power.args, inverse.args:
        case (
            (Primitive(name="exp", args=(Primitive(name="sub", args=(score, top)),)),),
            (Constant(value=1), total),
        ) if _is_fold(top, "max", score, outer) and _is_fold(total, "add", power, outer):
            return score
    return None


def _is_fold(node: Scalar, combine: str, term: Scalar, outer: Contraction) -> bool:
    is_alike = isinstance(node, Reduction) and (node.combine, node.axes) == (combine, outer.axes)
    return is_alike and node.args == (term,)


def _with_softmax_mean(stage: Stage) -> Stage:
    """Attention that is spelled out, as that of the one op with all its keys visible."""
    match contractions_of(stage):
        case [_, Contraction(axes=(key,)) as outer] if dims.provably_le(_MANY_KEYS, key.extent):
            if score := _score_in(outer):
                visible = formula.constant(True, DType.BOOL)
                mean = softmax_mean(score, visible, outer.args[1], key, safe=False)
                return Substitution({outer: mean}).stage(stage)
    return stage


@dataclass(frozen=True)
class UseAttention(AlgorithmPass):
    """Makes a `kernel.attention` of the formula of FusedInferAttentionScore, and of a plain softmax
    between two products if its rows are long."""

    name = "ge-use-attention"
    level = "required"  # as loops, it would compute each score three times

    def replacement(self, op: Loops) -> Attention | None:
        stage = _with_softmax_mean(op.stage)
        if (parts := Attending.of(stage)) is None:
            return None
        # Rows that see the same keys go side by side, so that a block can skip the most.
        sight = formula.free_axes(parts.visible)[parts.visible]
        rows = sorted(parts.shared_axes(stage), key=lambda axis: axis not in sight)
        return Attention.assemble([op.buffers], {"stage": stage, "rows": names_of(rows)})
