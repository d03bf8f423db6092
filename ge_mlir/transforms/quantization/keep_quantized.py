"""Lets ops that only pick or move elements work on the 8-bit ones. No result changes by a bit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.ascend import AscendOp, Value, ops
from ge_mlir.dialects.ascend.folding import compute, constant_array, fold
from ge_mlir.dialects.ascend.regrouping import regrouped
from ge_mlir.transforms.infra.driver import Rewriter, pattern
from ge_mlir.transforms.infra.matching import producer, sole_producer, sole_user
from ge_mlir.transforms.infra.passes import PatternPass
from ge_mlir.transforms.quantization.quantizers import Dequantized, Quantized, are_ordinary


def _on_steps(op: AscendOp, steps: Value, b: Rewriter) -> Value:
    """`op` of `steps`. It is folded at once on a weight, which a product must see as a constant."""
    moved = b.remake(op, x=steps)
    weight = constant_array(steps)
    arrays = None if weight is None or moved.y.type.symbols else fold(moved, weight.size)
    return moved.y if arrays is None else b.constant(arrays[0])


def _windows_meet_the_image(pool: ops.MaxPoolV3) -> bool:
    """One that is all padding gives minus infinity, for which no step stands."""
    return max(pool.pads) < min(pool.ksize[2:]) and max(pool.dilations) == 1


@pattern(ops.GatherV2, ops.StridedSliceV2, ops.DepthToSpace, ops.MaxPoolV3, ops.Identity)
def pick_steps(op: AscendOp, b: Rewriter) -> Value | None:
    if (x := Dequantized.per_tensor(op.tensors[0])) is None:
        return None
    if isinstance(op, ops.MaxPoolV3) and not _windows_meet_the_image(op):
        return b.decline()
    if op.is_data_dependent:
        return b.decline()
    return x._replace(steps=_on_steps(op, x.steps, b)).build(b)


def _followed(parameter: Array, op: ops.Reshape | ops.Transpose) -> Array | None:
    """A scale or zero point, shaped for the result of `op`."""
    if parameter.size == 1:
        return parameter.reshape(())
    if isinstance(op, ops.Transpose):
        return np.array(parameter, ndmin=op.x.type.rank).transpose(op.order)
    shape = regrouped(parameter.shape, op.x.type.shape, op.y.type.shape)
    sizes = dims.static(shape) if shape else None
    return parameter.reshape(sizes) if sizes else None


@pattern(ops.Reshape, ops.Transpose)
def move_steps(op: ops.Reshape | ops.Transpose, b: Rewriter) -> Value | None:
    if (x := Dequantized.of(op.x)) is None or op.is_data_dependent:
        return None
    scale, zero = _followed(x.scale, op), _followed(x.zero, op)
    if scale is None or zero is None:
        return b.decline()
    return Dequantized(_on_steps(op, x.steps, b), scale, zero).build(b)


def _is_zero(array: Array | None) -> bool:
    """No step stands for -0."""
    return array is not None and not (array.any() or np.signbit(array).any())


@pattern(ops.PadV3)
def pad_steps(op: ops.PadV3, b: Rewriter) -> Value | None:
    if (x := Dequantized.per_tensor(op.x)) is None or op.is_data_dependent:
        return None
    if op.constant_values is not None and not _is_zero(constant_array(op.constant_values)):
        return b.decline()
    zero = b.constant(x.zero.item(), x.steps.type.dtype)
    return x._replace(steps=b.remake(op, x=x.steps, constant_values=zero).y).build(b)


def _compacted(scales: Array) -> Array:
    """With size 1 along the axes that it does not vary along. A 0 is padding, which fits any."""
    for axis in range(scales.ndim):
        largest = scales.max(axis, keepdims=True)
        if np.all((scales == largest) | (scales == 0)):
            scales = largest
    return np.where(scales == 0, np.float32(1), scales)


@pattern(ops.Reshape, ops.StridedSliceV2, ops.PadV3, ops.ConcatV2)
def rearrange_weight(op: AscendOp, b: Rewriter) -> Value | None:
    """Its scales by channel go the same way, as into the phases of a transposed convolution."""
    weights: dict[Value, Dequantized] = {}
    arrays: dict[Value, Array] = {}
    for x in op.tensors:
        if w := Dequantized.of(x):
            weights[x] = w
        if (array := constant_array(w.steps if w else x)) is None:
            return None
        arrays[x] = array
    if not weights:
        return None
    sides = dims.static([side for x in (op.y, *weights) for side in x.type.shape]) or [1]
    if any(w.scale.size > max(sides) for w in weights.values()):
        return b.decline()  # scales by block, known without spreading them over a large weight
    grids = {(int(zero), w.steps.type.dtype) for w in weights.values() for zero in w.zero.flat}
    floats = [arrays[x] for x in arrays.keys() - weights if x.type.dtype.is_float]
    if len(grids) != 1 or not all(map(_is_zero, floats)) or 0 in op.y.type.shape:
        return b.decline()
    ((zero, dtype),) = grids

    def moved(part: Callable[[Dequantized, Array], Array]) -> Array:
        parts = {x: part(w, arrays[x]) for x, w in weights.items()}
        return compute(op, [(arrays | parts)[x] for x in op.tensors])[0]

    scale = _compacted(moved(lambda w, steps: np.broadcast_to(w.scale, steps.shape)))
    centred = moved(lambda w, steps: steps.astype(np.float32) - zero)
    if scale.size > max(centred.shape, default=1):
        return b.decline()
    steps = b.constant((centred + zero).astype(dtype.numpy))
    return Dequantized(steps, scale, np.array(zero, np.int32)).build(b)


@pattern(ops.ConcatV2)
def join_steps(op: ops.ConcatV2, b: Rewriter) -> Value | None:
    parts = [part for value in op.x if (part := Dequantized.per_tensor(value))]
    if len(parts) < len(op.x) or len({part.grid for part in parts}) != 1:
        return None
    return parts[0]._replace(steps=b.remake(op, x=[part.steps for part in parts]).y).build(b)


@pattern(ops.AscendQuant)
def quantize_parts(op: ops.AscendQuant, b: Rewriter) -> Value | None:
    """A join ends its kernel, which would store floats."""
    y = Quantized.of(op)
    if y is None or (concat := sole_producer(y.source, ops.ConcatV2)) is None:
        return None
    return b.remake(concat, x=[y.applied_to(part, b) for part in concat.x]).y


@pattern(ops.AscendQuant)
def quantize_before_shuffle(op: ops.AscendQuant, b: Rewriter) -> Value | None:
    """The phases of a transposed convolution are then stored as bytes."""
    y = Quantized.of(op)
    if y is None or (shuffle := sole_producer(y.source, ops.DepthToSpace)) is None:
        return None
    return b.remake(shuffle, x=y.applied_to(shuffle.x, b)).y


def _is_finite(value: Value) -> bool:
    """Known of a quantised layer's result. A NaN would win in a pool, but its step would not."""
    relu = producer(value, ops.Relu)
    dequant = producer(relu.x if relu else value, ops.AscendDequant)
    scale = constant_array(dequant.deq_scale) if dequant and not dequant.sqrt_mode else None
    return scale is not None and are_ordinary(scale)


