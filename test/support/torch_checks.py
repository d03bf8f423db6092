"""Holding what is compiled from PyTorch against eager."""

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

import ge_mlir as ge
from ge_mlir.frontends.pytorch.tensors import to_array

STRICT = {"strict": True, "threads": 1}
TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 1e-4, torch.float64: 1e-9}


def compiled(function, **keywords):
    """Strict, and in one graph, so that nothing runs in eager unnoticed."""
    return torch.compile(function, backend="ge", options=STRICT, fullgraph=True, **keywords)


def assert_matches(actual, expected, label=""):
    """Floats agree relative to the largest finite element, and all else exactly."""
    actual, expected = (
        [x for x in tree_leaves(each) if x is not None] for each in (actual, expected)
    )
    assert len(actual) == len(expected), label
    for got, wanted in zip(actual, expected):
        got = got if isinstance(got, np.ndarray) else to_array(torch.as_tensor(got))
        tolerance = TOLERANCES.get((wanted := torch.as_tensor(wanted)).dtype)
        wanted = to_array(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), label
        if tolerance is None:
            np.testing.assert_array_equal(got, wanted, err_msg=label)
        else:
            got, wanted = got.astype(np.float64), wanted.astype(np.float64)
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(got, wanted, 0, tolerance * largest, err_msg=label)


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def run(model, *tensors):
    return list(model.run([to_array(torch.as_tensor(tensor)) for tensor in tensors]).values())


def exported(module, *args, **keywords):
    return ge.compile(torch.export.export(module, args, **keywords), threads=1)
