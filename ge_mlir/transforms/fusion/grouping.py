"""Choosing the ops of one kernel.

A group grows backwards from its last op, and takes in a producer only when all of that producer's
users are inside. It therefore has one result and makes no cycle. The exception is a view, which
costs nothing: each of its users reads through a copy of it, and what it views stays in memory.
"""

import heapq
from collections.abc import Collection, Hashable
from enum import IntEnum, auto
from itertools import islice
from typing import NamedTuple

from xdsl.ir import Block, Operation

from ge_mlir.dialects.ascend import AscendOp, Value, ops
from ge_mlir.dialects.ascend.base import Literal
from ge_mlir.dialects.ascend.folding import constant_scalar
from ge_mlir.dialects.ascend.regrouping import only_splits
from ge_mlir.transforms.fusion.attention import scores_of

ELEMENTWISE, REDUCTION = "fuse_elementwise_kernel", "fuse_reduction_kernel"
CONV, MATMUL, ATTENTION = "fuse_conv_kernel", "fuse_matmul_kernel", "fuse_attention_kernel"
KINDS = (ELEMENTWISE, REDUCTION, MATMUL, CONV, ATTENTION)
"""A kernel is of the last kind that any op in it has."""

_MAX_OPS = 64
_MAX_ROUTES = 2


class _Zone(IntEnum):
    """How a group reads a value, and so what may produce it inside the group. Strictest last."""

    EPILOGUE = auto()  # each element once, in order: anything
    SHUFFLED = auto()  # each element once, in another order: elementwise ops, views, GatherV2
    REDUCED = auto()  # the same, but on each pass of a reduction
    PACKED = auto()  # as an operand of a matrix product: views, scaling by a number and masking
    REPEATED = auto()  # some elements many times: only views
    MEMORY = auto()  # as a buffer: nothing


class _Reading(NamedTuple):
    zone: _Zone
    route: tuple[tuple[Hashable, ...], ...] = ()
    """The views on the way. An op that is reached by two routes is computed twice."""
    part: int = 0
    """Which part of a join it is for. Each part is a loop of its own."""


def _class_of(op: Operation) -> str:
    """As `AscendOp.fusion`, but for this very op; a `join` can only end a kernel."""
    if not isinstance(op, AscendOp) or len(op.results) != 1 or not op.operands:
        return "opaque"
    kind = "join" if isinstance(op, ops.ConcatV2 | ops.Scatter) else op.fusion
    if isinstance(op, ops.Reshape) and only_splits(op.x.type.shape, op.y.type.shape):
        kind = "view"
    if kind == "opaque" or not op.is_pure:
        return "opaque"
    parameters = (v for field, v in zip(op.fields_of_operands(), op.operands) if field.parameter)
    return kind if all(isinstance(value.owner, Literal) for value in parameters) else "opaque"


def _kind_of(op: AscendOp) -> str:
    if isinstance(op, ops.FusedInferAttentionScore):
        return ATTENTION
    if isinstance(op, ops.Convolution | ops.BatchMatMulV2 | ops.WeightQuantBatchMatmulV2):
        return CONV if isinstance(op, ops.Convolution) else MATMUL
    return REDUCTION if op.fusion == "reduction" else ELEMENTWISE


def _operand_zone(user: AscendOp, operand: Value) -> _Zone:
    if isinstance(user, ops.GatherElements) and operand is not user.x:
        return _Zone.REPEATED  # its indices are often a broadcast
    if isinstance(user, ops.Scatter):
        if operand is user.x or user.reduction != "none":
            return _Zone.MEMORY
        return _Zone.SHUFFLED if operand is user.updates else _Zone.REPEATED
    if _picks_within_picked_slices(user, operand):
        return _Zone.REDUCED
    if user.fusion == "source":
        return _Zone.MEMORY
    if user.fusion == "cube":
        # A window may leave the image, which only a load can guard against.
        is_packed = isinstance(user, ops.BatchMatMulV2 | ops.FusedInferAttentionScore)
        return _Zone.PACKED if is_packed else _Zone.MEMORY
    if user.fusion == "reduction":
        return _Zone.REDUCED if operand is user.tensors[0] else _Zone.REPEATED
    if isinstance(user, ops.StridedSliceV2 | ops.Reshape):
        return _Zone.SHUFFLED
    if isinstance(user, ops.Transpose):
        return _Zone.EPILOGUE if _keeps_rows(user) else _Zone.SHUFFLED
    is_once = isinstance(user, ops.ConcatV2) or operand.type.size == user.y.type.size
    return _Zone.EPILOGUE if is_once else _Zone.REPEATED


