from support.graphs import assert_native_matches, normal

from ge_mlir.dialects.ascend import ops


def entries_of(model):
    return [entry for kernel in model._executor.kernels.of.values() for entry in kernel.entries]


def softmaxes(b, *inputs):
    return [b(ops.SoftmaxV2, x, axes=[1]) for x in inputs]


def test_kernels_that_differ_only_in_sizes_are_one_function(options):
    inputs = normal(3, 160), normal(5, 320), normal(7, 480)
    entries = entries_of(assert_native_matches(softmaxes, *inputs, **options))
    assert len(entries) == 3
    assert len({entry.unit for entry in entries}) == 1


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
    assert len({entry.unit for entry in entries}) < len(entries)


def test_a_kernel_that_is_like_no_other_keeps_its_constants():
    (entry,) = entries_of(assert_native_matches(softmaxes, normal(3, 160)))
    assert entry.sizes == ()
