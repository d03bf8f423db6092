"""Keras's MobileNetV2 beside TensorFlow: one SavedModel, one image, taking turns.

TensorFlow runs in the environment of `make test-frameworks`, and times its own calls.
"""

import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

import ge_mlir as ge
from benchmarks import engines

sys.path.append(str(Path(__file__).parents[1] / "test"))
from frameworks.compare import BUILD, export, interpreter

_ROUNDS, _CALLS = 7, 15
_PEER = """
import statistics, sys, time
import numpy as np, tensorflow as tf
folder, threads, calls = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
tf.config.threading.set_intra_op_parallelism_threads(threads)
tf.config.threading.set_inter_op_parallelism_threads(1)
model = tf.saved_model.load(f"{folder}/model")
serve, x = model.signatures["serving_default"], np.load(f"{folder}/run0.npz")["inputs0"][:1]
for _ in sys.stdin:
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        serve(x=tf.constant(x))["output_0"].numpy()
        times.append(time.perf_counter() - start)
    print(statistics.median(times), flush=True)
"""


def _our_turn(model: ge.Model, x: np.ndarray) -> float:
    times = []
    for _ in range(_CALLS):
        start = time.perf_counter()
        model.run([x])
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _require_folded(model: ge.Model) -> None:
    """Only the image itself may be transposed, and nothing may be left of a BatchNorm."""
    counts = Counter(re.findall(r"ascend\.(\w+)", str(model)))
    if counts["Transpose"] > 1 or counts.keys() & {"BNInfer", "Mul", "Rsqrt", "Sub"}:
        raise SystemExit(f"the graph is not folded: {dict(counts)}")


def main() -> None:
    folder = BUILD / "exports" / "tensorflow" / "mobilenet_v2"
    if not (folder / "runs.json").exists():
        export("tensorflow", folder.parent, [folder.name])
    with np.load(folder / "run0.npz") as recorded:
        x, expected = recorded["inputs0"][:1], recorded["outputs0"][:1]
    print("threads   ours ms  TensorFlow ms  ratio     error")
    for threads in (1, 2):
        model = ge.compile(folder / "model", threads=threads)
        _require_folded(model)
        if not (error := engines.relative_error(model.run([x])["output_0"], expected)) <= 1e-3:
            raise SystemExit(f"the results differ by {error:.1e}")
        command = [interpreter("tensorflow"), "-c", _PEER, folder, str(threads), str(_CALLS)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        ours, theirs = [], []
        with subprocess.Popen(command, text=True, **pipes) as peer:
            for _ in range(_ROUNDS):
                print(file=peer.stdin, flush=True)
                theirs.append(float(peer.stdout.readline()))
                time.sleep(0.15)  # lets the other side's threads stop spinning
                ours.append(_our_turn(model, x))
                time.sleep(0.15)
        medians = (1e3 * statistics.median(times) for times in (ours, theirs))
        row = (threads, *medians, engines.ratio(ours, theirs), error)
        print("{:7} {:9.2f} {:14.2f} {:6.2f} {:9.1e}".format(*row), flush=True)


if __name__ == "__main__":
    main()
