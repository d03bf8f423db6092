"""Gives the cube its blocked formats, and converts only where a blocked region begins or ends."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.rewriter import Rewriter as IRRewriter

from ge_mlir.core.types import dims
from ge_mlir.core.types.dtypes import DType
from ge_mlir.core.types.formats import C0, Format
from ge_mlir.core.types.weights import Weight
from ge_mlir.dialects.ascend import AscendOp, Builder, Value, ops
from ge_mlir.dialects.ascend.ops.elementwise import Elementwise
from ge_mlir.dialects.ascend.ops.structure import graph_in
from ge_mlir.dialects.ascend.ops.windows import WindowOp
from ge_mlir.dialects.ascend.rules import constant_axis
from ge_mlir.transforms.graph.fold_constants import stored_as
from ge_mlir.transforms.infra.driver import blocks_in, erase_dead
from ge_mlir.transforms.infra.matching import producer
from ge_mlir.transforms.infra.passes import Compilation, Pass

_ND, _BLOCKED = Format.ND, Format.NC1HWC0
_FEW_CHANNELS = 4


@dataclass(frozen=True)
class AssignFormats(Pass):
    """Stores images as NC1HWC0, filters as FRACTAL_Z and matrix weights as FRACTAL_NZ.

    This is one sweep in program order and not a pattern, as a format flows on to every user.
    """

    name = "ge-assign-formats"
    level = "O1"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        graph = graph_in(module)
        for block in blocks_in(graph):
            _Assignment(graph, block).run()


def _is_weight(value: Value) -> bool:
    constant = producer(value, ops.Const)
    dtype = value.type.dtype
    return bool(constant and (dtype.is_float or dtype is DType.I8) and dtype.size <= 4)


def _reads_tied_embedding(op: object) -> bool:
    """Whether it picks rows of a matrix that a product multiplies by as well."""
    if not (isinstance(op, ops.GatherV2) and op.x.type.rank == 2 and op.x.type.dtype.is_float):
        return False
    table = producer(op.x, ops.Const)
    if not (table and table.value.is_bound and _is_weight(op.x)) or constant_axis(op.axis, 2):
        return False
    users = (use.operation for use in op.x.uses)
    is_tied = any(isinstance(u, ops.BatchMatMulV2) and u.x2 is op.x and u.adj_x2 for u in users)
    return is_tied and op.indices.type.rank < 4  # indices of rank 4 may become blocked


def _stays_blocked(op: AscendOp) -> bool:
    """Whether `op` runs well on an NC1HWC0 operand, which it does if blocks stay whole."""
    # The last test infers the op's types, which fails unless the op can take such an operand.
    return _BLOCKED in op.formats and _keeps_blocks_whole(op) and not op.is_data_dependent


def _keeps_blocks_whole(op: AscendOp) -> bool:
    match op:
        case Elementwise():
            return op.y.type.rank == 4
        case ops.Reduce():
            return 1 not in (op.reduced_axes() or ())
        case ops.ConcatV2():
            return op.axis != 1 or all(part.type.shape[1] % C0 == 0 for part in op.x[:-1])
        case ops.GatherV2():
            return op.indices.type.rank == 1 and constant_axis(op.axis, 4) != 1
        case ops.StridedSliceV2():
            cuts = op.cuts()
            return cuts is not None and cuts[1].step == 1 and cuts[1].start % C0 == 0
        case ops.DepthToSpace():
            return op.mode == "DCR" and op.y.type.shape[1] % C0 == 0
        case ops.PadV3():
            return (op.margins() or [])[1:2] == [(0, 0)]
    return isinstance(op, WindowOp | ops.BNInfer | ops.Identity | ops.Shape)


def _wanted(op: AscendOp) -> dict[int, Format]:
    """The format for each operand that should have a particular one."""
    if isinstance(op, ops.Conv2D):
        # A first layer's few channels would fill little of a block, so it reads them as they are.
        is_thin = dims.provably_le(op.x.type.shape[1], _FEW_CHANNELS) and _is_weight(op.filter)
        filter = Format.FRACTAL_Z if _is_weight(op.filter) else _ND
        return {1: filter} if is_thin else {0: _BLOCKED, 1: filter}
    if isinstance(op, ops.DepthwiseConv2D):
        return {0: _BLOCKED, 1: _ND}
    if isinstance(op, ops.BatchMatMulV2):
        return {0: _ND, 1: Format.FRACTAL_NZ if _is_weight(op.x2) else _ND}
    if isinstance(op, ops.ReadsNarrowWeight):
        narrow = (op.weight, op.antiquant_scale, op.zero_point)
        return {n: _BLOCKED if value in narrow else _ND for n, value in enumerate(op.tensors)}
    if any(value.type.format is _BLOCKED for value in op.tensors) and _stays_blocked(op):
        return dict.fromkeys(range(len(op.x)), _BLOCKED) if isinstance(op, ops.ConcatV2) else {}
    return dict.fromkeys(range(len(op.tensors)), _ND)


class _Assignment:
    def __init__(self, graph: ops.Graph, block: Block) -> None:
        self.graph, self.block = graph, block
        self.converted: dict[tuple[Value, Format], Value] = {}
        self.transposed: dict[Value, Weight] = {}

    def run(self) -> None:
        tied = {op for op in self.block.ops if _reads_tied_embedding(op)}
        for op in list(self.block.ops):
            assert isinstance(op, AscendOp)
            if isinstance(op, ops.GatherV2) and op in tied:
                self._gather_from_product(op)
                continue
            if isinstance(op, ops.BatchMatMulV2) and op.adj_x2 and _is_weight(op.x2):
                self._untranspose_weight(op)
            if isinstance(op, ops.Fused):  # its region has fixed the formats that it takes
                wanted = {
                    i: argument.type.format for i, argument in enumerate(ops.arguments(op.body))
                }
            else:
                wanted = _wanted(op)
            before = list(op.operands)
            for position, format in wanted.items():
                if op.tensors[position].type.format is not format:
                    op.operands[position] = self._convert(op.tensors[position], format, op)
            erase_dead([value.owner for value in before if isinstance(value.owner, ops.Const)])
            if any(value.type.format is not _ND for value in op.tensors):
                for value, type in zip(op.outputs, op.inferred_types()):
                    if type.format is not value.type.format:
                        IRRewriter.replace_value_with_new_type(
                            value, value.type.having(format=type.format)
                        )

    def _untranspose_weight(self, op: ops.BatchMatMulV2) -> None:
        weight = op.x2.owner
        assert isinstance(weight, ops.Const)
        if weight.value.is_bound:
            op.operands[1] = stored_as(self._transpose(weight), _ND, Builder(self.graph, op))
            op.adj_x2 = False
            erase_dead([weight])

    def _transpose(self, weight: ops.Const) -> Weight:
        if weight.y not in self.transposed:
            self.transposed[weight.y] = Weight.of(weight.value.array.swapaxes(-1, -2))
        return self.transposed[weight.y]

    def _gather_from_product(self, op: ops.GatherV2) -> None:
        """The embedding's rows are the columns of the product's weight."""
        table, b = op.x.owner, Builder(self.graph, op)
        assert isinstance(table, ops.Const)
        b.location = op.location
        weight = stored_as(self._transpose(table), Format.FRACTAL_NZ, b)
        from_end = op.negative_index_support
        columns = b.create(ops.GatherV2, weight, op.indices, 1, negative_index_support=from_end).y
        op.y.replace_all_uses_with(b.transpose(columns, [*range(1, columns.type.rank), 0]))
        erase_dead([op])

    def _convert(self, value: Value, format: Format, user: AscendOp) -> Value:
        if (value, format) not in self.converted:
            b = Builder(self.graph, user)
            if constant := producer(value, ops.Const):
                result = stored_as(constant.value, format, b)
            else:
                b.location = (value.owner if isinstance(value.owner, AscendOp) else user).location
                result = b.create(ops.TransData, value, dst_format=format.value).y
            self.converted[value, format] = result
        return self.converted[value, format]
