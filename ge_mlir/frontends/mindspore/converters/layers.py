"""Products, normalisation and recurrent layers."""

from ge_mlir.core.errors import unsupported
from ge_mlir.dialects.ascend import Builder, Value, ops
from ge_mlir.dialects.ascend.rules import normalize_axis
from ge_mlir.frontends.layers import normalization, products, recurrent, tensors
from ge_mlir.frontends.layers.layouts import channels_first, per_channel
from ge_mlir.frontends.layers.operands import promoted
from ge_mlir.frontends.mindspore.node import MindNode, converts

_TRAINING = "training mode; call set_train(False) before you export"


@converts("MatMul", "BatchMatMul")
def matrix_product(node: MindNode, b: Builder) -> Value:
    flags = {
        "adj_x1": node.arg(2, "transpose_a", False),
        "adj_x2": node.arg(3, "transpose_b", False),
    }
    return b(ops.BatchMatMulV2, node[0], node[1], **flags)


@converts("MatMulExt", "BatchMatMulExt", "Mm", "Mv", "Dot")
def matmul(node: MindNode, b: Builder) -> Value:
    return products.matmul(b, node[0], node[1])


@converts("Dense")
def dense(node: MindNode, b: Builder) -> Value:
    y = products.matmul(b, node[0], b.transpose(node[1], range(node[1].type.rank)[::-1]))
    return y if node.optional(2) is None else b(ops.Add, y, node[2])


@converts("Addmm", "Baddbmm")
def add_product(node: MindNode, b: Builder) -> Value:
    product = b(ops.Mul, products.matmul(b, node[1], node[2]), node[4])
    return b(ops.Add, product, b(ops.Mul, node[0], node[3])) if node[3] else product


@converts("Outer")
def outer(node: MindNode, b: Builder) -> Value:
    x, y = promoted(b, node.tensors)
    return b(ops.Mul, b.unsqueeze(x, [1]), y)


@converts("Einsum", "EinsumExt")
def einsum(node: MindNode, b: Builder) -> Value:
    return products.einsum(b, node.get("equation", node[0]), node.inputs[-1])


@converts("BiasAdd")
def bias_add(node: MindNode, b: Builder) -> Value:
    return b(ops.Add, node[0], per_channel(b, node[1], node[0], node.layout(2)))


@converts("Softmax", "LogSoftmax", "LogSoftmaxExt")
def softmax(node: MindNode, b: Builder) -> Value:
    op_class = ops.SoftmaxV2 if node.op_type == "Softmax" else ops.LogSoftmaxV2
    return b(
        op_class, b.cast(node[0], node.dtype(2, node[0].type.dtype)), axes=node.axes(1) or [-1]
    )


@converts("BatchNorm", "BatchNormExt")
def batch_norm(node: MindNode, b: Builder) -> list[Value]:
    if node.arg(5, "is_training", False):
        raise unsupported(_TRAINING)
    epsilon = node[7] if node.op_type == "BatchNormExt" else node.arg(6, "epsilon")

    def layer(x: Value) -> Value:
        return b(ops.BNInfer, x, *node.inputs[1:5], epsilon=epsilon)

    return [channels_first(b, node[0], node.layout(8), layer)]


@converts("LayerNorm", "LayerNormV3", "LayerNormExt")
def layer_norm(node: MindNode, b: Builder) -> list[Value]:
    x = node.tensor(0)
    if node.op_type == "LayerNormExt":
        axis, affine, epsilon = -len(node[1]), (node.optional(2), node.optional(3)), node[4]
    else:
        axis, affine = node.arg(3, "begin_norm_axis"), (node[1], node[2])
        epsilon = node.arg(5, "epsilon")
    gamma, beta = (value and b.cast(value, x.type.dtype) for value in affine)
    return [normalization.layer_norm(b, x, normalize_axis(axis, x.type.rank), gamma, beta, epsilon)]


@converts("RmsNorm")
def rms_norm(node: MindNode, b: Builder) -> list[Value]:
    gamma = b.cast(node[1], node[0].type.dtype)
    return [b(ops.RmsNorm, node[0], gamma, epsilon=node.arg(2, "epsilon"))]


@converts("GroupNorm")
def group_norm(node: MindNode, b: Builder) -> list[Value]:
    affine = node.optional(2), node.optional(3)
    return [normalization.group_norm(b, node[0], node[1], *affine, node[4])]


@converts("InstanceNorm")
def instance_norm(node: MindNode, b: Builder) -> list[Value]:
    return [normalization.instance_norm(b, node[0], node[1], node[2], node.get("epsilon"))]


@converts("LRN")
def local_response_norm(node: MindNode, b: Builder) -> Value:
    size = 2 * node.get("depth_radius") + 1
    return normalization.lrn(
        b, node[0], size, node.get("alpha") * size, node.get("beta"), node.get("bias")
    )


@converts("LSTM")
def lstm(node: MindNode, b: Builder) -> list[Value]:
    """One vector holds both matrices of each layer and direction in turn, and then their biases."""
    if node.get("proj_size", 0):
        raise unsupported("proj_size")
    x, hidden, directions = node.tensor(0), node.get("hidden_size"), 1 + node.get("bidirectional")
    count, flat = node.get("num_layers") * directions, b.reshape(node[3], [node[3].type.size])
    widths = [x.type.shape[2] if n < directions else hidden * directions for n in range(count)]
    sizes = [4 * hidden * size for width in widths for size in (width, hidden)]
    parts = tensors.split(b, flat, 0, [*sizes, *[4 * hidden] * count * node.get("has_bias"), -1])
    finals = []
    for first in range(0, count, directions):
        outputs = []
        for number in range(first, first + directions):
            w, r = (b.reshape(parts[2 * number + side], [4 * hidden, -1]) for side in (0, 1))
            bias = parts[2 * count + number] if node.get("has_bias") else None
            h, c = (b(ops.GatherV2, node[position], number, 0) for position in (1, 2))
            y, *last = recurrent.lstm(b, x, w, r, bias, h, c, reverse=number > first)
            outputs.append(y)
            finals.append(last)
        x = b.concat(outputs, 2)
    return [x, *(tensors.stack(b, states, 0) for states in zip(*finals))]
