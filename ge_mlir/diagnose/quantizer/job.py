"""The quantiser's steps, from a float ONNX model to the file."""

import difflib
import os
import warnings
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import onnx

from ge_mlir.api.files.sources import read_source
from ge_mlir.api.model.compiled import Progress
from ge_mlir.core.errors import GeError, GeWarning, quote_names
from ge_mlir.core.io.files import PathLike, warn_if_misnamed
from ge_mlir.diagnose.findings import describe_output
from ge_mlir.diagnose.forecast.onnx_outline import fed_inputs
from ge_mlir.diagnose.mend.rewrite import ONNX_ERRORS
from ge_mlir.diagnose.onnx_files import read_whole, save, weight_bytes
from ge_mlir.diagnose.quantizer.calibration import calibrate
from ge_mlir.diagnose.quantizer.draft import Draft
from ge_mlir.diagnose.quantizer.forms import FORMS, Form
from ge_mlir.diagnose.quantizer.layers import Layer, find_layers
from ge_mlir.diagnose.quantizer.result import Quantization
from ge_mlir.diagnose.quantizer.samples import Samples
from ge_mlir.diagnose.quantizer.search import Search
from ge_mlir.diagnose.quantizer.settings import Settings
from ge_mlir.diagnose.rows import output_row
from ge_mlir.diagnose.source import imported, prepared
from ge_mlir.diagnose.yardstick import Yardstick
from ge_mlir.frontends.detect import frontend_for
from ge_mlir.frontends.request import Request
from ge_mlir.runtime.inputs import Inputs

_QUANTISERS = ("AscendQuant", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
_EXPORTERS = {
    "MindSpore": "mindspore.export(..., file_format='ONNX')",
    "PaddlePaddle": "paddle2onnx",
    "PyTorch (.pt2)": "torch.onnx.export",
    "TensorFlow": "tf2onnx",
}


def run_job(
    model: Any,
    data: PathLike | Sequence[Inputs],
    output: PathLike,
    settings: Settings,
    progress: Progress,
) -> Quantization:
    origin, target = _onnx_source(model), Path(output)
    _require_writable(target, origin)
    progress("reading the model")
    source = prepared(imported(origin, None, settings.options, {}), settings.options)
    samples = Samples(data, source, settings.images)
    whole = read_whole(origin)
    float_bytes = weight_bytes(whole)
    draft, changes = _adapted(whole, FORMS[settings.form])
    layers = find_layers(draft)
    form = FORMS[settings.form](draft)
    chosen = _not_kept(layers, settings.keep)
    calibration = calibrate(form, chosen, samples, settings, progress)
    yardstick = Yardstick(source, settings.tolerance)
    attempt = Search(form, calibration, yardstick, samples, settings, progress).run()
    worst, _, sample = attempt.outcomes[0]
    row = output_row(worst, "compiled", sample)
    if settings.tolerance and not worst.is_ok:
        message = f"even with every layer in floats, {describe_output(row)}"
        raise GeError(message, "nothing was written; give a lower tolerance")
    in_int8 = [layer for layer in chosen if layer.y not in attempt.kept]
    if not in_int8:
        message = "no layer meets the tolerance in int8, so all stay in floats; give a lower one"
        warnings.warn(message, GeWarning, stacklevel=3)
    result = Quantization(
        path=target,
        form=form.title,
        int8=[layer.name for layer in in_int8],
        kept=[layer.name for layer in layers if layer not in in_int8],
        float_bytes=float_bytes,
        weight_bytes=weight_bytes(attempt.model),
        cosine=attempt.cosine,
        samples=samples.count,
        worst=f"{describe_output(row)}, on {sample!r}",
        changes=changes,
    )
    progress("writing the model")
    save(attempt.model, target)
    return result


def _onnx_source(model: Any) -> Path | onnx.ModelProto:
    if isinstance(model, onnx.ModelProto):
        return model
    what, title = f"a {type(model).__name__}", ""
    if isinstance(model, str | os.PathLike):
        frontend = frontend_for(Path(model))
        if frontend and frontend.title == "ONNX":
            return Path(model)
        if frontend is None:
            read_source(model, Request())  # says what is wrong with a file that is no model at all
        title = frontend.title if frontend else ""
        what = f"'{model}', which is in {title or 'ge-mlir'}'s format"
    means = f", with {_EXPORTERS[title]}" if title in _EXPORTERS else ""
    hint = f'export the float model to ONNX{means}; or compile it with weights="int8"'
    raise GeError(f"only an ONNX model can be quantised, not {what}", hint)


def _require_writable(target: Path, origin: object) -> None:
    if target.is_dir() or not target.parent.is_dir():
        raise GeError(f"cannot write '{target}'", "name a file in a folder that exists")
    if isinstance(origin, Path) and target.exists() and target.samefile(origin):
        raise GeError(f"'{target}' is the float model itself", "name a new file")
    warn_if_misnamed(target, ".onnx")


def _adapted(model: onnx.ModelProto, kind: type[Form]) -> tuple[Draft, list[str]]:
    if found := [node.op_type for node in model.graph.node if node.op_type in _QUANTISERS]:
        message = f"the model is quantised already: it has {found[0]} nodes"
        raise GeError(message, "give the float model that it was made from")
    source = onnx.GraphProto(input=fed_inputs(model.graph), output=model.graph.output)
    try:
        model, changes = kind.adapted(model)
    except (*ONNX_ERRORS, ValueError) as error:
        message = f"ONNX's tools cannot bring the model to the opset of {kind.title}: {error}"
        raise GeError(message, "export it again, in opset 13 to 18") from None
    draft = Draft.of(model)
    # Inference has written its own names for sizes into them.
    for infos, declared in ((model.graph.input, source.input), (model.graph.output, source.output)):
        del infos[:]
        infos.extend(declared)
    return draft, changes


def _not_kept(layers: Sequence[Layer], patterns: Collection[str]) -> list[Layer]:
    if not layers:
        message = "the model has no Conv, ConvTranspose, Gemm or MatMul with constant fp32 weights"
        raise GeError(message, "export it in fp32; layers inside branches and loops do not count")
    names, kept = [layer.name for layer in layers], set()
    for pattern in patterns:
        matched = [name for name in names if name == pattern or fnmatchcase(name, pattern)]
        if not matched:
            close = difflib.get_close_matches(pattern, names, n=3)
            hint = (
                f"did you mean {quote_names(close)}?" if close else f"they are {quote_names(names)}"
            )
            raise GeError(f"no layer to keep matches {pattern!r}", hint)
        kept.update(matched)
    if kept.issuperset(names):
        raise GeError("every layer is to be kept in floats, so nothing is left to quantise")
    return [layer for layer in layers if layer.name not in kept]
