"""The primitives of scalar formulas, as instructions on one value or on a vector of them.

In registers a bool is an i1, and a 16-bit float is the f32 that it rounds to.
"""

from collections.abc import Sequence

import numpy as np

from ge_mlir.codegen.emit import vector_math
from ge_mlir.codegen.llvm.builder import Function, Type, Value
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import Cast, Constant, Primitive, Reduction, Scalar

_EXACT_FUNCTIONS = ("sqrt", "floor", "ceil", "rint", "trunc")


def held_as(dtype: DType) -> str:
    if dtype.is_float:
        return "double" if dtype is DType.F64 else "float"
    return "i1" if dtype is DType.BOOL else f"i{8 * dtype.size}"


def stored_as(dtype: DType) -> str:
    return held_as(dtype) if dtype.is_float and dtype.size > 2 else f"i{8 * dtype.size}"


def nearest(number: float, dtype: DType) -> float:
    with np.errstate(all="ignore"):
        rounded: float = np.array(number).astype(dtype.numpy).item()
    return rounded


def constant(f: Function, number: float, dtype: DType) -> Value:
    return f.constant(nearest(number, dtype), Type(held_as(dtype)))


def from_memory(value: Value, dtype: DType) -> Value:
    match dtype:
        case DType.BOOL:
            return value.function.compare("ne", value, 0)
        case DType.F16:
            return value.convert("bitcast", "half").convert("fpext", "float")
        case DType.BF16:
            return (value.convert("zext", "i32") << 16).convert("bitcast", "float")
    return value


def to_memory(value: Value, dtype: DType) -> Value:
    match dtype:
        case DType.BOOL:
            return value.convert("zext", "i8")
        case DType.F16:
            return value.convert("fptrunc", "half").convert("bitcast", "i16")
        case DType.BF16:
            return (value.convert("bitcast", "i32") >> 16).convert("trunc", "i16")
    return value


def _rounded(value: Value, dtype: DType) -> Value:
    """To the nearest 16-bit float, and ties to even."""
    if dtype is DType.F16:
        return value.convert("fptrunc", "half").convert("fpext", "float")
    bits = value.convert("bitcast", "i32")
    nearest = (bits + (((bits >> 16) & 1) + 0x7FFF)) & 0xFFFF0000
    return value.function.select(value.equals(value), nearest, 0x7FC00000).convert(
        "bitcast", "float"
    )


def is_already(root: Scalar, dtype: DType) -> bool:
    """Whether an f32 is a value of the 16-bit float `dtype` as it is, as a Relu of one is."""
    if not (root.dtype is DType.F32 and dtype.is_float and dtype.size == 2):
        return False
    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if node in seen or node.dtype is dtype:
            continue
        seen.add(node)
        match node:
            case Constant() if nearest(node.value, dtype) == node.value:
                pass
            case Primitive(name="select"):
                pending += node.args[1:]
            case Cast() | Primitive(name="max" | "min" | "neg" | "abs") if node.dtype is DType.F32:
                pending += node.args
            case Reduction(combine="max" | "min") if node.dtype is DType.F32:
                pending += node.args
            case _:
                return False
    return True


def _truncated(value: Value, dtype: DType) -> Value:
    """To the nearest integer of `dtype` towards 0. NaN gives 0."""
    f, type, (low, high) = value.function, value.type.of(held_as(dtype)), dtype.limits
    if high >= 2**31:
        return _truncated_widely(value, type, dtype.is_signed)
    number = f.select(value.equals(value), value, 0)
    raised = f.select(number < low, low, number)
    whole = f.select(raised >= high, high, raised.convert("fptosi", "i32"))
    return whole if type == whole.type else whole.convert("trunc", type.element)


def _truncated_widely(value: Value, type: Type, is_signed: bool) -> Value:
    """LLVM's saturating conversion goes lane by lane on x86, so small numbers go round it."""
    f = value.function
    name = f"llvm.fpto{'s' if is_signed else 'u'}i.sat.{type.suffix}.{value.type.suffix}"
    if type.lanes == 1 or not is_signed:
        return f.call(name, type, value)
    result = f.variable(value.convert("fptosi", "i32").convert("sext", type.element))
    with f.when(f.any_lane(f.compare("uge", f.intrinsic("fabs", value), 2**31))):
        result.set(f.call(name, type, value))
    return result.get()


def cast(value: Value, source: DType, target: DType) -> Value:
    f, element = value.function, held_as(target)
    if source is target:
        return value
    if target is DType.BOOL:
        return f.compare("une" if source.is_float else "ne", value, 0)
    if source.is_float and not target.is_float:
        return _truncated(value, target)
    if target.is_float and not source.is_float:
        value = value.convert("sitofp" if source.is_signed else "uitofp", element)
    elif Type(element).bits > value.type.bits:
        widening = "fpext" if source.is_float else "sext" if source.is_signed else "zext"
        value = value.convert(widening, element)
    elif Type(element).bits < value.type.bits:
        value = value.convert("fptrunc" if source.is_float else "trunc", element)
    is_rounded = target.is_float and target.size == 2
    return _rounded(value, target) if is_rounded else value


