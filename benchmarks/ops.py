"""Every family of ops alone, at a real size, beside ONNX Runtime: CPU time on one thread.

Arguments pick the cases whose names contain them. A time includes the call, and bringing inputs
and outputs into and out of each engine's own layout.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import engines
from benchmarks.op_cases import cases
from benchmarks.op_models import Case

_TARGET = 1.5
_ROUNDS, _SECONDS_PER_TURN = 5, 0.05


def _cpu_time(engine: engines.Engine, inputs: engines.Inputs) -> float:
    times: list[float] = []
    while sum(times) < _SECONDS_PER_TURN:
        start = time.process_time()
        engine(inputs)
        times.append(time.process_time() - start)
    return statistics.median(times)


def _measure(case: Case, path: Path) -> float:
    inputs = case.save(path)
    pair = engines.ours(path, threads=1), engines.onnx_runtime(path, threads=1)
    actual, expected = (engine(inputs).astype(np.float64) for engine in pair)
    error = engines.relative_error(actual, expected)
    ours, theirs = zip(*([_cpu_time(engine, inputs) for engine in pair] for _ in range(_ROUNDS)))
    ratio = engines.ratio(ours, theirs)
    times = "".join(f"{statistics.median(seconds) * 1e3:10.3f}" for seconds in (ours, theirs))
    print(f"{case.name:34}{times}{ratio:8.2f}{error:12.0e}", flush=True)
    return ratio


def main() -> None:
    wanted = [word.lower() for word in sys.argv[1:]] or [""]
    chosen = (case for case in cases() if any(word in case.name.lower() for word in wanted))
    print(f"{'':34}{'ours, ms':>10}{'its, ms':>10}{'ratio':>8}{'difference':>12}")
    with tempfile.TemporaryDirectory() as folder:
        ratios = {case.name: _measure(case, Path(folder, "op.onnx")) for case in chosen}
    slow = [f"{name} {ratio:.2f}" for name, ratio in ratios.items() if ratio > _TARGET]
    print(f"geometric mean of {len(ratios)}: {statistics.geometric_mean(ratios.values()):.2f}")
    print(f"above {_TARGET}: {', '.join(slow) or 'none'}")


if __name__ == "__main__":
    main()