def _picks_within_picked_slices(user: AscendOp, operand: Value) -> bool:
    """The first gather then only chooses where the second one reads, as in a resize."""
    first = operand.owner
    if not (isinstance(user, ops.GatherV2) and isinstance(first, ops.GatherV2)):
        return False
    return operand is not user.indices and first.index_axes.stop <= user.index_axes.start


def _keeps_rows(op: AscendOp) -> bool:
    return not isinstance(op, ops.Transpose) or op.order[-1] == op.y.type.rank - 1


def _is_scaling_or_masking(op: AscendOp) -> bool:
    if isinstance(op, ops.SelectV2):
        return constant_scalar(op.otherwise) is not None
    return isinstance(op, ops.Mul) and any(constant_scalar(v) is not None for v in op.tensors)


class Group(NamedTuple):
    kind: str
    members: list[AscendOp]


class Grouping:
    def __init__(self, block: Block) -> None:
        classes = ((op, _class_of(op)) for op in block.ops if isinstance(op, AscendOp))
        self.classes: dict[Operation, str] = {op: kind for op, kind in classes if kind != "opaque"}
        self.ops = [op for op in self.classes if isinstance(op, AscendOp)]
        self._position: dict[Operation, int] = {op: number for number, op in enumerate(self.ops)}
        self._shared = {op for op in self.ops if self._is_shareable(op)}
        self._after_cube: set[Operation] = set()
        for op in self.ops:
            if op.fusion == "cube" or (op.fusion == "elementwise" and self._follows_cube(op)):
                self._after_cube.add(op)

    def _is_shareable(self, op: AscendOp) -> bool:
        """A view that need never be in memory, and that is cheap to read more than once."""
        if self.classes[op] != "view" or isinstance(op, ops.TransData) or not _keeps_rows(op):
            return False
        return all(
            isinstance(user := use.operation, AscendOp)
            and user in self.classes
            and _operand_zone(user, op.y) is not _Zone.MEMORY
            for use in op.y.uses
        )

    def _follows_cube(self, op: AscendOp) -> bool:
        # A dequantiser belongs with its user, so that what is stored between them has 8 bits.
        return not isinstance(op, ops.AntiQuant) and any(
            value.owner in self._after_cube
            and value.has_one_use()
            and value.type.size == op.y.type.size
            for value in op.tensors
        )

    def _admits(self, op: AscendOp, readings: set[_Reading], anchors: list[AscendOp]) -> bool:
        zone, kind = max(reading.zone for reading in readings), self.classes[op]
        routes = len({(reading.route, reading.part) for reading in readings})
        if kind == "view":
            is_blocked = isinstance(op, ops.TransData) and zone is _Zone.PACKED
            return zone is not _Zone.MEMORY and not is_blocked and routes <= _MAX_OPS
        if kind == "elementwise":
            # Nowhere is it cheaper than in a cube's epilogue, which runs on data in cache.
            is_cheap = zone <= _Zone.REDUCED or (
                zone is _Zone.PACKED and _is_scaling_or_masking(op)
            )
            fits = zone is _Zone.EPILOGUE or (is_cheap and op not in self._after_cube)
            return fits and routes <= _MAX_ROUTES
        if isinstance(op, ops.GatherV2) and zone in (_Zone.SHUFFLED, _Zone.REDUCED):
            # Through another view some indices might be left unread, and so unchecked.
            views = {view for reading in readings for view, *_ in reading.route}
            is_whole = routes == 1 and views <= {ops.Transpose}
            return is_whole and all(isinstance(a, ops.Reduce | ops.GatherV2) for a in anchors)
        is_alone = all(anchor.fusion == op.fusion == "source" for anchor in anchors)
        return kind != "join" and zone is _Zone.EPILOGUE and routes == 1 and is_alone

    def _belongs_to_another_cube(
        self, op: AscendOp, members: list[AscendOp], anchors: list[AscendOp]
    ) -> bool:
        """A kernel has one product. The quantiser after any other stays with that one, so that
        bytes are stored and not sums."""

        def ends_layer(op: AscendOp) -> bool:
            return isinstance(op, ops.AscendQuant | ops.AscendRequant) and op in self._after_cube

        return ends_layer(op) and bool(anchors or any(map(ends_layer, members[1:])))

    def grow(self, root: AscendOp, kinds: Collection[str]) -> Group:
        """The kernel that ends in `root`, built around ops of these `kinds` only."""
        readings: dict[Operation, set[_Reading]] = {root: {_Reading(_Zone.EPILOGUE)}}
        uses_inside: dict[Operation, int] = {}
        anchors: dict[int, list[AscendOp]] = {}
        scores: set[AscendOp] = set()
        members: list[AscendOp] = []
        frontier = [-self._position[root]]
        while frontier:
            op = self.ops[-heapq.heappop(frontier)]
            beside = anchors.setdefault(min(reading.part for reading in readings[op]), [])
            stays = op is not root and _has_more_uses(op.y, uses_inside[op])
            is_welcome = (
                len(members) < _MAX_OPS
                and (not stays or op in self._shared)
                and (self._admits(op, readings[op], beside) or _is_scattered_in_parts(op, root))
                and not self._belongs_to_another_cube(op, members, beside)
                # A scatter works in place only if nothing else in its kernel reads the target.
                and not (isinstance(root, ops.Scatter) and root.x in op.operands)
                and (_kind_of(op) in kinds or _kind_of(op) == ELEMENTWISE)
            )
            if not (op is root or op in scores or is_welcome):
                continue
            members.append(op)
            if self.classes[op] not in ("view", "elementwise", "join"):
                beside.append(op)
            if isinstance(op, ops.BatchMatMulV2) and ATTENTION in kinds and op not in scores:
                # One query's scores are small, and its products are faster without packing.
                chain = scores_of(op) if op.y.type.shape[-2] != 1 else ()
                if all(self.classes.get(link, "view") != "view" for link in chain):
                    scores.update(chain)
            for number, value in enumerate(op.tensors):
                if (source := value.owner) in self._position:
                    assert isinstance(source, Operation)
                    if source not in readings:
                        heapq.heappush(frontier, -self._position[source])
                    passed = self._passed_on(op, number, readings[op], op in scores)
                    readings.setdefault(source, set()).update(passed)
                    uses_inside[source] = uses_inside.get(source, 0) + (not stays)
        kind = ATTENTION if scores else max(map(_kind_of, members), key=KINDS.index)
        return Group(kind, _without_leading_reshapes(members[::-1]))

    def _passed_on(
        self, user: AscendOp, number: int, readings: set[_Reading], is_score: bool
    ) -> set[_Reading]:
        zone, kind = _operand_zone(user, user.tensors[number]), self.classes[user]
        if kind == "join":
            return {_Reading(max(r.zone, zone), part=number) for r in readings}
        if is_score:
            return {_Reading(max(zone, _Zone.PACKED), part=r.part) for r in readings}
        step = ((type(user), *user.operands[1:]),) if kind == "view" else ()
        return {_Reading(max(r.zone, zone), r.route + step, r.part) for r in readings}


def _is_scattered_in_parts(op: AscendOp, root: AscendOp) -> bool:
    """As the two rotated halves of a key are, on their way into a cache."""
    if not (isinstance(op, ops.ConcatV2) and isinstance(root, ops.Scatter)):
        return False
    is_only_update = op.y is root.updates and op.y.has_one_use()
    return is_only_update and op.axis % op.y.type.rank not in root.meeting_axes


def _has_more_uses(value: Value, count: int) -> bool:
    return next(islice(value.uses, count, None), None) is not None


def _without_leading_reshapes(members: list[AscendOp]) -> list[AscendOp]:
    """A reshape of what is in memory is free, and kernels of one shape can share their code."""
    kept: dict[object, None] = {}
    for op in members:
        if not isinstance(op, ops.Reshape) or op.x.owner in kept:
            kept[op] = None
    return [op for op in members if op in kept]
