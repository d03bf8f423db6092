"""The one table of options: each one's keyword, GE key, ATC flag, default and meaning."""

import difflib
import os
import re
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import platformdirs

from ge_mlir.core.errors import GeError
from ge_mlir.core.hardware.chips import parse_chip
from ge_mlir.core.hardware.engines import ENGINES, MAX_STREAMS
from ge_mlir.core.hardware.targets import TARGETS
from ge_mlir.core.launch import usable_cores
from ge_mlir.core.options.aipp_config import AippConfig, parse_aipp
from ge_mlir.core.options.gears import GearTable, parse_batch_sizes, parse_dims, parse_image_sizes
from ge_mlir.core.options.input_shapes import InputShapes, parse_input_shapes
from ge_mlir.core.options.op_files import parse_custom_dtypes
from ge_mlir.core.options.output_types import parse_output_types
from ge_mlir.core.options.precision import (
    MODES,
    OLDER_MODES,
    MixList,
    parse_keep_list,
    parse_mix_list,
)
from ge_mlir.core.options.switches import Switch, parse_names, parse_switches, read_switch_file
from ge_mlir.core.types.dtypes import Array, DType

MAX_THREADS = 256


@dataclass(frozen=True)
class OptionInfo:
    """A row of the table. `parse` takes a Python value or its spelling as text."""

    parse: Callable[[Any], object]
    help: str
    ge_key: str | None = None
    atc_flag: str | None = None
    at_load: bool = False
    """Whether it still applies to a model that is already compiled."""

    @property
    def is_flag(self) -> bool:
        """Whether a command takes it without a value, as `--name` or `--no-name`."""
        return self.parse is _truth


def _option(default: Callable[[], object], info: OptionInfo) -> Any:
    return field(default_factory=default, metadata={"info": info})


def _one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        for choice in choices:
            if str(value).strip().lower() == choice.lower():
                return choice
        raise GeError(f"{value!r} is not a known value", f"use one of {', '.join(choices)}")

    return parse


def _count(limit: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        text = str(value).strip()
        if not (text.isdecimal() and 1 <= int(text) <= limit):
            raise GeError(f"{value!r} is not a whole number from 1 to {limit}")
        return int(text)

    return parse


def _truth(value: object) -> bool:
    return _one_of("true", "1", "false", "0")(value) in ("true", "1")


def _byte_count(value: object) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMG])I?)?B?", str(value).strip().upper())
    if match is None:
        raise GeError(f"{value!r} is not a size", "give bytes, or write 512M or 2GiB")
    return int(float(match[1]) * (1 << 10 * " KMG".index(match[2] or " ")))


def _arrays(value: object) -> dict[str, Array]:
    if isinstance(value, Mapping):
        return {str(name): np.asarray(array) for name, array in value.items()}
    try:
        with np.load(_path(value)) as file:
            return dict(file)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise GeError(f"cannot read '{value}' as an .npz file: {error}") from None


def _by_node(parse: Callable[[object], str]) -> Callable[[object], dict[str, str]]:
    def parse_all(value: object) -> dict[str, str]:
        if isinstance(value, str):
            value = dict(item.strip().rpartition(":")[::2] for item in value.split(";") if item)
        if not isinstance(value, Mapping) or "" in value:
            raise GeError("it must give a value for each node", "write 'node:value;other:value'")
        return {str(node): parse(setting) for node, setting in value.items()}

    return parse_all


def _path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise GeError(f"{value!r} is not a path")
    return Path(value).expanduser()


def _default_threads() -> int:
    return min(usable_cores(), MAX_THREADS)


@dataclass(frozen=True)
class _Interface:
    input_shape: InputShapes = _option(
        dict,
        OptionInfo(
            parse_input_shapes,
            "fix or limit input shapes: 'x:1,3,-1,8~20;y:4'",
            "ge.inputShape",
            "--input_shape",
        ),
    )
    dynamic_batch_size: GearTable = _option(
        tuple,
        OptionInfo(
            parse_batch_sizes,
            "gears: a static plan for each of these batch sizes: '1,8,16'",
            "ge.dynamicBatchSize",
            "--dynamic_batch_size",
        ),
    )
    dynamic_image_size: GearTable = _option(
        tuple,
        OptionInfo(
            parse_image_sizes,
            "gears of a height and a width: '224,224;448,448'",
            "ge.dynamicImageSize",
            "--dynamic_image_size",
        ),
    )
    dynamic_dims: GearTable = _option(
        tuple,
        OptionInfo(
            parse_dims,
            "gears of a size for each -1 in the input shapes: '1,32;4,64'",
            "ge.dynamicDims",
            "--dynamic_dims",
        ),
    )
    insert_op_conf: tuple[AippConfig, ...] = _option(
        tuple,
        OptionInfo(
            parse_aipp,
            "AIPP's file: the inputs that it names become raw images of bytes",
            "ge.insertOpFile",
            "--insert_op_conf",
        ),
    )
    input_format: str | None = _option(
        lambda: None,
        OptionInfo(
            _one_of("NCHW", "NHWC", "ND", "NCDHW", "NDHWC"),
            "the layout of image inputs, for AIPP where their shapes leave it open",
            "input_format",
            "--input_format",
        ),
    )
    input_fp16_nodes: tuple[str, ...] = _option(
        tuple,
        OptionInfo(
            parse_names,
            "inputs to take as fp16: 'a;b'",
            "ge.INPUT_NODES_SET_FP16",
            "--input_fp16_nodes",
        ),
    )
    output_type: Mapping[str, DType] = _option(
        dict,
        OptionInfo(
            parse_output_types,
            "the type of every output, or of some: 'FP16', 'node:0:FP16;other:1:UINT8'",
            "ge.outputDatatype",
            "--output_type",
        ),
    )


