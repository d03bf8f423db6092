"""Products in f64, against the reference."""

import numpy as np
from support.graphs import assert_native_matches, normal

from ge_mlir.dialects.ascend import ops


def test_products_with_ragged_tiles():
    def products(b, x, w, bias):
        flipped = b(ops.BatchMatMulV2, x, x, adj_x2=True)
        return b(ops.Relu, b(ops.BatchMatMulV2, x, w, bias)), flipped

    first, *more = (
        [normal(*shape, dtype=np.float64) for shape in ((2, rows, depth), (depth, 37), (37,))]
        for rows, depth in [(19, 50), (1, 3), (0, 3), (8, 0), (140, 260)]
    )
    shapes = [[2, "N", "K"], ["K", 37], [37]]
    assert_native_matches(products, *first, shapes=shapes, more=more, threads=2)


def test_a_convolution():
    x, filter = normal(2, 3, 9, 11, dtype=np.float64), normal(20, 3, 3, 3, dtype=np.float64)
    assert_native_matches(lambda b, x, w: b(ops.Conv2D, x, w, pads=[1, 1, 1, 1]), x, filter)
