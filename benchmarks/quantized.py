"""int8 latency beside ONNX Runtime, OpenVINO and our own fp32, and the weights on the device.

The files are made by ONNX Runtime's quantiser on first use. Words on the command line choose some
of the models. On AVX2 without VNNI, the peers add pairs of products in 16 bits, which may saturate.
"""

import os
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import ge_mlir as ge
from benchmarks import engines, zoo
from ge_mlir.core.hardware.processor import host_processor

_LEAST_COSINE = 0.98  # each layer's rounding sends some later values to another step


def dynamic(source: Callable[[], Path]) -> Path:
    """Weights in int8; each product's input is quantised as the model runs."""

    def write(path: Path) -> None:
        import onnx
        from onnxruntime import quantization

        model = onnx.load(source())
        del model.graph.value_info[:]  # the quantiser transposes Gemm's weights, but not these
        quantization.quantize_dynamic(model, path, per_channel=True)

    return zoo.made_once(f"{source().parent.name}_dynamic_int8", write)


def static(source: Callable[[], Path]) -> Path:
    """The QDQ form, with u8 activations and i8 weights by channel, which the peers run fastest."""

    def write(path: Path) -> None:
        from onnxruntime import quantization

        class Images(quantization.CalibrationDataReader):  # type: ignore[misc]
            batches = iter([zoo.images(1)])

            def get_next(self) -> engines.Inputs | None:
                return next(self.batches, None)

        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            source(), path, Images(), per_channel=True, activation_type=unsigned
        )

    return zoo.made_once(f"{source().parent.name}_static_int8", write)


CASES = {
    "MiniLM 1x128": (dynamic, zoo.minilm, zoo.tokens(1, 128)),
    "BERT-base 1x128": (dynamic, zoo.bert_base, zoo.tokens(1, 128)),
    "ResNet-50": (static, zoo.resnet50, zoo.images(1)),
    "MobileNetV2": (static, zoo.mobilenet_v2, zoo.images(1)),
}


def _expected(path: Path, inputs: engines.Inputs) -> zoo.Array:
    """ONNX Runtime's result with its sums kept from saturating."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")
    result: zoo.Array = onnxruntime.InferenceSession(path, options).run(None, inputs)[0]
    return result


def _chosen(words: list[str]) -> list[str]:
    return [title for title in CASES if any(w.lower() in title.lower() for w in words or [""])]


def _held_to_avx2(words: list[str]) -> None:
    """ONNX Runtime cannot be held so."""
    print(f"{'on AVX2, 2 threads':18}  to OpenVINO  to our fp32")
    for title in _chosen(words):
        quantized, source, inputs = CASES[title]
        path = quantized(source)
        narrow, wide = (engines.ours(file, 2, max_isa="avx2") for file in (path, source()))
        ours, *others = engines.take_turns([narrow, engines.openvino(path, 2), wide], inputs)
        ratios = (engines.ratio(ours, other) for other in others)
        print("{:18} {:12.2f} {:12.2f}".format(title, *ratios), flush=True)


def main() -> None:
    print(f"target: {host_processor().best_target.name}")
    print(f"{'':16} threads  ours ms  to ORT  to OpenVINO  to our fp32  weights to file  cosine")
    to_faster = []
    for title in _chosen(sys.argv[1:]):
        quantized, source, inputs = CASES[title]
        path = quantized(source)
        expected = _expected(path, inputs)
        for threads in (1, 2):
            model = ge.compile(path, threads=threads)

            def run(inputs: engines.Inputs, model: ge.Model = model) -> zoo.Array:
                return next(iter(model.run(inputs).values()))

            peers = [make(path, threads) for make in (engines.onnx_runtime, engines.openvino)]
            contenders = [run, *peers, engines.ours(source(), threads)]
            actual, *_ = [engine(inputs) for engine in contenders]
            if not (cosine := engines.cosine(actual, expected)) >= _LEAST_COSINE:
                raise SystemExit(f"{title}: the results agree only to a cosine of {cosine:.4f}")
            ours, *others = engines.take_turns(contenders, inputs)
            ratios = [engines.ratio(ours, other) for other in others]
            to_faster.append(max(ratios[:2]))
            weights = model.summary.const_memory_size / path.stat().st_size
            row = (title, threads, 1e3 * statistics.median(ours), *ratios, weights, cosine)
            line = "{:16} {:7} {:8.2f} {:7.2f} {:12.2f} {:12.2f} {:16.2f} {:7.4f}"
            print(line.format(*row), flush=True)
    mean, worst = statistics.geometric_mean(to_faster), max(to_faster)
    print(f"to the faster peer: {mean:.2f} as a geometric mean, {worst:.2f} at worst")
    if host_processor().best_target.name.startswith(("avx512", "avx_vnni")):
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"  # OpenVINO reads it once in a process
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(_held_to_avx2, sys.argv[1:]).result()


if __name__ == "__main__":
    main()
