"""InferenceSession."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from threading import Thread
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from ge_mlir.adapters.onnxruntime.descriptions import (
    ModelMetadata,
    NodeArg,
    declared_shape,
    type_text,
)
from ge_mlir.adapters.onnxruntime.dictionaries import zipped_outputs
from ge_mlir.adapters.onnxruntime.settings import PROVIDER, RunOptions, SessionOptions
from ge_mlir.adapters.onnxruntime.values import IOBinding, OrtValue
from ge_mlir.api.model.compiled import Model, compile
from ge_mlir.api.model.graph import load
from ge_mlir.core.errors import GeError, GeWarning, quote_names, unsupported
from ge_mlir.core.types.dtypes import Array
from ge_mlir.frontends.onnx.scope import initializers_of
from ge_mlir.frontends.protobuf import read_binary

_ENGINE_KEYWORDS = ("disabled_optimizers", "enable_fallback", "read_config_from_model")
"""ONNX Runtime's own keywords, which only tune its engine."""
_FILES_NOT_WRITTEN = {
    "optimized_model_filepath": "ge-opt writes the optimised graph",
    "enable_profiling": "ge-report shows where the time goes",
}
_OVERRIDES_KEPT = 4
"""Compilations for different sets of overridden initializers."""


def _opened(given: Any) -> tuple[Path | onnx.ModelProto, onnx.ModelProto]:
    """What to compile, and the model to describe. A file's weights stay in the file."""
    if isinstance(given, str | os.PathLike):
        return Path(given).absolute(), read_binary(onnx.ModelProto, given, "ONNX")[0]
    if not isinstance(given, bytes):
        hint = "give a path, or the bytes of model.SerializeToString()"
        raise GeError(f"cannot take a model from an object of type {type(given).__name__}", hint)
    try:
        model = onnx.ModelProto.FromString(given)
    except DecodeError as error:
        raise GeError(f"the bytes are not an ONNX model: {error}") from None
    return model, model


def _warn_of_providers(providers: Sequence[Any] | None) -> None:
    providers = [providers] if isinstance(providers, str) else providers
    names = (entry if isinstance(entry, str) else entry[0] for entry in providers or ())
    if others := [name for name in names if name != PROVIDER]:
        message = f"there is no provider {quote_names(others)}, so {PROVIDER!r} is used"
        warnings.warn(message, GeWarning, stacklevel=3)


def _compile_cut(
    source: Any,
    required: list[str],
    outputs: list[str] | None,
    options: Mapping[str, Any],
    overridden: tuple[str, ...] = (),
) -> Model:
    graph = load(source, [*required, *overridden], outputs, input_shape=options.get("input_shape"))
    return compile(graph, **options)