def apply(name: str, dtype: DType, args: Sequence[Value]) -> Value:
    """The primitive `name`, on arguments of `dtype`."""
    f = args[0].function
    match name, args:
        case "add", [a, b]:
            return a + b
        case "sub", [a, b]:
            return a - b
        case "mul", [a, b]:
            return a * b
        case "and" | "or" | "xor", [a, b]:
            return f.binary(name, a, b)
        case "not", [a]:
            return ~a
        case "eq", [a, b]:
            return a.equals(b)
        case "select", [condition, a, b]:
            return f.select(condition, a, b)
    return _on_floats(name, args) if dtype.is_float else _on_integers(name, dtype.is_signed, args)


def _on_floats(name: str, args: Sequence[Value]) -> Value:
    f, x = args[0].function, args[0]
    match name, args:
        case "div", [a, b]:
            return a / b
        case "neg", [a]:
            return f.emit(a.type, f"fneg {a}")
        case "abs", [a]:
            return f.intrinsic("fabs", a)
        case "lt" | "le", [a, b]:
            return f.compare(f"o{name}", a, b)
        case "max" | "min", [a, b]:
            winner = f.select(a > b if name == "max" else a < b, a, b)
            return f.select(a.equals(a), winner, a)
    if name in _EXACT_FUNCTIONS:
        return f.intrinsic(name, x)
    if name in vector_math.FUNCTIONS and x.type.element == "float":
        return vector_math.FUNCTIONS[name](*f.alike(*args))
    if name in vector_math.WIDE:
        return vector_math.WIDE[name](x)
    if name in vector_math.PERIODIC and x.type.lanes > 1:
        result = f.variable(vector_math.PERIODIC[name](x))
        is_far = f.intrinsic("fabs", x) > vector_math.SINE_LIMIT
        with f.when(f.any_lane(is_far)):
            result.set(f.select(is_far, _by_c_library(name, [x]), result.get()))
        return result.get()
    return _by_c_library("fmod" if name == "rem" else name, f.alike(*args))


def _by_c_library(name: str, args: Sequence[Value]) -> Value:
    f, type = args[0].function, args[0].type
    name += "f" if type.element == "float" else ""
    if type.lanes == 1:
        return f.call(name, type, *args)
    # Through arrays, as each call may overwrite all vector registers.
    arrays = [f.local_array(type) for _ in args]
    for array, arg in zip(arrays, args):
        array.store(arg)
    with f.loop(0, type.lanes) as lane:
        places = [array.at(type.element, lane) for array in arrays]
        numbers = [place.load(Type(type.element)) for place in places]
        places[0].store(f.call(name, Type(type.element), *numbers))
    return arrays[0].load(type)


def _on_integers(name: str, is_signed: bool, args: Sequence[Value]) -> Value:
    f, sign = args[0].function, "s" if is_signed else "u"
    match name, args:
        case "neg", [a]:
            return 0 - a
        case "abs", [a]:
            return f.select(a < 0, 0 - a, a) if is_signed else a
        case "lt" | "le", [a, b]:
            return f.compare(sign + name, a, b)
        case "max" | "min", [a, b]:
            return f.intrinsic(sign + name, a, b)
        case "shl" | "shr", [a, b]:
            # LLVM leaves a shift by the width or more undefined.
            fits = f.compare("ult", b, a.type.bits)
            if name == "shr" and is_signed:
                return f.binary("ashr", a, f.select(fits, b, a.type.bits - 1))
            return f.select(fits, f.binary("shl" if name == "shl" else "lshr", a, b), 0)
        case "div" | "rem", [a, b]:
            # The processor traps on a division by 0, and on the most negative number over -1.
            traps = b.equals(0) | b.equals(-1) if is_signed else b.equals(0)
            result = _divided(name, is_signed, a, f.select(traps, 1, b))
            return f.select(traps, a * b, result) if name == "div" else result
    raise AssertionError(f"no integer primitive {name}")


def _divided(name: str, is_signed: bool, a: Value, b: Value) -> Value:
    """No processor divides vectors of integers, but a float of twice their width does exactly."""
    f = a.function
    if not is_signed or a.type.bits > 32 or max(a.type.lanes, b.type.lanes) == 1:
        return f.binary(("s" if is_signed else "u") + name, a, b)
    wide = "double" if a.type.bits == 32 else "float"
    ratio = a.convert("sitofp", wide) / b.convert("sitofp", wide)
    quotient = ratio.convert("fptosi", a.type.element)
    return quotient if name == "div" else a - quotient * b


def fold_lanes(combine: str, dtype: DType, vector: Value) -> Value:
    f = vector.function
    while (half := vector.type.lanes // 2) > 1:
        halves = [f.shuffle(vector, vector, range(start, start + half)) for start in (0, half)]
        vector = apply(combine, dtype, halves)
    return apply(combine, dtype, [f.extract(vector, 0), f.extract(vector, 1)])
