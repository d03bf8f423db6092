import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.graphs import assert_close, graph_of, normal, reference

import ge_mlir as ge
from ge_mlir.analysis.planner import Planner
from ge_mlir.codegen.llvm.backlog import Backlog
from ge_mlir.dialects.ascend import ops
from ge_mlir.runtime.tasks.task_lists import TaskList
from ge_mlir.tools.opt import main


def two_layers(b, x):
    hidden = b(ops.Relu, b(ops.BatchMatMulV2, x, normal(64, 200)))
    return b(ops.SoftmaxV2, b(ops.BatchMatMulV2, hidden, normal(200, 30)))


def test_a_static_graph_is_one_native_call(monkeypatch):
    x = normal(5, 64)
    model = ge.compile(graph_of(two_layers, x))
    cores, calls = model._executor.kernels.cores, []
    monkeypatch.setattr(cores, "run", lambda *args, run=cores.run: calls.append(args) or run(*args))
    model.run([x])
    assert (model.summary.launch_num, len(calls)) == (3, 1)


def test_threads_share_a_dynamic_model_that_never_recompiles(monkeypatch):
    graph = graph_of(two_layers, normal(1, 64), shapes=[("N", 64)])
    models = [ge.compile(graph, threads=2) for _ in range(2)]
    monkeypatch.delattr(Backlog, "codes")
    inputs = [normal(rows, 64) / 8 for rows in range(0, 600, 3)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda x: models[len(x) % 2].run([x])["y0"], inputs))
    for x, y in zip(inputs, outputs):
        assert_close(y, reference(graph, [x])[0], 1e-4)


def test_outputs_are_the_callers_own():
    def function(b, x):
        y = b(ops.Neg, x)
        return x, y, y, b.reshape(y, [2, 3]), b.constant(normal(20))

    x = normal(6)
    graph = graph_of(function, x)
    outputs = list(ge.compile(graph).run([x]).values())
    for actual, expected in zip(outputs, reference(graph, [x])):
        assert_close(actual, expected)
        assert sum(np.shares_memory(actual, other) for other in (x, *outputs)) == 1


def test_a_shape_that_depends_on_data():
    def function(b, x, shape):
        return b(ops.ReduceSum, b(ops.Exp, b(ops.Reshape, x, shape)), [1])

    x = normal(24)
    graph = graph_of(function, x, np.array([4, 6]))
    model = ge.compile(graph)
    with pytest.raises(ge.GeError, match="cannot reshape"):
        model.run([x, np.array([5, 5])])
    for shape in map(np.array, ([4, 6], [-1, 2])):
        assert_close(model.run([x, shape])["y0"], reference(graph, [x, shape])[0])


def test_sizes_that_cannot_be_proved_are_checked():
    graph = graph_of(lambda b, x, y: b(ops.Add, x, y), *[normal(3)] * 2, shapes=["A", "B"])
    with pytest.raises(ge.GeError, match=re.escape("shapes [[3], [4]] do not broadcast")):
        ge.compile(graph).run([normal(3), normal(4)])


@pytest.mark.parametrize("stop_after", ["ge-lower-to-exe", "ge-zero-copy", "ge-sink"])
def test_each_stage_of_lowering_runs(stop_after, tmp_path):
    x = normal(5, 64) / 8
    graph, passes = graph_of(two_layers, x), ["ge-lower-to-exe", "ge-zero-copy", "ge-sink"]
    graph.save(tmp_path / "a.mlir")
    chosen = ",".join(passes[: passes.index(stop_after) + 1])
    assert main([str(tmp_path / "a.mlir"), "-p", chosen, "-o", str(tmp_path / "b.mlir")]) == 0
    assert_close(ge.compile(tmp_path / "b.mlir").run([x])["y0"], reference(graph, [x])[0], 1e-4)


IDLE_AND_FORK = """
import os, time, numpy as np, ge_mlir as ge
model = ge.compile(os.path.dirname(ge.__file__) + "/demo/digits.onnx", threads=2)
x = np.ones((200, 1, 8, 8), np.float32)
expected = model.run([x])["probabilities"]
if (child := os.fork()) == 0:
    os._exit(int((model.run([x])["probabilities"] != expected).any()))
assert os.waitpid(child, 0)[1] == 0
for attempt in range(100):
    before = time.process_time()
    time.sleep(0.1)
    if time.process_time() - before < 0.005:
        break
else:
    raise SystemExit("the workers never sleep")
"""


def test_workers_sleep_when_idle_and_survive_a_fork():
    subprocess.run([sys.executable, "-c", IDLE_AND_FORK], check=True, timeout=120)


@pytest.mark.parametrize("sanitize", [False, True])
def test_constant_work_runs_once_in_init(sanitize):
    def function(b, x):
        table = b(ops.SoftmaxV2, b.create(ops.Reshape, normal(200), [2, 100]).y)
        return b(ops.Add, x, table), table

    x = normal(2, 100)
    graph = graph_of(function, x)
    model = ge.compile(graph, opt_level="O1", constant_folding=False, sanitize=sanitize)
    for _ in range(2):
        with model._executor.profiled() as spans:
            outputs = model.run([x]).values()
        assert [span.name for span in spans] == ["add_0"]
        for actual, expected in zip(outputs, reference(graph, [x])):
            assert_close(actual, expected)
            actual[:] = 0


def test_a_growing_sequence_is_seldom_planned_and_a_seen_shape_never(monkeypatch):
    made = Counter()
    for owner, method in ((Planner, "plan"), (TaskList, "__init__")):
        real = getattr(owner, method)
        monkeypatch.setattr(owner, method, lambda *a, r=real, o=owner: made.update([o]) or r(*a))
    model = ge.compile(graph_of(two_layers, normal(1, 64), shapes=[("N", 64)]))
    for rows in (*range(100, 200), *range(100, 200)):
        model.run([normal(rows, 64)])
    assert made[TaskList] == 100
    assert made[Planner] <= 5
