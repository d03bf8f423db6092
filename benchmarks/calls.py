"""What a call costs: one op beside ONNX Runtime, and 100 small ops as a graph and eagerly."""

import statistics
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime

import ge_mlir as ge
from benchmarks import engines
from ge_mlir import es

_ONE_OP = """<ir_version: 8, opset_import: ["" : 17]>
    one_op (float[16] x) => (float[16] y) { y = Relu(x) }"""


def chain(x: Any) -> Any:
    for _ in range(25):
        x = es.Tanh(es.Add(es.Mul(es.Abs(x), 0.9), 0.1))
    return x


def numpy_chain(x: Any) -> Any:
    for _ in range(25):
        x = np.tanh(np.abs(x) * 0.9 + 0.1)
    return x


def compare(title: str, first: engines.Engine, second: engines.Engine) -> None:
    inputs = {"x": np.linspace(-1, 1, 16, dtype=np.float32)}
    np.testing.assert_allclose(first(inputs), second(inputs), atol=1e-6)
    rounds = engines.take_turns([first, second], inputs)
    micros = (1e6 * statistics.median(times) for times in rounds)
    print("{:46} {:9.1f} {:9.1f} {:8.2f}".format(title, *micros, engines.ratio(*rounds)))


def main() -> None:
    proto, b = onnx.parser.parse_model(_ONE_OP), ge.GraphBuilder()
    peer, model = onnxruntime.InferenceSession(proto.SerializeToString()), ge.compile(proto)
    print(f"{'':46} {'first us':>9} {'second us':>9} {'ratio':>8}")
    with ge.GeSession() as session:
        session.add_graph(1, proto)
        session.add_graph(2, b.build(chain(b.input("x", [16]))))
        compare(
            "one op: Model.run to ONNX Runtime",
            lambda inputs: model.run(inputs)["y"],
            lambda inputs: peer.run(None, inputs)[0],
        )
        compare(
            "one op: GeSession.run_graph to ONNX Runtime",
            lambda inputs: session.run_graph(1, [inputs["x"]])[0],
            lambda inputs: peer.run(None, inputs)[0],
        )
        compare(
            "100 elementwise ops: eager to graph",
            lambda inputs: chain(inputs["x"]),
            lambda inputs: session.run_graph(2, [inputs["x"]])[0],
        )
        compare(
            "100 elementwise ops: plain NumPy to graph",
            lambda inputs: numpy_chain(inputs["x"]),
            lambda inputs: session.run_graph(2, [inputs["x"]])[0],
        )


if __name__ == "__main__":
    main()
