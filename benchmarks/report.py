"""What a report costs beside a cold compile and run, and whether its cure for SmolLM2 holds."""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import ge_mlir as ge
from benchmarks import language_models, zoo
from ge_mlir.diagnose.metrics import difference


def _cold_seconds(tool: str, folder: Path, *arguments: object) -> float:
    code = f"from ge_mlir.tools.{tool} import main; raise SystemExit(main())"
    flags = ["--input", folder / "in.npz", "--cache-dir", folder / tool]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code, *map(str, (*arguments, *flags))], check=True)
    return time.perf_counter() - start


def minilm_cost() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "in.npz", **zoo.tokens(1, 128))
        run = _cold_seconds("run", folder, zoo.minilm())
        report = _cold_seconds("report", folder, zoo.minilm(), "-o", folder / "page.html")
    print(f"MiniLM: report {report:.1f} s, compile and run {run:.1f} s, ratio {report / run:.1f}")


def smollm2_cure() -> None:
    path, inputs = language_models.smollm2(), language_models.smollm2_text()
    start = time.perf_counter()
    found = ge.report(path, inputs)
    print(f"{found}\nThe report took {time.perf_counter() - start:.0f} s.")
    kinds = {n.name: n.op_type for n in onnx.load(path, load_external_data=False).graph.node}
    print("Op types that overflow:", *sorted({kinds[name] for name in found.overflow}))
    (expected,) = onnxruntime.InferenceSession(path).run(None, inputs)
    for keep in ([], found.keep_fp32):
        # At O3 the norms are fused, which hides the overflow.
        model = ge.compile(path, precision="fp16", keep_dtype=keep, opt_level="O1")
        (logits,) = model.run(inputs).values()
        cosine = difference(expected, logits).cosine
        print(f"With {len(keep)} nodes kept, the cosine to ONNX Runtime's logits is {cosine:.6f}.")


def main() -> None:
    warnings.simplefilter("ignore", ge.GeWarning)
    minilm_cost()
    smollm2_cure()


if __name__ == "__main__":
    main()
