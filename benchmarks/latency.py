"""fp32 latency beside ONNX Runtime: one file, one process, taking turns."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import onnxruntime

import ge_mlir as ge
from benchmarks import zoo

ROUNDS, RUNS_PER_ROUND = 9, 5
PAUSE = 0.15  # lets the other engine's threads stop spinning
CASES = [
    ("MiniLM 1x128", zoo.minilm, zoo.tokens(1, 128)),
    ("ResNet-50 1", zoo.resnet50, zoo.images(1)),
]


def median_times(engines: Sequence[Callable[[], object]]) -> list[float]:
    times: list[list[float]] = [[] for _ in engines]
    for _ in range(ROUNDS):
        for engine, own in zip(engines, times):
            time.sleep(PAUSE)
            engine()
            for _ in range(RUNS_PER_ROUND):
                start = time.perf_counter()
                engine()
                own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def main() -> None:
    print(f"{'model':16} threads   ours ms    ORT ms   ratio     error")
    for title, model_path, inputs in CASES:
        for threads in (1, 2):
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            session = onnxruntime.InferenceSession(model_path(), options)
            model = ge.compile(model_path(), threads=threads)
            actual, expected = next(iter(model.run(inputs).values())), session.run(None, inputs)[0]
            error = np.abs(actual - expected).max() / np.abs(expected).max()
            if not error <= 1e-4:
                raise SystemExit(f"{title}: the results differ by {error:.1e}")
            ours, peer = median_times(
                [partial(model.run, inputs), partial(session.run, None, inputs)]
            )
            figures = f"{1e3 * ours:9.2f} {1e3 * peer:9.2f} {ours / peer:7.2f} {error:9.1e}"
            print(f"{title:16} {threads:7} {figures}")


if __name__ == "__main__":
    main()
