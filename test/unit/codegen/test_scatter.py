import numpy as np
import pytest
from support.graphs import assert_native_matches, graph_of, normal

import ge_mlir as ge
from ge_mlir.dialects.ascend import ops

REDUCTIONS = ["none", "add", "mul", "max"]


def places(shape, size):
    """With negative ones, and many that meet."""
    return np.random.default_rng(0).integers(-size, size, shape)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("axis", [0, 1])
def test_elements(axis, reduction):
    def function(b, *operands):
        return b(ops.ScatterElements, *operands, axis=axis, reduction=reduction)

    assert_native_matches(function, normal(21, 40), places((21, 37), 21), normal(21, 37), threads=2)


@pytest.mark.parametrize("reduction", REDUCTIONS[:2])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_slices_of_any_number(depth, reduction):
    def inputs(count):
        shape = (5, 6, 35)
        return normal(*shape), places((count, 2, depth), 5), normal(count, 2, *shape[depth:])

    def function(b, *operands):
        return b(ops.ScatterNdUpdate, *operands, reduction=reduction)

    x, indices, updates = inputs(1)
    shapes = [x.shape, ("N", *indices.shape[1:]), ("N", *updates.shape[1:])]
    assert_native_matches(function, *inputs(400), shapes=shapes, more=[inputs(0), inputs(3)])


@pytest.mark.parametrize("axis", [0, 1])
def test_updates_that_are_joined_from_parts(axis):
    def function(b, x, slots, first, second):
        updates = b.concat([b(ops.Neg, first), b(ops.Mul, first, second)], axis)
        indices = b(ops.BroadcastTo, slots, updates.type.shape)
        return b(ops.ScatterElements, x, indices, updates, axis=0)

    slots, halves = places((18 // (axis + 1), 1), 4), normal(2, 9, 20)
    assert_native_matches(function, normal(4, 40), slots, *halves, threads=2)


def test_an_index_out_of_range_is_named():
    inputs = [normal(4, 3), np.array([[4]]), normal(1, 3)]
    model = ge.compile(graph_of(lambda b, *operands: b(ops.ScatterNdUpdate, *operands), *inputs))
    with pytest.raises(ge.GeError, match="index 4 is out of range"):
        model.run(inputs)