@pattern(ops.AscendQuant)
def quantize_before_pool(op: ops.AscendQuant, b: Rewriter) -> Value | None:
    """AMCT puts each quantiser straight before its product, and so after any pool."""
    y = Quantized.of(op)
    if y is None or (pool := sole_producer(y.source, ops.MaxPoolV3)) is None:
        return None
    if not (_windows_meet_the_image(pool) and sole_user(pool.x) and _is_finite(pool.x)):
        return b.decline()
    return b.remake(pool, x=y.applied_to(pool.x, b)).y


@pattern(ops.AscendQuant)
def cancel_round_trip(op: ops.AscendQuant, b: Rewriter) -> Value | None:
    y = Quantized.of(op)
    x = Dequantized.per_tensor(y.source) if y else None
    return x.steps if x and y and x.grid == y.grid else None


@dataclass(frozen=True)
class KeepQuantized(PatternPass):
    """Moves dequantisers below views, gathers, pads, joins and max pools, and quantisers above
    joins, shuffles and max pools. Drops the pairs that undo each other."""

    name = "ge-keep-quantized"
    patterns = (
        pick_steps,
        move_steps,
        pad_steps,
        join_steps,
        rearrange_weight,
        cancel_round_trip,
        quantize_parts,
        quantize_before_shuffle,
        quantize_before_pool,
    )
