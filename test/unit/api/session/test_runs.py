import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.graphs import assert_close, normal
from support.sessions import affine, refused

import ge_mlir as ge
from ge_mlir import Status, acl, es
from ge_mlir.api.session.queued_runs import QUEUE_LENGTH

X = normal(3, 4)


def test_eight_threads_and_a_thousand_runs_of_mixed_shapes_keep_their_results(session):
    session.add_graph(2, affine())
    inputs = [normal(1 + n % 37, 4, seed=n) for n in range(1000)]
    calls = []

    def both(n):
        future = session.run_graph_async(
            2, [inputs[n]], lambda status, _: calls.append((n, status))
        )
        return session.run_graph(1, [inputs[n]]), future

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(both, range(1000)))
    for x, ((blocking,), future) in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(blocking, 2 * x + 1)
        np.testing.assert_array_equal(future.result()[0], 2 * x + 1)
    assert sorted(calls) == [(n, Status.SUCCESS) for n in range(1000)]


def test_the_callback_fires_once_on_every_kind_of_failure(session):
    calls = []

    def callback(status, outputs):
        calls.append((status, outputs))

    assert "has shape" in str(session.run_graph_async(1, [X.T], callback).exception())
    session.add_graph(2, affine())
    session.run_graph(2, [X])
    for graph_id in (2, 3):
        with pytest.raises(ge.GeError):
            session.run_graph_async(graph_id, [X], callback)
    statuses = [Status.PARAM_INVALID, Status.UNSUPPORTED, Status.GE_GRAPH_GRAPH_NOT_EXIST]
    assert calls == [(status, []) for status in statuses]


def test_a_raising_callback_is_logged_and_harms_nothing(session, caplog):
    futures = [session.run_graph_async(1, [X], lambda *_: 1 / 0) for _ in range(2)]
    for future in futures:
        assert_close(np.asarray(future.result()[0]), 2 * X + 1)
    assert caplog.text.count("ZeroDivisionError") == 2


def hold_up(session):
    """Block the queue until the event that this gives is set."""
    reached, gate = threading.Event(), threading.Event()
    session.run_graph_async(1, [X], lambda *_: (reached.set(), gate.wait()))
    reached.wait()
    return gate


def test_a_full_queue_makes_the_caller_wait_and_closing_drains_it(session):
    gate, array, statuses = hold_up(session), X.copy(), []
    alive = weakref.ref(array)
    futures = [session.run_graph_async(1, [array]) for _ in range(QUEUE_LENGTH - 1)]
    cancelled = session.run_graph_async(1, [X], lambda status, _: statuses.append(status))
    del array
    with ThreadPoolExecutor(1) as pool:
        try:
            late = pool.submit(session.run_graph_async, 1, [X])
            with pytest.raises(TimeoutError):
                late.result(0.05)
            assert alive() is not None and cancelled.cancel()
            with refused(Status.GE_GRAPH_GRAPH_IS_RUNNING, "wait for their futures"):
                session.remove_graph(1)
        finally:
            gate.set()
        futures.append(late.result())
    session.close()
    assert all(future.done() and future.exception() is None for future in futures)
    assert (statuses, alive()) == ([Status.FAILED], None)


def test_a_callback_may_queue_more_and_close_the_session(session):
    later = []

    def callback(status, outputs):
        later.extend(session.run_graph_async(1, outputs) for _ in range(QUEUE_LENGTH + 1))
        session.close()

    session.run_graph_async(1, [X], callback).result()
    assert_close(np.asarray(later[-1].result()[0]), 4 * X + 3)


def test_runs_chain_on_a_stream_and_write_into_the_callers_tensors(session):
    x, y, result = ge.Tensor.empty([3, 4]), ge.Tensor.empty([100]), np.empty_like(X)
    with acl.Stream() as stream:
        acl.memcpy_async(x, X, stream)
        middle = session.run_graph_with_stream_async(1, stream, {"x": x})
        assert session.run_graph_with_stream_async(1, stream, middle, [y]) == [y]
        acl.memcpy_async(result, y, stream)
    assert y.shape == (3, 4)
    assert_close(result, 4 * X + 3)


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        (lambda x: ([X], []), "on the device"),
        (lambda x: ([x], [ge.Tensor(X.copy())]), "on the device"),
        (lambda x: ([ge.Tensor.empty([3, 4], np.float16)], []), "must be f32"),
        (lambda x: ([x], [ge.Tensor.empty([2])]), "48 bytes"),
        (lambda x: ([x], [None, None]), "expected 1 outputs"),
        (lambda x: ([x], [x]), "overlaps"),
        (lambda x: (acl.free(x) or [x], []), "input 'x'.*freed"),
    ],
)
def test_wrong_tensors_are_refused_before_anything_is_queued(session, tensors, message):
    with acl.Stream() as stream, pytest.raises(ge.GeError, match=message):
        session.run_graph_with_stream_async(1, stream, *tensors(ge.Tensor(X).to_device()))
    session.remove_graph(1)


def test_an_output_whose_shape_depends_on_data_gets_memory_in_the_run(session):
    b, gate = ge.GraphBuilder(), threading.Event()
    session.add_graph(2, b.build(es.Range(0, b.input("n", [], np.int64), 1)))
    with acl.Stream() as stream:
        stream.launch_callback(gate.wait)
        try:
            n = [ge.Tensor(np.array(5)).to_device()]
            (made,) = session.run_graph_with_stream_async(2, stream, n)
            (given,) = session.run_graph_with_stream_async(
                2, stream, n, [ge.Tensor.empty([9], "i64")]
            )
            with pytest.raises(ge.GeError, match="no memory yet"):
                made.to_host()
            with refused(Status.GE_GRAPH_GRAPH_IS_RUNNING, "synchronise"):
                session.remove_graph(2)
        finally:
            gate.set()
        stream.synchronize()
        session.run_graph_with_stream_async(2, stream, n, [ge.Tensor.empty([2], "i64")])
        with pytest.raises(ge.GeError, match="graph 2"):
            stream.synchronize()
    assert made.to_host().numpy().tolist() == given.to_host().numpy().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "touch",
    [
        lambda x, y: y.to_host(),
        lambda x, y: acl.free(x),
        lambda x, y: acl.free(y),
        lambda x, y: acl.memcpy(x, X),
        lambda x, y: acl.memcpy_async(X.copy(), y, acl.Stream()),
    ],
)
def test_the_sanitizer_reports_touching_a_tensor_before_its_stream_is_synchronised(session, touch):
    session.add_graph(2, affine(), {"sanitize": True})
    x = ge.Tensor(X).to_device()
    with acl.Stream() as stream:
        (y,) = session.run_graph_with_stream_async(2, stream, [x])
        with pytest.raises(ge.GeError, match=r"sanitizer.*of graph 2"):
            touch(x, y)
    assert_close(y.to_host().numpy(), 2 * X + 1)
    acl.free(x)


def test_without_the_sanitizer_freed_memory_stays_until_the_run_is_over(session):
    big, gate = normal(1 << 18, 4), threading.Event()
    x = ge.Tensor(big).to_device()
    with acl.Stream() as stream:
        stream.launch_callback(gate.wait)
        (y,) = session.run_graph_with_stream_async(1, stream, [x])
        acl.free(x)
        acl.get_mem_info()
        acl.memset(acl.malloc(big.nbytes), 0)
        gate.set()
    assert_close(y.to_host().numpy(), 2 * big + 1)
