"""Models of one of ONNX Runtime's own ops, in each of its forms."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper

from support.onnx_models import model_of

_RANDOM = np.random.default_rng(20)


def floats(*shape):
    return _RANDOM.standard_normal(shape).astype(np.float32)


def scales(*shape):
    return _RANDOM.uniform(0.005, 0.02, shape).astype(np.float32)


def steps(*shape, dtype=np.int8):
    """Of seven bits, as ONNX Runtime's sums saturate on some processors."""
    return (_RANDOM.integers(0, 128, shape) - 64 * (dtype is np.int8)).astype(dtype)


def ints(values, dtype=np.int32):
    return np.array(values, dtype)


class Weight(NamedTuple):
    array: np.ndarray


class Case:
    """Operands are inputs, unless they are a `Weight`. A keyword such as `_5` gives the sixth."""

    def __init__(self, op, *operands, outputs=1, **attributes):
        self.op, self.outputs = op, outputs
        self.operands = dict(enumerate(operands))
        self.operands |= {int(k[1:]): attributes.pop(k) for k in list(attributes) if k[0] == "_"}
        self.attributes = attributes
        named = {f"x{place}": x for place, x in self.operands.items() if x is not None}
        self.weights = {name: x.array for name, x in named.items() if isinstance(x, Weight)}
        self.inputs = {name: np.asarray(x) for name, x in named.items() if name not in self.weights}

    def model(self, symbolic=False):
        """If `symbolic`, each size of 2, 3, 5 or 7 is a symbol, which equal sizes share."""
        given = self.inputs | self.weights
        inputs = [f"x{n}" if f"x{n}" in given else "" for n in range(max(self.operands) + 1)]
        outputs = [f"y{number}" for number in range(self.outputs)]
        node = helper.make_node(
            self.op, inputs, outputs, "fused", domain="com.microsoft", **self.attributes
        )
        shapes = {
            name: [_symbol(x.shape, axis) if symbolic else n for axis, n in enumerate(x.shape)]
            for name, x in self.inputs.items()
        }
        model = model_of([node], self.inputs, self.weights, shapes=shapes, opset=17)
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        if self.op == "MultiHeadAttention" and self.outputs == 4:  # nothing implies its type
            model.graph.output[3].type.tensor_type.elem_type = TensorProto.FLOAT
        return model


def _symbol(shape, axis):
    counts_parts = len(shape) == 5 and axis in (0, 3) and shape[axis] in (2, 3)
    return f"n{shape[axis]}" if shape[axis] in (2, 3, 5, 7) and not counts_parts else shape[axis]


def tolerance_for(name):
    """Beside the -10000 of a mask that hides every key, a score keeps only three decimals."""
    return 1e-3 if any(form in name for form in ("no_keys", "left_padding", "pairs")) else None


def weight(*shape):
    return Weight(floats(*shape) / 2)


# Two samples of three tokens, five earlier tokens, and four heads.
X = floats(2, 3, 16)
PADDING = ints([[1, 1, 0], [0, 1, 1]])
PAST_PADDING = ints([[0, 0, 1, 1, 1, 1, 1, 1], [1, 0, 1, 1, 1, 1, 1, 0]])
MASKS = {
    "ends": ints([2, 3]),
    "ends_and_starts": ints([2, 3, 0, 1]),
    "ends_and_offsets": ints([2, 3, 0, 3, 6, 0, 3, 6]),
    "keys": PADDING,
    "no_keys": ints([[0, 0, 0], [1, 0, 1]]),
    "pairs": ints(_RANDOM.integers(0, 2, (2, 3, 3))),
}


def self_attention(*more, **attributes):
    return Case("Attention", X, weight(16, 48), weight(48), *more, num_heads=4, **attributes)


def multi_head(*more, **attributes):
    operands = (X, floats(2, 3, 16), floats(2, 3, 16))
    return Case("MultiHeadAttention", *operands, *more, num_heads=4, **attributes)


def quantized_attention(scale, *more, **attributes):
    operands = (steps(2, 3, 16, dtype=np.uint8), Weight(steps(16, 48)), weight(48), scales())
    return Case("QAttention", *operands, Weight(scale), *more, num_heads=4, **attributes)


def grouped(length, held, totals, packed=False, cache=floats, longest=None, **attributes):
    batch = len(totals)
    operands = [floats(batch, length, heads * 16) for heads in (8, 4, 4)]
    if packed:
        operands = [np.concatenate(operands, -1), None, None]
    past = [cache(batch, 4, held, 16) if held else None for _ in "kv"]
    lengths = (ints(totals) - 1, ints(longest or max(totals)))
    attributes = {"num_heads": 8, "kv_num_heads": 4, "outputs": 3} | attributes
    return Case("GroupQueryAttention", *operands, *past, *lengths, **attributes)


