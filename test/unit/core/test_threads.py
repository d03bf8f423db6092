import threading

import pytest

from ge_mlir.core.threads import SpareThreads, results_of


def test_the_caller_does_the_work_if_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with SpareThreads(2) as spare:
        jobs = [spare.offer(number.__neg__) for number in range(3)]
        assert sorted(results_of(jobs)) == [-2, -1, 0]


def test_a_failure_on_a_spare_thread_reaches_the_caller():
    has_begun = threading.Event()
    with SpareThreads(1) as spare, pytest.raises(ZeroDivisionError):
        job = spare.offer(lambda: has_begun.set() or 1 / 0)
        has_begun.wait()
        job.result()


def test_an_interrupt_waits_for_the_job_that_has_begun_and_drops_the_rest():
    has_begun, may_end, done = threading.Event(), threading.Event(), []

    def first():
        has_begun.set()
        may_end.wait()
        done.append("first")

    with pytest.raises(KeyboardInterrupt), SpareThreads(1) as spare:
        spare.offer(first)
        spare.offer(lambda: done.append("second"))
        has_begun.wait()
        (thread,) = spare._threads
        thread.join = lambda: (may_end.set(), threading.Thread.join(thread))
        raise KeyboardInterrupt
    assert done == ["first"]
