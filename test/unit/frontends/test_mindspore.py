"""MindIR files: their structure, cutting them, and damage. `test_fixtures` checks the results."""

import shutil

import pytest
from support.graphs import assert_close, normal, reference
from support.mutation import assert_survives
from support.recordings import FIXTURES

import ge_mlir as ge
from ge_mlir.dialects.ascend import ops
from ge_mlir.dialects.ascend.ops.structure import graph_in
from ge_mlir.frontends.mindspore.reader import MINDIR


def fixture(name):
    return FIXTURES / "mindspore" / name / "model.mindir"


def test_only_what_changes_is_carried_and_what_follows_a_loop_is_outside_it():
    *_, end = body = list(graph_in(ge.load(fixture("control")).module).body.ops)
    (loop,) = (op for op in body if isinstance(op, ops.While))
    assert sum(bool(result.first_use) for result in loop.results) == 2
    assert isinstance(end.values[0].owner, ops.Sub)


def test_parameters_in_other_files(tmp_path):
    header = b"\x0a\x031.1\x12\x09MindSpore"
    model, data = MINDIR.ModelProto.FromString(fixture("tiny").read_bytes()), bytes(64)
    for tensor in model.graph.parameter:
        tensor.external_data.location, tensor.external_data.offset = "data_0", len(data)
        data += tensor.raw_data
        tensor.ClearField("raw_data")
    (tmp_path / "net_graph.mindir").write_bytes(header + model.SerializeToString())
    with pytest.raises(ge.GeError, match=r"data_0' is missing\n.*keep it beside"):
        ge.load(tmp_path / "net_graph.mindir")
    (tmp_path / "data_0").write_bytes(data)
    x = [normal(2, 3, 4, 4)]
    (expected,) = reference(ge.load(fixture("tiny")), x)
    assert_close(reference(ge.load(tmp_path / "net_graph.mindir"), x)[0], expected)


def test_unsupported_ops_are_listed_and_can_be_cut_off(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(fixture("tiny").read_bytes().replace(b"ReLU", b"Rare"))
    with pytest.raises(ge.GeError, match="unsupported ops\n  Rare: 'Default/") as caught:
        ge.load(path)
    ((name, _),) = caught.value.problems
    assert reference(ge.load(path, inputs=[name]), [normal(2, 4, 4, 4)])[0].shape == (2, 3)


def test_complex_numbers_are_refused_as_outputs_and_by_other_ops(tmp_path):
    with pytest.raises(ge.GeError, match=r"gives complex numbers\n.*real\(\)"):
        ge.load(fixture("spectra"), outputs=["Default/Complex-op0"])
    path = tmp_path / "model"
    path.write_bytes(fixture("spectra").read_bytes().replace(b"Conj", b"Tanh"))
    with pytest.raises(ge.GeError, match=r"Tanh \(complex numbers\)"):
        ge.load(path)


@pytest.mark.parametrize("name", ["write_under_a_view", "write_in_a_branch"])
def test_a_tensor_that_changed_under_another_name_is_refused(name):
    with pytest.raises(ge.GeError, match=r"changed in place.*write x = x \+ y.*'Default/"):
        ge.load(fixture("in_place").with_stem(name))


@pytest.mark.parametrize("name", ["tiny", "control", "in_place", "ellipsis"])
def test_mutations(tmp_path, name):
    assert_survives(shutil.copyfile(fixture(name), tmp_path / "model.mindir"), count=60)