def tables(pairs=8):
    return {"do_rotary": 1, "_7": weight(12, pairs), "_8": weight(12, pairs)}


def embedding(*, segments=True, **more):
    ids = ints([[0, 5, 9], [3, 3, 1]])
    operands = (ids, ids % 2 if segments else None, weight(10, 16), weight(6, 16))
    rest = (weight(2, 16) if segments else None, weight(16), weight(16))
    return Case("EmbedLayerNormalization", *operands, *rest, **more)


def lstm(directions, *parameter_shape, batch=1, **more):
    operands = (floats(5, batch, 6), *(Weight(steps(directions, n, 16)) for n in (6, 4)))
    shape = (directions, *parameter_shape)
    parameters = {f"_{n}": Weight(scales(*shape)) for n in (8, 10)}
    parameters |= {f"_{n}": Weight(np.zeros(shape, np.int8)) for n in (9, 11)}
    return Case("DynamicQuantizeLSTM", *operands, hidden_size=4, outputs=3, **parameters | more)


def rotation(x, positions, pairs, **attributes):
    operands = (x, ints(positions, np.int64), weight(12, pairs), weight(12, pairs))
    return Case("RotaryEmbedding", *operands, **attributes)


def conv(*more, **attributes):
    return Case("FusedConv", floats(2, 4, 5, 7), weight(6, 4, 3, 3), *more, **attributes)


def _bytes(*shape):
    return Weight(_RANDOM.integers(0, 256, shape).astype(np.uint8))


_U8 = np.uint8
_POSITIONS = [[4, 0, 2], [1, 11, 3]]
_HEADS = floats(2, 4, 5, 4)
_AFFINE = (Weight(scales()), Weight(ints(9, _U8)))

