"""Ops and attributes that ATC refuses, in ops that it takes."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from ge_mlir.core.errors import GeError
from ge_mlir.diagnose.forecast.onnx_constants import listed_numbers, sources_of_elements
from ge_mlir.diagnose.mend.speller import Speller, Spelling, rename

FUNCTION_DOMAIN = "ge_mlir.mend"
"""Of the functions that `by_definition` adds, until they are inlined."""

_MAX_TURNS = 256
_INTEGERS = (
    TensorProto.INT8,
    TensorProto.UINT8,
    TensorProto.INT16,
    TensorProto.UINT16,
    TensorProto.INT32,
)
_AXES_AS_INPUT = 13
"""The opset from which Unsqueeze takes its axes as an input."""


def by_definition(s: Speller) -> list[str] | None:
    """A call of the function by which ONNX defines the op, if it has one."""
    schema = onnx.defs.get_schema(s.node.op_type, s.opset)
    fixed = [v for v in schema.function_opset_versions if v <= s.opset]  # type: ignore[attr-defined]
    typed = [v for v in schema.context_dependent_function_opset_versions if v <= s.opset]  # type: ignore[attr-defined]
    if fixed:
        body = schema.get_function_with_opset_version(max(fixed))  # type: ignore[attr-defined]
    elif typed and all(s.element_type(name) for name in s.node.input if name):
        types = [
            helper.make_tensor_type_proto(s.element_type(name), s.shape(name))
            if name
            else onnx.TypeProto()
            for name in s.node.input
        ]
        body = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
            max(typed), s.node.SerializeToString(), [type.SerializeToString() for type in types]
        )
    else:
        return None
    function = onnx.FunctionProto.FromString(body)
    if not function.node:
        return None
    function.domain, function.name = FUNCTION_DOMAIN, f"f{len(s.model.functions)}"
    del function.opset_import[:]
    function.opset_import.append(helper.make_opsetid("", s.opset))
    for number, node in enumerate(function.node):
        node.name = s.fresh(f"{number}_{node.op_type}")
    s.model.functions.append(function)
    call = helper.make_node(function.name, s.node.input, s.node.output, domain=FUNCTION_DOMAIN)
    defaults = (attribute.default_value for attribute in schema.attributes.values())
    call.attribute.extend(s.node.attribute)
    call.attribute.extend(d for d in defaults if d.name and d.name not in s.attributes)
    s.nodes.append(call)
    return list(s.node.output)


def cast_like(s: Speller) -> list[str] | None:
    wanted = s.element_type(s.input(1))
    return [s("Cast", s.input(0), to=wanted)] if wanted else None


def _along_axis(s: Speller, parameter: str) -> str | None:
    """A quantiser's scale or zero point, shaped to broadcast over its input."""
    shape, own = s.shape(s.input(0)), s.shape(parameter)
    if own is None or s.attributes.get("block_size"):
        return None
    if own in ((), (1,)):
        return s("Reshape", parameter, s.constant([])) if own and shape == () else parameter
    if shape is None:
        return None
    later_axes = len(shape) - 1 - s.attributes.get("axis", 1) % len(shape)
    return s("Reshape", parameter, s.constant([-1] + [1] * later_axes))


def _centred(s: Speller, values: str, zero_point: str) -> str:
    wide = s("Cast", values, to=TensorProto.INT32)
    return s("Sub", wide, s("Cast", zero_point, to=TensorProto.INT32)) if zero_point else wide


def dequantize(s: Speller) -> list[str] | None:
    scale, float_type = _along_axis(s, s.input(1)), s.element_type(s.input(1))
    zero_point = s.input(2) and _along_axis(s, s.input(2))
    is_plain = s.element_type(s.input(0)) in _INTEGERS and s.attributes.get("output_dtype", 0) in (
        0,
        float_type,
    )
    if scale is None or zero_point is None or not (is_plain and float_type):
        return None
    return [s("Mul", s("Cast", _centred(s, s.input(0), zero_point), to=float_type), scale)]


def quantize(s: Speller) -> list[str] | None:
    scale, float_type = _along_axis(s, s.input(1)), s.element_type(s.input(0))
    zero_point = s.input(2) and _along_axis(s, s.input(2))
    wanted = (
        s.element_type(s.input(2))
        if s.input(2)
        else s.attributes.get("output_dtype") or TensorProto.UINT8
    )
    if scale is None or zero_point is None or wanted not in _INTEGERS:
        return None
    if not float_type or float_type != s.element_type(s.input(1)):
        return None
    levels = s("Round", s("Div", s.input(0), scale))
    if zero_point:
        levels = s("Add", levels, s("Cast", zero_point, to=float_type))
    limits = np.iinfo(helper.tensor_dtype_to_np_dtype(wanted))
    low, high = s.constant(limits.min, float_type), s.constant(limits.max, float_type)
    return [s("Cast", s("Clip", levels, low, high), to=wanted)]


