"""Reporting everything that a frontend cannot convert, at once."""

from collections.abc import Mapping, Sequence

from ge_mlir.core.errors import GeError, Status, quote_names


class UnsupportedOps(GeError):
    """`nodes` has the names of the nodes for each unsupported op, attribute or type."""

    nodes: Mapping[str, Sequence[str]]

    def within(self, place: str) -> GeError:
        error = UnsupportedOps(f"{place}: {self.message}", self.hint, self.status)
        error.nodes = self.nodes
        return error


def unsupported_ops(nodes: Mapping[str, Sequence[str]]) -> UnsupportedOps:
    lines = [f"\n  {what}: {quote_names(names, limit=4)}" for what, names in sorted(nodes.items())]
    hint = "export the model without them, or cut them off with inputs= and outputs="
    error = UnsupportedOps(
        f"the model has unsupported ops{''.join(lines)}", hint, Status.UNSUPPORTED
    )
    error.nodes = nodes
    return error
