"""A point in a loop nest, and the loads and stores at it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

from ge_mlir.codegen.emit import primitives
from ge_mlir.codegen.emit.entry import EntryBuilder
from ge_mlir.codegen.llvm.builder import I1, VOID, Function, Type, Value
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.core.types.dims import Dim
from ge_mlir.dialects.ascend.formula import ZERO, Axis, Index, Scalar
from ge_mlir.dialects.kernel.nest import SHORT_STRIDES, Nest, typical
from ge_mlir.dialects.kernel.stage import Element, Guard
from ge_mlir.dialects.kernel.types import ScratchType

VECTOR = Type("float", LANES)


@dataclass(frozen=True)
class Lanes:
    """The 16 steps along `axis` that are done at once."""

    axis: Axis
    is_aligned: bool
    """Whether the first is a multiple of 16."""
    count: Value | None = None
    mask: Value | None = None
    """How many of them exist, and which. None if all do."""

    @staticmethod
    def of(axis: Axis, count: Value | None, *, is_aligned: bool) -> Lanes:
        return Lanes(axis, is_aligned, count, count and lanes_below(count))

    @property
    def fixed_count(self) -> int | None:
        return int(self.count.text) if self.count and self.count.text.isdigit() else None


def lanes_below(count: Value) -> Value:
    f = count.function
    limit = f.maximum(f.minimum(count, LANES), 0).convert("trunc", "i32")
    return f.integers(range(LANES), "i32") < limit


@dataclass(frozen=True)
class Point:
    """The instructions for an access follow from its stride across the lanes: one value for all,
    a vector, a shuffle of vectors, two masked halves of neighbouring blocks, or a gather."""

    f: EntryBuilder
    nest: Nest
    coordinates: Mapping[Axis, Value]
    """An axis that is not here is at 0. That of the lanes is at the first of them."""
    lanes: Lanes | None
    values: dict[Scalar, Value]
    """The nodes that have been computed."""
    proved: frozenset[Guard] = frozenset()
    """The guards that are known to hold, on all 16 lanes."""
    staged: Mapping[Element, Value] = field(default_factory=dict)
    """The elements that go by way of a transposition, and their vectors."""

    def _terms(self, index: Index, each_lane: bool) -> list[Value]:
        f, terms = self.f, [self.f.size(index.offset)]
        for variable, factor in index.terms:
            if isinstance(variable, Scalar):
                terms.append(self.values[variable] * f.size(factor))
            elif variable in self.coordinates:
                terms.append(self.coordinates[variable] * f.size(factor))
        if each_lane and self.lanes and (step := index.coefficient(self.lanes.axis)) != 0:
            terms.append(f.integers(range(LANES), "i64") * f.size(step))
        return terms

    def index(self, index: Index, each_lane: bool = True) -> Value:
        """A vector if it differs between the lanes, unless only the first is asked for."""
        return self.f.total(self._terms(index, each_lane))

    def _pointer(self, element: Element, each_lane: bool) -> Value:
        f, address = self.f, self.nest.addresses[element]
        terms = self._terms(address.linear, each_lane)
        if address.blocked != ZERO:
            blocked = self.index(address.blocked, each_lane)
            terms.append(f.binary("ashr", blocked, 4) * f.size(address.block_stride))
            if each_lane or not self._is_whole_block(element):
                terms.append(blocked & (LANES - 1))
        return f.buffer(element.buffer).at(primitives.stored_as(element.type.dtype), f.total(terms))

    def _is_whole_block(self, element: Element) -> bool:
        lanes = self.lanes
        return bool(
            lanes and lanes.is_aligned and self.nest.addresses[element].is_whole_block(lanes.axis)
        )

    def _stride(self, element: Element) -> Dim | None:
        if self.lanes is None:
            return 0
        crosses_blocks = self.nest.addresses[element].blocked.coefficient(self.lanes.axis) != 0
        if crosses_blocks and not self.lanes.is_aligned:
            return None
        return self.nest.lane_stride(element, self.lanes.axis)

    def prefetch(self) -> None:
        """What the nest reads and writes here, of tensors that are as large as its target."""
        assert self.nest.target is not None
        for element in self.nest.addresses:
            is_direct = not element.scalars
            is_large = element.type.size == self.nest.target.type.size
            if is_direct and is_large and self._stride(element) == 1:
                self._pointer(element, each_lane=False).prefetch(level=1)

    def prefetch_ahead(self, element: Element, distance: int) -> None:
        """What lies so many bytes after `element`."""
        if not element.scalars:
            self._pointer(element, each_lane=False).at("i8", distance).prefetch(level=1)

    def load(self, element: Element, fill: Value | None) -> Value:
        """`fill` is the value where one of the element's guards fails."""
        f, stride = self.f, self._stride(element)
        if element in self.staged:
            return self.staged[element].load(Type(primitives.held_as(element.type.dtype), LANES))
        tail_mask = None
        if self.lanes and stride != 0 and not self._has_room(element):
            tail_mask = self.lanes.mask
        guards = (guard for guard in element.guards if guard not in self.proved)
        inside = [f.compare("ult", self.index(index), f.size(size)) for index, size in guards]
        if fill is None or not inside:
            return self._element(element, stride, tail_mask)
        # A guard that all lanes share is a branch, and any other is a mask.
        masks = [condition for condition in inside if condition.type.lanes > 1]
        shared = [condition for condition in inside if condition.type.lanes == 1]
        result = f.variable(f.splat(fill, LANES if masks or stride != 0 else fill.type.lanes))
        with f.when(reduce(Value.__and__, shared, f.constant(1, I1))):
            if masks:
                mask = reduce(Value.__and__, [*masks, tail_mask] if tail_mask else masks)
                value = f.select(mask, self._element(element, stride, mask), fill)
            else:
                value = self._element(element, stride, tail_mask)
            result.set(f.splat(value, result.type.lanes))
        return result.get()

    def _has_room(self, element: Element) -> bool:
        """Whether all 16 lanes can be read, which is faster than masking those that don't exist."""
        assert self.lanes is not None
        moving = (
            Guard(index, size) in self.proved and not index.scalars
            for index, size in zip(element.position, element.type.shape)
            if index.coefficient(self.lanes.axis) != 0 or index.scalars
        )
        return _is_padded(element) or self._is_whole_block(element) or all(moving)

    def _element(self, element: Element, stride: Dim | None, mask: Value | None) -> Value:
        dtype = element.type.dtype
        type = Type(primitives.stored_as(dtype), LANES if stride != 0 or mask else 1)
        return primitives.from_memory(self._read(element, type, stride, mask), dtype)

    def _read(self, element: Element, type: Type, stride: Dim | None, mask: Value | None) -> Value:
        f = self.f
        if type.lanes == 1 or stride == 1:
            return load(self._pointer(element, each_lane=False), type, mask)
        if stride is None and (halves := self._straddling(element, mask)):
            (low, is_low), (high, is_high) = halves
            return f.select(is_low, load(low, type, is_low), load(high, type, is_high))
        # No processor but the newest masks a load of narrow elements.
        if isinstance(stride, int) and stride in SHORT_STRIDES and (not mask or type.bits >= 32):
            return _shuffled_load(self._pointer(element, each_lane=False), type, stride, mask)
        if stride is None or (mask and typical(stride) != 1):
            return load(f.splat(self._pointer(element, each_lane=True), LANES), type, mask)
        first = self._pointer(element, each_lane=False)
        if isinstance(stride, int) or typical(stride) != 1:
            vector = f.constant(0, type)
            for lane in range(LANES):
                pointer = first.at(type.element, (f.size(stride) * lane).pinned())
                vector = f.insert(vector, pointer.load(Type(type.element)), lane)
            return vector
        # A size that may be broadcast, which only the run can tell.
        result = f.variable(f.constant(0, type))
        f.branch(
            f.size(stride).equals(1),
            lambda: result.set(load(first, type, mask)),
            lambda: result.set(load(self._pointer(element, each_lane=True), type, mask)),
        )
        return result.get()

    def store(self, element: Element, value: Value) -> None:
        if element in self.staged:
            self.staged[element].store(self.f.splat(value, LANES))
            return
        stride, stored = self._stride(element), primitives.to_memory(value, element.type.dtype)
        if self.lanes is None or stride == 0:
            self._pointer(element, each_lane=False).store(stored)
            return
        address, mask = self.nest.addresses[element], self.lanes.mask
        end = address.blocked.offset + self.lanes.axis.extent
        if _is_padded(element) or (self._is_whole_block(element) and end == address.blocked_size):
            mask = None  # only padding lies beyond
        vector = self.f.splat(stored, LANES)
        if stride is None and (halves := self._straddling(element, mask)):
            for pointer, half in halves:
                store(pointer, vector, half)
        elif stride == 1 and mask and self.lanes.fixed_count and not self.f.has_lane_masks:
            part = _first_lanes(vector, self.lanes.fixed_count)
            self._pointer(element, each_lane=False).store(part)
        else:
            store(self._pointer(element, stride != 1), vector, mask)

    def _straddling(self, element: Element, mask: Value | None) -> list[tuple[Value, Value]] | None:
        """For lanes that run on from one block into the next, a pointer and a mask for each."""
        assert self.lanes is not None
        address, axis = self.nest.addresses[element], self.lanes.axis
        steps = address.blocked.coefficient(axis), address.linear.coefficient(axis)
        if steps != (1, 0) or element.scalars:
            return None
        first = self.index(address.blocked, each_lane=False)
        stored = primitives.stored_as(element.type.dtype)
        low = self._pointer(element, each_lane=False)
        is_low = lanes_below(LANES - (first & (LANES - 1)))
        high = low.at(stored, self.f.size(address.block_stride - LANES))
        halves = (low, is_low), (high, ~is_low)
        return [(pointer, half & mask if mask else half) for pointer, half in halves]


