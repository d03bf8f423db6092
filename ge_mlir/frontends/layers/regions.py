"""Building ops before it is known where, or whether, they will be kept."""

from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.ir import Region

from ge_mlir.dialects.ascend import Builder


@contextmanager
def discarded(b: Builder) -> Iterator[None]:
    """Ops made inside are thrown away. Their types can still be looked at."""
    with b.region([]) as region:
        try:
            yield
        finally:
            region.drop_all_references()


@contextmanager
def reopened(b: Builder, region: Region) -> Iterator[None]:
    """Go on building at the end of `region`."""
    outer, b.block = b.block, region.block
    try:
        yield
    finally:
        b.block = outer


def splice(b: Builder, region: Region) -> None:
    """Move the ops of `region` to where `b` builds."""
    assert b.block is not None
    for op in list(region.block.ops):
        b.block.add_op(region.block.detach_op(op))
