"""The device's memory: mapped from the host as it is needed, up to the chip's size."""

import ctypes
import mmap
from contextlib import suppress

import numpy as np

from ge_mlir.core.chips import Chip
from ge_mlir.core.dtypes import Array
from ge_mlir.core.errors import GeError, Status, format_bytes

_HUGE_PAGE = 2 << 20


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def bytes_at(address: int, size: int) -> Array:
    """A view of memory that the caller keeps alive."""
    if size == 0:
        return np.empty(0, np.uint8)
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)


def map_pages(size: int) -> Array:
    """Zeroed bytes that take no memory until they are touched, in huge pages if there are any."""
    try:
        mapping = mmap.mmap(-1, size + _HUGE_PAGE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except (OSError, OverflowError):
        raise out_of_memory(f"the host cannot provide {format_bytes(size)}") from None
    with suppress(AttributeError, OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)
    pages = np.frombuffer(mapping, np.uint8)
    start = -address_of(pages) % _HUGE_PAGE
    return pages[start : start + size]


def out_of_memory(reason: str) -> GeError:
    hint = "use smaller inputs, or a chip with more memory"
    return GeError(f"out of memory: {reason}", hint, Status.MEMALLOC_FAILED)


class DeviceMemory:
    """The driver's allocator, which is slow and which pools sit on."""

    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.in_use = 0
        self._regions: dict[int, Array] = {}

    def require_room(self, size: int) -> None:
        if size > (free := self.chip.memory_size - self.in_use):
            total = format_bytes(self.chip.memory_size)
            room = f"{self.chip.name} has {format_bytes(free)} of its {total} free"
            raise out_of_memory(f"{format_bytes(size)} are needed, but {room}")

    def allocate(self, size: int) -> int:
        self.require_room(size)
        region = map_pages(size)
        self._regions[address_of(region)] = region
        self.in_use += size
        return address_of(region)

    def free(self, address: int) -> None:
        self.in_use -= self._regions.pop(address).size
