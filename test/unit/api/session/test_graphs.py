import numpy as np
import pytest
from support.graphs import assert_close, normal
from support.sessions import MODES, affine, blocking, mlp, refused, streamed

import ge_mlir as ge
from ge_mlir import Status, acl

X = normal(3, 4)


@pytest.mark.parametrize("second", MODES)
@pytest.mark.parametrize("first", MODES)
def test_the_first_run_mode_of_a_graph_is_its_only_one(session, first, second):
    assert_close(*first(session, 1, X), 2 * X + 1)
    if second is not first:
        with refused(Status.UNSUPPORTED, "another id"):
            second(session, 1, X)
        session.add_graph(2, affine())
        assert_close(*second(session, 2, X), 2 * X + 1)
    assert_close(*first(session, 1, -X), 1 - 2 * X)


@pytest.mark.parametrize("mode", MODES)
def test_ids_and_closing(session, mode):
    with refused(Status.GE_GRAPH_GRAPH_NOT_EXIST, "add_graph"):
        mode(session, 7, X)
    with refused(Status.GE_GRAPH_GRAPH_ALREADY_EXIST, "remove_graph"):
        session.add_graph(1, mlp())
    with pytest.raises(ge.GeError, match="'x' has shape"):
        mode(session, 1, X.T.copy())
    assert_close(*mode(session, 1, X), 2 * X + 1)
    session.remove_graph(1)
    assert session.is_graph_need_rebuild(1)
    session.add_graph(1, affine())
    assert_close(*blocking(session, 1, X), 2 * X + 1)
    session.close()
    for call in (lambda: mode(session, 1, X), lambda: session.add_graph(2, affine())):
        with refused(Status.GE_CLI_GE_NOT_INITIALIZED, "new GeSession"):
            call()


def test_compile_summary_and_load_come_in_order(session, tmp_path):
    with refused(Status.GE_GRAPH_NOT_BUILT, "compile_graph"):
        session.get_compiled_graph_summary(1)
    session.compile_graph(1, [ge.TensorDesc([3, 4])])
    session.compile_graph(1)
    assert session.get_compiled_graph_summary(1).is_static
    with pytest.raises(ge.GeError, match="already compiled, so opt_level"):
        session.load_graph(1, {"ge.oo.level": "O1"})
    session.load_graph(1, {"kernels": "reference"})
    assert session.get_compiled_graph_summary(1).reference_kernels
    with refused(Status.GE_GRAPH_REPEAT_OPERATION, "loads once"):
        session.load_graph(1)
    assert_close(*blocking(session, 1, ge.Tensor(X).to_device()), 2 * X + 1)
    session.get_compiled_model(1).save(tmp_path / "m.gem")
    assert_close(ge.load_model(tmp_path / "m.gem").run([X])["y"], 2 * X + 1)


def test_a_narrower_scope_of_options_wins():
    def launches(session, graph_id, options=None):
        session.add_graph(graph_id, affine(), options)
        session.compile_graph(graph_id)
        return session.get_compiled_graph_summary(graph_id).launch_num

    ge.initialize({"ge.oo.level": "O1", "kernels": "reference"})
    try:
        inheriting, own = ge.GeSession(), ge.GeSession({"ge.oo.level": "O3"})
        counts = [launches(inheriting, 1), launches(own, 1), launches(own, 2, {"opt_level": "O1"})]
    finally:
        ge.finalize()
    assert counts == [2, 1, 2]
    with refused(Status.GE_CLI_GE_NOT_INITIALIZED, "new GeSession"):
        own.compile_graph(1)


def test_unknown_options_warn_and_wrong_ones_raise():
    with pytest.warns(ge.GeWarning, match="did you mean 'ge.oo.level'") as caught:
        ge.GeSession({"ge.oo.levle": "O1", "ge.graphRunMode": "0"}).close()
    assert len(caught) == 1
    for options in ({"": "1"}, {"ge.oo.level": "O9"}, {"ge.oo.level": "O1", "opt_level": "O3"}):
        with pytest.raises(ge.GeError):
            ge.GeSession(options)


def contents(memory):
    return np.asarray(ge.Tensor.over(memory, [memory.size], np.uint8).to_host())


def zeroed(size):
    acl.memset(memory := acl.malloc(size), 0)
    return memory


def test_a_graph_works_in_the_callers_const_and_feature_memory(session):
    x = normal(4, 32)
    expected = ge.compile(mlp()).run([x]).values()
    session.add_graph(2, mlp())
    with refused(Status.GE_GRAPH_NOT_BUILT, "compile_graph"):
        session.set_graph_const_memory_base(2, acl.malloc(64))
    session.compile_graph(2)
    summary = session.get_compiled_graph_summary(2)
    with refused(Status.PARAM_INVALID, "const_memory_size"):
        session.set_graph_const_memory_base(2, acl.malloc(64))
    session.set_graph_const_memory_base(2, const := zeroed(summary.const_memory_size))
    for _ in range(2):
        session.update_graph_feature_memory_base(2, feature := zeroed(summary.feature_memory_size))
        assert_close(*blocking(session, 2, x), *expected)
        assert contents(feature).any() and contents(const).any()
    with refused(Status.GE_GRAPH_REPEAT_OPERATION, "once"):
        session.set_graph_const_memory_base(2, acl.malloc(summary.const_memory_size))
    acl.free(feature)
    with pytest.raises(ge.GeError, match=r"feature memory of graph 2.*freed"):
        blocking(session, 2, x)
    session.compile_graph(1)
    with refused(Status.UNSUPPORTED, "input shapes"):
        session.update_graph_feature_memory_base(1, const)


class Counting:
    def __init__(self):
        self.live = set()

    def malloc(self, size):
        self.live.add(block := acl.malloc(size))
        return block

    def free(self, block):
        self.live.remove(block)
        acl.free(block)


def test_an_external_allocator_lends_all_memory_and_gets_it_back(session):
    allocator, x = Counting(), normal(4, 32)
    session.add_graph(2, mlp())
    session.add_graph(3, mlp())
    with acl.Stream() as stream:
        session.register_external_allocator(stream, allocator)
        session.load_graph(2, stream=stream)
        assert allocator.live
        (y,) = session.run_graph_with_stream_async(2, stream, [ge.Tensor(x).to_device()])
        session.unregister_external_allocator(stream)
        session.unregister_external_allocator(stream)
    session.remove_graph(2)
    assert [block.address for block in allocator.live] == [y.data.address]
    assert y.data.owner is allocator
    assert_close(np.asarray(y.to_host()), *streamed(session, 3, x))
    acl.free(y)
    assert not allocator.live


@pytest.mark.parametrize(
    "malloc", [lambda size: None, lambda size: 1 / 0, lambda size: acl.malloc(1), acl.malloc_host]
)
def test_a_faulty_allocator_fails_the_load_and_nothing_else(session, malloc):
    allocator = Counting()
    allocator.malloc = malloc
    session.add_graph(2, mlp())
    session.register_external_allocator(None, allocator)
    with pytest.raises(ge.GeError, match="external allocator") as caught:
        blocking(session, 2, normal(4, 32))
    assert caught.value.status is Status.MEMALLOC_FAILED
    session.unregister_external_allocator(None)
    assert blocking(session, 2, normal(4, 32))[0].shape == (4, 32)
