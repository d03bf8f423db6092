"""A model's weights in fp32, in temporary files, so that a large model is never all in memory."""

import json
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import torch
from torch.nn.modules.module import register_module_forward_hook

from ge_mlir.core.errors import GeError
from ge_mlir.core.io.files import read_text, release_pages
from ge_mlir.core.io.spill import spilled
from ge_mlir.core.io.weight_files import read_weights
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.frontends.pytorch.tensors import to_array

_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_FETCH_AGAIN = "download or copy the model again"


def _files(folder: Path) -> list[Path]:
    if (folder / _WHOLE).is_file():
        return [folder / _WHOLE]
    if not (folder / _INDEX).is_file():
        raise GeError(f"it has neither {_WHOLE} nor {_INDEX}", _FETCH_AGAIN)
    index = json.loads(read_text(folder / _INDEX))
    return sorted({folder / Path(name).name for name in index["weight_map"].values()})


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self._arrays: dict[str, Array] = {}
        for path in _files(folder):
            try:
                stored, _ = read_weights(path)
            except GeError as error:
                raise GeError(error.message, _FETCH_AGAIN) from None
            for name, array in stored.items():
                dtype = np.float32 if DType.of(array.dtype).is_float else array.dtype
                # A model's code may change its weights in place.
                self._arrays[name] = spilled(array.astype(dtype), writable=True)
                release_pages(array)
        self._by_address = {array.ctypes.data: array for array in self._arrays.values()}

    def tensors(self) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(array) for name, array in self._arrays.items()}

    def releasing_what_is_read(self) -> AbstractContextManager[object]:
        """Inside, a module's weights leave memory again as soon as it has run."""

        def release(module: torch.nn.Module, *_: object) -> None:
            for weight in module.parameters(recurse=False):
                if (own := self._by_address.get(weight.data_ptr())) is not None:
                    release_pages(own)

        hook: AbstractContextManager[object] = register_module_forward_hook(release)
        return hook

    def array_of(self, tensor: torch.Tensor) -> Array:
        """No copy of it; and if it is one of ours, the array whose pages passes can release."""
        view, own = to_array(tensor), self._by_address.get(tensor.data_ptr())
        return own if own is not None and _layout(own) == _layout(view) else view


def _layout(array: Array) -> tuple[object, ...]:
    return array.shape, array.strides, array.dtype
