import torch

from ge_mlir import extend
from ge_mlir.dialects.ascend.base import OPS


def test_a_torch_op_becomes_a_custom_op():
    @torch.library.custom_op("ge_test::squash", mutates_args=())
    def squash(x: torch.Tensor, knee: float) -> torch.Tensor:
        return x / (x.abs() + knee)

    squash.register_fake(lambda x, knee: torch.empty_like(x))

    @extend.register_op(torch=squash)
    class Squash(extend.CustomOp):
        x = extend.operand()
        knee = extend.attribute(1.0)

        def formula(self, x):
            return x / (abs(x) + self.knee)

    try:
        x = torch.linspace(-3, 3, 12)
        compiled = torch.compile(
            lambda x: squash(x + 1, 2.0), backend="ge", options={"strict": True}
        )
        torch.testing.assert_close(compiled(x), squash(x + 1, 2.0))
    finally:
        del OPS["Squash"]
