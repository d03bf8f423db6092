"""What each rank does in `test_ranks.py`: `python scenarios.py NAME...`."""

import os
import sys
import time
from functools import partial

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16
from torch.distributed import _functional_collectives as functional

import ge_mlir as ge
from examples import data_parallel, tensor_parallel
from ge_mlir import es, hcom

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def data(rank, shape, dtype=np.float32):
    """Small whole numbers, whose sums and products are exact in every type."""
    return np.random.default_rng([rank, *shape]).integers(1, 4, shape).astype(dtype)


def compiled(function, *arrays, shapes=None, **options):
    b = ge.GraphBuilder()
    shapes = shapes or [array.shape for array in arrays]
    inputs = [b.input(f"x{n}", s, a.dtype) for n, (a, s) in enumerate(zip(arrays, shapes))]
    return ge.compile(b.build(function(*inputs)), **options)


def check(model, inputs, expected):
    for actual, wanted in zip(model.run(inputs).values(), expected, strict=True):
        np.testing.assert_array_equal(actual, np.asarray(wanted, actual.dtype), strict=True)


def each_collective():
    def function(x):
        return [
            *(es.HcomAllReduce(x, reduction=how) for how in ("sum", "prod", "max", "min")),
            es.HcomReduceScatter(x, rank_size=SIZE),
            es.HcomAllGather(x, rank_size=SIZE),
            es.HcomAllToAll(x),
            *es.HcomBroadcast([x, x], root_rank=SIZE - 1),
        ]

    for dtype in (np.float32, np.float16, bfloat16, np.float64, np.int8, np.int32, np.int64):
        model = compiled(function, data(0, (1,), dtype), shapes=[(None, None)])
        assert model.summary.engines["hccl"] == 8
        for shape in ((SIZE, 1), (3 * SIZE, 37), (0, 5), (SIZE * 129, 257)):
            xs = np.stack([data(rank, shape, dtype) for rank in range(SIZE)])
            reduced = [f(xs.astype(float), 0) for f in (np.sum, np.prod, np.max, np.min)]
            parts = [np.split(x, SIZE)[RANK] for x in xs]
            moved = [np.concatenate(xs), np.concatenate(parts), xs[-1], xs[-1]]
            check(model, [xs[RANK]], [*reduced, np.split(reduced[0], SIZE)[RANK], *moved])


def uneven_shares():
    hcom.create_group("first", [0])
    for shape in ((), (SIZE - 1,), (SIZE + 1,), (2_200_001,)):
        xs = [data(rank, shape, np.int64) for rank in range(SIZE)]
        check(compiled(es.HcomAllReduce, xs[0]), [xs[RANK]], [sum(xs)])
        if RANK == 0:
            check(compiled(partial(es.HcomAllReduce, group="first"), xs[0]), xs[:1], xs[:1])


def ragged_all_to_all():
    """Rank i sends i + 2j elements to rank j, with a gap after each run."""
    sent, taken = np.arange(SIZE) * 2 + RANK, np.arange(SIZE) + 2 * RANK
    lists = [sent, np.arange(SIZE) * 20, taken, np.cumsum(taken + 1) - taken - 1]
    runs = [[*data(i, (20 * SIZE,))[20 * RANK :][:count], 0] for i, count in enumerate(taken)]
    x, expected = data(RANK, (20 * SIZE,)), [np.concatenate(runs)[:-1]]
    check(compiled(lambda x: es.HcomAllToAllV(x, *lists), x), [x], expected)
    check(compiled(es.HcomAllToAllV, x, *lists), [x, *lists], expected)


