"""Groups ops into kernels, so that what passes between them never goes to memory.

A group grows backwards from its last op, and takes in a producer only when all of that
producer's users are inside. It therefore has one result, repeats no work and makes no cycle.
"""

import heapq
from dataclasses import dataclass
from enum import Enum, auto

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from ge_mlir.analysis.kernel_form import engine_for
from ge_mlir.dialects.ascend import AscendOp, ops
from ge_mlir.dialects.ascend.base import Literal
from ge_mlir.dialects.ascend.ops.structure import graph_in
from ge_mlir.dialects.locations import merged_location
from ge_mlir.transforms.driver import blocks_in, erase_dead
from ge_mlir.transforms.kernels.outline import outline
from ge_mlir.transforms.passes import Compilation, Pass

_MAX_OPS = 64


class _Zone(Enum):
    """How a group reads a value, and so what may produce it inside the group. Strictest last."""

    EPILOGUE = auto()  # each element once, in order: anything
    SHUFFLED = auto()  # each element once, in another order: elementwise ops and views
    REDUCED = auto()  # the same, but on each pass of a reduction
    REPEATED = auto()  # some elements many times: only views, which cost nothing
    MEMORY = auto()  # as a buffer: nothing


def _operand_zone(user: AscendOp, zone: _Zone, operand: AscendOp) -> _Zone:
    if user.fusion == "source":
        inner = _Zone.MEMORY
    elif user.fusion == "cube":
        # A window may leave the image, which only a load can guard against.
        is_matrix = isinstance(user, ops.BatchMatMulV2) and not isinstance(operand, ops.TransData)
        inner = _Zone.REPEATED if is_matrix else _Zone.MEMORY
    elif user.fusion == "reduction":
        inner = _Zone.REDUCED if operand.y is user.tensors[0] else _Zone.REPEATED
    elif operand.y.type.size != user.y.type.size:
        inner = _Zone.REPEATED
    elif isinstance(user, ops.Transpose):
        inner = _Zone.EPILOGUE if user.order[-1] == len(user.order) - 1 else _Zone.SHUFFLED
    else:
        inner = _Zone.SHUFFLED if isinstance(user, ops.StridedSliceV2) else _Zone.EPILOGUE
    return max(zone, inner, key=lambda candidate: candidate.value)


def _is_fusible(op: Operation) -> bool:
    if not isinstance(op, AscendOp) or op.fusion == "opaque" or len(op.results) != 1:
        return False
    parameters = (v for field, v in zip(op.fields_of_operands(), op.operands) if field.parameter)
    return op.is_pure and all(isinstance(value.owner, Literal) for value in parameters)


class _Grouping:
    def __init__(self, block: Block) -> None:
        fusible = (op for op in block.ops if isinstance(op, AscendOp) and _is_fusible(op))
        self.ops = list(fusible)
        self.position = {op: number for number, op in enumerate(self.ops)}
        self.after_cube: set[Operation] = set()
        for op in self.ops:
            if op.fusion == "cube" or (op.fusion == "elementwise" and self._follows_cube(op)):
                self.after_cube.add(op)

    def _follows_cube(self, op: AscendOp) -> bool:
        return any(
            value.owner in self.after_cube
            and value.has_one_use()
            and value.type.size == op.y.type.size
            for value in op.tensors
        )

    def _admits(self, op: AscendOp, zone: _Zone, anchors: list[AscendOp]) -> bool:
        if op.fusion == "view":
            return zone is not _Zone.MEMORY
        if op.fusion == "elementwise":
            # A cube's epilogue runs once and on data in cache; a reduction would repeat it.
            return zone in (_Zone.EPILOGUE, _Zone.SHUFFLED) or (
                zone is _Zone.REDUCED and op not in self.after_cube
            )
        return zone is _Zone.EPILOGUE and all(a.fusion == op.fusion == "source" for a in anchors)

    def grow(self, root: AscendOp) -> list[AscendOp]:
        zones: dict[Operation, _Zone] = {}
        members: list[AscendOp] = []
        anchors: list[AscendOp] = []
        frontier, seen = [-self.position[root]], {root}
        while frontier and len(members) < _MAX_OPS:
            op = self.ops[-heapq.heappop(frontier)]
            zone = _Zone.EPILOGUE if op is root else self._zone(op, zones)
            if not self._admits(op, zone, anchors):
                continue
            zones[op] = zone
            members.append(op)
            if op.fusion not in ("view", "elementwise"):
                anchors.append(op)
            for value in op.tensors:
                if isinstance(p := value.owner, AscendOp) and p in self.position and p not in seen:
                    seen.add(p)
                    heapq.heappush(frontier, -self.position[p])
        return members[::-1]

    def _zone(self, op: AscendOp, zones: dict[Operation, _Zone]) -> _Zone:
        found = []
        for use in op.y.uses:
            if not isinstance(user := use.operation, AscendOp) or user not in zones:
                return _Zone.MEMORY
            found.append(_operand_zone(user, zones[user], op))
        return max(found, key=lambda zone: zone.value, default=_Zone.MEMORY)


@dataclass(frozen=True)
class FuseKernels(Pass):
    """Fuses elementwise work and views with the product, reduction or gather beside them."""

    name = "ge-fuse-kernels"
    level = "O3"

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        for block in list(blocks_in(graph_in(module))):
            grouping = _Grouping(block)
            for root in reversed(grouping.ops):
                members = grouping.grow(root) if root.parent else []
                if len(members) > 1 and _fuse(members, block):
                    compilation.journal.rewrote("fuse_kernel", root)


def _fuse(members: list[AscendOp], block: Block) -> bool:
    root, (region, inputs) = members[-1], outline(members)
    if engine_for(region.block)[0] == "aicpu":
        return False
    fused = ops.Fused.assemble([inputs], {}, root.result_types, [region])
    fused.location = merged_location(members)
    block.insert_op_before(fused, root)
    root.y.replace_all_uses_with(fused.y)
    erase_dead([root])
    return True
