"""How compile time and memory grow with the number of nodes, from file to first result."""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import ge_mlir as ge
from benchmarks.startup import peak_megabytes

_WIDTH, _ROUNDS = 16, 3


def residual_network(nodes: int) -> onnx.ModelProto:
    """Blocks of five nodes, each with weights of its own."""
    generator, made, weights, x = np.random.default_rng(0), [], [], "x"
    for block in range(nodes // 5):
        w, b, *names = (f"{part}{block}" for part in "wbpqrst")
        for name, shape in ((w, (_WIDTH, _WIDTH)), (b, (_WIDTH,))):
            weights.append(numpy_helper.from_array(generator.random(shape, np.float32), name))
        p, q, r, s, t = names
        steps = (
            ("MatMul", [x, w]),
            ("Add", [p, b]),
            ("Relu", [q]),
            ("Add", [r, x]),
            ("Softmax", [s]),
        )
        made += [helper.make_node(op, ins, [out], out) for (op, ins), out in zip(steps, names)]
        x = t
    ends = (
        [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [4, _WIDTH])] for n in ("x", x)
    )
    return helper.make_model(helper.make_graph(made, "residual", next(ends), next(ends), weights))


def _measure(path: Path) -> tuple[float, float]:
    """With the imports and the kernels behind it, which would hide the growth."""
    x = np.ones((4, _WIDTH), np.float32)
    ge.compile(residual_network(10)).run([x])
    before, start = peak_megabytes(), time.process_time()
    ge.compile(path, threads=1).run([x])
    return time.process_time() - start, peak_megabytes() - before


def _in_a_new_process(nodes: int) -> tuple[float, float]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn")) as process,
    ):
        onnx.save(residual_network(nodes), path := Path(folder) / "model.onnx")
        return process.submit(_measure, path).result()


def main() -> None:
    sizes = [int(nodes) for nodes in sys.argv[1:] or ("500", "5000", "50000")]
    rounds = [[_in_a_new_process(nodes) for nodes in sizes] for _ in range(_ROUNDS)]
    print("  nodes    CPU s   growth   more MB   growth")
    last = (0, 0)
    for nodes, figures in zip(sizes, np.median(rounds, axis=0)):
        growths = [f"{a / b:8.1f}" if b else " " * 8 for a, b in zip(figures, last)]
        print(f"{nodes:7} {figures[0]:8.2f} {growths[0]} {figures[1]:9.1f} {growths[1]}")
        last = figures


if __name__ == "__main__":
    main()
