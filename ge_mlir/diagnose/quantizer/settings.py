"""What the quantiser is asked."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ge_mlir.api.files.images import ImageSteps
from ge_mlir.core.errors import GeError, quote_names
from ge_mlir.core.options.table import Options
from ge_mlir.diagnose.question import INT8_TOLERANCE

FORM_NAMES = ("amct", "qdq")
METHODS = ("minmax", "percentile", "mse")
OPTION_NAMES = ("input_shape", "threads", "cache_dir", "kernels")
"""Those of `compile` that bear on the runs."""


@dataclass(frozen=True)
class Settings:
    form: str = "amct"
    method: str = "minmax"
    percentile: float = 99.999
    tolerance: float = INT8_TOLERANCE
    keep: Collection[str] = ()
    images: ImageSteps = field(default_factory=ImageSteps)
    options: Options = field(default_factory=Options)

    def __post_init__(self) -> None:
        for what, given, known in (
            ("form", self.form, FORM_NAMES),
            ("method", self.method, METHODS),
        ):
            if given not in known:
                raise GeError(f"the {what} {given!r} is not one of {quote_names(known)}")
        if not (isinstance(self.keep, Collection) and all(isinstance(n, str) for n in self.keep)):
            raise GeError(f"keep={self.keep!r} is not a list of the layers' names")
        if not (isinstance(self.percentile, int | float) and 50 < self.percentile <= 100):
            raise GeError(f"the percentile {self.percentile!r} is not above 50 and at most 100")
        if not (isinstance(self.tolerance, int | float) and 0 <= self.tolerance < 1):
            raise GeError(f"the tolerance {self.tolerance!r} is not a cosine from 0 to below 1")
