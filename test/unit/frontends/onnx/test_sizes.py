"""Arithmetic on dynamic sizes, as exporters write it, is done at compile time."""

import pytest
from support.graphs import assert_close, normal
from support.onnx_models import oracle, parsed

import ge_mlir as ge


def compiled(nodes, lengths):
    """`nodes` make `y` of `x` and its length `n`."""
    source = parsed(f"""g (float[N] x) => (float[?] y)
        <int64[1] one = {{1}}, int64[1] three = {{3}}, int64[1] seven = {{7}}> {{
        n = Shape(x) {nodes}
    }}""")
    model = ge.compile(source)
    for inputs in ({"x": normal(length)} for length in lengths):
        assert_close(model.run(inputs)["y"], oracle(source, inputs)[0])
    return model


@pytest.mark.parametrize("op", ["Div", "Mod", "Mod<fmod = 1>"])
def test_a_dividend_of_either_sign(op):
    nodes = f"d = Sub(n, seven) q = {op}(d, three) p = Concat<axis = 0>(q, seven) y = Pad(x, p)"
    assert compiled(nodes, range(3, 14)).summary.reference_kernels == {}


def test_a_roll():
    nodes = """
        back = Neg(three) at = Mod(back, n) zero = Sub(one, one)
        p = Slice(x, at, n) q = Slice(x, zero, at) y = Concat<axis = 0>(p, q)
    """
    assert compiled(nodes, range(1, 6)).summary.reference_kernels == {}


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_a_long_chain_of_such_divisions(op):
    steps = (
        f"d{i} = Sub(n{i or ''}, one) n{i + 1} = {op}(d{i}, {'three' if i % 2 else 'seven'})"
        for i in range(40)
    )
    nodes = f"{' '.join(steps)} p = Concat<axis = 0>(seven, n40)"
    assert len(str(compiled(f"{nodes} y = Pad(x, p)", [2, 500]))) < 100_000


@pytest.mark.parametrize(("start", "step"), [(0, 1), (9, -2), (0.5, 1), (0, 0.75)])
def test_floats_that_count_up_to_a_size(start, step):
    nodes = f"""
        start = Constant<value_float = {start:f}>() step = Constant<value_float = {step:f}>()
        m = Squeeze(n) end = Cast<to = 1>(m) y = Range(start, end, step)
    """
    model = compiled(nodes, [1, 4, 12])
    assert bool(model.summary.reference_kernels) == bool(start % 1 or step % 1)