@dataclass(frozen=True)
class _Precision:
    precision: str = _option(
        lambda: "origin",
        OptionInfo(
            _one_of(*MODES),
            f"the types that ops compute in: {', '.join(MODES)}",
            "ge.exec.precision_mode_v2",
            "--precision_mode_v2",
        ),
    )
    precision_mode: str | None = _option(
        lambda: None,
        OptionInfo(
            _one_of(*OLDER_MODES),
            "sets the precision by GE's older names, such as force_fp16 or allow_mix_precision",
            "ge.exec.precision_mode",
            "--precision_mode",
        ),
    )
    weights: str = _option(
        lambda: "origin",
        OptionInfo(
            _one_of("origin", "int8", "int4"),
            "round matrix weights and embeddings to int8 or int4; activations stay floats",
        ),
    )
    modify_mixlist: MixList = _option(
        tuple,
        OptionInfo(
            parse_mix_list,
            "a JSON file that moves op types between the mixed modes' lists",
            "ge.exec.modify_mixlist",
            "--modify_mixlist",
        ),
    )
    keep_dtype: tuple[str, ...] = _option(
        tuple,
        OptionInfo(
            parse_keep_list,
            "a file of nodes, one on each line, that keep their types in any precision",
            atc_flag="--keep_dtype",
        ),
    )
    customize_dtypes: Mapping[str, tuple[DType, DType]] = _option(
        dict,
        OptionInfo(
            parse_custom_dtypes,
            "a file of nodes and op types, each with the float types that it computes in",
            "ge.customizeDtypes",
            "--customize_dtypes",
        ),
    )


@dataclass(frozen=True)
class _Passes:
    opt_level: str = _option(
        lambda: "O3",
        OptionInfo(_one_of("O3", "O1"), "O3, or O1 for no fusion", "ge.oo.level", "--oo_level"),
    )
    constant_folding: bool = _option(
        lambda: True,
        OptionInfo(
            _truth,
            "compute at compile time what depends on constants alone (default: on)",
            "ge.oo.constantFolding",
            "--oo_constant_folding",
        ),
    )
    dead_code_elimination: bool = _option(
        lambda: True,
        OptionInfo(
            _truth,
            "remove branches that are never taken (default: on)",
            "ge.oo.deadCodeElimination",
            "--oo_dead_code_elimination",
        ),
    )
    disable_passes: tuple[str, ...] = _option(
        tuple, OptionInfo(parse_names, "passes or patterns to leave out: 'ge-cse,fold_batch_norm'")
    )
    optimization_switch: tuple[Switch, ...] = _option(
        tuple,
        OptionInfo(
            parse_switches,
            "switch passes by GE's names or ours: 'ConvBatchnormFusionPass:off;ge-cse:on'",
            "ge.optimizationSwitch",
            "--optimization_switch",
        ),
    )
    fusion_switch_file: tuple[Switch, ...] = _option(
        tuple,
        OptionInfo(
            read_switch_file,
            "GE's file of such switches, as JSON or as Name:off lines",
            "ge.fusionSwitchFile",
            "--fusion_switch_file",
        ),
    )
    fusion_result: Path | None = _option(
        lambda: None, OptionInfo(_path, "write each pass's match and effect counts to this file")
    )
    dump_ir: Path | None = _option(
        lambda: None, OptionInfo(_path, "write the IR after each stage into this folder")
    )
    check_passes: bool = _option(
        bool,
        OptionInfo(
            _truth,
            "run the graph and its kernels after each pass, and stop if a result changes",
            at_load=True,
        ),
    )
    check_inputs: dict[str, Array] = _option(
        dict, OptionInfo(_arrays, "an .npz file of inputs for that check (default: random ones)")
    )


