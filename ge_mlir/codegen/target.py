"""The processor that code is generated for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: frozenset[str]
    tile_rows: int
    tile_panels: int
    """The widest tile of a product, in rows by panels of 16 columns, that the registers hold."""
    pairs_bf16: bool = False
    """Whether products of bf16 take two steps of their depth at once."""

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def converts_f16(self) -> bool:
        return "f16c" in self.features or not self.is_x86

    @property
    def feature_list(self) -> str:
        # SSE4a has no AVX encoding, and one such instruction among AVX ones costs 500 cycles.
        off = ["-sse4a", "-prefer-256-bit"] if self.is_x86 else []
        return ",".join([*(f"+{feature}" for feature in sorted(self.features)), *off])


# What each value of the `max_isa` option switches off on x86, and a processor that lacks it.
_LIMITS = {
    "avx2": (("avx512", "avx10", "amx", "evex"), "x86-64-v3"),
    "sse4": (("avx", "amx", "evex", "fma", "f16c", "vaes", "vpclmul", "sha5", "sm"), "x86-64-v2"),
}


@cache
def host_target(max_isa: str = "host") -> Target:
    triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    try:
        features = {name for name, present in llvm.get_host_cpu_features().items() if present}
    except RuntimeError:  # some systems do not say, and then the processor's name implies them
        features = set()
    if not triple.startswith("x86_64"):
        return Target(triple, cpu, frozenset(features), 6, 1)
    if max_isa in _LIMITS:
        prefixes, lesser_cpu = _LIMITS[max_isa]
        if dropped := {name for name in features if name.startswith(prefixes)}:
            features, cpu = features - dropped, lesser_cpu
    tile = (6, 4) if "avx512f" in features else (6, 1) if "avx" in features else (2, 1)
    return Target(triple, cpu, frozenset(features), *tile, "avx512bf16" in features)
