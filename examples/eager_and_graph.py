"""One function, run op by op on arrays and compiled as a graph."""

from typing import Any

import numpy as np

import ge_mlir as ge
from ge_mlir import es

generator = np.random.default_rng(0)
weight, data = generator.standard_normal((2, 16, 16), np.float32)


def layer(x: Any) -> Any:
    hidden = es.Tanh(es.BatchMatMulV2(x, weight))
    print("hidden is", type(hidden).__name__, hidden.shape)
    return es.SoftmaxV2(hidden * 2)


eager = layer(data)

b = ge.GraphBuilder()
model = ge.compile(b.build({"y": layer(b.input("x", ["N", 16]))}))
print("they agree:", np.allclose(model.run([data])["y"], eager, atol=1e-6))
