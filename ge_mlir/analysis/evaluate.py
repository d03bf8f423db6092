"""The reference evaluator: runs ascend ops with NumPy, and so defines what they mean."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from xdsl.ir import Block

from ge_mlir.core.errors import GeError
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Bindings, format_shape
from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.ascend import AscendOp, Value, ops
from ge_mlir.dialects.ascend.folding import compute
from ge_mlir.dialects.ascend.ops.structure import arguments
from ge_mlir.dialects.support.locations import describe, names_in

Observer: TypeAlias = Callable[[AscendOp, Sequence[Array], list[Array]], None]
"""Called with each op, its operands and its results. It may replace the results."""
Generators: TypeAlias = dict[ops.RandomOp, np.random.Generator]
"""How far each random op has come. Whoever wants new numbers on each run keeps this."""


def evaluate(
    block: Block,
    inputs: Sequence[Array],
    bindings: Bindings | None = None,
    observer: Observer | None = None,
    generators: Generators | None = None,
) -> list[Array]:
    """The values that end `block`. Arrays are in origin layout, whatever their types' formats."""
    bound = dict(bindings or {})
    generators = {} if generators is None else generators
    values: dict[Value, Array] = dict(zip(arguments(block), inputs, strict=True))
    for argument, array in values.items():
        names = map(dims.symbol_name, argument.type.shape)
        bound.update((name, size) for name, size in zip(names, array.shape) if name)
    *body, terminator = (op for op in block.ops if isinstance(op, AscendOp))
    last_user = {value: op for op in (*body, terminator) for value in op.tensors}
    for op in body:
        operands = [values[value] for value in op.tensors]
        try:
            results = _run(op, operands, bound, observer, generators)
            for value, array in zip(op.outputs, results):
                bind_shape(value.type.shape, array.shape, bound)
        except GeError as error:
            raise error.within(describe(op)) if names_in(op.location) else error from None
        if observer:
            observer(op, operands, results)
        values.update(pair for pair in zip(op.outputs, results) if pair[0] in last_user)
        for value in op.tensors:
            if last_user[value] is op:
                values.pop(value, None)
    return [values[value] for value in terminator.tensors]


def bind_shape(declared: dims.Shape, actual: tuple[int, ...], bindings: dict[str, int]) -> None:
    """Bind the symbols that `declared` is the first to mention, and check its other sizes."""
    is_settled = len(declared) == len(actual)
    for dim, size in zip(declared, actual):
        if name := dims.symbol_name(dim):
            dim = bindings.setdefault(name, size)
        is_settled = is_settled and dim == size
    if is_settled:  # as most shapes are, without symbolic arithmetic
        return
    expected = tuple(dims.substitute(dim, bindings) for dim in declared)
    if expected != actual:
        raise GeError(f"its result is {format_shape(actual)}, not {format_shape(expected)}")


def is_true(condition: Array) -> bool:
    return bool(condition) if condition.ndim == 0 else condition.size > 0


def _run(
    op: AscendOp,
    operands: list[Array],
    bindings: Bindings,
    observer: Observer | None,
    generators: Generators,
) -> list[Array]:
    def region(number: int, inputs: Sequence[Array]) -> list[Array]:
        return evaluate(op.regions[number].block, inputs, bindings, observer, generators)

    match op:
        case ops.Dims():
            sizes = np.array(dims.evaluate_shape(op.value, bindings), np.int64)
            return [sizes.astype(op.dtype.numpy).reshape(op.shape)]
        case ops.Fused():
            return region(0, operands)
        case ops.RandomOp():
            if op not in generators:
                generators[op] = op.new_generator()
            return compute(op, operands, generator=generators[op])
        case ops.Function():
            return []
        case ops.PartitionedCall():
            callee = op.callee
            outer = {name: size for name, size in bindings.items() if name not in callee.symbols}
            return evaluate(callee.body, operands, outer, observer, generators)
        case ops.If():
            return region(0 if is_true(operands[0]) else 1, operands[1:])
        case ops.Case():
            index = int(operands[0].flat[0])
            return region(index if 0 <= index < len(op.regions) else -1, operands[1:])
        case ops.While():
            while is_true(region(0, operands)[0]):
                operands = region(1, operands)
            return operands
    return compute(op, operands)
