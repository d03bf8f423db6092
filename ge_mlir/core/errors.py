"""The errors and warnings that a user can cause."""

from collections.abc import Iterable
from enum import IntEnum


class Status(IntEnum):
    """GE's status codes, with GE's numbers."""

    SUCCESS = 0
    FAILED = 0xFFFFFFFF
    MEMALLOC_FAILED = 1343225856
    PARAM_INVALID = 1343225857
    INTERNAL_ERROR = 1343225860
    UNSUPPORTED = 1343225956
    GE_CLI_GE_NOT_INITIALIZED = 1343229963
    GE_GRAPH_GRAPH_NOT_EXIST = 1343242242
    GE_GRAPH_GRAPH_ALREADY_EXIST = 1343242243
    GE_GRAPH_GRAPH_IS_RUNNING = 1343242244
    GE_GRAPH_NOT_BUILT = 1343242295
    GE_GRAPH_REPEAT_OPERATION = 1343242306
    ACL_ERROR_GE_MODEL_EXECUTE_TIMEOUT = 545601


class GeError(Exception):
    """A bad model, input or request. `hint` names the cure."""

    def __init__(
        self, message: str, hint: str | None = None, status: Status = Status.PARAM_INVALID
    ) -> None:
        super().__init__(message, hint, status)
        self.message = message
        self.hint = hint
        self.status = status

    def __str__(self) -> str:
        return f"{self.message}\n  hint: {self.hint}" if self.hint else self.message

    def within(self, place: str) -> "GeError":
        """The same error, prefixed with the node or file in which it arose."""
        return type(self)(f"{place}: {self.message}", self.hint, self.status)


class GeWarning(UserWarning):
    """Something was accepted, but may not do what the caller meant."""


def unsupported(message: str, hint: str | None = None) -> GeError:
    """An error for input that is valid but that ge-mlir cannot handle."""
    return GeError(message, hint, Status.UNSUPPORTED)


def quote_names(names: Iterable[str], limit: int = 8) -> str:
    """Users' names for a message: quoted, escaped, and cut short after `limit`."""
    listed = list(names)
    text = ", ".join(repr(name) for name in listed[:limit])
    return text + (f" and {len(listed) - limit} more" if len(listed) > limit else "")


def format_bytes(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:,.1f} TiB"
