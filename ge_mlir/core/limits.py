"""The largest model that is accepted. Each limit is far above any real model."""

from ge_mlir.core.errors import unsupported

MAX_NODES = 1_000_000
MAX_NESTING = 32
"""Of branches, loops and calls inside one another."""
MAX_RANK = 32


def check_nodes(count: int) -> None:
    if count > MAX_NODES:
        message = f"the model has more than the limit of {MAX_NODES:,} nodes"
        raise unsupported(message, "split it, or keep its loops as loops when you export it")


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise unsupported(f"subgraphs are nested deeper than the limit of {MAX_NESTING}")
