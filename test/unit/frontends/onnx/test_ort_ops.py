"""ONNX Runtime's own ops, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper
from support.graphs import assert_close
from support.onnx_models import assert_matches_oracle, model_of, oracle, parsed
from support.ort_ops import (
    CASES,
    PADDING,
    Case,
    X,
    conv,
    embedding,
    floats,
    grouped,
    ints,
    multi_head,
    self_attention,
    tables,
    tolerance_for,
    weight,
)

import ge_mlir as ge

NATIVE = ("attention_past", "grouped_token", "embedding", "dynamic_matmul_by_column")


def run(case):
    return list(ge.compile(case.model(), kernels="reference").run(case.inputs).values())


def expected(case):
    return oracle(case.model(), case.inputs)


def standard(op, *arrays, **attributes):
    inputs = {f"x{number}": np.ascontiguousarray(x) for number, x in enumerate(arrays)}
    node = helper.make_node(op, list(inputs), ["y"], **attributes)
    return oracle(model_of([node], inputs, opset=21), inputs)[0]


@pytest.mark.parametrize("name", CASES)
def test_op_with_symbolic_sizes(name):
    case, kernels = CASES[name], "native" if name in NATIVE else "reference"
    assert_matches_oracle(
        case.model(symbolic=True), case.inputs, tolerance_for(name), kernels=kernels
    )


def test_a_masked_key_is_unread():
    clean, poisoned = multi_head(None, PADDING), multi_head(None, PADDING)
    for name in ("x1", "x2"):
        poisoned.inputs[name] = np.where(PADDING[..., None], clean.inputs[name], np.nan)
    assert_close(run(poisoned)[0], expected(clean)[0])


def test_rows_of_a_cache_beyond_the_length_are_unread():
    case = grouped(1, 7, [3, 5])
    wanted = expected(case)
    case.inputs["x3"][0, :, 2:] = case.inputs["x4"][1, :, 4:] = np.nan
    assert_close(run(case)[0], wanted[0])


def test_a_skip_sum_beyond_fp16_is_still_normalised():
    large = (X * 4000 + 40000).astype(np.float16)
    case = Case("SkipLayerNormalization", large, large, np.ones(16, np.float16))
    assert_close(run(case)[0], expected(case)[0])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (grouped(1, 5, [9, 4], longest=6), "seqlens_k does not fit"),
        (embedding(_8=ints([[0, -1, 2]])), "an id is negative"),
        (self_attention(ints([1, 2, 3])), "a mask of one axis needs"),
        (grouped(1, 5, [6], sliding_window_cache=1), "sliding_window_cache"),
        (Case("FusedGemm", X[0], X[0].T, activation="If"), "activation 'If'"),
    ],
)
def test_refusals(case, message):
    with pytest.raises(ge.GeError, match=message):
        run(case)


# ONNX Runtime has the following only for GPUs, so its CPU runs what they stand for.


def test_packed_operands():
    plain = multi_head()
    parts = [x.reshape(2, 3, 4, 4) for x in plain.inputs.values()]
    for operands in ([np.stack(parts, 3)], [X, np.stack(parts[1:], 3)]):
        assert_close(run(Case("MultiHeadAttention", *operands, num_heads=4))[0], expected(plain)[0])


def test_a_mask_for_the_longest_sequence():
    mask, operands = ints(floats(2, 1, 6, 6) > -1), (X, weight(16, 48), weight(48))
    wanted = expected(Case("Attention", *operands, mask[:, 0, :3, :3].copy(), num_heads=4))
    assert_close(run(Case("Attention", *operands, mask, num_heads=4))[0], wanted[0])


def test_a_buffer_that_past_and_present_share():
    past, operands = floats(2, 2, 4, 9, 4), (X, weight(16, 48), weight(48), None)
    shared = {"num_heads": 4, "outputs": 2, "unidirectional": 1}
    wanted = expected(Case("Attention", *operands, past[..., :5, :].copy(), **shared))
    case = Case("Attention", *operands, past, None, ints(5), past_present_share_buffer=1, **shared)
    y, present = run(case)
    assert_close(y, wanted[0])
    assert_close(present[..., :8, :], wanted[1])


def test_attention_with_its_own_rotation():
    case = self_attention(do_rotary=1)
    query, key, value = np.split(X @ case.weights["x1"] + case.weights["x2"], 3, -1)
    angles = np.outer(np.arange(3), [1, 0.01]).astype(np.float32)
    turns = (ints([0], np.int64), np.cos(angles), np.sin(angles))
    query, key = (expected(Case("RotaryEmbedding", x.copy(), *turns))[0] for x in (query, key))
    wanted = expected(Case("MultiHeadAttention", query, key, value.copy(), num_heads=4))
    assert_close(run(case)[0], wanted[0])


def test_grouped_attention_with_its_own_norms():
    gammas = {"_14": floats(16), "_15": floats(16)}
    case = grouped(1, 5, [6, 4], **tables(), **gammas)
    operands = [case.operands[number] for number in range(9)]
    for number, gamma in enumerate(gammas.values()):
        heads = operands[number].reshape(2, 1, -1, 16)
        normalised = standard("SimplifiedLayerNormalization", heads, gamma, epsilon=1e-6)
        operands[number] = normalised.reshape(2, 1, -1)
    assert_close(run(case)[0], expected(Case(case.op, *operands, outputs=3, **case.attributes))[0])


def test_fusions_for_gpus():
    image, w, bias = floats(2, 5, 7, 4), floats(6, 3, 3, 4), floats(16)
    planes, gamma, beta, skip = image.transpose(0, 3, 1, 2), floats(4), floats(4), floats(2, 4)
    summed = planes + (skip + beta)[..., None, None]
    normed = standard("GroupNormalization", summed, gamma, beta, num_groups=2).transpose(0, 2, 3, 1)
    convolved = standard("Conv", planes, w.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1)
    square, rows = floats(16, 16), floats(2, 1, 16)
    pairs = [
        (Case("NhwcConv", image, w), convolved),
        (
            Case("NhwcFusedConv", image, w.transpose(0, 3, 1, 2), activation="Relu"),
            np.maximum(convolved, 0),
        ),
        (
            Case("SkipGroupNorm", image, gamma, beta, skip, beta, groups=2, activation=1),
            normed * standard("Sigmoid", normed),
        ),
        (
            Case("BiasSoftmax", X, rows, axis=2, is_inner_broadcast=1),
            standard("Softmax", X + rows),
        ),
        (
            Case("BiasSoftmax", X, X[1], axis=2, is_inner_broadcast=0),
            standard("Softmax", X + X[1]),
        ),
        (
            Case("BiasSplitGelu", X, bias),
            (X + bias)[..., :8] * standard("Gelu", (X + bias)[..., 8:]),
        ),
        (Case("BiasAdd", X, bias, X * X), X + bias + X * X),
        (Case("BiasDropout", X, bias, X * X), X + bias + X * X),
        (
            Case("GemmFastGelu", X, square, bias),
            standard("Gelu", X @ square + bias, approximate="tanh"),
        ),
        (
            Case("FusedMatMulActivation", X, square, activation="Softmax", activation_axis=1),
            standard("Softmax", X @ square, axis=1),
        ),
    ]
    for case, wanted in pairs:
        assert_close(run(case)[0], wanted)


@pytest.mark.parametrize("dtype", ["float", "float16"])
def test_one_compilation_decodes_from_an_empty_cache(dtype):
    """With the lengths worked out from a mask, as ONNX Runtime's model builder writes them."""
    source = parsed(f"""
        g ({dtype}[B, S, 64] x, {dtype}[B, 1, P, 16] k, {dtype}[B, 1, P, 16] v, int64[B, T] mask)
            => ({dtype}[B, S, 32] y, {dtype}[B, 1, T, 16] k2, {dtype}[B, 1, T, 16] v2)
        <int64[1] axes = {{1}}, int64 one = {{1}}> {{
            count = ReduceSum(mask, axes)  last = Sub(count, one)  lengths = Cast<to = 6>(last)
            shape = Shape(mask)  size = Gather(shape, one)  total = Cast<to = 6>(size)
            y, k2, v2 = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>
                (x, "", "", k, v, lengths, total) }}""")
    source.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    model = ge.compile(source, threads=1)
    key = value = np.zeros((1, 1, 0, 16), model.inputs[0].dtype)
    for length in (3, 1, 2):
        mask = np.ones((1, key.shape[2] + length), np.int64)
        inputs = {"x": floats(1, length, 64).astype(key.dtype), "k": key, "v": value, "mask": mask}
        results = list(model.run(inputs).values())
        for actual, wanted in zip(results, oracle(source, inputs), strict=True):
            assert_close(actual, wanted)
        _, key, value = results


def test_the_second_result_of_a_simplified_norm():
    node = helper.make_node("SimplifiedLayerNormalization", ["x", "w"], ["y", "r"], axis=1)
    assert_matches_oracle(model_of([node], {"x": X, "w": X[0]}), {"x": X, "w": X[0]})


def test_a_file_in_one_processors_layout_is_refused_with_the_cure():
    model = conv().model()
    model.graph.node[0].domain, model.graph.node[0].op_type = "com.microsoft.nchwc", "Conv"
    with pytest.raises(ge.GeError, match="save the model at ORT_ENABLE_EXTENDED"):
        ge.load(model)
