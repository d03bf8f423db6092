"""`--emit llvm` and `--emit asm`: the code of a module's kernels."""

from collections.abc import Callable, Iterator
from functools import partial

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.api.model.host_kernels import lower_kernels
from ge_mlir.codegen.emit.kernel import emit_all, units_of
from ge_mlir.codegen.llvm import compiler
from ge_mlir.codegen.llvm.builder import Unit
from ge_mlir.codegen.llvm.closures import Closure, Constant, Table
from ge_mlir.core.errors import GeError, quote_names
from ge_mlir.core.hardware.processor import host_processor
from ge_mlir.core.options.table import Options
from ge_mlir.dialects.exe.frames import is_lowered
from ge_mlir.dialects.kernel.ops import Func, forms_in
from ge_mlir.transforms.infra.passes import Compilation
from ge_mlir.transforms.pipelines import compile_module


def _records(closure: Closure) -> Iterator[str]:
    """What the function and each of its parts find in their records, from word 1 on."""
    if closure.constants:
        yield f"{closure.unit.name} runs with {', '.join(map(_shown, closure.constants))}"
    for constant in closure.constants:
        if isinstance(constant, Closure):
            yield from _records(constant)


def _shown(constant: Constant | None) -> str:
    match constant:
        case Unit():
            return constant.name
        case Closure():
            return constant.unit.name
        case Table():
            return f"[{', '.join(map(_shown, constant.words))}]"
    return str(constant or 0)


def _listing(
    module: ModuleOp,
    options: Options,
    kernel: str | None,
    text_of: Callable[[Unit], str],
    mark: str,
) -> str:
    """The passes that the module still lacks are run first. `mark` starts a comment."""
    if not is_lowered(module):
        compile_module(module, Compilation(options))
    lower_kernels(module, options)
    forms = forms_in(module)
    chosen = [form for form in forms if kernel in (None, form.kernel)]
    if kernel and not chosen:
        known = quote_names(dict.fromkeys(form.kernel for form in forms), limit=40)
        raise GeError(f"there is no kernel {kernel!r}", f"the module has {known}")
    code = emit_all([f for f in forms if isinstance(f, Func)], host_processor(options.max_isa))
    parts, listed = [], set[Unit]()
    for form in chosen:
        if not isinstance(form, Func):
            parts.append(f"{mark} kernel {form.kernel!r} runs with NumPy: {form.reason!r}\n")
            continue
        units = units_of(code[form])
        parts.append(f"{mark} kernel {form.kernel!r}: {', '.join(unit.name for unit in units)}\n")
        parts += [f"{mark} {line}\n" for entry in code[form] for line in _records(entry.closure)]
        parts += [text_of(unit) for unit in units if unit not in listed]
        listed.update(units)
    return "\n".join(parts)


def llvm_of(module: ModuleOp, options: Options, kernel: str | None) -> str:
    """Each function is a module of its own, as LLVM has optimised it."""
    processor = host_processor(options.max_isa)
    return _listing(
        module, options, kernel, partial(compiler.optimized_text, processor=processor), ";"
    )


def assembly_of(module: ModuleOp, options: Options, kernel: str | None) -> str:
    processor = host_processor(options.max_isa)
    mark = "#" if processor.is_x86 else "//"
    return _listing(module, options, kernel, partial(compiler.assembly, processor=processor), mark)
