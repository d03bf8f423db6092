"""A transformer block whose heads and hidden units are split among the ranks.

torchrun --standalone --nproc-per-node 2 examples/tensor_parallel.py
"""

import numpy as np

import ge_mlir as ge
from ge_mlir import es, hcom

WIDTH, HEADS, HIDDEN = 256, 8, 1024
HEAD_SIZE = WIDTH // HEADS


def block(rank: int, ranks: int) -> ge.Graph:
    """One rank's share. With one rank, it is the whole block."""
    generator = np.random.default_rng(0)

    def share(rows: int, columns: int, axis: int) -> np.ndarray:
        whole = generator.standard_normal((rows, columns), np.float32) * rows**-0.5
        return np.split(whole, ranks, axis)[rank]

    def summed(part, name):
        return es.HcomAllReduce(part, name=name) if ranks > 1 else part

    def heads(x):
        projected = x @ share(WIDTH, WIDTH, axis=1)
        return es.Transpose(projected.reshape(-1, HEADS // ranks, HEAD_SIZE), [1, 0, 2])

    b = ge.GraphBuilder()
    x = b.input("x", ["tokens", WIDTH])
    normed = es.LayerNorm(x, 1, 0, begin_norm_axis=-1)
    queries, keys, values = heads(normed), heads(normed), heads(normed)
    scores = es.BatchMatMulV2(queries, keys, adj_x2=True) * HEAD_SIZE**-0.5
    mixed = es.Transpose(es.SoftmaxV2(scores) @ values, [1, 0, 2]).reshape(-1, WIDTH // ranks)
    x = x + summed(mixed @ share(WIDTH, WIDTH, axis=0), "attention/sum")
    hidden = es.GeluV2(es.LayerNorm(x, 1, 0, begin_norm_axis=-1) @ share(WIDTH, HIDDEN, axis=1))
    return b.build({"y": x + summed(hidden @ share(HIDDEN, WIDTH, axis=0), "mlp/sum")})


def compare() -> tuple[float, float]:
    """The difference from one device's result, and this rank's share of its weight memory."""
    x = np.random.default_rng(1).standard_normal((37, WIDTH), np.float32)
    whole, part = (
        ge.compile(block(0, 1)),
        ge.compile(block(hcom.get_rank_id(), hcom.get_rank_size())),
    )
    expected, actual = whole.run([x])["y"], part.run([x])["y"]
    difference = np.abs(actual - expected).max() / np.abs(expected).max()
    return difference, part.summary.const_memory_size / whole.summary.const_memory_size


if __name__ == "__main__":
    print(
        "rank {}: differs by {:.1e}, with {:.0%} of the weights".format(
            hcom.get_rank_id(), *compare()
        )
    )
