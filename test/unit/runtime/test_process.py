"""The runtime as a guest in a process that forks, is interrupted and drops its models."""

import gc
import os
import subprocess
import sys
import weakref
from contextlib import suppress
from itertools import count

import numpy as np
import pytest
from support.graphs import assert_close, graph_of, normal, reference

import ge_mlir as ge
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.support.text import external_weights

FORKS = """
import os, signal, sys, tempfile, threading, time, numpy as np, ge_mlir as ge
path = os.path.dirname(ge.__file__) + "/demo/digits.onnx"
x, compile = np.ones((200, 1, 8, 8), np.float32), ge.compile

def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(work() or 0)
    assert os.waitpid(child, 0)[1] == 0

def fork_beside_a_compile(is_reached):
    thread = threading.Thread(target=compile, args=[path], kwargs={"cache_dir": sys.argv[1]})
    thread.start()
    while thread.is_alive() and not is_reached():
        time.sleep(0.001)
    in_child(lambda: int(not compile(path).run([x])))
    thread.join()

def daemon():
    os.closerange(3, 256)
    files = [tempfile.TemporaryFile() for _ in range(10)]
    for _ in range(3):
        time.sleep(0.05)
        model.run([x])
    return int(any(os.fstat(file.fileno()).st_size for file in files))

fork_beside_a_compile(lambda: "onnx" in sys.modules)
from llvmlite.binding import ffi
sys.argv[1] += "/cold"
fork_beside_a_compile(lambda: "<locked" in repr(ffi.lib._lock._lock))
model = compile(path, threads=2)
in_child(daemon)
"""


def test_forks_beside_a_compile_and_of_a_daemon(tmp_path):
    subprocess.run([sys.executable, "-c", FORKS, tmp_path], check=True, timeout=240)


AFTER_MAIN = """
import atexit, sys, threading, numpy as np, ge_mlir as ge

def serve(size):
    b = ge.GraphBuilder()
    graph = b.build({"y": b.input("x", [2, size]) @ np.ones((size, size), np.float32)})
    model = ge.compile(graph, threads=2, cache_dir=sys.argv[1])
    print(int(model.run([np.ones((2, size))])["y"][0, 0]))

def after_main():
    threading.main_thread().join()
    serve(300)

atexit.register(serve, 400)
threading.Thread(target=after_main).start()
"""


def test_models_compile_after_the_main_thread_has_ended(tmp_path):
    command = [sys.executable, "-c", AFTER_MAIN, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.stdout.split() == ["300", "400"], done.stderr


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux")
def test_workers_end_with_the_last_model():
    graph = graph_of(lambda b, x: b(ops.Exp, x), normal(1 << 17))
    for _ in range(2):
        before = set(os.listdir("/proc/self/task"))
        models = [ge.compile(graph, threads=7) for _ in range(2)]
        workers = set(os.listdir("/proc/self/task")) - before
        models.pop()
        assert_close(models[0].run([normal(1 << 17)])["y0"], np.exp(normal(1 << 17)))
        assert len(workers & set(os.listdir("/proc/self/task"))) >= 6
        models.pop()
        assert len(workers & set(os.listdir("/proc/self/task"))) < 6


def test_weights_go_with_their_model():
    model = ge.compile(graph_of(lambda b, x: b(ops.Add, x, normal(9 << 20)), normal(1)))
    weight = weakref.ref(external_weights(model._module)[0].array)
    gc.collect()
    del model
    assert weight() is None


def interrupted_at(point, work):
    """Python looks for signals as a function starts, and as one in C returns."""
    events = count()

    def strike(frame, event, argument):
        is_ours = "ge_mlir" in frame.f_code.co_filename
        if event in ("call", "c_return") and is_ours and next(events) == point:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        sys.setprofile(strike)
        try:
            work()
        finally:
            sys.setprofile(None)
    return next(events) > point


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("options", [{}, {"sink": False, "max_streams": 2}])
def test_a_run_survives_ctrl_c_at_any_point(options):
    def function(b, x):
        left, right = b(ops.SoftmaxV2, x), b(ops.Tanh, x)
        return b(ops.BatchMatMulV2, left, right, adj_x1=True)

    graph = graph_of(function, normal(1, 32), shapes=[("N", 32)])
    inputs = [normal(rows, 32) for rows in range(1, 100)]
    expected = [reference(graph, [x])[0] for x in inputs]
    with ge.GeSession(options) as session:
        session.add_graph(1, graph)
        session.load_graph(1)
        for point in count(step=3):
            number = point * 37 % len(inputs)
            x = inputs[number]
            was_reached = interrupted_at(point, lambda x=x: session.run_graph(1, [x]))
            assert_close(session.run_graph(1, [x])[0].numpy(), expected[number], 1e-4)
            if not was_reached:
                break
        stats = session._graphs[1].loaded.executor.memory_stats()
        assert stats["hbm L2 of stream 0"].in_use == 0
        session.remove_graph(1)
    assert point > 50
