import copy
import subprocess
import sys
import warnings

import pytest
import torch
from support.torch_checks import assert_matches, compiled
from torch import nn
from torch._dynamo.exc import BackendCompilerFailed

import ge_mlir as ge
from ge_mlir.adapters.torch_backend import register_converter, weights
from ge_mlir.dialects.ascend import ops
from ge_mlir.frontends.pytorch.table import CONVERTERS


@pytest.fixture
def models(monkeypatch):
    """The models that have been compiled. Each notes the inputs and outputs of its last run."""
    made, load = [], weights.load

    def noting(module, settings):
        made.append(model := load(module, settings))
        run = model.run

        def noted(inputs):
            made.append(made.pop(made.index(model)))
            model.last = inputs, run(inputs)
            return model.last[1]

        model.run = noted
        return model

    monkeypatch.setattr(weights, "load", noting)
    return made


def test_it_is_found_without_an_import():
    code = "import torch; print(torch.compile(lambda x: x + 1, backend='ge')(torch.ones(1)).item())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "2.0\n"


def test_another_release_of_pytorch_is_refused(monkeypatch):
    program = torch.export.export(nn.ReLU(), (torch.ones(1),))
    monkeypatch.setattr(torch, "__version__", "2.9.1+cpu")
    monkeypatch.delitem(sys.modules, "ge_mlir.adapters.torch_backend")
    for use in (lambda: ge.load(program), lambda: __import__("ge_mlir.adapters.torch_backend")):
        with pytest.raises(ge.GeError, match=r"needs PyTorch 2\.13 or 2\.14, but 2\.9\.1"):
            use()


