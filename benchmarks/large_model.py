"""Peak memory for an ONNX model with 2.5 GB of external weights, as a multiple of their size."""

import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

import ge_mlir as ge

WIDTH, LAYERS, LIMIT = 4096, 38, 2.0


def write_model(path: Path, x: NDArray[np.float32]) -> NDArray[np.float32]:
    """Linear layers, alternately as MatMul and as Gemm. Gives NumPy's result for `x`."""
    generator, nodes, weights = np.random.default_rng(0), [], []
    with path.with_name("weights").open("wb") as file:
        for layer in range(LAYERS):
            weight = (generator.random((WIDTH, WIDTH), np.float32) - 0.5) * (12 / WIDTH) ** 0.5
            tensor = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=weight.shape)
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in (("location", "weights"), ("offset", str(file.tell()))):
                tensor.external_data.add(key=key, value=value)
            weights.append(tensor)
            weight.tofile(file)
            names = [f"x{layer}", tensor.name], [f"h{layer}"]
            gemm = helper.make_node("Gemm", *names, transB=1)
            nodes.append(gemm if layer % 2 else helper.make_node("MatMul", *names))
            nodes.append(helper.make_node("Tanh", names[1], [f"x{layer + 1}"]))
            x = np.tanh(x @ (weight.T if layer % 2 else weight))
    first, last = (
        helper.make_tensor_value_info(f"x{n}", TensorProto.FLOAT, x.shape) for n in (0, LAYERS)
    )
    onnx.save(helper.make_model(helper.make_graph(nodes, "large", [first], [last], weights)), path)
    return x


def main() -> int:
    x = np.random.default_rng(1).standard_normal((4, WIDTH), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        expected = write_model(path := Path(folder) / "model.onnx", x)
        (actual,) = ge.compile(path).run([x]).values()
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    size = 4 * WIDTH**2 * LAYERS
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"weights {size / 1e9:.2f} GB, peak {peak / 1e9:.2f} GB: {peak / size:.2f} times")
    return int(peak > LIMIT * size)


if __name__ == "__main__":
    sys.exit(main())