def dynamic_quantize(s: Speller) -> list[str]:
    """ONNX's own definition ends in a QuantizeLinear, whose spelling needs ranks to be known."""
    x = s.input(0)
    zero, top = s.constant(0, TensorProto.FLOAT), s.constant(255, TensorProto.FLOAT)
    numbers = s("Where", s("IsNaN", x), zero, x)
    low = s("Min", s("ReduceMin", numbers, keepdims=0), zero)
    high = s("Max", s("ReduceMax", numbers, keepdims=0), zero)
    step = s("Div", s("Sub", high, low), top)
    # An input of zeros has no range, and must not be divided by that.
    scale = s("Where", s("Equal", step, zero), s.constant(1, TensorProto.FLOAT), step)
    zero_point = s("Round", s("Clip", s("Neg", s("Div", low, scale)), zero, top))
    levels = s("Clip", s("Add", s("Round", s("Div", x, scale)), zero_point), zero, top)
    return [
        s("Cast", levels, to=TensorProto.UINT8),
        scale,
        s("Cast", zero_point, to=TensorProto.UINT8),
    ]


def integer_product(s: Speller) -> list[str]:
    """In i32, which is exact. A product of floats would overflow once ATC made them fp16."""
    row_points = s.input(2)
    if row_points and len(s.shape(row_points) or ()) == 1 and s.shape(row_points) != (1,):
        row_points = s("Reshape", row_points, s.constant([-1, 1]))
    return [s("MatMul", _centred(s, s.input(0), row_points), _centred(s, s.input(1), s.input(3)))]


def last_extreme(s: Speller) -> list[str] | None:
    """The last of equal extremes is the first along the reversed axis."""
    if not s.attributes.get("select_last_index"):
        return None
    x, axis = s.input(0), s.attributes.get("axis", 0)
    bounds = ([-1], [np.iinfo(np.int64).min], [axis], [-1])
    backwards = s("Slice", x, *map(s.constant, bounds))
    found = s(s.node.op_type, backwards, axis=axis, keepdims=s.attributes.get("keepdims", 1))
    length = s("Gather", s("Shape", x), s.constant(axis))
    return [s("Sub", s("Sub", length, s.constant(1)), found)]


def batched_gather(s: Speller) -> list[str] | None:
    """Each index is led by the coordinates of its batch."""
    batch_rank, shape = s.attributes.get("batch_dims", 0), s.shape(s.input(1))
    if not batch_rank or shape is None:
        return None
    sizes, rank = s("Shape", s.input(1)), len(shape)
    column = s("Concat", s("Gather", sizes, s.constant(range(rank - 1))), s.constant([1]), axis=0)
    coordinates = []
    for axis in range(batch_rank):
        numbers = s("Range", s.constant(0), s("Gather", sizes, s.constant(axis)), s.constant(1))
        along_axis = s("Reshape", numbers, s.constant([-1] + [1] * (rank - 1 - axis)))
        coordinates.append(s("Expand", along_axis, column))
    return [s("GatherND", s.input(0), s("Concat", *coordinates, s.input(1), axis=-1))]


def _holds_negative(s: Speller, name: str) -> bool:
    """Whether a negative constant went into it."""
    makers = {result: node for node in s.model.graph.node for result in node.output}
    pending, seen = [name], set()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        value, maker = s.value(name), makers.get(name)
        if maker is not None:
            value = listed_numbers(maker) if value is None else value
            pending += sources_of_elements(maker)
        if value is not None and (value < 0).any():
            return True
    return False


def scatter_from_the_start(s: Speller) -> list[str] | None:
    data, indices, updates = s.node.input
    shape = s.shape(indices)
    if not shape or shape[-1] is None or not _holds_negative(s, indices):
        return None
    sizes = s("Gather", s("Shape", data), s.constant(range(shape[-1])))
    is_negative = s("Cast", s("Less", indices, s.constant(0)), to=TensorProto.INT64)
    counted = s("Add", indices, s("Mul", is_negative, sizes))
    return [s("ScatterND", data, counted, updates, **s.attributes)]


def wrapping_pad(s: Speller) -> list[str] | None:
    """PyTorch's circular padding. Opset 19 brought the mode."""
    pads, shape = s.value(s.input(1)), s.shape(s.input(0))
    if s.attributes.get("mode") != b"wrap" or pads is None or shape is None or (pads < 0).any():
        return None
    axes = s.value(s.input(3)) if s.input(3) else np.arange(len(shape))
    if axes is None:
        return None
    y = s.input(0)
    for axis, before, after in zip(axes.tolist(), *pads.reshape(2, -1).tolist()):
        if before or after:
            size = s("Gather", s("Shape", y), s.constant(axis))
            end = s("Add", size, s.constant(after))
            places = s("Mod", s("Range", s.constant(-before), end, s.constant(1)), size)
            y = s("Gather", y, places, axis=axis)
    return [y]


