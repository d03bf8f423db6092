"""What makes a stage well formed: its nodes' types, and the scope of its axes."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ge_mlir.core.errors import GeError
from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import (
    COMBINERS,
    MATH_FUNCTIONS,
    Cast,
    Checked,
    Constant,
    Contraction,
    IndexValue,
    Kept,
    Primitive,
    Reduction,
    Scalar,
    axes_in,
    free_axes,
)
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.dialects.kernel.bounds import LARGEST_INDEX
from ge_mlir.dialects.kernel.stage import Element, Load, Stage
from ge_mlir.dialects.kernel.tables import Tabled
from ge_mlir.dialects.kernel.types import ScratchType


class Signature(NamedTuple):
    """Of a primitive, whose arguments all have one type but for the condition of `select`."""

    arity: int
    takes: Callable[[DType], bool]
    gives_bool: bool = False


def _signatures(names: Sequence[str], signature: Signature) -> dict[str, Signature]:
    return dict.fromkeys(names, signature)


def _any(dtype: DType) -> bool:
    return True


def _floats(dtype: DType) -> bool:
    return dtype.is_float


def _bits(dtype: DType) -> bool:
    return not dtype.is_float


PRIMITIVES = {
    **_signatures(("neg", "abs"), Signature(1, _any)),
    **_signatures(("add", "sub", "mul", "div", "rem", "max", "min"), Signature(2, _any)),
    **_signatures(("lt", "le", "eq"), Signature(2, _any, gives_bool=True)),
    **_signatures(("and", "or", "xor", "shl", "shr"), Signature(2, _bits)),
    **_signatures(("pow", "atan2"), Signature(2, _floats)),
    **_signatures(MATH_FUNCTIONS, Signature(1, _floats)),
    "not": Signature(1, _bits),
    "select": Signature(3, _any),
}


def primitive_dtype(name: str, args: Sequence[Scalar]) -> DType:
    """The type of the result. Raises if the primitive does not take such arguments."""
    require(name in PRIMITIVES, f"there is no primitive {name!r}")
    signature = PRIMITIVES[name]
    require(len(args) == signature.arity, f"{name} takes {signature.arity} arguments")
    dtypes = [arg.dtype for arg in args]
    if name == "select":
        require(dtypes.pop(0) is DType.BOOL, "the condition of select must be a bool")
    if len(set(dtypes)) > 1 or not signature.takes(dtypes[0]):
        raise GeError(f"{name} cannot take {' and '.join(map(str, dtypes))}", "cast them first")
    return DType.BOOL if signature.gives_bool else dtypes[0]


def check_node(node: Scalar) -> None:
    match node:
        case Primitive(name=name):
            require(primitive_dtype(name, node.args) is node.dtype, f"{name} has the wrong type")
        case Load(element=element, fill=fill):
            _check_element(element)
            require(not fill or fill.dtype is node.dtype, f"the padding must be {node.dtype}")
        case Reduction():
            _check_reduction(node)
        case Tabled():
            node.check()
        case IndexValue() | Checked():
            require(all(arg.dtype is DType.I64 for arg in node.args), "an index must be i64")
        case Constant(value=value) if not node.dtype.is_float:
            is_whole = isinstance(value, int) or float(value).is_integer()
            require(is_whole and abs(value) < 2**64, f"{value} is not a value of {node.dtype}")
        case _:
            is_known = isinstance(node, Constant | Cast | Kept)
            require(is_known, f"a kernel cannot hold a {type(node).__name__}")


def _check_element(element: Element) -> None:
    rank = element.type.rank
    require(len(element.position) == rank, f"{element.type.describe()} takes {rank} indices")
    require(set(element.guarded) <= set(range(rank)), f"it pads a dimension beyond rank {rank}")
    require(all(scalar.dtype is DType.I64 for scalar in element.scalars), "an index must be i64")


def _check_reduction(fold: Reduction) -> None:
    require(fold.combine in COMBINERS, f"a reduction combines by one of {', '.join(COMBINERS)}")
    require(PRIMITIVES[fold.combine].takes(fold.dtype), f"{fold.combine} cannot take {fold.dtype}")
    require(len(set(fold.axes)) == len(fold.axes), "a reduction names an axis twice")
    require(all(arg.dtype is fold.dtype for arg in fold.args), "the factors differ in type")
    total, term = fold.accumulator, fold.dtype
    is_wide = total is term or (total.is_float == term.is_float and total.size > term.size)
    require(is_wide, f"{term} cannot be summed in {total}")
    if isinstance(fold, Contraction):
        require(fold.axes and fold.column not in fold.axes, "it needs a depth beside its column")
        require(fold.group is None or fold.group.extent != 0, "it needs at least one group")
        left = fold.args[0]
        require(fold.column not in free_axes(left)[left], "the left factor varies by column")


def check_stage(stage: Stage) -> None:
    for node in stage.nodes:
        check_node(node)
    target = stage.target
    _check_element(target)
    require(
        stage.value.dtype is target.type.dtype,
        f"it stores {stage.value.dtype} in a buffer of {target.type.dtype}",
    )
    axes = (*stage.axes, *stage.inner_axes)
    require(len(stage.axis_named) == len(axes), "two axes have one name")
    for axis in axes:
        require(not dims.provably_le(axis.extent, -1), f"%{axis.name} has a negative extent")
    check_turns(stage)
    _check_scopes(stage)


def check_turns(stage: Stage) -> None:
    extents = (axis.extent for axis in (*stage.axes, *stage.inner_axes))
    turns = math.prod(extent or 1 for extent in extents if isinstance(extent, int))
    require(turns <= LARGEST_INDEX, f"its loops have {turns} turns, which are too many to count")


def _check_scopes(stage: Stage) -> None:
    free = free_axes(*stage.roots)
    used = axes_in(stage.target.position).union(*(free[root] for root in stage.roots))
    groups = {fold.group for fold in stage.reductions if isinstance(fold, Contraction)}
    for axis in used.difference(stage.axes, groups):
        raise GeError(f"%{axis.name} is used outside the reduction that binds it")
    moving = axes_in(stage.target.position).union(*(free[s] for s in stage.target.scalars))
    # Each batch of a chain has a scratch matrix to itself.
    for axis in () if isinstance(stage.target.type, ScratchType) else stage.axes:
        is_apart = axis in moving or axis in stage.in_order or axis.extent == 1
        require(is_apart, f"all the turns of %{axis.name} store to one place")
    require(set(stage.in_order) <= set(stage.axes), "only a result's axis can be in order")
