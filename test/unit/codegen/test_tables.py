import numpy as np
import pytest
from support.graphs import assert_native_matches

from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.kernel.tables import Tabled


def table_count(model):
    stages = (op for kernel in model._executor.kernels.of.values() for op in kernel.form.stages)
    return sum(isinstance(node, Tabled) for op in stages for node in op.stage.nodes)


def activation(b, steps, dtype):
    """It tells most bytes apart, so that a wrong entry shows."""
    x = b(ops.AscendAntiQuant, steps, scale=0.7, offset=3.0)
    return b(ops.AscendQuant, b(ops.Sin, x), scale=127.0, offset=64.0, dst_type=dtype)


@pytest.mark.parametrize("dtype", [DType.I8, DType.U8])
@pytest.mark.parametrize("shape", [(259,), (1,)])
def test_every_byte(dtype, shape, options):
    x = np.arange(200, 200 + shape[0]).astype(dtype.numpy)
    model = assert_native_matches(lambda b, x: activation(b, x, dtype), x, **options)
    assert table_count(model) == 1


@pytest.mark.parametrize(("dtype", "offset"), [(DType.I8, -7), (DType.U8, 131)])
def test_a_key_that_is_rounded_in_the_same_kernel(dtype, offset, options):
    floats = np.float32([*np.arange(-600, 600) / 2, np.nan, np.inf, -np.inf, 5e6, -2e7])

    def function(b, x):
        steps = b(ops.AscendQuant, b(ops.Round, x), scale=1.0, offset=offset, dst_type=dtype)
        return activation(b, steps, DType.I8)

    assert table_count(assert_native_matches(function, floats, **options)) == 1
