"""A 16 MB all-reduce in a graph, beside the bare call. Run it under torchrun, with 2 ranks."""

import statistics
import time

import numpy as np
import torch
import torch.distributed as dist

import ge_mlir as ge
from benchmarks.engines import ratio
from ge_mlir import es, hcom

ELEMENTS, ROUNDS = 4_000_000, 500


def main() -> None:
    b, ranks = ge.GraphBuilder(), hcom.get_rank_size()
    model = ge.compile(b.build({"y": es.HcomAllReduce(b.input("x", [ELEMENTS]))}))
    x, tensor = np.ones(ELEMENTS, np.float32), torch.zeros(ELEMENTS)
    if not (model.run([x])["y"] == ranks).all():
        raise SystemExit("the sum is wrong")
    ours: list[float] = []
    bare: list[float] = []
    for _ in range(ROUNDS):
        for times, call in (
            (ours, lambda: model.run([x])),
            (bare, lambda: dist.all_reduce(tensor)),
        ):
            dist.barrier()
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    if hcom.get_rank_id() == 0:
        median = 1e3 * statistics.median(ours)
        print(f"16 MB on {ranks} ranks: {median:.1f} ms, {ratio(ours, bare):.2f} of the bare call")


if __name__ == "__main__":
    main()
