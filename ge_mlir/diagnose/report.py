"""Is a model ready for Ascend?"""

import copy
import json
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ge_mlir.api.files.images import ImageSteps
from ge_mlir.api.model.compiled import Progress
from ge_mlir.core.errors import GeError, GeWarning
from ge_mlir.core.io.files import PathLike, write_atomically
from ge_mlir.core.options.precision import format_keep_list
from ge_mlir.core.options.table import Options
from ge_mlir.core.version import VERSION
from ge_mlir.diagnose.baseline import Baseline
from ge_mlir.diagnose.excerpts import excerpts
from ge_mlir.diagnose.findings import findings, is_ready
from ge_mlir.diagnose.forecast import DEFAULT_RELEASE, Release, forecast, outline_of
from ge_mlir.diagnose.question import Question, tolerance_for
from ge_mlir.diagnose.source import imported, prepared
from ge_mlir.diagnose.study import study
from ge_mlir.diagnose.subject import keeping
from ge_mlir.frontends.support import UnsupportedOps
from ge_mlir.runtime.inputs import Inputs
from ge_mlir.transforms.precision.assign_precision import ConstantsClamped

_LISTS = (
    *("findings", "warnings", "unsupported", "overflow", "keep_fp32", "underflow", "clamped"),
    *("unsupported_reasons", "ai_cpu", "failures", "inputs", "outputs", "nodes", "kernels"),
)
_PARTS = ("atc", "fix", "baseline", "data", "cure", "host", "compiler", "memory")


def _write(path: PathLike, text: str) -> None:
    with write_atomically(path) as file:
        file.write(text.encode(errors="backslashreplace"))


class Report:
    """What `report` found. `str` gives the verdict, and lists of nodes are in graph order."""

    def __init__(self, data: dict[str, Any], kept_already: tuple[str, ...]) -> None:
        self._data = data
        self.ready: bool = data["ready"]
        self.unsupported: list[str] = data["unsupported"]
        self.overflow: list[str] = data["overflow"]
        self.keep_fp32: list[str] = data["keep_fp32"]
        """The cure: nodes for `keep_dtype`, besides any that it named already."""
        self.refusals: list[dict[str, Any]] = data["atc"]["refusals"]
        """What the real ATC is forecast to refuse, as in the JSON."""
        self._kept_already = kept_already

    def to_dict(self) -> dict[str, Any]:
        """Everything, as in the JSON file."""
        return copy.deepcopy(self._data)

    def save_json(self, path: PathLike) -> None:
        _write(path, json.dumps(self._data, indent=1, allow_nan=False) + "\n")

    def save_html(self, path: PathLike) -> None:
        from ge_mlir.diagnose.page import render

        _write(path, render(self._data))

    def save_keep_list(self, path: PathLike) -> None:
        """Write the file for `keep_dtype`: the nodes that were kept already, and the cure."""
        _write(path, format_keep_list([*self._kept_already, *self.keep_fp32]))

    def __str__(self) -> str:
        data = self._data
        verdict = f"{'READY' if self.ready else 'NOT READY'} for {data['chip']}"
        lines = [f"{data['model']}: {verdict} in {data['precision']}", *data["findings"]]
        return "\n  ".join(lines)


def _investigate(question: Question, options: Options, progress: Progress) -> dict[str, Any]:
    """The forecast stands even if the model does not convert here, or does not take the flags."""
    release, found = Release.parse(question.cann_version), dict[str, Any]()
    module = None
    progress("reading the model")
    try:
        module = imported(question.model, question.inputs, options, question.choices)
    except UnsupportedOps as error:
        found["unsupported"] = list(dict.fromkeys(name for name, _ in error.problems))
        found["unsupported_reasons"] = [{"node": n, "what": what} for n, what in error.problems]
    outline = outline_of(question.model, options, question.choices, module)
    expected = forecast(outline, options, release)
    try:
        if module is not None:
            unfed = prepared(module, options)
            baseline = None if question.baseline is None else Baseline(question, unfed)
            source, data = question.fed(unfed)
            found |= study(source, data, question.tolerance, progress)
            found["is_quantised"] = source.has_quantisers
            if baseline and found.get("host"):  # it has run, and without a failure
                found["baseline"] = baseline.judge(source, data, progress)
    except GeError as error:
        if not expected.is_refused_as(error):
            raise
        found["failures"] = [error.message]
    if cure := found.get("keep_fp32"):  # the chip may lack a kept node's op in f32
        expected = forecast(outline, keeping(options, cure), release)
    found["atc"] = expected.to_dict()
    return found | {"excerpts": excerpts(found, outline)}


def make_report(question: Question, progress: Progress) -> Report:
    options, model = question.options, question.fix or question.model
    is_path = isinstance(model, str | os.PathLike)
    data: dict[str, Any] = {
        "version": VERSION,
        "model": os.path.basename(os.path.abspath(model)) if is_path else "the model",
        "chip": options.soc_version,
        "precision": options.precision,
        "tolerance": question.tolerance,
        "ready": False,
        "is_quantised": False,
        "has_real_inputs": question.inputs is not None or question.data is not None,
        "estimate": {"latency_ms": None},
        **{key: [] for key in _LISTS},
        **dict.fromkeys(_PARTS),
    }
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", GeWarning)
        warnings.simplefilter("ignore", ConstantsClamped)  # the findings name those nodes
        if question.fix:
            from ge_mlir.diagnose.mend import mend

            data["fix"] = {"changes": mend(question, Path(question.fix), progress)}
            question = replace(question, model=question.fix)
        data |= _investigate(question, options, progress)
    said = (str(entry.message) for entry in caught if issubclass(entry.category, GeWarning))
    data["warnings"] = list(dict.fromkeys([*said, *data["warnings"]]))
    for message in data["warnings"]:
        warnings.warn(message, GeWarning, stacklevel=3)
    data |= {"ready": is_ready(data), "findings": list(findings(data))}
    return Report(data, options.keep_dtype)


def report(
    model: Any,
    inputs: Inputs | None = None,
    *,
    data: PathLike | None = None,
    images: Mapping[str, object] | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    cann_version: str = DEFAULT_RELEASE,
    fix: PathLike | None = None,
    baseline: Any = None,
    **options: object,
) -> Report:
    """Find out whether a model will work on Ascend and, if not, where it breaks and the cure.

    `model` and `options` are as for `compile`, but the precision is fp16 unless given, as in ATC.
    `data` is a folder of samples, and `images` may have their `resize`, `mean`, `scale` and
    `channel_order`. Without it or `inputs`, random ones are used. `tolerance` is the cosine that
    each output must reach: 0.999, or 0.99 with a `baseline`, the float model that a quantised one
    is judged against. With `fix`, an ONNX file is mended into that one, which is then judged.
    """
    question = Question(
        model,
        options,
        inputs=inputs,
        data=data,
        images=ImageSteps.of(images),
        seed=seed,
        tolerance=tolerance_for(tolerance, baseline),
        cann_version=cann_version,
        fix=fix,
        baseline=baseline,
    )
    return make_report(question, lambda doing: None)