@dataclass(frozen=True)
class _Schedule:
    memory_budget: int | None = _option(
        lambda: None,
        OptionInfo(
            _byte_count, "recompute or swap values to keep intermediates within this size: 512M"
        ),
    )
    pin_engine: Mapping[str, str] = _option(
        dict,
        OptionInfo(_by_node(_one_of(*ENGINES)), "put nodes on engines: 'conv1:aicpu;size:host'"),
    )
    stream_label: Mapping[str, str] = _option(
        dict, OptionInfo(_by_node(str), "give each label's nodes a stream: 'left:a;right:b'")
    )
    max_streams: int | None = _option(
        lambda: None,
        OptionInfo(_count(MAX_STREAMS), "spread independent branches over this many streams"),
    )
    enable_single_stream: bool = _option(
        bool,
        OptionInfo(_truth, "use one stream", "ge.enableSingleStream", "--enable_single_stream"),
    )
    disable_reuse_memory: bool = _option(
        bool,
        OptionInfo(
            _truth,
            "give each tensor feature memory of its own",
            "ge.exec.disableReuseMemory",
            "--disable_reuse_memory",
        ),
    )
    sink: bool = _option(
        lambda: True, OptionInfo(_truth, "run launches as task lists, not one by one (default: on)")
    )
    always_external_allocator: bool = _option(
        bool, OptionInfo(_truth, "take all memory from the caller's allocators")
    )


@dataclass(frozen=True)
class _Device:
    sanitize: bool = _option(
        bool, OptionInfo(_truth, "report races and misuse of memory, slowly", at_load=True)
    )
    verify: bool = _option(
        lambda: True,
        OptionInfo(
            _truth, "check a compiled model's use of memory and streams (default: on)", at_load=True
        ),
    )
    kernels: str = _option(
        lambda: "native",
        OptionInfo(
            _one_of("native", "reference"),
            "native, or reference to run every kernel with NumPy",
            at_load=True,
        ),
    )
    threads: int = _option(
        _default_threads,
        OptionInfo(
            _count(MAX_THREADS),
            "host threads that act as AI cores (default: all that the process may use)",
            at_load=True,
        ),
    )
    max_isa: str = _option(
        lambda: "host",
        OptionInfo(
            _one_of("host", "avx512", "avx_vnni", "avx2", "sse4"),
            "on x86, the newest instructions that kernels may use: host, avx512 (without VNNI), "
            "avx_vnni (without AVX-512), avx2 or sse4",
            at_load=True,
        ),
    )
    kernel_target: str | None = _option(
        lambda: None,
        OptionInfo(
            _one_of(*TARGETS),
            f"choose tiles and microkernels as for {', '.join(TARGETS)} (default: the host)",
            at_load=True,
        ),
    )
    soc_version: str = _option(
        lambda: "Ascend910B1",
        OptionInfo(
            parse_chip,
            "the chip to emulate (default: Ascend910B1)",
            "ge.socVersion",
            "--soc_version",
            at_load=True,
        ),
    )
    cache_dir: Path = _option(
        lambda: platformdirs.user_cache_path("ge-mlir"),
        OptionInfo(
            _path,
            "where compiled kernels are kept (default: the user's cache folder)",
            "ge.op_compiler_cache_dir",
            "--op_compiler_cache_dir",
            at_load=True,
        ),
    )


@dataclass(frozen=True)
class Options(_Device, _Schedule, _Passes, _Precision, _Interface):
    """Settings for compiling and loading a model."""

    def updated(self, keywords: Mapping[str, object]) -> Self:
        """These options with `keywords` checked and applied. None leaves an option as it is."""
        changes: dict[str, Any] = {}
        for keyword, value in keywords.items():
            if keyword not in OPTIONS:
                close = difflib.get_close_matches(keyword, OPTIONS, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"use {', '.join(OPTIONS)}"
                raise GeError(f"unknown option {keyword!r}", hint)
            if value is not None:
                try:
                    changes[keyword] = OPTIONS[keyword].parse(value)
                except GeError as error:
                    raise error.within(f"option {keyword}") from None
        if "precision_mode" in changes:
            if "precision" in changes:
                message = "precision_mode and precision (precision_mode_v2) are both set"
                raise GeError(message, "they are two names for one setting; give only one")
            changes["precision"] = OLDER_MODES[changes["precision_mode"]]
        return replace(self, **changes)


def _rows(table: Any) -> dict[str, OptionInfo]:
    return {row.name: row.metadata["info"] for row in fields(table)}


OPTIONS = _rows(Options)
TOPICS = {
    "inputs and outputs": _rows(_Interface),
    "precision": _rows(_Precision),
    "passes": _rows(_Passes),
    "memory, engines and streams": _rows(_Schedule),
    "the device": _rows(_Device),
}
