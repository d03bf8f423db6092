"""The queued run mode: each request gets a callback and a future, also when it fails."""

import numpy as np

import ge_mlir as ge
from ge_mlir import es

b = ge.GraphBuilder()
graph = b.build(es.ReduceSum(b.input("x", ["N"]), [0]))


def report(status: ge.Status, outputs: list[ge.Tensor]) -> None:
    print(status.name, *map(np.asarray, outputs))


with ge.GeSession() as session:
    session.add_graph(1, graph)
    requests = [np.ones(2), np.ones(3), np.ones((2, 2))]
    futures = [session.run_graph_async(1, [x], report) for x in requests]

print(futures[-1].exception())
