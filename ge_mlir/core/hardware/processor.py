"""The processor that machine code is generated for."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from functools import cache

from ge_mlir.core.hardware.targets import TARGETS, Target


@dataclass(frozen=True)
class Processor:
    """In LLVM's names."""

    triple: str
    cpu: str
    features: frozenset[str]
    lacks: frozenset[str] = frozenset()
    """Features that `cpu` may imply. A virtual machine can hide any of them."""

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def converts_f16(self) -> bool:
        return "f16c" in self.features or not self.is_x86

    @property
    def best_target(self) -> Target:
        return next(target for target in TARGETS.values() if target.needs <= self.features)

    @property
    def feature_list(self) -> str:
        """What is off comes last, as switching a feature on brings in those that it builds on."""
        # SSE4a has no AVX encoding, and one such instruction among AVX ones costs 500 cycles.
        unwanted = {"sse4a", "prefer-256-bit"} if self.is_x86 else set()
        on = [f"+{feature}" for feature in sorted(self.features)]
        off = [f"-{feature}" for feature in sorted(self.lacks | unwanted)]
        return ",".join(on + off)


# What each value of the `max_isa` option switches off on x86, and a processor that lacks it.
_LIMITS = {
    "avx512": (("avx512vnni", "avx512bf", "avx512fp", "avxvnni", "avx10", "amx"), "x86-64-v4"),
    "avx_vnni": (("avx512", "avx10", "amx", "evex"), "x86-64-v3"),
    "avx2": (("avx512", "avx10", "avxvnni", "amx", "evex"), "x86-64-v3"),
    "sse4": (("avx", "amx", "evex", "fma", "f16c", "vaes", "vpclmul", "sha5", "sm"), "x86-64-v2"),
}

_AT_HWCAP, _HWCAP_ASIMDDP = 16, 1 << 20


def _arm_features(triple: str) -> dict[str, bool]:
    """Those that kernels use and LLVM does not report. All of Apple's desktop chips have both."""
    has_dot_products = "darwin" in triple
    if "linux" in triple:
        has_dot_products = bool(ctypes.CDLL(None).getauxval(_AT_HWCAP) & _HWCAP_ASIMDDP)
    return {"neon": True, "dotprod": has_dot_products}


@cache
def host_processor(max_isa: str = "host") -> Processor:
    import llvmlite.binding as llvm  # slow to load, and only kernels need it

    triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    try:
        known: dict[str, bool] = dict(llvm.get_host_cpu_features())
    except RuntimeError:  # some systems do not say, and then the processor's name implies them
        known = {}
    if triple.startswith(("aarch64", "arm64")):
        known |= _arm_features(triple)
    features = frozenset(name for name, is_present in known.items() if is_present)
    if triple.startswith("x86_64") and max_isa in _LIMITS:
        prefixes, lesser_cpu = _LIMITS[max_isa]
        if dropped := {name for name in features if name.startswith(prefixes)}:
            features, cpu = features - dropped, lesser_cpu
    return Processor(triple, cpu, features, frozenset(known) - features)
