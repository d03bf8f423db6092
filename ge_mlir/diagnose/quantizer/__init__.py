"""Quantising a float ONNX model to int8, calibrated on samples."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ge_mlir.api.files.images import ImageSteps
from ge_mlir.core.errors import GeError, quote_names
from ge_mlir.core.io.files import PathLike
from ge_mlir.core.options.table import Options
from ge_mlir.diagnose.quantizer.job import run_job
from ge_mlir.diagnose.quantizer.result import Quantization
from ge_mlir.diagnose.quantizer.settings import OPTION_NAMES, Settings
from ge_mlir.runtime.inputs import Inputs

__all__ = ["Quantization", "quantize"]


def quantize(
    model: Any,
    data: PathLike | Sequence[Inputs],
    output: PathLike,
    *,
    form: str = Settings.form,
    method: str = Settings.method,
    percentile: float = Settings.percentile,
    tolerance: float = Settings.tolerance,
    keep: Collection[str] = (),
    images: Mapping[str, object] | None = None,
    **options: object,
) -> Quantization:
    """Write `model`, an ONNX file or `onnx.ModelProto`, to `output` with its layers in int8.

    `data` is a folder of samples, read with `images` as in `report`, or a list with the inputs of
    each run. `form` is "amct", which ATC takes, or "qdq". `method` chooses the ranges: "minmax",
    "percentile" or "mse". The layers that `keep` names stay in floats, and so do those that hurt
    most, until each output reaches the cosine `tolerance`. `options` may be `input_shape`,
    `threads`, `cache_dir` and `kernels`, as in `compile`; they bear on the runs, not on the file.
    """
    if others := [name for name in options if name not in OPTION_NAMES]:
        message = f"quantize does not take {quote_names(others)}"
        raise GeError(message, f"of compile's options, it takes {quote_names(OPTION_NAMES)}")
    settings = Settings(
        form=form,
        method=method,
        percentile=percentile,
        tolerance=tolerance,
        keep=[keep] if isinstance(keep, str) else keep,
        images=ImageSteps.of(images),
        options=Options().updated(options),
    )
    return run_job(model, data, output, settings, lambda doing: None)
