"""What reduced precision, symbolic shapes and a narrower instruction set cost."""

import os
import statistics
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import ge_mlir as ge
from benchmarks import engines, zoo
from ge_mlir.core.hardware.processor import host_processor

_THREADS = 2
_WINDOW = 512


def _spectrum(sound: zoo.Array) -> zoo.Array:
    """The mean magnitude at each frequency. Waves cannot be compared: a phoneme lasts whole frames,
    so one rounding can shift all that follows it."""
    windows = np.lib.stride_tricks.sliding_window_view(sound.ravel(), _WINDOW)[:: _WINDOW // 4]
    return np.abs(np.fft.rfft(windows * np.hanning(_WINDOW))).mean(axis=0)


def _compare(
    title: str,
    subject: engines.Engine,
    peer: engines.Engine,
    inputs: engines.Inputs,
    exact: engines.Engine,
) -> float:
    actual, expected = subject(inputs), exact(inputs)
    compared = "cosine to fp32"
    if title.startswith("Piper"):
        actual, expected, compared = _spectrum(actual), _spectrum(expected), "spectrum's cosine"
    if not (cosine := engines.cosine(actual, expected)) >= 0.99:
        raise SystemExit(f"{title}: the {compared} is only {cosine:.4f}")
    peer(inputs)
    ratio = engines.ratio(*engines.take_turns([subject, peer], inputs))
    print(f"  {title:18} {ratio:5.2f}   {compared} {cosine:.5f}", flush=True)
    return ratio


def _table(
    heading: str, words: list[str], options: dict[str, str], peer_precision: str | None
) -> None:
    """Ours with `options`, beside OpenVINO in `peer_precision` or else beside our fp32."""
    warnings.simplefilter("ignore", ge.GeWarning)
    print(heading)
    ratios = []
    for title, (model, inputs) in zoo.cases(words, one_per_model=True).items():
        plain, subject = (engines.ours(model(), _THREADS, **o) for o in ({}, options))
        peer = engines.openvino(model(), _THREADS, peer_precision) if peer_precision else plain
        ratios.append(_compare(title, subject, peer, inputs, plain))
    print(f"  {'geometric mean':18} {statistics.geometric_mean(ratios):5.2f}", flush=True)


def _dynamic_shapes() -> None:
    print("symbolic shapes, to our static build")
    dynamic = engines.ours(zoo.minilm(), _THREADS)
    for shape in ((1, 16), (1, 128), (8, 128)):
        inputs = zoo.tokens(*shape)
        static = engines.ours(zoo.minilm(), _THREADS, input_shape=dict.fromkeys(inputs, shape))
        _compare("MiniLM {}x{}".format(*shape), dynamic, static, inputs, static)


def main() -> None:
    words = sys.argv[1:]
    _table("fp16, to our fp32", words, {"precision": "fp16"}, None)
    if "avx512bf16" in host_processor().features:
        _table("mixed_bfloat16, to OpenVINO's bf16", words, {"precision": "mixed_bfloat16"}, "bf16")
    else:
        heading = "mixed_bfloat16, to our fp32, as this processor has no bf16 instructions"
        _table(heading, words, {"precision": "mixed_bfloat16"}, None)
    _dynamic_shapes()
    if "avx512f" not in host_processor().features:
        print("This processor has no AVX-512 to switch off.")
        return
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"  # OpenVINO reads it once, so it needs a new process
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        heading = "AVX2, to OpenVINO held to AVX2"
        process.submit(_table, heading, words, {"max_isa": "avx2"}, "f32").result()


if __name__ == "__main__":
    main()
