"""Random numbers. The stateless ops give TensorFlow's own, by the Philox 4x32-10 generator."""

import math
from collections.abc import Sequence

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.frontends.layers import arrays, statistics, tensors
from ge_mlir.frontends.layers.terms import Term, count_to
from ge_mlir.frontends.tensorflow.node import Node, converts

_MULTIPLIERS, _KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)
_SEED_KEY = 0x02461E29_3EC8F720
_THREEFRY = 2
_WORD = 2**32
_LEVELS = {DType.F32: 2**23, DType.F16: 2**10, DType.BF16: 2**7}
"""A uniform number takes as many low bits of its word as its type has in its fraction."""


@converts("RandomUniform", "RandomStandardNormal")
def random(node: Node, b: Builder) -> Value:
    seeds = node.get("seed", 0), node.get("seed2", 0)
    return arrays.random(b, "Uniform" in node.op_type, node[0], node.dtype("dtype"), *seeds)


@converts("Multinomial")
def multinomial(node: Node, b: Builder) -> Value:
    """A logit that is not finite is never drawn."""
    logits, seeds = Term(b, node[0]).to(DType.F64), (node.get("seed", 0), node.get("seed2", 0))
    weights = logits.where(abs(logits) < math.inf, -math.inf).apply(ops.SoftmaxV2)
    draws = arrays.random(
        b, True, [logits.shape[0], *tensors.sizes_in(b, node[1])], DType.F64, *seeds
    )
    picks = statistics.drawn_classes(weights, Term(b, draws))
    return picks.to(node.dtype("output_dtype", DType.I64)).value


def _words(x: Term) -> list[Term]:
    """The low and the high half of a u64."""
    return [x.apply(ops.BitwiseAnd, _WORD - 1), x.apply(ops.RightShift, 32)]


def _philox(key: Term, low: Term, high: Term) -> list[Term]:
    """Four random words for each counter, which is given as two u64."""
    keys, words = _words(key), [*_words(low), *_words(high)]
    for _ in range(10):
        (low0, high0), (low1, high1) = (_words(w * m) for w, m in zip(words[::2], _MULTIPLIERS))
        first, third = (
            product.apply(ops.BitwiseXor, word).apply(ops.BitwiseXor, part)
            for product, word, part in zip((high1, high0), words[1::2], keys)
        )
        words = [first, low1, third, low0]
        keys = [_words(part + step)[0] for part, step in zip(keys, _KEY_STEPS)]
    return words


def _halves(b: Builder, pair: Value) -> list[Term]:
    return [Term(b, b.slice(pair, 0, place, place + 1)) for place in (0, 1)]


@converts("StatelessRandomGetKeyCounter")
def key_and_counter(node: Node, b: Builder) -> Sequence[Value]:
    seed = _halves(b, b(ops.Bitcast, b.cast(node[0], DType.I64), type=DType.U64))
    words = _philox(seed[0].like(_SEED_KEY), *seed)
    key, high = ((words[n] + words[n + 1] * _WORD).value for n in (0, 2))
    return key, b.concat([b.constant([0], DType.U64), high], 0)


@converts("StatelessRandomUniformV2", "StatelessRandomNormalV2")
def stateless(node: Node, b: Builder) -> Value:
    shape, dtype = tensors.sizes_in(b, node[0]), node.dtype("dtype", DType.F32)
    if dtype not in _LEVELS or node.number(3) == _THREEFRY:
        raise unsupported("f64, or the ThreeFry algorithm")
    (low, high), size = _halves(b, node[2]), dims.product(shape)
    words = _philox(Term(b, node[1]), low + count_to(b, dims.ceildiv(size, 4), DType.U64), high)
    is_normal = "Normal" in node.op_type
    levels = _LEVELS[DType.F32 if is_normal else dtype]
    numbers = [word.apply(ops.BitwiseAnd, levels - 1).to(DType.F32) / levels for word in words]
    if is_normal:  # Box and Muller's transform of each pair
        numbers = [
            (radius.maximum(1e-7).apply(ops.Log) * -2).apply(ops.Sqrt)
            * (turn * (2 * math.pi)).apply(wave)
            for radius, turn in zip(numbers[::2], numbers[1::2])
            for wave in (ops.Sin, ops.Cos)
        ]
    groups = tensors.stack(b, [number.to(dtype).value for number in numbers], 1)
    return b.reshape(b.slice(b.reshape(groups, [groups.type.size]), 0, 0, size), shape)