def _is_padded(element: Element) -> bool:
    """Whether its last dimension has room for a whole vector beyond what matters."""
    return isinstance(element.type, ScratchType)


def _first_lanes(vector: Value, count: int) -> Value:
    f = vector.function
    return f.shuffle(vector, vector, range(count)) if count > 1 else f.extract(vector, 0)


def _all_lanes(f: Function) -> Value:
    return f.constant(1, Type("i1", LANES))


def load(pointer: Value, type: Type, mask: Value | None) -> Value:
    """From one pointer or from one for each lane. Lanes outside `mask` are 0."""
    f = pointer.function
    if mask is None and pointer.type.lanes == 1:
        return pointer.load(type)
    kind = "load" if pointer.type.lanes == 1 else "gather"
    name = f"llvm.masked.{kind}.{type.suffix}.{pointer.type.suffix}"
    return f.call(name, type, pointer, mask or _all_lanes(f), f.constant(0, type))


def _shuffled_load(first: Value, type: Type, stride: int, mask: Value | None) -> Value:
    """Every so many elements, from vectors that reach no further than the lanes do."""
    f = first.function
    places = [stride * lane for lane in range(LANES)]
    last_start = max(places) + 1 - LANES
    result = f.constant(0, type)
    for start in (*range(min(places), last_start, LANES), last_start):
        span = range(start, start + LANES)
        wanted = None
        if mask:
            owners = [places.index(place) if place in places else LANES for place in span]
            wanted = f.shuffle(mask, f.constant(0, mask.type), owners)
        vector = load(first.at(type.element, start), type, wanted)
        picks = [
            LANES + place - start if place in span else lane for lane, place in enumerate(places)
        ]
        result = f.shuffle(result, vector, picks)
    return result


def store(pointer: Value, value: Value, mask: Value | None) -> None:
    f = pointer.function
    if mask is None and pointer.type.lanes == 1:
        pointer.store(value)
        return
    kind = "store" if pointer.type.lanes == 1 else "scatter"
    name = f"llvm.masked.{kind}.{value.type.suffix}.{pointer.type.suffix}"
    f.call(name, VOID, value, pointer, mask or _all_lanes(f))
