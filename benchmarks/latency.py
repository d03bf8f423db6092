"""fp32 latency beside ONNX Runtime and OpenVINO: one file, one process, taking turns.

Words on the command line choose some of the models.
"""

import statistics
import sys

from benchmarks import engines, zoo


def main() -> None:
    print(f"{'':18} threads   ours ms  to ORT  to OpenVINO  to the faster     error")
    ratios = []
    for title, (model, inputs) in zoo.cases(sys.argv[1:]).items():
        for threads in (1, 2):
            makers = (engines.ours, engines.onnx_runtime, engines.openvino)
            contenders = [make(model(), threads) for make in makers]
            actual, expected, other = (engine(inputs) for engine in contenders)
            # Piper amplifies rounding, so that even the peers are nearly 1e-4 apart.
            allowed = max(1e-4, 3 * engines.relative_error(other, expected))
            if not (error := engines.relative_error(actual, expected)) <= allowed:
                raise SystemExit(f"{title}: the results differ by {error:.1e}")
            ours, *peers = engines.take_turns(contenders, inputs)
            to_each = [engines.ratio(ours, peer) for peer in peers]
            ratios.append([*to_each, max(to_each)])
            row = (title, threads, 1e3 * statistics.median(ours), *ratios[-1], error)
            print("{:18} {:7} {:9.2f} {:7.2f} {:12.2f} {:14.2f} {:9.1e}".format(*row), flush=True)
    for name, summary in (("geometric mean", statistics.geometric_mean), ("worst", max)):
        print("{:36} {:7.2f} {:12.2f} {:14.2f}".format(name, *map(summary, zip(*ratios))))


if __name__ == "__main__":
    main()
