"""One pass of the float model over the samples, which gives the integers of every layer."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ge_mlir.api.files.data_set import blaming
from ge_mlir.api.model.compiled import Progress
from ge_mlir.core.errors import GeError, GeWarning, quote_names
from ge_mlir.core.types.dtypes import Array
from ge_mlir.diagnose.quantizer.forms import Form
from ge_mlir.diagnose.quantizer.layers import Layer
from ge_mlir.diagnose.quantizer.ranges import LAST_LEVEL, Histogram, Levels
from ge_mlir.diagnose.quantizer.samples import Samples
from ge_mlir.diagnose.quantizer.settings import Settings
from ge_mlir.diagnose.quantizer.weights import IntegerLayer, mean_axis, quantized
from ge_mlir.diagnose.yardstick import runner_for


@dataclass(frozen=True)
class Calibration:
    layers: list[IntegerLayer]
    levels: dict[str, Levels]


class _ChannelMeans:
    def __init__(self, axis: int) -> None:
        self._axis, self._sums, self._count = axis, np.zeros(1), 0

    def add(self, array: Array) -> None:
        others = tuple(axis for axis in range(array.ndim) if axis != self._axis % array.ndim)
        with np.errstate(all="ignore"):
            self._sums = self._sums + array.sum(others)
        self._count += array.size // len(self._sums)

    def within(self, levels: Levels) -> Array | None:
        """None if a mask or an infinity has carried one out of the range."""
        means = self._sums / max(self._count, 1)
        return means if (np.abs(means) <= LAST_LEVEL * levels.step).all() else None


def calibrate(
    form: Form, layers: Sequence[Layer], samples: Samples, settings: Settings, progress: Progress
) -> Calibration:
    rounded = (*(layer.x for layer in layers), *form.roundings(layers).results)
    measured = {tensor: form.measured_at(tensor) for tensor in rounded}
    histograms = {tensor: Histogram() for tensor in measured.values()}
    axes = ((layer, mean_axis(layer)) for layer in layers)
    means = {layer: _ChannelMeans(axis) for layer, axis in axes if axis is not None}
    progress("compiling the float model")
    run = runner_for(form.draft.model(), settings.options, {"outputs": list(histograms)})
    for name, inputs in samples.streamed(progress, "calibrating"):
        with blaming(name):
            arrays = dict(zip(histograms, run(inputs), strict=True))
        for tensor, histogram in histograms.items():
            histogram.add(arrays[tensor])
        for layer, mean in means.items():
            mean.add(arrays[layer.x])
    if not any(histograms[layer.x].real_values()[0].size for layer in layers):
        raise GeError("the samples give no layer a finite value", "calibrate on real data")
    if idle := [x.name for x in layers if not histograms[x.x].real_values()[0].any()]:
        message = f"the samples give {quote_names(idle, limit=3)} only zeros, and so no range"
        warnings.warn(f"{message}; calibrate on real data", GeWarning, stacklevel=4)
    found = {t: each.levels(settings.method, settings.percentile) for t, each in histograms.items()}
    levels = {tensor: found[place] for tensor, place in measured.items()}
    integers = []
    for layer in layers:
        x = levels[layer.x]
        mean_x = means[layer].within(x) if layer in means else None
        integers.append(quantized(layer, x, form.weight_limit(layer), mean_x))
    return Calibration(integers, levels)
