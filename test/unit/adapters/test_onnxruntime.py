"""Programs that are written for ONNX Runtime give the same with either import."""

import subprocess
import sys
from queue import Queue

import numpy as np
import onnx
import onnxruntime
import pytest
from support.onnx_models import parsed

import ge_mlir as ge
from ge_mlir.adapters import onnxruntime as adapter

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    model = parsed("""
        scaled (float[batch, 3] x, float[3] gain) => (float[batch, 3] y, int64[?, 1] best)
        <float[3] gain = {1, 2, 4}> { y = Mul(x, gain)  best = ArgMax<axis = 1>(y) }""")
    model.producer_name, model.model_version = "a test", 7
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}"})
    path = tmp_path_factory.mktemp("ort") / "scaled.onnx"
    onnx.save(model, path)
    return path


def described(args):
    return [(arg.name, arg.type, arg.shape) for arg in args]


def describing(ort, path):
    session = ort.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    meta = session.get_modelmeta()
    return [
        described([*session.get_inputs(), *session.get_overridable_initializers()]),
        described(session.get_outputs()[:1]),
        (meta.producer_name, meta.graph_name, meta.version, meta.custom_metadata_map),
        (session.get_providers(), ort.get_device()),
    ]


def running(ort, path):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(str(path), sess_options=options)
    first = session.run(None, {"x": X})
    return [
        first,
        session.run(["best", "y"], {"x": [[1.0, 5.0, 0.5]]}, ort.RunOptions()),
        session.run([], {"x": X, "gain": np.float32([3, 2, -1])}),
        session.run(["y"], {"x": ort.OrtValue.ortvalue_from_numpy(-X)}),
    ]


def fixing_a_size(ort, path):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = ort.InferenceSession(path, options)
    return described([*session.get_inputs(), *session.get_outputs()]), session.run(None, {"x": X})


def binding(ort, path):
    session, x, y = ort.InferenceSession(path), X.copy(), np.zeros_like(X)
    bound = session.io_binding()
    bound.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    bound.bind_output("best")
    bound.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    x += 1
    session.run_with_iobinding(bound)
    seen = [y.copy(), bound.copy_outputs_to_cpu()]
    value = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    value.update_inplace(-X)
    bound.bind_ortvalue_input("x", value)
    session.run_with_iobinding(bound)
    best = bound.get_outputs()[0]
    (again,) = session.run_with_ort_values(["y"], {"x": value})
    return [seen, y, again.numpy(), best.shape(), best.data_type(), best.device_name()]


@pytest.mark.parametrize("program", [describing, running, fixing_a_size, binding])
def test_a_program_changes_only_its_import(program, path):
    np.testing.assert_equal(program(adapter, path), program(onnxruntime, path))


def test_a_run_in_the_background_reports_to_its_callback(path):
    session, heard = adapter.InferenceSession(path), Queue()
    session.run_async(["y"], {"x": X}, lambda *told: heard.put(told), "mine")
    np.testing.assert_equal(heard.get(timeout=60), ([X * [1, 2, 4]], "mine", ""))
    session.run_async(None, {}, lambda *told: heard.put(told), None)
    assert "missing input 'x'" in heard.get(timeout=60)[2]


def test_further_keywords_reach_the_compiler(path):
    session = adapter.InferenceSession(path, precision="fp16", disabled_optimizers=["Any"])
    (y,) = session.run(["y"], {"x": np.full((1, 3), 1.0001, np.float32)})
    np.testing.assert_array_equal(y, [[1, 2, 4]])


def test_what_cannot_be_honoured_is_said(path, tmp_path):
    with pytest.warns(ge.GeWarning, match="no provider 'CUDAExecutionProvider'"):
        session = adapter.InferenceSession(path, providers=[("CUDAExecutionProvider", {})])
    options = adapter.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "fast.onnx")
    with pytest.warns(ge.GeWarning, match="writes no file"):
        adapter.InferenceSession(path, options)
    small = session.io_binding()
    small.bind_cpu_input("x", X)
    small.bind_ortvalue_output("y", adapter.OrtValue.ortvalue_from_numpy(X[:1].copy()))
    mistakes = {
        "no output 'z'": lambda: session.run(["z"], {"x": X}),
        "a list of the outputs' names": lambda: session.run("y", {"x": X}),
        "a dict of inputs": lambda: session.run(None, [X]),
        "providers by keyword": lambda: adapter.InferenceSession(path, ["CPUExecutionProvider"]),
        "terminate": lambda: session.run(None, {"x": X}, adapter.RunOptions(terminate=True)),
        "output 'y': cannot put": lambda: session.run_with_iobinding(small),
        "no device 'cuda'": lambda: small.bind_output("y", "cuda"),
        "not an ONNX model": lambda: adapter.InferenceSession(b"some text"),
        "absent.onnx": lambda: adapter.InferenceSession(tmp_path / "absent.onnx"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ge.GeError, match=message):
            mistake()


def test_onnx_runtime_is_not_needed(path):
    program = f"""
import sys
sys.modules["onnxruntime"] = None
from ge_mlir.adapters.onnxruntime import InferenceSession
print(InferenceSession({str(path)!r}).run(["y"], {{"x": [[1, 1, 1]]}})[0].tolist())"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[[1.0, 2.0, 4.0]]\n", done.stderr


@pytest.mark.parametrize("labels", ["int64s = [7, 3, 5]", 'strings = ["cat", "dog", "eel"]'])
def test_a_classifier_gives_dictionaries(labels):
    model = parsed(f"""
        g (float[N, 3] x) => (int64[N, 1] best, float[N, 3] named) {{
            scores = Neg(x)
            best = ArgMax<axis = 1>(scores)
            named = ai.onnx.ml.ZipMap<classlabels_{labels}>(scores) }}""")
    model.graph.output[1].ClearField("type")
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    ours, theirs = (o.InferenceSession(model.SerializeToString()) for o in (adapter, onnxruntime))
    assert described(ours.get_outputs()) == described(theirs.get_outputs())
    (best, named), expected = ours.run(None, {"x": X}), theirs.run(None, {"x": X})
    assert (best.tolist(), named) == (expected[0].tolist(), expected[1])
    with pytest.raises(ge.GeError, match="cannot hold 'named'"):
        ours.run_with_ort_values(None, {"x": adapter.OrtValue.ortvalue_from_numpy(X)})