def symmetric_resize(s: Speller) -> list[str] | None:
    """Opset 19 brought the mode, which is `half_pixel` unless a scaled size has to be rounded.

    ONNX's converter would leave it in an opset that does not have it.
    """
    if s.attributes.get("coordinate_transformation_mode") != b"half_pixel_symmetric":
        return None
    if s.input(3):
        is_whole = s.attributes.get("keep_aspect_ratio_policy", b"stretch") == b"stretch"
    else:
        scales = s.value(s.input(2))
        is_whole = scales is not None and not (scales % 1).any()
    if not is_whole:
        message = f"the half_pixel_symmetric Resize to {s.node.output[0]!r} has no older form"
        raise GeError(message, "nothing was written; export it with sizes, or with half_pixel")
    attributes = s.attributes | {"coordinate_transformation_mode": "half_pixel"}
    return [s("Resize", *s.node.input, **attributes)]


def extreme_of_booleans(s: Speller) -> list[str] | None:
    """`any` and `all`, which the reductions take only from opset 20 on."""
    if s.element_type(s.input(0)) != TensorProto.BOOL:
        return None
    numbers = s("Cast", s.input(0), to=TensorProto.INT32)
    extreme = s(s.node.op_type, numbers, *s.node.input[1:], **s.attributes)
    return [s("Greater", extreme, s.constant(0, TensorProto.INT32))]


def is_inf_of_16_bits(s: Speller) -> list[str] | None:
    """It takes them only from opset 20 on."""
    if s.element_type(s.input(0)) not in (TensorProto.FLOAT16, TensorProto.BFLOAT16):
        return None
    return [s("IsInf", s("Cast", s.input(0), to=TensorProto.FLOAT), **s.attributes)]


def _never_breaks(s: Speller, body: onnx.GraphProto) -> bool:
    makers = {name: node for node in body.node for name in node.output}
    name = body.output[0].name
    while name in makers and makers[name].op_type == "Identity":
        name = makers[name].input[0]
    constants = {tensor.name: tensor for tensor in body.initializer}
    if name in makers and makers[name].op_type == "Constant":
        constants[name] = makers[name].attribute[0].t
    last = onnx.numpy_helper.to_array(constants[name]) if name in constants else s.value(name)
    first = s.value(s.input(1)) if s.input(1) else np.array(True)
    goes_on = name == body.input[1].name or (last is not None and bool(last.all()))
    return first is not None and bool(first.all()) and goes_on


def unrolled_loop(s: Speller) -> list[str] | None:
    body, count = s.attributes["body"], s.value(s.input(0))
    if count is None or not 0 < count.item() <= _MAX_TURNS or not _never_breaks(s, body):
        return None
    carried = list(s.node.input[2:])
    scans: list[list[str]] = [[] for _ in body.output[1 + len(carried) :]]
    constants = {tensor.name: s("Constant", value=tensor) for tensor in body.initializer}
    for turn in range(count.item()):
        given = [s.constant(turn), s.constant(True, TensorProto.BOOL), *carried]
        names = constants | {info.name: name for info, name in zip(body.input, given)}
        for node in body.node:
            names |= {name: s.fresh(name) for name in node.output if name}
            copy = onnx.NodeProto.FromString(node.SerializeToString())
            copy.name = s.fresh(node.op_type)
            rename(copy, names)
            s.nodes.append(copy)
        results = [names.get(info.name, info.name) for info in body.output[1:]]
        carried = results[: len(carried)]
        for rows, result in zip(scans, results[len(carried) :]):
            if s.opset >= _AXES_AS_INPUT:
                rows.append(s("Unsqueeze", result, s.constant([0])))
            else:
                rows.append(s("Unsqueeze", result, axes=[0]))
    return [*carried, *(s("Concat", *rows, axis=0) for rows in scans)]


SPELLINGS: dict[str, Spelling] = {
    "ArgMax": last_extreme,
    "CastLike": cast_like,
    "DequantizeLinear": dequantize,
    "DynamicQuantizeLinear": dynamic_quantize,
    "GatherND": batched_gather,
    "IsInf": is_inf_of_16_bits,
    "Loop": unrolled_loop,
    "MatMulInteger": integer_product,
    "Pad": wrapping_pad,
    "QuantizeLinear": quantize,
    "ReduceMax": extreme_of_booleans,
    "ReduceMin": extreme_of_booleans,
    "Resize": symmetric_resize,
    "ScatterND": scatter_from_the_start,
}
