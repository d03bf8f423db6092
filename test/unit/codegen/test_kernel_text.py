"""Text in the kernel dialect runs, and the emitter obeys what is edited in it."""

import re

import numpy as np
import pytest
from support.graphs import assert_close, graph_of, normal, reference
from support.kernels import kernel_module, steps_of, through_text

import ge_mlir as ge
from ge_mlir import extend
from ge_mlir.codegen.emit.kernel import units_of
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.support.text import print_module

AVX2 = {"kernel_target": "avx2", "threads": 2}
X, IMAGE = normal(50, 700), normal(1, 32, 14, 14)


def dense(b, x):
    return b(ops.Relu, b(ops.BatchMatMulV2, x, normal(700, 100)))


def network(b, image):
    y = b(ops.Conv2D, image, normal(32, 32, 3, 3), pads=(1, 1, 1, 1))
    y = b(ops.MaxPoolV3, y, ksize=(1, 1, 3, 3))
    y = b.reshape(b(ops.Conv2D, y, normal(32, 4, 3, 3) / 300, groups=8), [4, 8, 100])
    weights = b(ops.SoftmaxV2, b(ops.BatchMatMulV2, y, y, adj_x2=True), axes=[-1])
    return b(ops.BatchMatMulV2, weights, y)


def replacing(pattern, new):
    def edit(text):
        assert re.search(pattern, text)
        return re.sub(pattern, new, text)

    return edit


def code_of(model):
    kernels = model._executor.kernels.of.values()
    return {unit.name for kernel in kernels for unit in units_of(kernel.entries)}


def only(model, *inputs):
    (output,) = model.run(list(inputs)).values()
    return output


@pytest.mark.parametrize("generic", [False, True])
def test_every_op_goes_through_text_to_the_same_code(generic, tmp_path):
    graph = graph_of(network, IMAGE)
    module, direct = kernel_module(graph, **AVX2), ge.compile(graph, **AVX2)
    kinds = {getattr(op, "algorithm", op.name) for op in steps_of(module)}
    assert kinds >= {"winograd_4", "banded", "kernel.window", "kernel.chain"}
    model = through_text(module, tmp_path / "m.mlir", generic=generic)
    assert code_of(model) == code_of(direct)
    np.testing.assert_array_equal(only(model, IMAGE), only(direct, IMAGE))
    sizes = re.findall(r"exe.load_weight.*host_bytes = (\d+)", print_module(module))
    assert sum(map(int, sizes)) == model.summary.const_memory_size


@pytest.mark.parametrize(
    ("pattern", "new"),
    [
        (r"tile = \[6, 16\]", "tile = [4, 16]"),
        (r"tile = \[6, 16\]", "tile = [2, 48]"),
        ("depth_block = 384", "depth_block = 64"),
        ("depth_block = 384", "depth_block = 384, prefetch = true"),
    ],
)
def test_an_edited_tiling_changes_the_code_and_not_the_result(pattern, new, tmp_path):
    graph = graph_of(dense, X)
    model = through_text(kernel_module(graph, **AVX2), tmp_path / "m.mlir", replacing(pattern, new))
    assert code_of(model) != code_of(ge.compile(graph, **AVX2))
    assert_close(only(model, X), reference(graph, [X])[0])


def test_edited_blocks_are_the_work_items(tmp_path):
    graph, edit = graph_of(dense, X), replacing(r"blocks = \[.*\]", "blocks = [50, 7]")
    model = through_text(kernel_module(graph, **AVX2), tmp_path / "m.mlir", edit)
    (kernel,) = model._executor.kernels.of.values()
    assert kernel.row_rules[0]({}, 2).items == 350
    assert_close(only(model, X), reference(graph, [X])[0])


def test_a_saved_model_holds_no_choice_for_the_host(tmp_path):
    graph = graph_of(dense, X)
    ge.compile(graph).save(tmp_path / "direct.gem")
    through_text(kernel_module(graph, **AVX2), tmp_path / "m.mlir").save(tmp_path / "text.gem")
    for name in ("direct.gem", "text.gem"):
        saved = (tmp_path / name).read_bytes()
        assert b"exe.kernel" in saved and b"kernel.func" not in saved and b"host_bytes" not in saved


def test_bounds_that_depend_on_sizes_are_checked_for_each_shape(tmp_path):
    graph = graph_of(lambda b, x: b(ops.Neg, x), normal(3, 8), shapes=[("N", 8)])
    edit = replacing(r"%input\[%i0, %i1\]", "%input[2, %i1]")
    without_collapse = replacing(r"\} \{collapse.*", "}")
    path = tmp_path / "m.mlir"
    model = through_text(kernel_module(graph), path, lambda text: without_collapse(edit(text)))
    np.testing.assert_array_equal(only(model, normal(3, 8))[0], -normal(3, 8)[2])
    with pytest.raises(ge.GeError, match="it reads from 2 to 2 in a dimension of 2"):
        model.run([normal(2, 8)])


def test_an_extent_that_is_negative_for_a_shape_is_an_error(tmp_path):
    x, y = normal(3, 8), normal(8, 20)
    graph = graph_of(lambda b, x, y: b(ops.BatchMatMulV2, x, y), x, y, shapes=[(3, "K"), ("K", 20)])
    edit = replacing(r"%k0: K", "%k0: K - 5")
    model = through_text(kernel_module(graph), tmp_path / "m.mlir", edit)
    assert_close(only(model, x, y), x[:, :3] @ y[:3])
    with pytest.raises(ge.GeError, match="%k0 has a negative extent: K - 5"):
        model.run([x[:, :2], y[:2]])


def test_a_factor_beyond_64_bits_is_an_error(tmp_path):
    graph = graph_of(lambda b, x: b(ops.Transpose, x, [1, 0]), normal(3, 8), shapes=[("N", "M")])
    edit = replacing(r"%result\[%i0", f"%result[{2**63}*%i0")
    with pytest.raises(ge.GeError, match="does not fit 64 bits"):
        through_text(kernel_module(graph), tmp_path / "m.mlir", edit).run([normal(3, 1)])


def test_invalid_text_is_refused_even_without_the_verify_option(tmp_path):
    module, edit = kernel_module(graph_of(dense, X), **AVX2), replacing(r"\[6, 16\]", "[60, 16]")
    with pytest.raises(ge.GeError, match=r"m\.mlir:\d+:\d+: .*its tile has 60 rows"):
        through_text(module, tmp_path / "m.mlir", edit, verify=False)


def test_check_passes_names_a_kernel_that_differs_from_its_reference(tmp_path):
    module = kernel_module(graph_of(dense, X), **AVX2)
    through_text(module, tmp_path / "m.mlir", check_passes=True)
    edit = replacing(r"select\(lt", "select(eq")
    with pytest.raises(ge.GeError, match="kernel @batchmatmulv2_relu_0 differs from its reference"):
        through_text(module, tmp_path / "m.mlir", edit, check_passes=True)


def test_what_a_users_pass_decides_is_kept_and_verified():
    def compile_with(tile):
        @extend.register_pass(stage="after_choose_algorithms", name="my-tiles")
        def tiles(funcs, options):
            funcs[0].steps[0].tile = tile

        try:
            return ge.compile(graph_of(dense, X), **AVX2)
        finally:
            extend.unregister_pass("my-tiles")

    (kernel,) = compile_with((3, 32))._executor.kernels.of.values()
    assert kernel.form.steps[0].tile == (3, 32)
    with pytest.raises(ge.GeError, match="its tile has 4 rows"):
        compile_with((4, 32))
