"""The engines that are compared, behind one interface, and how they are timed."""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Inputs: TypeAlias = dict[str, NDArray[Any]]
Engine: TypeAlias = Callable[[Inputs], NDArray[Any]]
"""Gives the model's first output."""

_ROUNDS = 7
_SECONDS_PER_TURN = 0.1
_PAUSE = 0.15  # lets the last engine's threads stop spinning


def ours(path: Path, threads: int, **options: object) -> Engine:
    import ge_mlir as ge

    model = ge.compile(path, threads=threads, **options)
    return lambda inputs: next(iter(model.run(inputs).values()))


def onnx_runtime(path: Path, threads: int) -> Engine:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(path, options)
    return lambda inputs: session.run(None, inputs)[0]


def import_openvino() -> Any:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # so it sends nothing
    import openvino

    return openvino


def openvino(path: Path, threads: int, precision: str = "f32") -> Engine:
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,
    }
    request = import_openvino().Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def cosine(a: NDArray[Any], b: NDArray[Any]) -> float:
    x, y = (array.astype(np.float64).ravel() for array in (a, b))
    return float(x @ y / np.sqrt((x @ x) * (y @ y)))


def take_turns(engines: Sequence[Engine], inputs: Inputs) -> list[list[float]]:
    """For each engine, its median time in each round."""
    rounds: list[list[float]] = [[] for _ in engines]
    for _ in range(_ROUNDS):
        for engine, medians in zip(engines, rounds):
            time.sleep(_PAUSE)
            times: list[float] = []
            while sum(times) < _SECONDS_PER_TURN:
                start = time.perf_counter()
                engine(inputs)
                times.append(time.perf_counter() - start)
            medians.append(statistics.median(times))
    return rounds


def ratio(first: Sequence[float], second: Sequence[float]) -> float:
    """The median over the rounds, so that a slow spell of the machine hits both sides."""
    return statistics.median(a / b for a, b in zip(first, second))
