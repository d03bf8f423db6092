"""The chips that the device can stand in for. `chips.toml` has the figures and their sources."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Calibration:
    """What real kernels reach of a chip's peak rates, and what it costs to start one."""

    cube_share: float
    vector_share: float
    memory_share: float
    launch_us: float


@dataclass(frozen=True)
class Chip:
    name: str
    has_bf16: bool
    cube_cores: int
    vector_cores: int
    clock_mhz: int
    l2_mib: int
    memory_gib: int
    memory_gb_per_s: int
    calibration: Calibration
    sources: Mapping[str, str] = field(compare=False)
    """Where each figure comes from."""

    @property
    def memory_size(self) -> int:
        """A limit, not a reservation."""
        return self.memory_gib << 30


def _read_chips() -> Iterator[Chip]:
    data = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    for name, row in data["chips"].items():
        figures = {key: entry for key, entry in row.items() if isinstance(entry, list)}
        yield Chip(
            name,
            row["has_bf16"],
            calibration=Calibration(**data["calibrations"][row["calibration"]]),
            sources={key: data["sources"][source] for key, (_, source) in figures.items()},
            **{key: value for key, (value, _) in figures.items()},
        )


CHIPS = {chip.name: chip for chip in _read_chips()}
