"""The two forms of a quantised file: which tensors each rounds, and how it spells that."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import onnx
from onnx import inliner, version_converter

from ge_mlir.core.types.dtypes import Array
from ge_mlir.diagnose.forecast import DEFAULT_RELEASE, Release
from ge_mlir.diagnose.mend.rewrite import Rewrite
from ge_mlir.diagnose.quantizer.draft import Draft, changed
from ge_mlir.diagnose.quantizer.layers import PRODUCTS, Layer, attribute, sole_reader
from ge_mlir.diagnose.quantizer.ranges import Levels
from ge_mlir.diagnose.quantizer.weights import IntegerLayer
from ge_mlir.frontends.onnx.functions import opsets_in
from ge_mlir.frontends.onnx.scope import name_of

_INT8_OFFSET, _INT8_LIMIT = -128, 127
_PAIR_LIMIT = 64
_PER_CHANNEL_OPSET = 13
_CLIPS = ("Relu", "Clip")
_COMMUTING = ("MaxPool", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Identity")
"""Rounding before one of these gives the same as rounding after it."""


@dataclass(frozen=True)
class Roundings:
    """What is rounded besides the operands of the int8 layers."""

    results: Collection[str] = ()
    """Tensors that are rounded for all who read them."""
    shortcuts: Collection[tuple[str, str]] = ()
    """The result of an Add, and an operand that is rounded for it."""


class Form(ABC):
    title: str

    def __init__(self, draft: Draft) -> None:
        self.draft, self._readers = draft, draft.readers()

    @staticmethod
    @abstractmethod
    def adapted(model: onnx.ModelProto) -> tuple[onnx.ModelProto, list[str]]:
        """The float model in an opset that suits the form, and what was changed for that."""

    def weight_limit(self, layer: Layer) -> int:
        """The largest magnitude of its integer weights."""
        return _INT8_LIMIT

    def roundings(self, layers: Sequence[Layer]) -> Roundings:
        """When `layers` are in int8. Fewer layers never round more."""
        return Roundings()

    def measured_at(self, tensor: str) -> str:
        """The tensor whose values choose the levels of `tensor`."""
        return tensor

    @abstractmethod
    def written(self, layers: Sequence[IntegerLayer], levels: Mapping[str, Levels]) -> Draft: ...


class Amct(Form):
    """The deploy form that ATC takes: the standard op, on integers, between two of Ascend's."""

    title = "AMCT's form"

    @staticmethod
    def adapted(model: onnx.ModelProto) -> tuple[onnx.ModelProto, list[str]]:
        rewrite = Rewrite(model, {}, Release.parse(DEFAULT_RELEASE))
        return rewrite.model, rewrite.changes

    def written(self, layers: Sequence[IntegerLayer], levels: Mapping[str, Levels]) -> Draft:
        draft = self.draft.copy()
        for integers in layers:
            layer, name = integers.source, integers.source.name
            x = draft.add(
                "AscendQuant",
                [layer.x],
                f"{name}.quant",
                scale=1 / levels[layer.x].step,
                offset=float(levels[layer.x].zero + _INT8_OFFSET),
                quant_bit=8,
            )
            operands = [x, draft.weight(f"{name}.int8_weight", integers.weight)]
            if integers.bias is not None:
                operands.append(draft.weight(f"{name}.int32_bias", integers.bias))
            sums = draft.fresh(f"{name}.sums")
            draft.put(changed(layer.node, operands, sums))
            packed = integers.sum_steps.view(np.uint32).astype(np.uint64)
            scale = draft.weight(f"{name}.deq_scale", packed)
            draft.add("AscendDequant", [sums, scale], f"{name}.dequant", layer.y)
        return draft


