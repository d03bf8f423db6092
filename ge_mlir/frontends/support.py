"""Reporting everything that a frontend cannot convert, at once."""

from collections.abc import Iterable, Mapping, Sequence

from ge_mlir.core.errors import GeError, Status, quote_names


class UnsupportedOps(GeError):
    """`nodes` has the names of the nodes for each unsupported op, attribute or type."""

    nodes: Mapping[str, Sequence[str]]
    order: Sequence[str] = ()
    """The names of the graph's nodes, in its order."""

    @property
    def problems(self) -> list[tuple[str, str]]:
        """Each node's name with what is unsupported there, in graph order."""
        position = {name: number for number, name in reversed(list(enumerate(self.order)))}
        pairs = dict.fromkeys((name, what) for what, names in self.nodes.items() for name in names)
        return sorted(pairs, key=lambda pair: position.get(pair[0], len(self.order)))

    def within(self, place: str) -> GeError:
        error = UnsupportedOps(f"{place}: {self.message}", self.hint, self.status)
        error.nodes, error.order = self.nodes, self.order
        return error


def unsupported_ops(
    nodes: Mapping[str, Sequence[str]], order: Iterable[str] = ()
) -> UnsupportedOps:
    lines = [f"\n  {what}: {quote_names(names, limit=4)}" for what, names in sorted(nodes.items())]
    hint = "export the model without them, or cut them off with inputs= and outputs="
    error = UnsupportedOps(
        f"the model has unsupported ops{''.join(lines)}", hint, Status.UNSUPPORTED
    )
    error.nodes, error.order = nodes, list(order)
    return error
