"""The kinds of host processor that kernels are planned for, as data.

A target says what the kernel passes need to know: registers, caches, and which microkernels
multiply which types. Code planned for one target runs on any processor, only more slowly, as each
microkernel also has a form in plain instructions.
"""

from dataclasses import dataclass, replace

from ge_mlir.core.types.dtypes import DType
from ge_mlir.core.types.formats import C0

LANES = C0
"""Elements that a kernel works on at once, on every target. LLVM splits them over registers."""
WORD = 4
"""Bytes in a lane. A microkernel takes the depth a word at a time, and its sums are words."""

_ROWS_PER_PANEL = 6  # fewer would load the panel too often for the work done with it
_MAX_TILE_ROWS = 12  # enough sums to hide the latency of any multiply-add


@dataclass(frozen=True)
class Microkernel:
    """The innermost loop of a product, by the types that it works on."""

    instruction: str
    """The step that it repeats, by its name in `codegen/microkernels/steps.py`."""
    operand: DType
    """Of the left operand, in scratch memory."""
    packed: DType
    """Of the right operand's panels."""
    accumulator: DType
    widens: bool = False
    """Whether each panel is first copied to scratch memory in the type of the operand."""
    temporaries: int = 0
    """Vectors that a step needs beside its operands, and which therefore hold no sums."""

    @property
    def types(self) -> tuple[DType, DType, DType]:
        return self.operand, self.packed, self.accumulator

    @property
    def depth_step(self) -> int:
        """How many steps of the depth one instruction takes, side by side in a word."""
        return WORD // self.operand.size


@dataclass(frozen=True)
class Target:
    name: str
    needs: frozenset[str]
    """The features, by LLVM's names, of a processor that it is the best target for."""
    registers: int
    register_bytes: int
    microkernels: tuple[Microkernel, ...]
    """The fastest first."""
    l1_bytes: int = 32 << 10
    l2_bytes: int = 512 << 10
    """Of one core. These are the smallest in common use, as a block that misses costs far more
    than one that is too small."""

    @property
    def sum_vectors(self) -> int:
        """How many vectors of sums stay in registers, beside the operands of a step."""
        vectors = self.registers * self.register_bytes // (LANES * WORD)
        return min(vectors * 3 // 4, vectors - 2)

    @property
    def has_lane_masks(self) -> bool:
        """Whether a store of some lanes is as fast as one of all."""
        return "avx512f" in self.needs

    @property
    def best_tile_panels(self) -> int:
        return max(self.sum_vectors // _ROWS_PER_PANEL, 1)

    def most_tile_rows(self, panels: int, temporaries: int = 0) -> int:
        return min((self.sum_vectors - temporaries) // panels, _MAX_TILE_ROWS)

    def microkernel(self, types: tuple[DType, ...]) -> Microkernel | None:
        return next((kernel for kernel in self.microkernels if kernel.types == types), None)


_FLOATS = (
    Microkernel("multiply_add", DType.F32, DType.F32, DType.F32),
    Microkernel("multiply_add", DType.F32, DType.F16, DType.F32, widens=True),
    Microkernel("multiply_add", DType.F32, DType.BF16, DType.F32, widens=True),
)
_BF16_PAIRS = Microkernel("dot_bf16", DType.BF16, DType.BF16, DType.F32)

# x86 has an instruction for pairs of bytes too, but it saturates.
_INTEGERS = (
    Microkernel("dot_i16", DType.I16, DType.I8, DType.I32, widens=True),
    Microkernel("dot_i16", DType.I16, DType.I16, DType.I32),
)
# NEON has none for pairs, and takes the words apart first.
_ARM_INTEGERS = tuple(replace(kernel, temporaries=2) for kernel in _INTEGERS)
_VNNI = Microkernel("dot_u8_i8", DType.U8, DType.I8, DType.I32)
_ARM_DOT = Microkernel("dot_i8", DType.I8, DType.I8, DType.I32)


def _target(name: str, needs: str, registers: int, size: int, *fastest: Microkernel) -> Target:
    integers = _ARM_INTEGERS if name.startswith("neon") else _INTEGERS
    microkernels = (*fastest, *_FLOATS, *integers)
    return Target(name, frozenset(needs.split()), registers, size, microkernels)


TARGETS = {
    target.name: target
    for target in (
        _target("avx512_bf16", "avx512f avx512bf16", 32, 64, _BF16_PAIRS, _VNNI),
        _target("avx512_vnni", "avx512f avx512vnni", 32, 64, _VNNI),
        _target("avx512", "avx512f", 32, 64),
        _target("avx_vnni", "avx avxvnni", 16, 32, _VNNI),
        _target("avx2", "avx", 16, 32),
        _target("sse4", "sse2", 16, 16),
        _target("neon_dot", "dotprod", 32, 16, _ARM_DOT),
        _target("neon", "", 32, 16),
    )
}
"""A processor gets the first whose needs it meets."""
