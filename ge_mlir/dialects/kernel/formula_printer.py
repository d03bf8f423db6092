"""Writing a stage as text. A node gets a name if it is shared, long, a reduction or in an index."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import (
    Axis,
    Cast,
    Checked,
    Constant,
    Contraction,
    Index,
    IndexValue,
    Kept,
    Primitive,
    Reduction,
    Scalar,
)
from ge_mlir.dialects.kernel.stage import Element, Load, Stage
from ge_mlir.dialects.kernel.tables import Tabled
from ge_mlir.dialects.support.kinds import format_number

_LONGEST_INLINE = 44


def format_axes(axes: Iterable[Axis]) -> str:
    return dims.format_shape(f"%{axis.name}" for axis in axes)


def format_header(stage: Stage) -> str:
    def declared(axes: Sequence[Axis]) -> str:
        return f"({', '.join(f'%{axis.name}: {axis.extent}' for axis in axes)})"

    text = declared(stage.axes)
    if stage.inner_axes:
        text += f" over {declared(stage.inner_axes)}"
    if stage.in_order:
        text += f" in_order {format_axes(stage.in_order)}"
    return text


def format_statements(stage: Stage, buffer_name: Callable[[int], str]) -> list[str]:
    return _Writer(stage, buffer_name).statements()


class _Writer:
    def __init__(self, stage: Stage, buffer_name: Callable[[int], str]) -> None:
        self._stage, self._buffer_name = stage, buffer_name
        self._texts: dict[Scalar, str] = {}

    def statements(self) -> list[str]:
        stage = self._stage
        uses = Counter(arg for node in stage.nodes for arg in node.args)
        in_indices = {scalar for index in stage.indices for scalar in index.scalars}
        lines: list[str] = []
        for node in stage.nodes:
            text = self._texts[node] = self._expression(node)
            is_shared = uses[node] > 1 and not isinstance(node, Constant)
            is_long = len(text) > _LONGEST_INLINE and node is not stage.value
            if is_shared or is_long or node in in_indices or isinstance(node, Reduction):
                name = self._texts[node] = self._free_name(len(lines))
                lines.append(f"{name} = {text}")
        return [*lines, f"{self._element(stage.target)} = {self._texts[stage.value]}"]

    def _free_name(self, number: int) -> str:
        name = f"t{number}"
        while name in self._stage.axis_named:
            name += "_"
        return f"%{name}"

    def _expression(self, node: Scalar) -> str:
        args = ", ".join(self._texts[arg] for arg in node.args)
        match node:
            case Constant():
                return f"{node.dtype}({_format_constant(node)})"
            case Cast():
                return f"{node.dtype}({args})"
            case Primitive():
                return f"{node.name}({args})"
            case Kept():
                return f"kept({args})"
            case Tabled():
                return f"tabled({args})"
            case Checked():
                return f"checked({args}, {node.bound})"
            case IndexValue():
                return f"index({self._index(node.index)})"
            case Load(element=element, fill=Scalar() as fill):
                guarded = dims.format_shape(element.guarded)
                return f"padded({self._element(element)}, {guarded}, {self._texts[fill]})"
            case Load():
                return self._element(node.element)
            case Contraction():
                text = f"contract({args}) over {format_axes(node.axes)} column %{node.column.name}"
                group = f" group %{node.group.name}" if node.group else ""
                return text + group + _format_accumulator(node)
        assert isinstance(node, Reduction)
        text = f"reduce {node.combine}({args}) over {format_axes(node.axes)}"
        return text + _format_accumulator(node)

    def _element(self, element: Element) -> str:
        position = dims.format_shape(map(self._index, element.position))
        return f"%{self._buffer_name(element.buffer)}{position}"

    def _index(self, index: Index) -> str:
        terms = []
        for variable, factor in index.terms:
            name = f"%{variable.name}" if isinstance(variable, Axis) else self._texts[variable]
            terms.append(_format_factor(factor) + name)
        if index.offset != 0 or not terms:
            terms.append(str(index.offset))
        return " + ".join(terms).replace("+ -", "- ")


def _format_factor(factor: Dim) -> str:
    if isinstance(factor, int):
        return {1: "", -1: "-"}.get(factor, f"{factor}*")
    return f"{factor}*" if len(factor.terms) == 1 else f"({factor})*"


def _format_constant(node: Constant) -> str:
    if node.dtype is DType.BOOL:
        return "true" if node.value else "false"
    return format_number(float(node.value)) if node.dtype.is_float else str(int(node.value))


def _format_accumulator(fold: Reduction) -> str:
    return "" if fold.accumulator is fold.dtype else f" in {fold.accumulator}"
