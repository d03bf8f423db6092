import gc

import pytest

import ge_mlir as ge


def test_a_failed_compile_leaves_the_collector_as_it_was(tmp_path):
    before = gc.get_threshold()
    with pytest.raises(ge.GeError):
        ge.compile(tmp_path / "missing.onnx")
    assert gc.get_threshold() == before
