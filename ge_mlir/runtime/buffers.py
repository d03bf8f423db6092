"""What the exe dialect's buffers are at run time."""

from __future__ import annotations

from typing import NamedTuple

from ge_mlir.codegen.entry import Packing
from ge_mlir.core.dims import evaluate
from ge_mlir.core.dtypes import Array
from ge_mlir.core.files import release_pages
from ge_mlir.core.weights import Weight
from ge_mlir.dialects.exe.base import BufferType
from ge_mlir.runtime.memory import bytes_at
from ge_mlir.runtime.pools import Allocator


class Buffer(NamedTuple):
    address: int
    owner: Allocator | Array
    """The allocator that it came from, or the host array that the device has mapped."""


class LoadedWeight:
    """A constant on the device, in just the layouts that it is read in."""

    def __init__(self, weight: Weight, type: BufferType, allocator: Allocator) -> None:
        self._weight, self._type, self._allocator = weight, type, allocator
        self._addresses: dict[Packing | None, int] = {}

    def address_in(self, packing: Packing | None) -> int:
        """With no `packing`, it is in the format of its type."""
        if packing not in self._addresses:
            size = packing.byte_size if packing else evaluate(self._type.byte_size, {})
            address, array = self._allocator.allocate(size), self._weight.array
            self._addresses[packing] = address
            if packing:
                packing.pack(array, bytes_at(address, size))
            else:
                self._type.format.pack(array, bytes_at(address, size).view(array.dtype))
            release_pages(array)
        return self._addresses[packing]

    @property
    def address(self) -> int:
        return self.address_in(None)

    def free(self) -> None:
        while self._addresses:
            self._allocator.free(self._addresses.popitem()[1])
