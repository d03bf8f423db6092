"""A graph built by hand: square roots by Newton's method, for any number of inputs."""

import numpy as np

import ge_mlir as ge
from ge_mlir import es

b = ge.GraphBuilder()
x = b.input("x", ["N"])


def is_off(root: ge.TensorHolder) -> ge.TensorHolder:
    return es.ReduceMax(abs(root * root / x - 1), [0]) > 1e-6


root = es.While(is_off, lambda root: (root + x / root) / 2, x)
graph = b.build({"root": root})

print(graph)
print(ge.compile(graph).run({"x": np.float32([4, 9, 2])})["root"].round(3))
