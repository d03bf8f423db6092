"""`--fix`: writes an ONNX model so that ATC should take it, once it has run beside the original."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from ge_mlir.analysis.evaluate import evaluate
from ge_mlir.api.files.data_set import blaming
from ge_mlir.api.model.compiled import Progress
from ge_mlir.core.errors import GeError
from ge_mlir.diagnose.forecast import Release
from ge_mlir.diagnose.judge import Judge
from ge_mlir.diagnose.mend.rewrite import ONNX_ERRORS, Rewrite
from ge_mlir.diagnose.mend.ties import Ties
from ge_mlir.diagnose.onnx_files import read_whole, save
from ge_mlir.diagnose.question import Question
from ge_mlir.diagnose.source import Source, imported, prepared
from ge_mlir.diagnose.subject import reference_of
from ge_mlir.frontends.detect import frontend_for
from ge_mlir.frontends.support import UnsupportedOps

_TOLERANCE = 0.999999
"""Both models run in f32, so only the rounding of a few ops may differ."""
_SAMPLES_RUN = 4


def mend(question: Question, target: Path, progress: Progress) -> list[str]:
    """What was changed, in a sentence each. What is left is for a forecast of `target` to say."""
    progress("reading the model")
    path = _onnx_file(question.model, target)
    try:
        original = _source(question)
    except UnsupportedOps as error:
        hint = "nothing is written that has not been run; --plugin can add the ops"
        raise GeError(
            f"the model cannot be mended, as it does not run here: {error.message}", hint
        ) from None
    progress("mending the model")
    release = Release.parse(question.cann_version)
    try:
        rewrite = Rewrite(read_whole(path), question.options.input_shape, release)
    except (*ONNX_ERRORS, ValueError) as error:
        raise GeError(f"ONNX's tools cannot rewrite '{path}': {error}", "export it again") from None
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
        draft = Path(folder) / target.name
        save(rewrite.model, draft)
        progress("running it beside the original")
        _require_same(question, original, _source(replace(question, model=draft)))
        for file in sorted(Path(folder).iterdir(), reverse=True):  # the weights first
            file.replace(target.with_name(file.name))
    return rewrite.changes


def _onnx_file(model: object, target: Path) -> Path:
    frontend = frontend_for(Path(model)) if isinstance(model, str | os.PathLike) else None
    if frontend is None or frontend.title != "ONNX":
        raise GeError("only an ONNX file can be mended", "export the model to ONNX first")
    path = Path(str(model))
    if not target.parent.is_dir() or (
        target.exists() and (not target.is_file() or target.samefile(path))
    ):
        raise GeError(f"cannot write '{target}'", "name a new file in a folder that exists")
    return path


def _source(question: Question) -> Source:
    options = question.options
    return prepared(imported(question.model, question.inputs, options, question.choices), options)


def _require_same(question: Question, original: Source, mended: Source) -> None:
    first, data = question.fed(original)
    samples = [first]
    for number in range(1, min(len(data), _SAMPLES_RUN) if data else 0):
        assert data is not None
        with blaming((batch := data[number]).name):
            samples.append(original.taking(batch.inputs))
    for sample in samples:
        inputs = list(sample.inputs.values())
        graph, twin, ties = sample.unfused(), mended.taking(sample.inputs).unfused(), Ties()
        expected = evaluate(reference_of(graph).graph.body, inputs, observer=ties.note)
        actual = evaluate(reference_of(twin).graph.body, inputs, observer=ties.settle_alike)
        for found in Judge(graph, _TOLERANCE)(inputs, expected, actual):
            if not found.is_ok:
                message = f"mending would change {found.name!r}, by an error of {found.error:.2g}"
                raise GeError(message, "nothing was written; export the model with a lower opset")