def test_a_result_may_overlap_itself():
    assert compiled(lambda: torch.empty_strided((5, 5, 5), (2, 0, 1)))().stride() == (2, 0, 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tensors_cross_without_copies(models, dtype):
    x = torch.randn(2, 3, 4, 5, dtype=dtype).contiguous(memory_format=torch.channels_last)
    y = compiled(lambda x: x.sin())(x)
    assert_matches(y, x.sin())
    assert y.stride() == x.sin().stride()
    (given,), results = models[0].last
    assert given.flags.c_contiguous and given.ctypes.data == x.data_ptr()
    assert [array.ctypes.data for array in results.values()] == [y.data_ptr()]


def test_inputs_may_have_any_strides():
    function, base = compiled(lambda x, y, z: x * y + z), torch.randn(6, 8)
    args = base[::2, 1:4], base[0, :3].expand(3, 3), base.T[:3, :3]
    assert_matches(function(*args), args[0] * args[1] + args[2])


def test_mutation_and_views_are_as_in_eager():
    def function(x, y, whole):
        x.mul_(2)
        y[1] = x.sum()
        whole.t().add_(1)
        z = x + 1
        return x.view(-1), z, z[0], z.clone(), z

    def scene(function):
        base, whole = torch.arange(12.0).view(3, 4), torch.ones(2, 3)
        results = function(base[:2], base[2, ::2], whole)
        results[0].add_(100)
        results[2].zero_()
        return base, whole, results, results[1] is results[4]

    assert_matches(scene(compiled(function)), scene(function))


def test_an_input_is_updated_in_its_own_memory(models):
    cache = torch.zeros(2, 8, 3)
    compiled(lambda cache, at, new: cache.index_copy_(1, at, new).sum())(
        cache, torch.tensor([5]), torch.ones(2, 1, 3)
    )
    assert cache.sum(2).tolist() == [[0, 0, 0, 0, 0, 3, 0, 0]] * 2
    assert cache.data_ptr() in [array.ctypes.data for array in models[0].last[1].values()]


def test_buffers_are_updated():
    eager = nn.BatchNorm1d(3)
    ours = copy.deepcopy(eager)
    with torch.no_grad():
        for x in torch.randn(3, 5, 3):
            assert_matches(compiled(ours)(x), eager(x))
    assert_matches(ours.state_dict(), eager.state_dict())


def test_dynamic_sizes_and_numbers_need_no_new_model(models):
    def function(x, shift, scale):
        y = torch.cat([x, x[1:]]).view(-1, 2)[: x.shape[0] // 2] * scale + shift
        return y / x.shape[0] ** 0.5, torch.arange(x.shape[0]), x.shape[0] + 1

    ours = compiled(function, dynamic=True)
    for rows, shift, scale in ((5, 3, 0.5), (8, -4, 2.5), (13, 7, -1.0)):
        x = torch.randn(rows, 4)
        assert_matches(results := ours(x, shift, scale), function(x, shift, scale))
        assert type(results[2]) is int
    assert len(models) == 1


def test_sizes_may_depend_on_data():
    def function(x):
        picked = x[x > 0]
        return (
            picked.cumsum(0),
            torch.ones(picked.shape[0]) * x.max().item(),
            x[: x.argmax().item()],
        )

    ours = compiled(function)
    for x in torch.randn(2, 9):
        assert_matches(ours(x), function(x))


def _step(module):
    module(torch.ones(1, 80)).sum().backward()
    torch.optim.Adam(module.parameters(), 0.1, fused=True).step()


CHANGES = {
    "optimiser": torch.enable_grad()(_step),
    "load_state_dict": lambda module: module.load_state_dict(nn.Linear(80, 80).state_dict()),
    "assigned": lambda module: module.load_state_dict(nn.Linear(80, 80).state_dict(), assign=True),
    "one element": lambda module: module.weight[3, 5].add_(1),
    "through data": lambda module: module.weight.data.mul_(2),
    "one bias through data": lambda module: module.bias.data[7].add_(1),
    "one element through data": lambda module: module.weight.data[79, 78].add_(1),
    "one element through NumPy": lambda module: module.weight.detach().numpy()[41, 3:4].fill(9),
    "moved to shared memory": lambda module: module.share_memory(),
    "new data": lambda module: setattr(module.weight, "data", torch.randn(80, 80)),
}


@torch.no_grad()
def test_weights_are_packed_but_never_stale(models):
    module, x = nn.Linear(80, 80), torch.randn(2, 80)
    ours = compiled(module)
    assert_matches(ours(x), module(x))
    assert len(models[0].inputs) == 1
    for name, change in CHANGES.items():
        change(module)
        assert_matches(ours(x), module(x), name)
        for _ in range(3000):
            if len(models[-1].inputs) > 1:
                assert_matches(ours(x), module(x), name)
        assert len(models[-1].inputs) == 1, name


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_write_to_one_element_of_a_large_weight_is_seen(rows, dtype):
    with torch.inference_mode():
        module, x = nn.Linear(1024, 9001, dtype=dtype), torch.ones(rows, 1024, dtype=dtype)
        ours = torch.compile(module, backend="ge", options={"threads": 2})
        ours(x)
        for row in (0, 4500, 9000):
            module.weight[row, -1] = 1000
            assert ours(x)[0, row] > 900


@torch.no_grad()
def test_weights_that_are_read_only_once_are_read_in_place(models):
    module = nn.Sequential(nn.Embedding(9, 8), nn.Linear(8, 4, bias=False))
    for tokens, live in (([3], module.parameters()), ([3, 4], [module[0].weight])):
        tokens = torch.tensor(tokens)
        assert_matches(compiled(module, dynamic=False)(tokens), module(tokens))
        addresses = {array.ctypes.data for array in models[-1].last[0]}
        assert addresses == {tensor.data_ptr() for tensor in (tokens, *live)}


@torch.no_grad()
def test_freezing_trusts_what_pytorch_counts():
    module, x = nn.Linear(8, 8), torch.randn(1, 8)
    ours = torch.compile(module, backend="ge", options={"freezing": True})
    before = ours(x)
    module.weight.data.neg_()
    assert_matches(ours(x), before)
    module.weight.mul_(2)
    assert_matches(ours(x), module(x))


@torch.no_grad()
def test_weights_that_keep_changing_are_not_packed_again(models):
    module, x = nn.Linear(4, 4), torch.randn(2, 4)
    ours = compiled(module)
    for _ in range(10):
        module.weight.add_(1)
        assert_matches(ours(x), module(x))
    assert len(models) == 2


def test_modules_that_share_a_graph_keep_their_own_weights():
    with torch.inference_mode():
        modules, x = [nn.Linear(4, 4) for _ in range(3)], torch.randn(2, 4)
        for module in modules * 3:
            assert_matches(compiled(module)(x), module(x))
        modules[0].weight.neg_()
        assert_matches(compiled(modules[0])(x), modules[0](x))


def exotic(x):
    return torch.special.airy_ai(x.sin()) + torch.igamma(x, x).sum()


def test_ops_without_converters_run_in_eager_with_one_warning():
    x = torch.rand(3, 8) + 1
    ours = torch.compile(exotic, backend="ge")
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert_matches([ours(x), ours(x)], [exotic(x)] * 2)
    (warning,) = (each for each in caught if each.category is ge.GeWarning)
    assert "aten.special_airy_ai" in str(warning.message) and "aten.igamma" in str(warning.message)
    assert "aten.sin" not in str(warning.message)


def test_forms_that_a_converter_lacks_run_in_eager():
    def function(x):
        return torch.polygamma(2, x + 1), nn.functional.avg_pool2d((x * 9).long(), 2)

    x = torch.rand(1, 2, 9, 7)
    with pytest.warns(ge.GeWarning, match="(?=.*an order above 1).*integers"):
        assert_matches(torch.compile(function, backend="ge")(x), function(x))


def test_strict_refuses_them():
    with pytest.raises(BackendCompilerFailed, match=r"aten\.igamma") as failure:
        compiled(exotic)(torch.ones(4))
    assert failure.value.inner_exception.status is ge.Status.UNSUPPORTED


def test_options_reach_the_compiler(models):
    torch.compile(torch.sin, backend="ge", options={"kernels": "reference"})(torch.ones(4))
    assert models[0].summary.reference_kernels
    with pytest.raises(BackendCompilerFailed, match="did you mean 'threads'"):
        torch.compile(torch.cos, backend="ge", options={"thread": 1})(torch.ones(4))


def test_a_bad_index_is_an_error():
    with pytest.raises(ge.GeError, match="out of range"), torch.no_grad():
        compiled(nn.Embedding(4, 2))(torch.tensor([4]))


@torch.library.custom_op("ge_test::scaled_square", mutates_args=())
def scaled_square(x: torch.Tensor, factor: float) -> torch.Tensor:
    return x * x * factor


scaled_square.register_fake(lambda x, factor: torch.empty_like(x))


def test_a_converter_can_be_registered():
    @register_converter(scaled_square)
    def convert(b, x, factor):
        return b(ops.Mul, b(ops.Square, x), factor)

    x = torch.randn(5)
    assert_matches(compiled(lambda x: scaled_square(x, 3.0))(x), x * x * 3)
    del CONVERTERS[torch.ops.ge_test.scaled_square.default]


def test_random_numbers_follow_the_seed():
    def function(x):
        y = nn.functional.dropout(x.sin(), 0.3) + torch.rand_like(x.t()).t() + torch.randn(4)
        return nn.functional.scaled_dot_product_attention(y, y, y, dropout_p=0.5)

    results, x = [], torch.randn(6, 4)
    for each in (compiled(function), function):
        torch.manual_seed(1)
        results.append([each(x), each(x)])
    assert_matches(*results)
