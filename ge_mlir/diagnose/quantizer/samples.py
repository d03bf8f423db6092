"""The samples to calibrate on, as the arrays that a run takes."""

import os
from collections.abc import Iterator, Sequence

from ge_mlir.api.files.data_set import Batch, DataSet, blaming
from ge_mlir.api.files.images import ImageSteps
from ge_mlir.api.model.compiled import Progress
from ge_mlir.core.errors import GeError
from ge_mlir.core.io.files import PathLike
from ge_mlir.core.types.dtypes import Array
from ge_mlir.diagnose.source import Source
from ge_mlir.runtime.inputs import Inputs


class Samples:
    """Those of a folder are read again for each pass, so that only one is in memory."""

    def __init__(
        self, data: PathLike | Sequence[Inputs], source: Source, images: ImageSteps
    ) -> None:
        self._source = source
        if isinstance(data, Iterator):  # there are several passes
            data = list(data)
        self._batches: DataSet | list[Batch]
        if isinstance(data, str | os.PathLike):
            self._batches = DataSet(data, source.module, images)
            self.count = len(self._batches.samples)
        elif isinstance(data, list | tuple) and data:
            self._batches = [Batch((f"data[{n}]",), inputs, 1) for n, inputs in enumerate(data)]
            self.count = len(data)
        else:
            hint = "give a folder of samples, or a list with the inputs of each run"
            raise GeError(f"there are no samples in this {type(data).__name__}", hint)

    def __getitem__(self, number: int) -> tuple[str, list[Array]]:
        return self._taken(self._batches[number])

    def streamed(self, progress: Progress, doing: str) -> Iterator[tuple[str, list[Array]]]:
        batches = self._batches
        return map(
            self._taken, batches if isinstance(batches, list) else batches.streamed(progress, doing)
        )

    def _taken(self, batch: Batch) -> tuple[str, list[Array]]:
        with blaming(batch.name):
            return batch.name, list(self._source.taking(batch.inputs).inputs.values())
