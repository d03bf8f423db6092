"""Code for processors that the host may not be, which can be read but not run."""

import re
from dataclasses import replace

import llvmlite.binding as llvm
import pytest

from ge_mlir.codegen.emit.quantizing import Rounding
from ge_mlir.codegen.llvm.builder import PTR, VOID, Function, Type, Unit
from ge_mlir.codegen.llvm.compiler import assembly
from ge_mlir.codegen.microkernels.product import tile_unit
from ge_mlir.core.hardware.processor import Processor, host_processor
from ge_mlir.core.types.dtypes import DType

X86 = "x86_64-unknown-linux-gnu"
ZEN4 = Processor(X86, "znver4", frozenset(["avx512f", "avx512bw", "avx512bf16", "avx512vnni"]))
ALDER_LAKE = Processor(X86, "alderlake", frozenset(["avx", "avx2", "avxvnni"]))
ZEN3 = Processor(X86, "znver3", frozenset(["avx", "avx2"]))
NEON = Processor("aarch64-unknown-linux-gnu", "neoverse-n1", frozenset(["neon", "dotprod"]))


def tile_assembly(processor, instruction):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = processor.best_target
    kind = next(kind for kind in target.microkernels if kind.instruction == instruction)
    panels = target.best_tile_panels
    heights = range(1, target.most_tile_rows(panels, kind.temporaries) + 1)
    units = (tile_unit(kind, rows, panels, False, processor) for rows in heights)
    return "\n.LBB".join(assembly(unit, processor) for unit in units)


@pytest.mark.parametrize(
    ("processor", "step", "instruction", "count"),
    [
        (ZEN4, "multiply_add", "vfmadd", 24),
        (ZEN4, "dot_bf16", "vdpbf16ps", 24),
        (ZEN3, "dot_i16", "vpmaddwd", 12),
        (ZEN4, "dot_u8_i8", "vpdpbusd", 24),
        (ALDER_LAKE, "dot_u8_i8", "vpdpbusd", 48),
    ],
)
def test_the_sums_stay_in_registers(processor, step, instruction, count):
    blocks = tile_assembly(processor, step).split(".LBB")
    loops = [block for block in blocks if block.count(instruction) == count]
    assert loops
    assert not any("sp" in loop for loop in loops)


@pytest.mark.parametrize("cpu", ["generic", "neoverse-n1", "tsv110"])
@pytest.mark.parametrize(
    ("step", "instruction"), [("multiply_add", "fmla"), ("dot_i8", "sdot"), ("dot_i16", "smlal")]
)
def test_no_tile_spills_a_vector_on_neon(cpu, step, instruction):
    text = tile_assembly(replace(NEON, cpu=cpu), step)
    blocks = (block.partition(":") for block in text.split("\n.LBB"))
    loops = [body for label, _, body in blocks if f".LBB{label}" in body.split()]
    products = [loop for loop in loops if instruction in loop]
    assert products
    assert not re.findall(r"\b[dq]\d+, \[(?:sp|x29).*", "".join(products))


@pytest.mark.parametrize(("processor", "instruction"), [(ZEN3, "vpacksswb"), (ZEN4, "vpmovsdb")])
def test_rounding_to_bytes_saturates_as_it_narrows(processor, instruction):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    f = Function(VOID, [PTR])
    (home,) = f.parameters
    floats = home.load(Type("float", 16))
    home.store(Rounding(None, -3, DType.I8).as_bytes(floats, processor.features))
    f.finish()
    assert instruction in assembly(Unit.of(f, "rounding"), processor)


def test_a_feature_that_the_name_implies_but_the_machine_hides_is_not_used(monkeypatch):
    features = {"sse2": True, "avx": True, "avx2": True, "fma": True, "avx512f": False}
    monkeypatch.setattr(llvm, "get_process_triple", lambda: X86)
    monkeypatch.setattr(llvm, "get_host_cpu_name", lambda: "skylake-avx512")
    monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: features)
    text = tile_assembly(host_processor.__wrapped__(), "multiply_add")
    assert "ymm" in text and "zmm" not in text