CASES = {
    "attention": self_attention(),
    **{f"attention_{name}": self_attention(mask) for name, mask in MASKS.items()},
    "attention_causal": self_attention(unidirectional=1, scale=0.3),
    "attention_causal_left_padding": self_attention(PADDING, unidirectional=1),
    "attention_mild_filter": self_attention(PADDING, mask_filter_value=-1.0),
    "attention_lowest_filter": self_attention(MASKS["no_keys"], mask_filter_value=-3e38),
    "attention_bias": self_attention(PADDING, None, floats(1, 4, 3, 3)),
    "attention_past": self_attention(
        PAST_PADDING, floats(2, 2, 4, 5, 4), unidirectional=1, outputs=2
    ),
    "attention_wide_values": Case(
        "Attention", X, weight(16, 40), weight(40), num_heads=4, qkv_hidden_sizes=[8, 8, 24]
    ),
    "multi_head": multi_head(weight(48), outputs=3),
    **{
        f"multi_head_{name}": multi_head(None, mask)
        for name, mask in MASKS.items()
        if name != "ends_and_starts"
    },
    "multi_head_scores": multi_head(None, None, floats(2, 1, 3, 3), outputs=4),
    "multi_head_masked_scores": multi_head(None, PADDING, outputs=4),
    "multi_head_causal_scores": multi_head(unidirectional=1, outputs=4),
    "multi_head_past": multi_head(
        weight(48), PAST_PADDING, None, _HEADS, -_HEADS, unidirectional=1, outputs=3
    ),
    "multi_head_cross": Case(
        "MultiHeadAttention", X, floats(2, 5, 16), floats(2, 5, 24), weight(56), num_heads=4
    ),
    "multi_head_cross_causal": Case(
        "MultiHeadAttention", X, floats(2, 5, 16), floats(2, 5, 16), num_heads=4, unidirectional=1
    ),
    "multi_head_cached_cross": Case(
        "MultiHeadAttention", X, _HEADS, -_HEADS, weight(48), num_heads=4
    ),
    "multi_head_beams": Case(
        "MultiHeadAttention",
        *(floats(2, 1, 16) for _ in "qkv"),
        _6=_HEADS,
        _7=-_HEADS,
        _8=ints([4]),
        _9=ints([[[0, 1, 1, 0, 0], [1, 0, 1, 0, 0]]]),
        num_heads=4,
        outputs=3,
    ),
    "quantized_attention": quantized_attention(scales()),
    "quantized_attention_by_column": quantized_attention(
        scales(48), PADDING, ints(60, _U8), Weight(steps(48) // 8)
    ),
    "quantized_attention_past": quantized_attention(
        scales(), PAST_PADDING, _8=floats(2, 2, 4, 5, 4), unidirectional=1, outputs=2
    ),
    "grouped_prompt": grouped(3, 0, [3, 3]),
    "grouped_padded_prompt": grouped(3, 0, [2, 3], **tables()),
    "grouped_token": grouped(1, 5, [6, 4], packed=True, **tables()),
    "grouped_roomy_cache": grouped(1, 7, [3, 5], rotary_interleaved=1, **tables()),
    "grouped_later_prompt": grouped(3, 5, [8], scale=0.1, softcap=2.0),
    "grouped_window": grouped(3, 5, [8], local_window_size=2),
    "grouped_positions": grouped(1, 5, [6, 4], _9=ints([[9], [2]], np.int64), **tables()),
    "grouped_first_positions": grouped(3, 0, [3, 3], _9=ints(_POSITIONS, np.int64), **tables()),
    "grouped_bias": grouped(3, 5, [8], _10=floats(1, 8, 3, 8), softcap=2.0),
    "grouped_sink": grouped(3, 5, [8], _11=weight(8)),
    "grouped_smooth": grouped(1, 5, [6, 4], smooth_softmax=1),
    "grouped_scores": grouped(3, 5, [8], qk_output=1, outputs=4),
    "grouped_weights": grouped(1, 7, [3, 5], qk_output=2, outputs=4),
    "grouped_both_ways": grouped(3, 0, [3, 3], causal=0),
    "grouped_chunk": grouped(3, 7, [5, 7], _16=ints([3, 3]), **tables()),
    "grouped_int8_cache": grouped(
        1,
        5,
        [6, 4],
        cache=steps,
        _12=Weight(scales(1, 4, 1, 16)),
        _13=Weight(scales(1, 4, 1, 16)),
        k_quant_type="PER_CHANNEL",
        v_quant_type="PER_CHANNEL",
        kv_cache_bit_width=8,
    ),
    "rotary": rotation(X, _POSITIONS, 4),
    "rotary_offset": rotation(floats(2, 4, 3, 8), [6], 4, interleaved=1),
    "rotary_part": rotation(X, _POSITIONS, 2, rotary_embedding_dim=4, num_heads=2),
    "embedding": embedding(_7=ints([[1, 1, 0], [1, 0, 1]]), outputs=3),
    "embedding_positions": embedding(segments=False, _8=ints([[5, 0, 2]]), outputs=2),
    "quantized_embedding": Case(
        "QEmbedLayerNormalization",
        *(PADDING * 3, PADDING, _bytes(4, 16), _bytes(6, 16), _bytes(2, 16), _bytes(16)),
        *(_bytes(16), PADDING, *(Weight(scales()) for _ in range(5))),
        *(_bytes() for _ in range(5)),
        outputs=2,
    ),
    "skip_norm": Case("SkipLayerNormalization", X, floats(3, 16), weight(16)),
    "skip_norm_all": Case(
        "SkipLayerNormalization", X, floats(2, 3, 16), *(weight(16) for _ in "gbb"), outputs=4
    ),
    "skip_rms_norm": Case(
        "SkipSimplifiedLayerNormalization", X, X * X, weight(16), weight(16), outputs=4
    ),
    "gelu": Case("Gelu", X),
    "bias_gelu": Case("BiasGelu", X, weight(16)),
    "fast_gelu": Case("FastGelu", X, weight(16)),
    "quick_gelu": Case("QuickGelu", X, alpha=1.3),
    "conv_sum": conv(weight(6), floats(2, 6, 5, 7), pads=[1] * 4, activation="Relu"),
    "conv_clip": conv(strides=[2, 1], activation="Clip", activation_params=[-0.5, 1.0]),
    "conv_hard_sigmoid": conv(activation="HardSigmoid", activation_params=[0.3, 0.4]),
    "conv_leaky": conv(activation="LeakyRelu", activation_params=[0.3]),
    "gemm": Case(
        "FusedGemm",
        *(floats(3, 8), weight(4, 8), weight(4)),
        transB=1,
        alpha=0.5,
        activation="LeakyRelu",
        activation_alpha=0.2,
    ),
    "gemm_tanh": Case("FusedGemm", floats(8, 3), weight(8, 4), transA=1, activation="Tanh"),
    "matmul": Case("FusedMatMul", X, floats(2, 5, 16), transB=1, alpha=0.25),
    "matmul_batches": Case(
        "FusedMatMul", floats(8, 2, 3), floats(8, 2, 5), transA=1, transBatchA=1, transBatchB=1
    ),
    "matmul_vector": Case("FusedMatMul", floats(8), floats(2, 8, 3), transA=1),
    "dynamic_matmul": Case("DynamicQuantizeMatMul", X, Weight(steps(16, 8)), Weight(scales())),
    "dynamic_matmul_by_column": Case(
        "DynamicQuantizeMatMul", X, _bytes(16, 8), Weight(scales(8)), _bytes(8), weight(8)
    ),
    "integer_matmul": Case(
        "MatMulIntegerToFloat",
        *(steps(2, 3, 16, dtype=_U8), Weight(steps(16, 8)), scales(1), Weight(scales(8))),
        *(ints([7], _U8), Weight(steps(8) // 8), weight(8)),
    ),
    "integer_matmul_16": Case(
        "MatMulInteger16", steps(3, 8).astype(np.int16) * 99, steps(8, 4).astype(np.int16) * 99
    ),
    "lstm": lstm(1),
    "lstm_all": lstm(
        2,
        16,
        _3=weight(2, 32),
        _4=ints([4]),
        _5=weight(2, 1, 4),
        _6=weight(2, 1, 4),
        _7=weight(2, 12),
        direction="bidirectional",
    ),
    "lstm_batch": lstm(1, batch=3, _3=weight(1, 32)),
    "linear_where": Case(
        "QLinearWhere",
        X > 0,
        steps(16, dtype=_U8),
        *_AFFINE,
        steps(3, 1, dtype=_U8),
        *_AFFINE,
        Weight(scales()),
        _bytes(),
    ),
    "linear_conv": Case(
        "QLinearConv",
        steps(2, 5, 7, 4, dtype=_U8),
        *_AFFINE,
        Weight(steps(6, 4, 3, 3)),
        Weight(scales()),
        Weight(ints(0, np.int8)),
        Weight(scales() * 4),
        _bytes(),
        channels_last=1,
    ),
    "max_pool": Case("NhwcMaxPool", steps(2, 5, 7, 4), kernel_shape=[2, 3], strides=[2, 1]),
    "gather_4_bits": Case(
        "GatherBlockQuantized",
        _bytes(9, 24),
        PADDING * -2,
        Weight(scales(9, 3)),
        _bytes(9, 2),
        block_size=16,
    ),
    "gather_8_bits": Case(
        "GatherBlockQuantized", _bytes(9, 32), PADDING, Weight(scales(9, 2)), block_size=16, bits=8
    ),
    **{
        f"code_book_{kind}": Case(
            "MatMulBnb4",
            floats(3, 9),
            _bytes(23),
            Weight(scales(3)),
            K=9,
            N=5,
            block_size=16,
            quant_type=kind,
        )
        for kind in (0, 1)
    },
    "linear_pool": Case(
        "QLinearGlobalAveragePool",
        steps(2, 5, 7, 4, dtype=_U8),
        *_AFFINE,
        *_AFFINE,
        channels_last=1,
    ),
    "narrow_matmul": Case(
        "MatMulNBits",
        floats(3, 32),
        _bytes(6, 2, 8),
        Weight(scales(12)),
        K=32,
        N=6,
        bits=4,
        block_size=16,
    ),
    "pad": Case("Pad", X, Weight(ints([[0, 1, 2, 0, 0, 1]], np.int64)), weight(1)),
    "triangle": Case("Trilu", X, ints(1, np.int64), upper=0),
    "grid": Case("GridSample", floats(2, 4, 5, 7), weight(2, 3, 4, 2), mode="bilinear"),
    "gather": Case("GatherND", X, Weight(ints([[1, 2]], np.int64))),
    "range": Case("Range", Weight(ints(2)), Weight(ints(9))),
    "expand": Case("ExpandDims", X, Weight(ints(-1))),
    "inverse": Case("Inverse", floats(2, 4, 4) + 4 * np.eye(4, dtype=np.float32)),
    "unique": Case("Unique", np.float32([2, 1, 1, 3, 4, 3]), outputs=3),
    "unfold": Case("UnfoldTensor", floats(2, 7, 3), dim=1, size=3, step=2),
    **{
        f"crop_{mode}": Case(
            "CropAndResize",
            floats(2, 4, 5, 7),
            np.float32([[0.1, 0.2, 0.9, 0.7], [0.8, -0.3, 0.15, 1.2], [0, 0, 1, 1]]),
            ints([1, 0, 1]),
            Weight(ints([3, 4])),
            mode=mode,
            extrapolation_value=9.0,
        )
        for mode in ("bilinear", "nearest")
    },
    "attention_one_flag": self_attention(ints([[1], [0]]), mask_filter_value=-3e38),
    "distances": Case("CDist", floats(3, 8), floats(5, 8), metric="euclidean"),
    "conv_transpose": Case(
        "ConvTransposeWithDynamicPads",
        *(floats(2, 4, 5, 7), weight(4, 2, 3, 3), Weight(ints([1, 0, 0, 1], np.int64))),
    ),
}
