"""Dividing a kernel op's work among cores, for given sizes.

`ge-split-over-cores` asks here once and writes the answer on the op, if the sizes are static. For
symbolic sizes the runtime asks for each new shape. A split that is on the op is always obeyed.
"""

from collections.abc import Callable
from functools import partial, singledispatch
from itertools import product as combinations
from typing import NamedTuple, TypeAlias

from ge_mlir.core.arithmetic import clamp
from ge_mlir.core.errors import unsupported
from ge_mlir.core.hardware.targets import LANES, WORD
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Bindings, ceildiv, evaluate, evaluate_shape
from ge_mlir.dialects.kernel import scratch
from ge_mlir.dialects.kernel.base import KernelOp
from ge_mlir.dialects.kernel.ops import Attention, Chain, Contract, Loops, Wide, Window
from ge_mlir.dialects.kernel.ops.chains import most_chain_rows
from ge_mlir.dialects.kernel.product import PassSize, Product
from ge_mlir.dialects.kernel.routine import RowRoutine, Search
from ge_mlir.dialects.kernel.winograd import METHODS, ToomCook

_CHUNKS_PER_CORE = 4


class Split(NamedTuple):
    items: int
    grain: int
    """How many items a core takes at a time."""
    parameters: tuple[int, ...] = ()
    """What the generated code needs to find an item's work. The op's own split comes first."""
    room: int = 0
    """Bytes that the items share. They start as zeros."""

    @staticmethod
    def of_blocks(items: int, cores: int, parameters: tuple[int, ...]) -> "Split":
        """For items that are each worth taking alone, unless there are very many."""
        return Split(items, max(items // (16 * cores), 1), parameters)


NO_WORK = Split(0, 1)

Splitter: TypeAlias = Callable[[Bindings, int], Split]
"""Takes the sizes and the number of cores."""


@singledispatch
def splitter_for(op: KernelOp) -> Splitter:
    raise AssertionError(f"{op.name} does no work")


@splitter_for.register
def _split_loops(op: Loops) -> Splitter:
    nest, lane, share = op.nest(), op.lane, op.share
    extents = [(axis, nest.extent(axis)) for axis in op.parallel_axes]
    turns = [dims.ceildiv(size, LANES) if axis is lane else size for axis, size in extents]
    result_shape = [axis.extent for axis in op.stage.axes]
    items = dims.product(turns)
    points = dims.product(axis.extent for axis in (*op.stage.axes, *op.stage.inner_axes))

    def split(bindings: Bindings, cores: int) -> Split:
        if min(evaluate_shape(result_shape, bindings), default=1) <= 0:
            return NO_WORK
        count = evaluate(items, bindings)
        chunks = clamp(evaluate(points, bindings) // share, 1, cores * _CHUNKS_PER_CORE)
        return Split(count, ceildiv(count, chunks))

    return split


@splitter_for.register
def _split_rows(op: RowRoutine) -> Splitter:
    sizes, share = (op.item_count, op.x.type.size, op.written[0].type.size), op.share

    def split(bindings: Bindings, cores: int) -> Split:
        items, elements, results = evaluate_shape(sizes, bindings)
        if min(items, results) <= 0:
            return NO_WORK
        chunks = clamp(elements // share, 1, cores * _CHUNKS_PER_CORE)
        return Split(items, ceildiv(items, chunks), op.parameters(bindings))

    return split


@splitter_for.register
def _split_wide(op: Wide) -> Splitter:
    items = op.item_count
    return lambda bindings, cores: Split.of_blocks(evaluate(items, bindings), cores, ())


@splitter_for.register
def _split_search(op: Search) -> Splitter:
    return lambda bindings, cores: Split(1, 1)


_TAPS_WORTH_SHARING = 4000
_MIN_BAND_HEIGHT = 7  # as neighbouring bands copy some rows twice


@splitter_for.register
def _split_window(op: Window) -> Splitter:
    sliding, given_bands = op.sliding, op.bands
    width = sliding.across.place.extent
    channel_blocks = dims.ceildiv(sliding.channel.extent, LANES)
    sizes = (
        dims.product(axis.extent for axis in sliding.batch),
        channel_blocks * dims.ceildiv(width, scratch.MAX_BAND_WIDTH),
        sliding.down.place.extent,
        width,
    )

    def split(bindings: Bindings, cores: int) -> Split:
        batches, planes, rows, columns = evaluate_shape(sizes, bindings)
        if min(batches, planes, rows, columns) <= 0:
            return NO_WORK
        if batches * planes * rows * columns * sliding.taps < _TAPS_WORTH_SHARING:
            items = batches * (given_bands or 1) * planes
            return Split(items, items, (given_bands or 1,))
        bands = given_bands or max(min(ceildiv(cores, batches), rows // _MIN_BAND_HEIGHT), 1)
        items = batches * bands * planes
        return Split(items, ceildiv(items, cores * _CHUNKS_PER_CORE), (bands,))

    return split


class Blocks(NamedTuple):
    """How many a batch is cut into."""

    rows: int
    columns: int


class _Sizes(NamedTuple):
    batches: int
    rows: int
    columns: int
    taps: int
    channels: int

    @staticmethod
    def evaluator(product: Product) -> "Callable[[Bindings], _Sizes]":
        counts = (product.batch_count, product.row_count, product.column_count)
        sizes = (*counts, product.tap_count, product.channel.extent)
        return lambda bindings: _Sizes(*(max(n, 0) for n in evaluate_shape(sizes, bindings)))

    @property
    def is_empty(self) -> bool:
        return 0 in (self.batches, self.rows, self.columns)


@splitter_for.register
def _split_contract(op: Contract) -> Splitter:
    if op.algorithm in METHODS:
        return _split_patches(op)
    sizes_for, depth_block = _Sizes.evaluator(op.product), op.deepest_pass
    given = Blocks(*op.blocks) if op.blocks else None
    choose = partial(_product_blocks, op)

    def split(bindings: Bindings, cores: int) -> Split:
        if (sizes := sizes_for(bindings)).is_empty:
            return NO_WORK
        per_pass = PassSize.within(depth_block, sizes.taps, sizes.channels)
        blocks = given or choose(sizes, per_pass, cores)
        items = sizes.batches * blocks.rows * blocks.columns
        return Split.of_blocks(items, cores, (*blocks, *per_pass))

    return split


# In multiplications of one row by one panel: packing a row, fetching a panel, and the least work
# that pays for waking another core.
_PACK_ROW, _FETCH_PANEL, _PRODUCT_WORTH_SHARING = 0.4, 4, 8000


def _product_blocks(op: Contract, sizes: _Sizes, per_pass: PassSize, cores: int) -> Blocks:
    """The fastest by a simple model, among those whose rows and sums stay in the second cache."""
    batches, rows, columns = sizes[:3]
    tile, cache = op.register_tile, op.function.target.l2_bytes
    depth, pass_depth = sizes.taps * sizes.channels, per_pass.taps * per_pass.channels
    strips = ceildiv(columns, tile.columns)
    copied_depth = op.overlap.depth if op.algorithm == "sliding" else pass_depth
    rows_in_cache = cache * 7 // 16 // (copied_depth * op.types[0].size)
    sums_in_cache = min(cache * 3 // 8 // WORD, scratch.SUMS_ROOM)
    work = batches * (rows + _FETCH_PANEL) * depth * ceildiv(columns, LANES)
    if work < _PRODUCT_WORTH_SHARING:
        cores = 1

    def time(blocks: Blocks) -> float:
        block_rows = ceildiv(rows, blocks.rows)
        panels = ceildiv(strips, blocks.columns) * tile.panels
        one_block = block_rows * (panels + _PACK_ROW) + panels * _FETCH_PANEL
        rounds = ceildiv(batches * blocks.rows * blocks.columns, cores)
        # Smaller blocks let a core that is held up leave more of its share to the others.
        return one_block * (rounds + (0.1 if cores > 1 else 0))

    candidates = []
    fewest_rows = ceildiv(rows, min(rows_in_cache, op.most_rows))
    for row_blocks in range(fewest_rows, min(fewest_rows + 2 * cores, rows + 1)):
        fewest = 1
        if pass_depth < depth:  # the sums must last from one pass to the next
            fewest = ceildiv(strips, sums_in_cache // (ceildiv(rows, row_blocks) * tile.columns))
        # Beyond a few blocks for each core nothing is gained, and the search would be quadratic.
        tries = clamp(ceildiv(4 * cores, batches * row_blocks), 4, 2 * cores)
        counts = range(fewest, min(fewest + tries, strips + 1))
        candidates += [Blocks(row_blocks, count) for count in counts]
    return min(candidates, key=time)


# In multiplications of one row by one panel, for each term: transforming one block of channels or
# of columns, and fetching a panel from memory and from the last cache.
_TRANSFORM, _FETCH_TERM, REFETCH_PANEL = 8, 14, 2
_MIN_PATCHES = 30  # to pay for fetching the terms


def patch_block_time(method: ToomCook, channels: int, patches: int, panels: int) -> float:
    """An estimate for one work item of Winograd's method."""
    products = max(patches + REFETCH_PANEL, _FETCH_TERM) * channels * panels
    transforms = _TRANSFORM * patches * (channels / LANES + panels)
    return method.terms * (products + transforms)


def _split_patches(op: Contract) -> Splitter:
    method, tile = op.patches.method, op.register_tile
    patch_count, strip_count = op.block_sizes
    channels, columns = evaluate_shape((op.product.channel.extent, op.product.column_count), {})
    bytes_per_patch = method.terms * (channels + columns) * WORD
    in_cache = op.function.target.l2_bytes * 3 // 4 // bytes_per_patch
    most_patches = clamp(in_cache, _MIN_PATCHES, scratch.MAX_PATCHES)
    most_strips = scratch.MAX_PATCH_COLUMNS // tile.columns
    given = Blocks(*op.blocks) if op.blocks else None

    def fastest(patches: int, strips: int, cores: int) -> Blocks:
        def time(blocks: Blocks) -> float:
            panels = ceildiv(strips, blocks.columns) * tile.panels
            one_block = patch_block_time(method, channels, ceildiv(patches, blocks.rows), panels)
            return one_block * ceildiv(blocks.rows * blocks.columns, cores)

        def counts(size: int, most: int) -> range:
            fewest = ceildiv(size, most)
            return range(fewest, min(fewest + cores, size + 1))

        candidates = combinations(counts(patches, most_patches), counts(strips, most_strips))
        return min(map(Blocks._make, candidates), key=time)

    def split(bindings: Bindings, cores: int) -> Split:
        patches, strips = evaluate_shape((patch_count, strip_count), bindings)
        if min(patches, strips) <= 0:
            return NO_WORK
        blocks = given or fastest(patches, strips, cores)
        return Split.of_blocks(blocks.rows * blocks.columns, cores, blocks)

    return split


_ATTENTION_ROWS = 192  # enough to pay for packing keys and values
_SCORES_WORTH_SHARING = 1000
_MOST_SPANS = 32
"""Of all batches. The cores do not count, so that the rounding is the same on any number."""


@splitter_for.register
def _split_attention(op: Attention) -> Splitter:
    batch_count = dims.product(axis.extent for axis in op.batch_axes)
    sizes, given_blocks = (batch_count, op.row_count, op.parts.key.extent), op.blocks

    def split(bindings: Bindings, cores: int) -> Split:
        batches, rows, keys = evaluate_shape(sizes, bindings)
        if min(batches, rows) <= 0:
            return NO_WORK
        count = given_blocks or ceildiv(rows, _ATTENTION_ROWS)
        spans = min(keys // op.key_share, _MOST_SPANS // batches) if op.key_share else 1
        if spans > 1 and count == 1 and rows <= op.few_rows:
            room = batches * (LANES + spans * rows * op.summary_size) * WORD
            return Split(batches * spans, 1, (1, spans), room)
        if batches * rows * keys < _SCORES_WORTH_SHARING:
            return Split(batches * count, batches * count, (count, 1))
        most = 0 if given_blocks else min(ceildiv(4 * cores, batches), rows // op.shared_rows)
        while batches * count % cores and count < most:  # until the cores have equal shares
            count += 1
        return Split.of_blocks(batches * count, cores, (count, 1))

    return split


_MIN_CHAIN_ROWS = 96  # to pay for packing the right operands again


@splitter_for.register
def _split_chain(op: Chain) -> Splitter:
    _, first, _, second = op.links
    first_sizes, second_sizes = (_Sizes.evaluator(link.product) for link in (first, second))
    row_length, given_blocks = op.row_length, op.blocks
    words_in_cache = op.function.target.l2_bytes // 2 // WORD

    def best_count(batches: int, rows: int, length: int, cores: int) -> int:
        rows_in_cache = words_in_cache // max(length, 1)
        block_rows = clamp(rows_in_cache, _MIN_CHAIN_ROWS, most_chain_rows(length))
        count = ceildiv(rows, block_rows)
        most = min(ceildiv(4 * cores, batches), ceildiv(2 * rows, _MIN_CHAIN_ROWS))
        while batches * count % cores and count < most:  # until the cores have equal shares
            count += 1
        return count

    def split(bindings: Bindings, cores: int) -> Split:
        before, after = first_sizes(bindings), second_sizes(bindings)
        if after.is_empty:
            return NO_WORK
        length = evaluate(row_length, bindings)
        if most_chain_rows(length) < 1:
            hint = "compile with optimization_switch='fuse_attention_kernel:off'"
            raise unsupported(f"attention over {after.channels} keys is too long to fuse", hint)
        count = given_blocks or best_count(after.batches, after.rows, length, cores)
        first_pass = PassSize.within(first.depth_block, before.taps, before.channels)
        second_pass = PassSize.within(second.depth_block, after.taps, after.channels)
        return Split.of_blocks(after.batches * count, cores, (count, *first_pass, *second_pass))

    return split
