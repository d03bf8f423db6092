"""Spells attention out where the type of each of its steps matters."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.dialects.ascend import Value, ops
from ge_mlir.dialects.ascend.attention_steps import Attention
from ge_mlir.transforms.infra.driver import Rewriter, pattern
from ge_mlir.transforms.infra.passes import Compilation, Pass


@pattern(ops.FusedInferAttentionScore)
def open_attention(op: ops.FusedInferAttentionScore, b: Rewriter) -> Value:
    # A precision mode forecasts a chip, whose memory must not count weights stored for our guard.
    return Attention.of(op).steps(b, minds_underflow=not b.lowers_f32).result


@dataclass(frozen=True)
class OpenAttention(Pass):
    """Spells attention as its products and softmax, if `always` or if the precision is lowered."""

    name = "ge-open-attention"
    always: bool = False

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        options = compilation.options
        if self.always or options.precision != "origin" or options.customize_dtypes:
            compilation.rewrite(module, [open_attention])
