"""The chips that the device can stand in for."""

from dataclasses import dataclass

_GIB = 1 << 30


@dataclass(frozen=True)
class Chip:
    name: str
    memory_size: int
    """A limit, not a reservation. From public reports; none is from a vendor's datasheet."""
    has_bf16: bool


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("Ascend910B1", 64 * _GIB, True),
        Chip("Ascend910B2", 64 * _GIB, True),
        Chip("Ascend910B4", 32 * _GIB, True),
        Chip("Ascend910A", 32 * _GIB, False),
        Chip("Ascend310P3", 48 * _GIB, False),
    )
}
