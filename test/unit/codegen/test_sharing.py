from collections import Counter

import pytest
from support.graphs import assert_native_matches, normal

from ge_mlir.codegen.emit.entry import EntryBuilder
from ge_mlir.codegen.emit.kernel import units_of
from ge_mlir.codegen.llvm import compiler
from ge_mlir.codegen.llvm.builder import I64
from ge_mlir.core.hardware.processor import host_processor
from ge_mlir.dialects.ascend import ops


def entries_of(model):
    return [entry for kernel in model._executor.kernels.of.values() for entry in kernel.entries]


def softmaxes(b, *inputs):
    return [b(ops.SoftmaxV2, x, axes=[1]) for x in inputs]


def test_kernels_that_differ_only_in_sizes_are_one_function(options):
    inputs = normal(3, 160), normal(5, 320), normal(7, 480)
    entries = entries_of(assert_native_matches(softmaxes, *inputs, **options))
    assert len(entries) == 3
    assert len({entry.closure.unit for entry in entries}) == 1


def test_shared_sizes_follow_the_symbolic_ones():
    def sums(b, *inputs):
        return [
            b(ops.Add, x, b(ops.Transpose, y, [1, 0])) for x, y in zip(inputs[::2], inputs[1::2])
        ]

    shapes = [("N", 32), (32, "N"), ("N", 48), (48, "N")]
    first, second = (
        [normal(*(n if s == "N" else s for s in shape)) for shape in shapes] for n in (5, 37)
    )
    entries = entries_of(assert_native_matches(sums, *first, shapes=shapes, more=[second]))
    assert len({entry.closure.unit for entry in entries}) < len(entries)


def test_a_kernel_that_is_like_no_other_keeps_its_constants():
    (entry,) = entries_of(assert_native_matches(softmaxes, normal(3, 160)))
    assert entry.closure.constants == ()


def stems_of(model):
    return Counter(unit.stem for unit in units_of(entries_of(model)))


def test_products_with_other_epilogues_share_the_rest(options):
    def layers(b, x):
        for seed, activation in enumerate((ops.Relu, ops.Tanh, ops.Sigmoid)):
            x = b(activation, b(ops.BatchMatMulV2, x, b.constant(normal(64, 64) / (8 + seed))))
        return x

    stems = stems_of(assert_native_matches(layers, normal(40, 64), **options))
    assert (stems["contract"], stems["im2col"], stems["epilogue"]) == (1, 1, 3)


@pytest.mark.parametrize(
    ("rows", "heights"), [(1, {1}), (7, {3, 4}), (12, {6}), ("N", {*range(1, 7)})]
)
def test_only_the_tiles_that_can_occur_are_compiled(rows, heights):
    def dense(b, x):
        return b(ops.BatchMatMulV2, x, b.constant(normal(32, 32)))

    x, settings = normal(9 if rows == "N" else rows, 32), {"kernel_target": "avx2", "threads": 1}
    stems = stems_of(assert_native_matches(dense, x, shapes=[(rows, 32)], **settings))
    assert {int(stem[5]) for stem in stems if stem.startswith("tile_")} == heights


def test_a_part_takes_the_values_that_it_uses_and_keeps_its_own():
    f = EntryBuilder(1)
    inside = []
    with f.loop(*f.items) as item:
        f.part("first", lambda: inside.append(f.address(0).at("i64", item).load(I64)))
        f.part("second", lambda: f.scratch.store(f.scratch.load(I64) + inside[0]))
    first, second = (part.unit for part in f._constants)
    assert "(ptr %p4, ptr %outer1, i64 %outer2)" in first.text
    compiler.object_code(first, host_processor())
    with pytest.raises(RuntimeError, match="undefined value"):
        compiler.object_code(second, host_processor())