def groups():
    for parity in (0, 1):
        hcom.create_group("alike", range(parity, SIZE, 2))
    assert (hcom.get_rank_id("alike"), hcom.get_rank_size("alike")) == (RANK // 2, SIZE // 2)

    def function(x):
        return [
            es.HcomAllReduce(x, group="alike"),
            es.HcomBroadcast([x], root_rank=0, group="alike"),
        ]

    xs = [data(rank, (9,)) for rank in range(RANK % 2, SIZE, 2)]
    check(compiled(function, xs[0]), [data(RANK, (9,))], [sum(xs), xs[0]])
    with pytest.raises(ge.GeError, match="in no group named 'other'"):
        es.HcomAllReduce(xs[0], group="other")


def fused_and_in_a_loop():
    def function(a, b):
        _, total = es.While(lambda i, x: i < 3, lambda i, x: (i + 1, es.HcomAllReduce(x)), 0, a)
        return [es.HcomAllReduce(a * 2) + 1, es.HcomAllReduce(-b), es.HcomAllReduce(b), total]

    a, b = ([data(rank, shape) for rank in range(SIZE)] for shape in ((3, 7), (50,)))
    for options in ({}, {"sanitize": True}, {"max_streams": 1}, {"sink": False}):
        model = compiled(function, a[0], b[0], **options)
        assert model.summary.engines["hccl"] == 2
        check(model, [a[RANK], b[RANK]], [2 * sum(a) + 1, -sum(b), sum(b), sum(a) * SIZE**2])


def overlap():
    """Rank 0 multiplies while it waits for the others, which come late."""
    x = data(RANK, (64, 64))
    model = compiled(lambda x: [es.HcomAllReduce(x) * 2, es.Tanh(x @ x) @ x], x)
    model.run([x])
    time.sleep(RANK and 0.5)
    with model._executor.profiled() as spans:
        model.run([x])
    (collective,), products = ([s for s in spans if s.engine == e] for e in ("hccl", "cube"))
    assert collective.stream == 1
    assert RANK or all(product.end < collective.end for product in products)


def from_pytorch():
    hcom.get_rank_size()
    world = torch.distributed.group.WORLD
    uneven = partial(functional.all_to_all_single, group=world)

    def function(x):
        return [
            functional.all_reduce(x * 2, "avg", world) + 1,
            functional.all_gather_single(x, 1, world),
            functional.reduce_scatter_single(x, "max", 0, world),
            functional.broadcast(x, 1, world),
            uneven(x[: SIZE * (RANK + 1)], [*range(1, SIZE + 1)], [RANK + 1] * SIZE),
        ]

    x = torch.from_numpy(data(RANK, (SIZE * SIZE, 5)))
    ours = torch.compile(function, backend="ge", options={"strict": True}, fullgraph=True)
    for actual, expected in zip(ours(x), function(x), strict=True):
        np.testing.assert_array_equal(actual.numpy(), expected.numpy(), strict=True)


def examples():
    difference, share = tensor_parallel.compare()
    assert difference < 1e-5
    assert share == pytest.approx(1 / SIZE, abs=0.02)
    together, alone = data_parallel.train(RANK, SIZE), data_parallel.train(0, 1)
    np.testing.assert_allclose(together, alone, rtol=1e-4)
    assert together[-1] < together[0] / 3


def disagreement():
    x = data(RANK, (3,))
    model = compiled(lambda x: es.HcomAllReduce(x, name="grads"), x, shapes=[[None]])
    with pytest.raises(ge.GeError, match=r"'grads'.*disagree.*f32\[3\].*rank 1.*f32\[4\]"):
        model.run([data(RANK, (3 + RANK,))])
    with pytest.raises(ge.GeError, match=f"built for 7 ranks.* has {SIZE}"):
        es.HcomAllGather(x, rank_size=7)
    with pytest.raises(ge.GeError, match="rank 0 sends 0 elements to rank 1, which expects 1"):
        es.HcomAllToAllV(x, [0] * SIZE, [0] * SIZE, [RANK] * SIZE, [0] * SIZE)
    check(model, [np.ones(3)], [np.full(3, SIZE)])


def _without_rank_1(leave, group=hcom.WORLD):
    x = data(RANK, (3,))
    model = compiled(lambda x: es.HcomAllReduce(x, group=group, name="grads"), x)
    model.run([x])
    if RANK == 1:
        leave()
        return
    with pytest.raises(ge.GeError, match=r"'grads'.*cannot reach the other ranks"):
        model.run([x])


def silence():
    torch.distributed.barrier()
    hcom.set_timeout(5)
    hcom.create_group("impatient", range(SIZE))
    _without_rank_1(lambda: None, "impatient")
    torch.distributed.barrier()


def death():
    _without_rank_1(partial(os._exit, 0))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
