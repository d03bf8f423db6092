"""The stream run mode: copies and a run are queued, and the sanitizer catches an early read."""

import numpy as np

import ge_mlir as ge
from ge_mlir import acl

b = ge.GraphBuilder()
graph = b.build(b.input("x", [4]) ** 2)
given, result = np.arange(4, dtype=np.float32), np.empty(4, np.float32)

with ge.GeSession({"sanitize": True}) as session, acl.Stream() as stream:
    session.add_graph(1, graph)
    x, y = (ge.Tensor.over(acl.malloc(given.nbytes), [4]) for _ in range(2))

    acl.memcpy_async(x, given, stream)
    session.run_graph_with_stream_async(1, stream, [x], [y])
    try:
        acl.memcpy(result, y)
    except ge.GeError as error:
        print(error)

    stream.synchronize()
    acl.memcpy(result, y)
    acl.free(x)
    acl.free(y)

print(result)
