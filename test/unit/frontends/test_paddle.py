"""Paddle's files: finding them, cutting them, and damage. `test_fixtures` checks the results."""

import shutil

import numpy as np
import pytest
from support.graphs import normal, reference
from support.mutation import assert_survives, mutated_bytes, mutated_text
from support.recordings import FIXTURES

import ge_mlir as ge


@pytest.fixture(params=["paddle/{}/model.json", "paddle2/{}/model.pdmodel"])
def copy_of(request, tmp_path):
    def copy(name):
        source = FIXTURES / request.param.format(name)
        return shutil.copytree(source.parent, tmp_path / name) / source.name

    return copy


def test_a_folder_or_the_parameters_lead_to_the_program(copy_of):
    path = copy_of("tiny")
    parameters = path.with_suffix(".pdiparams")
    assert str(ge.load(path.parent)) == str(ge.load(parameters)) == str(ge.load(path))
    path.unlink()
    with pytest.raises(ge.GeError, match="parameters, but no program"):
        ge.load(parameters)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (None, r"model.pdiparams' is missing\n.*keep it beside"),
        (lambda data: data[:-5], r"model.pdiparams' is damaged: it ends too early"),
        (lambda data: data * 2, "more than the program's 8 tensors"),
        (lambda data: b"version https://git-lfs" * 9, "git lfs pull"),
    ],
)
def test_bad_parameters(copy_of, damage, message):
    parameters = (path := copy_of("tiny")).with_suffix(".pdiparams")
    data = parameters.read_bytes()
    parameters.unlink()
    if damage:
        parameters.write_bytes(damage(data))
    with pytest.raises(ge.GeError, match=message):
        ge.load(path)


def test_unsupported_ops_are_listed_and_can_be_cut_off(copy_of):
    path, x = copy_of("tiny"), normal(2, 4, 4, 4)
    path.write_bytes(path.read_bytes().replace(b"relu", b"rare"))
    with pytest.raises(ge.GeError, match="unsupported ops\n  rare: ") as caught:
        ge.load(path)
    ((name, _),) = caught.value.problems
    (y,) = reference(ge.load(path, inputs=[name]), [x])
    assert y.shape == (2, 3) and np.ptp(y, axis=0).all()


def test_complex_numbers_are_refused_as_outputs_and_by_other_ops(copy_of):
    path = copy_of("spectra")
    with pytest.raises(ge.GeError, match=r"output holds complex numbers\n.*as_real"):
        ge.load(path, outputs=["complex_0" if path.suffix == ".json" else "complex_0.tmp_0"])
    path.write_bytes(path.read_bytes().replace(b"conj", b"tanh"))
    with pytest.raises(ge.GeError, match=r"tanh \(complex numbers\)"):
        ge.load(path)


def test_an_unsupported_op_is_found_by_any_of_its_outputs(copy_of):
    path = copy_of("edges")
    path.write_bytes(path.read_bytes().replace(b"max_pool3d", b"odd_pool3d"))
    with pytest.raises(ge.GeError, match="unsupported ops\n  odd_pool3d_with_index: "):
        ge.load(path)


def test_paddle_2_spells_include_self_with_a_capital(tmp_path):
    flag = b"Include_self\x10\x06\x50"  # the attribute's name, its type, and its value's tag
    program = (FIXTURES / "paddle2/edges/model.pdmodel").read_bytes()
    (tmp_path / "model.pdmodel").write_bytes(program.replace(flag + b"\x01", flag + b"\x00"))
    with pytest.raises(ge.GeError, match="without include_self"):
        ge.load(tmp_path / "model.pdmodel")


def test_mutations(copy_of):
    path = copy_of("control")
    assert_survives(
        path, mutate=mutated_text if path.suffix == ".json" else mutated_bytes, count=40
    )
    assert_survives(copy_of("tiny").with_suffix(".pdiparams"), count=40)
