"""Choosing a SavedModel's graph on the command line."""

import json

import numpy as np
import pytest
from support.recordings import FIXTURES

from ge_mlir.tools import compile, opt, report, run

COUNTER, OPEN_RANK = (str(FIXTURES / "tensorflow" / n / "model") for n in ("counter", "open_rank"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("model", [[COUNTER, "--signature", "add"], ["m.gem"], ["m.mlir"]])
def test_a_signature_is_chosen_by_key(model):
    np.savez("in.npz", times=np.int32(3))
    assert compile.main([COUNTER, "--signature", "add", "--tags", "serve", "-o", "m.gem"]) == 0
    assert opt.main([COUNTER, "--signature", "add", "-o", "m.mlir"]) == 0
    assert run.main([*model, "-i", "in.npz", "-o", "out.npz"]) == 0
    assert np.load("out.npz")["count"] == 7


def test_a_cut_takes_the_rank_of_its_data(tmp_path):
    np.savez("in.npz", mul=np.ones((2, 3), np.float32))
    cut = [OPEN_RANK, "--feed", "mul", "--fetch", "y:0", "-i", "in.npz"]
    assert run.main([*cut, "-o", "out.npz"]) == 0
    assert np.load("out.npz")["y:0"].tolist() == [3, 3]
    assert report.main([*cut, "--json", "r.json"]) == 0
    assert json.loads((tmp_path / "r.json").read_text())["ready"]
