"""Several processes on loopback, started by torchrun."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ge_mlir as ge
from ge_mlir import es

ROOT = Path(__file__).parents[3]


def torchrun(ranks, *command):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", str(ranks)]
    local = ["--standalone", "--local-addr", "127.0.0.1"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([*launch, *local, *map(str, command)], env=environment, check=True, timeout=600)


@pytest.mark.parametrize(
    ("ranks", "scenarios"),
    [(2, "fused_and_in_a_loop overlap from_pytorch silence"), (4, "")],
    ids=["two", "four"],
)
def test_scenarios(ranks, scenarios):
    common = "each_collective uneven_shares ragged_all_to_all groups examples disagreement"
    torchrun(
        ranks, Path(__file__).with_name("scenarios.py"), *f"{common} {scenarios} death".split()
    )


def test_ge_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    b = ge.GraphBuilder()
    x = b.input("x", [3])
    ge.compile(b.build({"y": es.HcomAllReduce(x, group="pair") - x})).save("m.gem")
    for rank in (0, 1):
        np.savez(f"in{rank}.npz", x=np.full(3, rank + 1.0))
    flags = (
        "m.gem --input in{rank}.npz --output out{rank}.npz --profile trace.json --group pair=0,1"
    )
    torchrun(
        2, "--no-python", Path(sys.executable).with_name("ge-run"), *flags.split(), "--benchmark"
    )
    assert [np.load(f"out{rank}.npz")["y"][0] for rank in (0, 1)] == [2, 1]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {e["cat"]: e["tid"] for e in events if "cat" in e} == {"vector": 1, "hccl": 2}
