"""The layers that can run in int8: products of a tensor with constant f32 weights."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from ge_mlir.analysis.evaluate import evaluate
from ge_mlir.api.files.sources import read_source
from ge_mlir.core.types.dtypes import Array
from ge_mlir.diagnose.forecast.onnx_outline import subgraphs
from ge_mlir.diagnose.quantizer.draft import Draft, changed
from ge_mlir.dialects.ascend.ops.structure import graph_in
from ge_mlir.frontends.onnx.functions import domain_of
from ge_mlir.frontends.onnx.scope import name_of
from ge_mlir.frontends.request import Request

_CONVOLUTIONS = ("Conv", "ConvTranspose")
PRODUCTS = (*_CONVOLUTIONS, "Gemm", "MatMul")
_AFFINE = ("BatchNormalization", "Add", "Mul")
_RANDOM = ("Bernoulli", "Dropout", "Multinomial", "Random")


@dataclass(frozen=True, eq=False)
class Layer:
    node: NodeProto
    weight: Array
    bias: Array | None
    axis: int
    """The weight's axis of output channels."""

    @property
    def name(self) -> str:
        return name_of(self.node)

    @property
    def x(self) -> str:
        return str(self.node.input[0])

    @property
    def y(self) -> str:
        return str(self.node.output[0])

    @property
    def channels(self) -> int:
        return int(self.weight.shape[self.axis])

    def spread(self, vector: Array) -> Array:
        """A number for each output channel, so that it broadcasts against the weight."""
        return vector.reshape([-1 if a == self.axis else 1 for a in range(self.weight.ndim)])

    def put_into(self, draft: Draft, x: str = "", y: str = "") -> None:
        """Its node in floats, with its present weights."""
        operands = [x or self.x, draft.weight(f"{self.name}.weight", self.weight)]
        if self.bias is not None:
            operands.append(draft.weight(f"{self.name}.bias", self.bias))
        draft.put(changed(self.node, operands, y))


def attribute(node: NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def sole_reader(
    draft: Draft, readers: Mapping[str, list[NodeProto]], tensor: str, ops: Iterable[str]
) -> NodeProto | None:
    """The node that reads `tensor`, if nothing else sees it and the node is one of `ops`."""
    if len(readers[tensor]) != 1 or tensor in draft.outputs:
        return None
    (node,) = readers[tensor]
    is_plain = not domain_of(node) and not any(node.output[1:])
    return node if is_plain and node.op_type in ops else None


def find_layers(draft: Draft) -> list[Layer]:
    """In graph order. Norms and scales after a convolution are folded into it, in `draft` too."""
    constants, readers, layers = _constants(draft), draft.readers(), []
    for node in draft.nodes:
        if (layer := _layer(node, constants)) is None:
            continue
        while node.op_type in _CONVOLUTIONS:
            after = sole_reader(draft, readers, layer.y, _AFFINE)
            if after is None or (folded := _folded(layer, after, constants)) is None:
                break
            layer = folded
        if layer.y != node.output[0]:
            layer.put_into(draft)
        layers.append(layer)
    return layers


def _constants(draft: Draft) -> dict[str, Array]:
    """The constant operands of layers and norms, also those that the graph computes."""
    known, wanted = set(draft.weights), dict[str, None]()
    for node in draft.nodes:
        is_pure = not (subgraphs(node) or domain_of(node) or node.op_type.startswith(_RANDOM))
        if is_pure and known.issuperset(filter(None, node.input)):
            known.update(node.output)
        elif node.op_type in (*PRODUCTS, *_AFFINE):
            wanted.update((name, None) for name in node.input if name and name in known)
    if not wanted:
        return {}
    module = read_source(draft.model(), Request(inputs=[], outputs=list(wanted)))
    return dict(zip(wanted, evaluate(graph_in(module).body, []), strict=True))


def _layer(node: NodeProto, constants: Mapping[str, Array]) -> Layer | None:
    if node.op_type not in PRODUCTS or domain_of(node) or node.input[0] in constants:
        return None
    given = [name for name in node.input[1:] if name]
    if not all(name in constants and np.isfinite(constants[name]).all() for name in given):
        return None
    weight, bias = constants[given[0]], constants[given[1]] if given[1:] else None
    if weight.dtype != np.float32 or not weight.size:
        return None
    if node.op_type == "Gemm":
        return _gemm(node, weight, bias)
    if node.op_type == "Conv":
        return Layer(node, weight, bias, axis=0)
    is_plain = weight.ndim == 2 if node.op_type == "MatMul" else attribute(node, "group", 1) == 1
    return Layer(node, weight, bias, axis=1) if is_plain else None


def _gemm(node: NodeProto, weight: Array, bias: Array | None) -> Layer | None:
    """Integers cannot be scaled, so `alpha` and `beta` go into the weights."""
    axis = 0 if attribute(node, "transB", 0) else 1
    if bias is not None:
        if bias.ndim == 2 and len(bias) > 1:
            return None
        bias = np.broadcast_to(bias.ravel() * attribute(node, "beta", 1), weight.shape[axis])
    plain = changed(node, node.input)
    del plain.attribute[:]
    plain.attribute.extend(a for a in node.attribute if a.name.startswith("trans"))
    return Layer(plain, weight * attribute(node, "alpha", 1), bias, axis)


def _folded(layer: Layer, after: NodeProto, constants: Mapping[str, Array]) -> Layer | None:
    """The convolution with `after` in its weights, if that only scales and shifts its channels."""
    names = [name for name in after.input if name != layer.y]
    if len(names) != len(after.input) - 1 or not all(name in constants for name in names):
        return None
    operands = [constants[name].astype(np.float64) for name in names]
    ones = np.ones(layer.channels)
    if after.op_type == "BatchNormalization":
        if attribute(after, "training_mode", 0) or any(a.shape != ones.shape for a in operands):
            return None
        scale, offset, mean, variance = operands
        factor = scale / np.sqrt(variance + attribute(after, "epsilon", 1e-5))
        shift = offset - mean * factor
    else:
        (operand,), rank = operands, layer.weight.ndim
        shape = (1,) * (rank - operand.ndim) + operand.shape
        if shape not in ((1,) * rank, (1, layer.channels) + (1,) * (rank - 2)):
            return None
        vector = operand.ravel() * ones
        factor, shift = (vector, 0 * ones) if after.op_type == "Mul" else (ones, vector)
    weight = (layer.weight * layer.spread(factor)).astype(np.float32)
    bias = (shift if layer.bias is None else layer.bias * factor + shift).astype(np.float32)
    if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
        return None
    node = changed(layer.node, layer.node.input, after.output[0])
    return replace(layer, node=node, weight=weight, bias=bias)
