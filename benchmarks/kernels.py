"""Where a model's time goes on one core, and how near its products come to the processor's peak.

Work counts as for the direct algorithm, so a Winograd convolution can be above the peak.
"""

import ctypes
import statistics
import sys
import time

import ge_mlir as ge
from benchmarks import engines, zoo
from ge_mlir.codegen.emit.access import VECTOR
from ge_mlir.codegen.emit.vector_math import fma
from ge_mlir.codegen.llvm.backlog import Backlog
from ge_mlir.codegen.llvm.builder import PTR, VOID, Function, Unit
from ge_mlir.codegen.llvm.cache import ObjectCache
from ge_mlir.codegen.llvm.jit import Library
from ge_mlir.core.hardware.processor import host_processor
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.options.table import Options
from ge_mlir.diagnose.profile import profile_rows

_RUNS, _SHOWN, _STEPS = 7, 4, 1_000_000


def peak_gflops() -> float:
    """Of independent multiply-adds in registers."""
    processor, f = host_processor(), Function(VOID, [PTR])
    places = [
        f.parameters[0].at("float", n * LANES) for n in range(1 + processor.best_target.sum_vectors)
    ]
    factor, sums = places[0].load(VECTOR), [f.variable(place.load(VECTOR)) for place in places[1:]]
    with f.loop(0, _STEPS):
        for total in sums:
            total.set(fma(total.get(), factor, factor))
    for place, total in zip(places[1:], sums):
        place.store(total.get())
    f.finish()
    unit = Unit.of(f, "peak")
    library = Library([unit], processor, Backlog(ObjectCache(Options().cache_dir)))
    run, times = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library.address(unit)), []
    for _ in range(50):
        start = time.perf_counter()
        run((ctypes.c_float * (LANES * len(places)))())
        times.append(time.perf_counter() - start)
    return 2 * LANES * len(sums) * _STEPS / statistics.median(times) / 1e9


def _profile(title: str, model: ge.Model, inputs: engines.Inputs, peak: float) -> None:
    runs = []
    for _ in range(_RUNS):
        with model._profiled() as spans:
            model.run(inputs)
        runs.append(profile_rows(spans))
    rows = sorted(runs, key=lambda rows: sum(row.nanoseconds for row in rows))[_RUNS // 2]
    total = sum(row.nanoseconds for row in rows)
    overall = sum(row.operations for row in rows) / total
    print(f"{title}: {total / 1e6:.1f} ms, {overall / peak:.0%} of the peak")
    for row in rows[:_SHOWN]:
        share, speed = row.nanoseconds / total, row.operations / row.nanoseconds / peak
        print(f"  {share:4.0%} of the time, at {speed:4.0%}: {row.kernel} ({row.algorithm})")


def main() -> None:
    print(f"peak of one core: {(peak := peak_gflops()):.0f} GFLOP/s")
    for title, (model, inputs) in zoo.cases(sys.argv[1:], one_per_model=True).items():
        _profile(title, ge.compile(model(), threads=1), inputs, peak)


if __name__ == "__main__":
    main()
