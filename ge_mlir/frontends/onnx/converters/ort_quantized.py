"""ONNX Runtime's fusions of quantised ops, spelled as the standard ops that they replace."""

from typing import NamedTuple

from ge_mlir.core.errors import unsupported
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import normalize_axis
from ge_mlir.frontends.layers import products, quantization, tensors
from ge_mlir.frontends.layers.layouts import channels_first
from ge_mlir.frontends.layers.terms import Term, count_to
from ge_mlir.frontends.onnx.converters.ort_shared import ORT, as_standard, plus, standard
from ge_mlir.frontends.onnx.node import Narrow, Node, converts

_FP4_MAGNITUDES = [size / 12 for size in (0, 0.0625, 8, 12, 4, 6, 2, 3)]
_CODE_BOOKS = {
    0: [*_FP4_MAGNITUDES, *(-size for size in _FP4_MAGNITUDES)],
    1: [
        *(-1.0, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0.0),
        *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0),
    ],
}
"""What the 16 codes of bitsandbytes' FP4 and NF4 stand for, by `quant_type`."""


class Quantized(NamedTuple):
    """An operand of an integer product."""

    steps: Value
    scale: Value
    zero_point: Value | None

    @staticmethod
    def dynamically(b: Builder, x: Value) -> "Quantized":
        return Quantized(*standard(b, "DynamicQuantizeLinear", [x]))


def real_product(b: Builder, x: Quantized, w: Quantized, bias: Value | None = None) -> Value:
    """In the scales' type. The sums are exact."""
    quantization.require_usable(x.scale, w.scale)
    sums = standard(b, "MatMulInteger", [x.steps, w.steps, x.zero_point, w.zero_point])
    factor = Term(b, x.scale).widened() * Term(b, w.scale).widened()
    y = Term(b, sums).to(factor.dtype) * factor
    return b.cast(plus(b, y.value, bias), x.scale.type.dtype)


@converts(ORT + "MatMulIntegerToFloat")
def integer_matmul_to_float(node: Node, b: Builder) -> Value:
    x = Quantized(node[0], node[2], node.optional(4))
    return real_product(b, x, Quantized(node[1], node[3], node.optional(5)), node.optional(6))


@converts(ORT + "DynamicQuantizeMatMul")
def dynamic_matmul(node: Node, b: Builder) -> Value:
    w = Quantized(node[1], node[2], node.optional(3))
    return real_product(b, Quantized.dynamically(b, node[0]), w, node.optional(4))


@converts(ORT + "MatMulInteger16")
def wide_integer_matmul(node: Node, b: Builder) -> Value:
    is_unsigned = node[0].type.dtype is node[1].type.dtype is DType.U16
    sums = standard(b, "MatMul", [b.cast(x, DType.I32) for x in node.values])
    return b.cast(sums, DType.U32 if is_unsigned else DType.I32)


@converts(ORT + "QLinearConv")
def linear_conv(node: Node, b: Builder) -> Value:
    def conv(x: Value) -> Value:
        y: Value = as_standard(node, b, "QLinearConv", [x, *node.inputs[1:]])
        return y

    return channels_first(b, node[0], "NHWC" if node.get("channels_last", 0) else "NCHW", conv)


@converts(ORT + "QLinearWhere")
def linear_where(node: Node, b: Builder) -> Value:
    x, y = (quantization.dequantize(b, node[at], node[at + 1], node[at + 2]) for at in (1, 4))
    chosen = b(ops.SelectV2, node[0], x, y)
    return quantization.quantize(b, chosen, node[7], node[8], node[8].type.dtype)


def _unpacked(packed: Term, bits: int) -> Term:
    """The fields of each byte along the last axis, the lowest first."""
    if bits == 8:
        return packed
    b, count = packed.b, 8 // bits
    shifted = packed.to(DType.I32).unsqueeze(-1) / b.constant(
        [1 << bits * place for place in range(count)], DType.I32
    )
    return (shifted % (1 << bits)).reshape([*packed.shape[:-1], packed.shape[-1] * count])


@converts(ORT + "MatMulBnb4")
def code_book_matmul(node: Node, b: Builder) -> Value:
    """Each byte has two codes, the first in its high half. A block of them shares a scale."""
    depth, columns = node.get("K"), node.get("N")
    pairs = Term(b, node[1]).to(DType.I32).reshape([node[1].type.size, 1])
    codes = Term(b, b.concat([(pairs / 16).value, (pairs % 16).value], 1))
    blocks, block = node[2].type.size, node.get("block_size")
    flat = codes.reshape([codes.value.type.size]).value
    codes = Term(b, tensors.pad(b, flat, {0: (0, blocks * block - flat.type.size)}))
    book = Term(b, b.constant(_CODE_BOOKS[node.get("quant_type")], node[2].type.dtype))
    real = book.take(codes.reshape([blocks, block]), 0) * b.reshape(node[2], [blocks, 1])
    used = b.slice(real.reshape([blocks * block]).value, 0, 0, columns * depth)
    w = b.reshape(used, [columns, depth])
    return products.matmul(b, node[0], b.transpose(w, [1, 0]) if node.get("transB", 1) else w)


@converts(ORT + "GatherBlockQuantized")
def gather_quantized(node: Node, b: Builder) -> Value:
    """Only the rows that are asked for are dequantised. An index outside the table gives zeros."""
    table, scales = node.widened(0) or node[0], node[2]
    axis = normalize_axis(node.get("gather_axis", 0), table.type.rank)
    block_axis = normalize_axis(node.get("quantize_axis", 1), table.type.rank)
    is_packed, bits = not isinstance(node.item(0), Narrow), node.get("bits", 4)
    if is_packed and bits not in (2, 4, 8):
        raise unsupported(f"{bits} bits")
    count, given = table.type.shape[axis], Term(b, node[1]).to(DType.I64)
    indices = (given + count).where(given < 0, given)
    is_inside = (indices >= 0) & (indices < count)
    indices = indices.where(is_inside, 0)
    block = node.get("block_size", 128) or table.type.shape[block_axis]

    def rows(x: Value, places: Term, is_packed: bool) -> Term:
        found = Term(b, x).take(places.minimum(x.type.shape[axis] - 1), axis)
        return _unpacked(found, bits) if is_packed else found

    steps = rows(table, indices, is_packed)

    def for_each_step(parameter: Value, is_packed: bool) -> Value:
        if block_axis == axis:
            return rows(parameter, indices / block, is_packed).value
        along = block_axis + (len(indices.shape) - 1) * (block_axis > axis)
        blocks = count_to(b, steps.shape[along]) / block
        return rows(parameter, indices, is_packed).take(blocks, along).value

    zero_points = b.constant(1 << bits - 1, DType.I32) if is_packed else None
    if node.item(3) is not None:
        zero_points = for_each_step(node.widened(3), is_packed)
    factor = Term(b, for_each_step(scales, False)).widened()
    y = factor * quantization.centred(b, steps.value, zero_points, factor.dtype)
    return y.where(tensors.along(is_inside, axis, len(y.shape)), 0).to(scales.type.dtype).value
