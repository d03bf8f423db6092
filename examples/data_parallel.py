"""Trains a small network on a batch that is split among the ranks.

The gradients' all-reduces are in the graph, and the compiler fuses them into one.

torchrun --standalone --nproc-per-node 2 examples/data_parallel.py
"""

import numpy as np

import ge_mlir as ge
from ge_mlir import es, hcom

BATCH, FEATURES, HIDDEN, STEPS, RATE = 64, 8, 32, 60, 0.1


def training_step(ranks: int) -> ge.Graph:
    def summed(part):
        return es.HcomAllReduce(part) if ranks > 1 else part

    generator, b = np.random.default_rng(0), ge.GraphBuilder()
    x, y = b.input("x", [BATCH // ranks, FEATURES]), b.input("y", [BATCH // ranks, 1])
    first = b.variable("first", 0.3 * generator.standard_normal((FEATURES, HIDDEN), np.float32))
    second = b.variable("second", 0.1 * generator.standard_normal((HIDDEN, 1), np.float32))
    hidden = es.Tanh(x @ first)
    error = hidden @ second - y
    slope = error * (2 / BATCH)
    gradients = x.T @ (slope @ second.T * (1 - hidden * hidden)), hidden.T @ slope
    for variable, gradient in zip((first, second), gradients):
        variable.assign_sub(RATE * summed(gradient))
    return b.build({"loss": summed(es.ReduceSum(error * error, [0, 1])) / BATCH})


def train(rank: int, ranks: int) -> list[float]:
    model, generator, losses = ge.compile(training_step(ranks)), np.random.default_rng(1), []
    for _ in range(STEPS):
        x = generator.standard_normal((BATCH, FEATURES), np.float32)
        y = np.sin(x[:, :1]) + x[:, 1:2] / 2
        losses.append(float(model.run([np.split(a, ranks)[rank] for a in (x, y)])["loss"]))
    return losses


if __name__ == "__main__":
    together, alone = train(hcom.get_rank_id(), hcom.get_rank_size()), train(0, 1)
    for step in range(0, STEPS, 10) if hcom.get_rank_id() == 0 else ():
        print(f"step {step:2}: loss {together[step]:.6f}; in one process {alone[step]:.6f}")
