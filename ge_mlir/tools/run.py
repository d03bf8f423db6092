"""ge-run: runs a model, a `.gem` file or IR text."""

import argparse
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ge_mlir.api.model import Model, build
from ge_mlir.api.tensor_files import random_inputs, read_inputs, write_outputs
from ge_mlir.core.dims import format_shape
from ge_mlir.core.dtypes import Array, DType
from ge_mlir.runtime.inputs import Inputs
from ge_mlir.tools import command
from ge_mlir.tools.demo import run_demo

_BENCHMARK_SECONDS = 2
_MIN_RUNS = 5


def _describe(arrays: Mapping[str, Array]) -> str:
    return ", ".join(
        f"{name!r} {DType.of(a.dtype)}{format_shape(a.shape)}" for name, a in arrays.items()
    )


def _benchmark(model: Model, inputs: Inputs, progress: Callable[[str], object]) -> str:
    progress("benchmarking")
    times: list[float] = []
    end = time.perf_counter() + _BENCHMARK_SECONDS
    while (start := time.perf_counter()) < end or len(times) < _MIN_RUNS:
        model.run(inputs)
        times.append(1e3 * (time.perf_counter() - start))
    median = statistics.median(times)
    return f"latency: median {median:.3f} ms, best {min(times):.3f} ms, {len(times)} runs"


def _job(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    if args.demo == (args.model is not None):
        parser.error("give a model, or --demo")
    keywords = command.option_keywords(parser, args)
    if args.demo:
        if args.input or args.output or args.benchmark:
            parser.error("--demo takes no --input, --output or --benchmark")
        run_demo(keywords)
        return
    command.refuse_overwriting(parser, args.output, args.model, args.input)
    inputs = read_inputs(Path(args.input)) if args.input else None
    with command.progress() as progress:
        model = build(args.model, keywords, progress)
        if inputs is None:
            inputs = random_inputs(model, args.seed)
            command.note(
                f"no --input given; using random inputs (seed {args.seed}): {_describe(inputs)}"
            )
        progress("running")
        outputs = model.run(inputs)
        latency = _benchmark(model, inputs, progress) if args.benchmark else None
    if args.output:
        write_outputs(args.output, outputs)
    for name, array in outputs.items():
        first = np.array2string(array.ravel()[:6], precision=5, separator=", ", max_line_width=200)
        print(f"{_describe({name: array})}: {first[:-1]}{', ...' * (array.size > 6)}]")
    print(model.summary)
    if latency:
        print(latency)


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.new_parser("ge-run", "Run a model on the emulated NPU.")
    parser.add_argument("model", nargs="?", help="a model file, a .gem file or IR text")
    parser.add_argument("-i", "--input", metavar="IN.npz", help="default: random inputs")
    parser.add_argument("-o", "--output", metavar="OUT.npz", help="where to write the outputs")
    parser.add_argument("--seed", type=_natural, default=0, help="of the random inputs")
    parser.add_argument("--benchmark", action="store_true", help="time repeated runs")
    parser.add_argument("--demo", action="store_true", help="run the bundled digit classifier")
    command.add_option_flags(parser)
    return command.run_command(parser, _job, argv)


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)
