"""Time to the first result, and peak memory. Each measurement is a process of its own.

The clock starts once the engine's libraries are imported, for ours as for the peers.
"""

import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from benchmarks import engines, zoo

_THREADS, _ROUNDS = 2, 7
_IMPORTS = {
    "ours": ["ge_mlir.api.model.compiled", "ge_mlir.frontends.onnx"],
    "onnx_runtime": ["onnxruntime"],
    "openvino": [],
}


class _Figures(NamedTuple):
    peer_seconds: float
    cold_seconds: float
    cold_ratio: float
    warm_seconds: float
    warm_ratio: float
    megabytes: float
    megabytes_over_peer: float


def _first_result(
    engine: str, path: Path, inputs: engines.Inputs, options: dict[str, object]
) -> tuple[float, float]:
    for name in _IMPORTS[engine]:
        import_module(name)
    if engine == "openvino":
        engines.import_openvino()
    start = time.perf_counter()
    run = getattr(engines, engine)(path, _THREADS, **options)
    run(inputs)
    seconds = time.perf_counter() - start
    run(inputs)
    return seconds, peak_megabytes()


def peak_megabytes() -> float:
    if (status := Path("/proc/self/status")).exists():  # getrusage would count the parent's too
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _measure(
    engine: str, path: Path, inputs: engines.Inputs, **options: object
) -> tuple[float, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_first_result, engine, path, inputs, options).result()


def _round(path: Path, inputs: engines.Inputs) -> _Figures:
    import ge_mlir as ge

    with tempfile.TemporaryDirectory() as folder:
        cold, memory = _measure("ours", path, inputs, cache_dir=folder)
        ge.compile(path, cache_dir=folder).save(saved := Path(folder) / "model.gem")
        warm, _ = _measure("ours", saved, inputs, cache_dir=folder)
    peer, _ = _measure("openvino", path, inputs)
    _, peer_memory = _measure("onnx_runtime", path, inputs)
    return _Figures(peer, cold, cold / peer, warm, warm / peer, memory, memory - peer_memory)


def main() -> None:
    print(f"{'':18} OpenVINO s   cold s    ratio   .gem s    ratio  peak MB  over ORT")
    ratios = []
    for title, (model, inputs) in zoo.cases(sys.argv[1:], one_per_model=True).items():
        rounds = [_round(model(), inputs) for _ in range(_ROUNDS)]
        row = _Figures(*map(statistics.median, zip(*rounds)))
        ratios.append((row.cold_ratio, row.warm_ratio))
        line = "{:18} {:10.2f} {:8.2f} {:8.1f} {:8.2f} {:8.1f} {:8.0f} {:+9.0f}"
        print(line.format(title, *row), flush=True)
    for name, summary in (("geometric mean", statistics.geometric_mean), ("worst", max)):
        print("{:38} {:8.1f} {:17.1f}".format(name, *map(summary, zip(*ratios))))


if __name__ == "__main__":
    main()
