import gc
import signal
import subprocess
import sys
import threading
import tracemalloc

import pytest
from support.graphs import normal
from support.sessions import MODES, mlp

import ge_mlir as ge
from ge_mlir import acl

PRELUDE = """
import os, sys, threading, time
import numpy as np
import ge_mlir as ge
from ge_mlir import acl, es

b = ge.GraphBuilder()
turns = b.input("turns", [], np.int64)
graph = b.build(es.While(lambda i: i < turns, lambda i: i + 1, b.constant(0)))
session = ge.GeSession({"threads": 2})
for graph_id in (1, 2, 3):
    session.add_graph(graph_id, graph)
    session.load_graph(graph_id)
forever, stream = np.array(2**62), acl.Stream()
"""


def start(program):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + program]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        return (*process.communicate(timeout=60), process.returncode)
    finally:
        process.kill()


def test_opening_and_closing_200_times_leaks_no_thread_and_no_memory():
    b, x = ge.GraphBuilder(), normal(32)
    graph = b.build(b.input("x", [32]) + x)

    def cycle(times):
        for number in range(times):
            with ge.GeSession({"threads": 1}) as session:
                session.add_graph(1, graph)
                MODES[number % 3](session, 1, x)
        gc.collect()
        return set(threading.enumerate()), acl.get_mem_info().free

    threads, free = cycle(188)
    tracemalloc.start()
    try:
        cycle(3)
        before = tracemalloc.get_traced_memory()[0]
        threads_after, free_after = cycle(9)
        grown = tracemalloc.get_traced_memory()[0] - before
    finally:
        tracemalloc.stop()
    assert not [thread for thread in threads_after if thread.name == "ge-stream"]
    assert threads_after <= threads and free_after == free
    assert grown < 9 * 2000


def test_a_session_that_is_dropped_gives_its_memory_back():
    gc.collect()
    free, session = acl.get_mem_info().free, ge.GeSession()
    session.add_graph(1, mlp())
    session.load_graph(1)
    assert acl.get_mem_info().free < free
    del session
    gc.collect()
    assert acl.get_mem_info().free == free


@pytest.mark.parametrize(
    "run",
    ["session.run_graph(1, [forever])", "with session: session.run_graph_async(2, [forever])"],
)
def test_ctrl_c_ends_an_endless_run(run):
    process = start(f"""
threading.Timer(0.2, print, ["running"], {{"flush": True}}).start()
try:
    {run}
except KeyboardInterrupt:
    with ge.GeSession() as another:
        another.add_graph(1, graph)
        print(another.run_graph(1, [3])[0].numpy())
""")
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert finish(process) == ("3\n", "", 0)


def test_a_forked_child_runs_graphs_and_both_exit_with_runs_in_flight():
    process = start("""
busy = session.run_graph_async(2, [forever], lambda status, _: print(status.name, flush=True))
session.run_graph_with_stream_async(3, stream, [ge.Tensor(forever).to_device()])
time.sleep(0.1)
if os.fork() == 0:
    assert "parent process" in str(busy.exception())
    print(session.run_graph(1, [4])[0].numpy(), session.run_graph_async(2, [5]).result()[0].numpy())
    session.close()
    sys.exit()
assert os.wait()[1] == 0
""")
    assert finish(process) == ("4 5\nFAILED\n", "", 0)