class Qdq(Form):
    """Standard ONNX, in the patterns that ONNX Runtime fuses into integer kernels."""

    title = "QDQ form"

    @staticmethod
    def adapted(model: onnx.ModelProto) -> tuple[onnx.ModelProto, list[str]]:
        changes = []
        if model.functions:
            model = inliner.inline_local_functions(model)
            changes.append("inlined the model's own functions")
        opset = opsets_in(model.opset_import).get("", _PER_CHANNEL_OPSET)
        if opset < _PER_CHANNEL_OPSET:
            model.ir_version = max(model.ir_version, onnx.IR_VERSION_2020_5_8)
            model = version_converter.convert_version(model, _PER_CHANNEL_OPSET)
            changes.append(f"went from opset {opset} to {_PER_CHANNEL_OPSET}")
        return model, changes

    def weight_limit(self, layer: Layer) -> int:
        """Without VNNI, ONNX Runtime's products add pairs in 16 bits, which 127 would overflow."""
        is_depthwise = layer.weight.shape[:2] == (attribute(layer.node, "group", 0), 1)
        return _INT8_LIMIT if is_depthwise and layer.channels > 1 else _PAIR_LIMIT

    def _past(self, tensor: str, ops: Collection[str]) -> str:
        while (node := sole_reader(self.draft, self._readers, tensor, ops)) is not None:
            tensor = node.output[0]
        return tensor

    def roundings(self, layers: Sequence[Layer]) -> Roundings:
        """A convolution is fused only if its result is rounded, and an Add if its operands are."""
        convolutions = (layer for layer in layers if layer.node.op_type == "Conv")
        results = dict.fromkeys(self._past(layer.y, _CLIPS) for layer in convolutions)
        operands = {layer.x for layer in layers}
        shortcuts = {
            (node.output[0], other): None
            for tensor in results
            for node in self._readers[tensor]
            for other in node.input
            if node.op_type == "Add" and other in operands
        }
        return Roundings(results, shortcuts)

    def measured_at(self, tensor: str) -> str:
        """Both sides of a pool get the same levels, so that it runs on the integers."""
        return self._past(tensor, _COMMUTING)

    def written(self, layers: Sequence[IntegerLayer], levels: Mapping[str, Levels]) -> Draft:
        draft = self.draft.copy()
        roundings = self.roundings([integers.source for integers in layers])

        def round_trip(tensor: str, source: str, result: str = "") -> str:
            scale = draft.weight(f"{tensor}.scale", np.float32(levels[tensor].step))
            zero = draft.weight(f"{tensor}.zero_point", np.uint8(levels[tensor].zero))
            steps = draft.add("QuantizeLinear", [source, scale, zero], f"{tensor}.quant")
            return draft.add("DequantizeLinear", [steps, scale, zero], f"{tensor}.dequant", result)

        @cache
        def rounded(tensor: str) -> str:
            return tensor if tensor in roundings.results else round_trip(tensor, tensor)

        for integers in layers:
            layer, name = integers.source, integers.source.name
            weight = _widened(draft, f"{name}.weight", integers.weight, integers.steps, layer.axis)
            operands = [rounded(layer.x), weight]
            if integers.bias is not None:
                operands += [_widened(draft, f"{name}.bias", integers.bias, integers.sum_steps, 0)]
            draft.put(changed(layer.node, operands))
        for total, operand in roundings.shortcuts:
            node = draft.makers[total]
            draft.put(changed(node, [rounded(x) if x == operand else x for x in node.input]))
        for tensor in roundings.results:
            node, exact = draft.makers[tensor], draft.fresh(f"{tensor}.exact")
            draft.put(changed(node, node.input, exact))
            round_trip(tensor, exact, tensor)
        self._shield_float_layers(draft, roundings)
        return draft

    def _shield_float_layers(self, draft: Draft, roundings: Roundings) -> None:
        """ONNX Runtime quantises a float layer that lies between two roundings, with one step for
        all its weights. A `Sum` of the operand alone changes no value, and hides the rounding."""
        for node in draft.nodes:
            if node.op_type not in PRODUCTS or not self._is_rounded(node.input[0], roundings):
                continue
            weight_maker = draft.makers.get(node.input[1])
            if weight_maker is None or weight_maker.op_type != "DequantizeLinear":
                shielded = draft.add("Sum", node.input[:1], f"{name_of(node)}.in_floats")
                draft.put(changed(node, [shielded, *node.input[1:]]))

    def _is_rounded(self, tensor: str, roundings: Roundings) -> bool:
        while tensor not in roundings.results:
            maker = self.draft.makers.get(tensor)
            if maker is None or maker.op_type not in (*_COMMUTING, "Slice"):
                return False
            tensor = maker.input[0]
        return True


def _widened(draft: Draft, stem: str, integers: Array, steps: Array, axis: int) -> str:
    operands = [
        draft.weight(f"{stem}.{integers.dtype}", integers),
        draft.weight(f"{stem}.scale", steps),
    ]
    if integers.dtype == np.int8:
        operands.append(draft.weight(f"{stem}.zero_point", np.zeros(len(steps), np.int8)))
    return draft.add("DequantizeLinear", operands, f"{stem}.dequant", axis=axis)


FORMS: dict[str, type[Form]] = {"amct": Amct, "qdq": Qdq}
