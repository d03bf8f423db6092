"""Weights that a model keeps in other files, which must be inside its folder."""

from pathlib import Path

from ge_mlir.core.dtypes import Array
from ge_mlir.core.errors import GeError
from ge_mlir.core.files import map_bytes


class ExternalData:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[Path, Array] = {}

    def read(self, location: str, offset: int, size: int) -> Array:
        # Links are allowed, as model hubs' caches are made of them; the name may not lead out.
        if Path(location).is_absolute() or ".." in Path(location).parts:
            message = f"external data {location!r} is outside the model's folder"
            raise GeError(message, "move it there")
        path = self._folder / location
        if not path.is_file():
            raise GeError(f"the external data '{path}' is missing", "keep it beside the model")
        if path not in self._files:
            self._files[path] = map_bytes(path)
        if not 0 <= offset <= len(self._files[path]) - size:
            raise GeError(f"the external data '{path}' is cut short", "copy it again")
        return self._files[path][offset : offset + size]
