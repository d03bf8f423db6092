"""A graph whose weights, intermediates and outputs all come from the caller's allocator."""

import numpy as np

import ge_mlir as ge
from ge_mlir import acl, es


class LoggingAllocator:
    def __init__(self) -> None:
        self.in_use = 0

    def malloc(self, size: int) -> ge.TensorData:
        print("malloc", size)
        self.in_use += size
        return acl.malloc(size)

    def free(self, block: ge.TensorData) -> None:
        print("free", block.size)
        self.in_use -= block.size
        acl.free(block)


b, weight = ge.GraphBuilder(), np.eye(64, dtype=np.float32)
graph = b.build(es.Relu(b.input("x", [8, 64]) @ weight) @ weight)
allocator = LoggingAllocator()

with ge.GeSession() as session, acl.Stream() as stream:
    session.register_external_allocator(stream, allocator)
    session.add_graph(1, graph)
    x = ge.Tensor(np.ones((8, 64), np.float32)).to_device()
    (y,) = session.run_graph_with_stream_async(1, stream, [x])
    stream.synchronize()
    print("sum", y.to_host().numpy().sum())
    acl.free(y)

print(allocator.in_use, "bytes are still in use")