class InferenceSession:
    """Further keywords are those of `ge.compile`, such as `precision="fp16"`."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **keywords: Any,
    ) -> None:
        self._settings = settings = sess_options or SessionOptions()
        if not isinstance(settings, SessionOptions):
            hint = "take SessionOptions from this module, and give providers by keyword"
            raise GeError(f"sess_options is {settings!r}", hint)
        _warn_of_providers(providers)
        for name, cure in _FILES_NOT_WRITTEN.items():
            if getattr(settings, name):
                warnings.warn(f"{name} writes no file here; {cure}", GeWarning, stacklevel=2)
        source, proto = _opened(path_or_bytes)
        graph, fixed = proto.graph, settings.fixed_sizes
        constants = initializers_of(graph)
        required = [info for info in graph.input if info.name not in constants]
        options = {k: v for k, v in keywords.items() if k not in _ENGINE_KEYWORDS}
        if settings.intra_op_num_threads > 0:
            options.setdefault("threads", settings.intra_op_num_threads)
        if shapes := _fixed_shapes(required, fixed):
            options.setdefault("input_shape", shapes)

        self._zipped = zipped = zipped_outputs(graph)
        tensors = [zipped[y.name].scores if y.name in zipped else y.name for y in graph.output]
        outputs = list(dict.fromkeys(tensors)) if zipped else None
        cut = partial(_compile_cut, source, [info.name for info in required], outputs, options)
        self.model = cut() if zipped else compile(source, **options)
        """The `ge.Model` that runs."""
        self._overriding = lru_cache(_OVERRIDES_KEPT)(cut)
        specs = {spec.name: spec for spec in (*self.model.inputs, *self.model.outputs)}
        self._inputs = [NodeArg.of(info, specs[info.name], fixed) for info in required]
        self._outputs = [
            zipped[y.name].description if y.name in zipped else NodeArg.of(y, specs[y.name], fixed)
            for y in graph.output
        ]
        # Before this version, a file had to list every initializer as an input.
        may_override = proto.ir_version >= onnx.IR_VERSION_2019_1_22
        self._overridable = [
            _initializer_arg(info)
            for info in graph.input
            if may_override and info.name in constants
        ]
        self._metadata = ModelMetadata.of(proto)

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._overridable)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._settings

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self, providers: Sequence[Any] | None = None, provider_options: Any = None
    ) -> None:
        _warn_of_providers(providers)

    def disable_fallback(self) -> None:
        """There is one provider, and so none to fall back on."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """The name of the profile's file, which is empty as none is written."""
        return ""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The outputs that are named, or else all."""
        if not isinstance(run_options, RunOptions | None):
            raise GeError(f"run_options is {run_options!r}", "take RunOptions from this module")
        if run_options is not None and run_options.terminate:
            raise GeError("the run was stopped, as its options have terminate set")
        if isinstance(output_names, str) or not isinstance(input_feed, Mapping):
            raise GeError("run takes a list of the outputs' names, or None, and a dict of inputs")
        known = [output.name for output in self._outputs]
        if unknown := [name for name in output_names or () if name not in known]:
            hint = f"its outputs are {quote_names(known)}"
            raise GeError(f"the model has no output {quote_names(unknown)}", hint)
        feed = {
            name: given.numpy() if isinstance(given, OrtValue) else given
            for name, given in input_feed.items()
        }
        overridden = tuple(arg.name for arg in self._overridable if arg.name in feed)
        results = (self._overriding(overridden) if overridden else self.model).run(feed)
        return [self._output(name, results) for name in output_names or known]

    def _output(self, name: str, results: Mapping[str, Array]) -> Any:
        zipped = self._zipped.get(name)
        return results[name] if zipped is None else zipped.applied_to(results[zipped.scores])

    def _require_tensors(self, names: Sequence[str] | None) -> None:
        if zipped := [name for name in names or self._zipped if name in self._zipped]:
            raise unsupported(f"an OrtValue cannot hold {quote_names(zipped)}", "call run")

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        self._require_tensors(output_names)
        return [OrtValue(y) for y in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Array], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """`callback` gets the outputs, `user_data`, and an error's text, which may be empty."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                results, problem = self.run(output_names, feed, run_options), ""
            except Exception as error:  # whoever waits for the callback must hear of it
                results, problem = [], str(error) or repr(error)
            callback(results, user_data, problem)

        Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding.buffers:
            raise GeError("no output is bound", "call bind_output first")
        self._require_tensors(list(iobinding.buffers))
        iobinding.take_results(self.run(list(iobinding.buffers), iobinding.inputs, run_options))


def _fixed_shapes(
    inputs: Sequence[onnx.ValueInfoProto], fixed: Mapping[str, int]
) -> dict[str, list[int]]:
    """As `input_shape`, for the inputs that have an axis whose size the options fix."""
    return {
        info.name: [size if isinstance(size, int) else -1 for size in declared_shape(info, fixed)]
        for info in inputs
        if declared_shape(info, fixed) != declared_shape(info, {})
    }


def _initializer_arg(info: onnx.ValueInfoProto) -> NodeArg:
    return NodeArg(info.name, type_text(info.type.tensor_type.elem_type), declared_shape(info, {}))
