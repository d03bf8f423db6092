import sys
import threading

import pytest
from llvmlite.binding import ffi

from ge_mlir.codegen.llvm import compiler
from ge_mlir.codegen.llvm.backlog import Backlog
from ge_mlir.codegen.llvm.builder import Unit
from ge_mlir.codegen.llvm.cache import ObjectCache
from ge_mlir.core.hardware.processor import host_processor

UNITS = [Unit.named("unit", "x" * length) for length in range(20)]


@pytest.mark.parametrize("threads", [1, 3])
def test_each_unit_is_compiled_once_and_nothing_is_left_behind(threads, tmp_path, monkeypatch):
    compiled = []

    def object_code(unit, processor):
        compiled.append(unit)
        return unit.name.encode()

    monkeypatch.setattr(compiler, "object_code", object_code)
    before = sys.getswitchinterval(), threading.active_count()
    for _ in range(2):
        with Backlog(ObjectCache(tmp_path), threads) as backlog:
            backlog.add(UNITS[:5] * 2, host_processor())
            codes = list(backlog.codes(UNITS, host_processor()))
        assert sorted(codes) == sorted(unit.name.encode() for unit in UNITS)
    assert sorted(compiled) == sorted(UNITS)
    assert (sys.getswitchinterval(), threading.active_count()) == before


def test_a_failure_on_another_thread_reaches_the_caller(tmp_path):
    with Backlog(ObjectCache(tmp_path), 2) as backlog, pytest.raises(RuntimeError, match="parsing"):
        list(backlog.codes(UNITS[1:], host_processor()))


def test_an_interrupt_inside_llvmlite_does_not_keep_its_lock(tmp_path):
    with pytest.raises(KeyboardInterrupt), Backlog(ObjectCache(tmp_path)):
        ffi.lib._lock.__enter__()
        raise KeyboardInterrupt
    other = threading.Thread(target=compiler.new_machine, args=[host_processor()], daemon=True)
    other.start()
    other.join(120)
    assert not other.is_alive()
