"""The const memory: each weight once, in just the layouts that it is read in."""

from functools import partial

from ge_mlir.analysis.launches import WeightLayouts, stored_bytes
from ge_mlir.core.io.files import release_pages
from ge_mlir.core.threads import SpareThreads, results_of
from ge_mlir.core.types.dims import evaluate
from ge_mlir.core.types.dtypes import Array
from ge_mlir.dialects.exe.base import ExeOp
from ge_mlir.dialects.exe.frames import Program
from ge_mlir.dialects.exe.memory import AllocWeights, LoadWeight, whole_blocks
from ge_mlir.dialects.kernel.packings import Packing
from ge_mlir.runtime.memory.device_memory import address_of, bytes_at
from ge_mlir.runtime.memory.shared_weights import SharedWeights

_WORTH_A_THREAD = 1 << 16
_WORTH_SHARING = 1 << 14


class Weights:
    """With `shared`, large ones lie there and not in the const memory, and are ready at once."""

    def __init__(
        self, program: Program, layouts: WeightLayouts, shared: SharedWeights | None = None
    ) -> None:
        self._layouts, self.behind = layouts, layouts.behind
        self._offsets: dict[LoadWeight, dict[Packing | None, int]] = {}
        self._shared_copies: dict[tuple[LoadWeight, Packing | None], Array] = {}
        self.address = end = 0
        for weight, packings in layouts.of.items():
            for packing in packings:
                size = whole_blocks(stored_bytes(weight, packing))
                if shared is not None and weight.value.size >= _WORTH_SHARING:
                    key = weight.value.digest, packing or weight.result.type.format
                    fill = partial(_pack, weight, packing)
                    self._shared_copies[weight, packing] = shared.copy_of(key, size, fill)
                else:
                    self._offsets.setdefault(weight, {})[packing] = end
                    end += size
        regions = [op for op in program.init.body.ops if isinstance(op, AllocWeights)]
        declared = sum(op.host_bytes or evaluate(op.result.type.byte_size, {}) for op in regions)
        self.size: int = end if self._shared_copies else max(end, declared)

    def address_for(self, weight: LoadWeight, reader: ExeOp, number: int) -> int:
        """Where `reader` finds the weight that is its input `number`."""
        packing = self._layouts.read_by(reader, number)
        if (copy := self._shared_copies.get((weight, packing))) is not None:
            return address_of(copy)
        return self.address + self._offsets[weight][packing]

    def load(self, threads: int) -> None:
        """Each thread converts one at a time, and then releases the pages of its source."""
        large = [weight for weight in self._offsets if weight.value.size >= _WORTH_A_THREAD]
        with SpareThreads(threads - 1) as spare:
            loading = [spare.offer(partial(self._load, weight)) for weight in large]
            for weight in self._offsets.keys() - large:
                self._load(weight)
            list(results_of(loading))

    def _load(self, weight: LoadWeight) -> None:
        for packing, offset in self._offsets[weight].items():
            _pack(weight, packing, bytes_at(self.address + offset, stored_bytes(weight, packing)))


def _pack(weight: LoadWeight, packing: Packing | None, memory: Array) -> None:
    array, storage = weight.value.array, memory[: stored_bytes(weight, packing)]
    if packing:
        packing.pack(array, storage)
    else:
        weight.result.type.format.pack(array, storage.view(array.dtype))
    release_pages(array)
