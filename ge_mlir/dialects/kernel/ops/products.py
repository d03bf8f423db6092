"""Work for microkernels: matrix products and convolutions, and the weights that they read."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import BlockArgument, SSAValue

from ge_mlir.core.errors import GeError
from ge_mlir.core.hardware.targets import LANES, Microkernel, Target
from ge_mlir.core.types import dims
from ge_mlir.core.types.dims import Dim, ceildiv
from ge_mlir.core.types.dtypes import DType
from ge_mlir.dialects.ascend.formula import Axis, Cast, Scalar, axes_in, nodes
from ge_mlir.dialects.ascend.rules import require
from ge_mlir.dialects.exe.base import buffer
from ge_mlir.dialects.kernel import scratch
from ge_mlir.dialects.kernel.base import KernelOp, StageOp, kernel_op
from ge_mlir.dialects.kernel.formula_printer import format_axes
from ge_mlir.dialects.kernel.formula_text import AXES, AXIS
from ge_mlir.dialects.kernel.overlap import Overlap
from ge_mlir.dialects.kernel.packings import Bands, Packing, Pairs, Panels, Shifted, Terms
from ge_mlir.dialects.kernel.product import Product, Tile, contractions_of, microkernel_of, row_axes
from ge_mlir.dialects.kernel.ranges import shift_into
from ge_mlir.dialects.kernel.stage import Element, Load
from ge_mlir.dialects.kernel.types import PackedType
from ge_mlir.dialects.kernel.winograd import DTYPES, METHODS, Patches
from ge_mlir.dialects.support.fields import Attr
from ge_mlir.dialects.support.kinds import BOOL, DTYPE, INT, INTS, Keyword, ListOf

PLAIN_TYPES = (DType.F32, DType.F32, DType.F32)
PLAIN_INTEGER_TYPES = (DType.I16, DType.I16, DType.I32)
BF16_TYPES = (DType.BF16, DType.BF16, DType.F32)


def plain_types(product: Product, target: Target) -> list[tuple[DType, DType, DType]]:
    """Those for a right operand that is copied into panels as it runs, the fastest first."""
    if not product.node.dtype.is_float:
        return [PLAIN_INTEGER_TYPES]
    is_bf16 = all(is_exactly(factor, DType.BF16) for factor in (product.left, product.right))
    return (
        [BF16_TYPES, PLAIN_TYPES] if is_bf16 and target.microkernel(BF16_TYPES) else [PLAIN_TYPES]
    )


def is_exactly(value: Scalar, dtype: DType) -> bool:
    """Whether `value` loses nothing if it is stored as `dtype`. An integer may need a shift."""
    if value.dtype.is_integer and dtype.is_integer:
        return shift_into(value, dtype) is not None
    return value.dtype is dtype or (isinstance(value, Cast) and value.args[0].dtype is dtype)


def sole_weight(op: StageOp, product: Product) -> SSAValue | None:
    """The right operand's buffer, if that is a weight which nothing else in the kernel reads."""
    element = product.right_element
    if element is None:
        return None
    loads = [node for node in op.stage.nodes if isinstance(node, Load)]
    reading = {node for node in loads if node.element.buffer == element.buffer}
    on_the_way = {*reading, product.right}
    uses = sum(arg in on_the_way for node in op.stage.nodes for arg in node.args)
    weight = op.buffers[element.buffer]
    is_weight = op.function.is_weight(weight) or isinstance(weight.owner, Pack)
    is_sole = len(reading) == 1 and uses == len(on_the_way) and weight.has_one_use()
    return weight if is_weight and is_sole else None


@kernel_op
class Contract(StageOp):
    """A formula that is built around one `contract`. The rest of it is the epilogue.

    The result's `rows` share a right operand, and its other axes are batches. A core copies a block
    of the left operand's rows into scratch memory, in vectors along `channel`, which deals with
    windows, padding and transposes. The microkernel for `types` (left operand, packed right
    operand, sums) then multiplies them by panels of 16 columns, a `tile` of rows by columns at a
    time, and at most `depth_block` deep. A right operand that is not packed is copied into panels
    as it is needed, in vectors along `right_vector`. With `prefetch`, the results' memory is
    fetched while they are computed. Each batch is cut into `blocks` of rows by columns for the
    cores; where sizes are symbolic, that is done for each shape at run time.

    Integers are summed exactly. A left operand that the microkernel's type holds only after a
    shift, such as an i8 for VNNI's u8, is shifted, and the packing has what takes that off again.

    The `algorithm` is `direct`; `sliding`, in which the rows of a line share one copy of their
    pixels for all the taps along it; `banded`, which merges narrow groups into whole panels; or
    `winograd_2` or `winograd_4`, for a 3 x 3 convolution in patches of 2 x 2 or 4 x 4 results.
    """

    algorithm = Attr(Keyword("direct", "sliding", "banded", *METHODS))
    types = Attr(ListOf(DTYPE))
    rows = Attr(AXES, ())
    channel = Attr(AXIS)
    tile = Attr(INTS, ())
    depth_block = Attr(INT, 0)
    prefetch = Attr(BOOL, False)
    right_vector = Attr(AXIS, "")
    blocks = Attr(INTS, ())

    @property
    def undecided(self) -> Sequence[str]:
        settings = {
            "its packing": self.is_packed or not self.needs_packing,
            "tile": self.tile,
            "depth_block": self.depth_block or not self.has_passes,
            "right_vector": self.right_vector or self.is_packed,
        }
        return [name for name, setting in settings.items() if not setting]

    @property
    def written_product(self) -> Product:
        """As the formula states it."""
        folds = contractions_of(self.stage)
        kinds = "a contract of f32, or of integers of at most 16 bits in i32"
        require(len(folds) == 1, f"its formula must have one reduction: {kinds}")
        product = Product.of(self.stage, folds[0], self.axes(self.rows), self.axis(self.channel))
        return product.with_last_tap_first() if self.algorithm == "sliding" else product

    @property
    def product(self) -> Product:
        """As the microkernel sees it."""
        if self.algorithm != "banded":
            return self.written_product
        banded = self.written_product.in_bands()
        require(banded, "banded needs an image in memory, and groups of 1, 2, 4 or 8 columns")
        assert banded is not None
        return banded

    @property
    def patches(self) -> Patches:
        patches = Patches.of(self.product, METHODS[self.algorithm])
        message = f"needs a 3 x 3 window of stride 1, over at most {scratch.MAX_DEPTH} f32 channels"
        require(patches, f"{self.algorithm} {message}")
        assert patches is not None
        return patches

    @property
    def overlap(self) -> Overlap:
        overlap = Overlap.of(self.product)
        message = "sliding needs a last tap along the rows at stride 1, which fits scratch memory"
        require(overlap and overlap.suits(self.microkernel), message)
        assert overlap is not None
        return overlap

    @property
    def has_passes(self) -> bool:
        """Whether its algorithm can take the depth in several."""
        return self.algorithm in ("direct", "banded")

    @property
    def deepest_pass(self) -> int:
        return self.depth_block if self.has_passes else dims.evaluate(self.product.depth_count, {})

    @property
    def most_rows(self) -> int:
        """In a block."""
        return scratch.MAX_ROWS - (self.overlap.halo if self.algorithm == "sliding" else 0)

    @property
    def microkernel(self) -> Microkernel:
        return microkernel_of(self.function.target, self.types)

    @property
    def register_tile(self) -> Tile:
        return Tile(*self.tile)

    @property
    def right_lane(self) -> Axis:
        return self.axis(self.right_vector)

    @property
    def needs_packing(self) -> bool:
        plain = plain_types(self.written_product, self.function.target)
        return self.algorithm != "direct" or self.types not in plain

    @property
    def left_shift(self) -> int:
        """What is added to an integer left operand, so that the microkernel's type holds it."""
        left = self.written_product.left
        return shift_into(left, self.microkernel.operand) or 0 if left.dtype.is_integer else 0

    @property
    def is_packed(self) -> bool:
        return any(isinstance(type, PackedType) for type in self.operand_types)

    @property
    def packing(self) -> Packing | None:
        """The layout in which the algorithm wants the right operand, if that can be packed."""
        product, microkernel = self.written_product, self.microkernel
        panels = Panels.of(product, microkernel.depth_step) if sole_weight(self, product) else None
        packable = DTYPES if self.algorithm in METHODS else (microkernel.packed,)
        if panels is None or panels.dtype not in packable:
            return None
        if self.algorithm in ("direct", "sliding"):
            if self.types == BF16_TYPES:
                return Pairs(panels)
            return Shifted(panels, self.left_shift) if self.left_shift else panels
        return Bands(panels) if self.algorithm == "banded" else Terms(self.patches.method, panels)

    @property
    def block_sizes(self) -> tuple[Dim, Dim]:
        """The rows or patches, and the strips of one tile's columns, that `blocks` divides."""
        rows = self.patches.count if self.algorithm in METHODS else self.product.row_count
        return rows, dims.ceildiv(self.product.column_count, self.register_tile.columns)

    def check(self) -> None:
        super().check()
        self._check_roles()
        self._check_types()
        if self.tile:
            self._check_tile()
        if self.depth_block:
            self._check_depth_block()
        if self.blocks:
            self._check_blocks()
        if self.right_vector:
            lanes = [self.product.channel, self.product.column]
            require(self.right_lane in lanes, f"right_vector must be one of {format_axes(lanes)}")

    def check_packed(self, element: Element) -> None:
        is_right = element is self.written_product.right_element
        require(is_right and self.packing, "it cannot read this operand in a packed layout")

    def _check_roles(self) -> None:
        product = self.written_product
        possible = row_axes(self.stage, product.node)
        is_valid = set(self.axes(self.rows)) <= set(possible)
        require(is_valid, f"only {format_axes(possible)} share a right operand, and can be rows")
        require(product.channel in product.node.axes, "its channel must be an axis of the depth")
        require(set(product.node.axes).isdisjoint(self.stage.axes), "its depth is a result's axis")
        group = product.node.group
        is_even = not group or group.extent * product.column_count == product.column.extent
        is_own = group not in (*self.stage.axes, *product.node.axes)
        require(is_even and is_own, "its groups must share the columns equally")
        epilogue = nodes(*self.stage.roots, stop=[product.node])
        indices = [index for node in epilogue for index in node.indices]
        is_inside = group not in axes_in([*indices, *self.stage.target.position])
        require(is_inside, "only the factors of its product can use the group")
        if self.algorithm in METHODS:
            require(self.patches and self.types == PLAIN_TYPES, "Winograd's method multiplies f32")

    def _check_types(self) -> None:
        product, microkernel = self.product, self.microkernel
        require(product.node.accumulator is microkernel.accumulator, "its sums have another type")
        is_exact = is_exactly(product.left, microkernel.operand)
        require(is_exact, f"its left operand is not {microkernel.operand}")
        has_gaps = self.algorithm == "banded"
        require(not has_gaps or microkernel.depth_step == 1, "banded needs a left operand of f32")
        require(self.algorithm != "sliding" or self.overlap, "its rows do not overlap")
        if self.needs_packing:
            message = f"it needs a weight of {microkernel.packed} that only this product reads"
            plain = dims.format_shape(plain_types(product, self.function.target)[0])
            require(self.packing, message, f"use algorithm = direct, with types = {plain}")

    def _check_tile(self) -> None:
        require(len(self.tile) == 2, "its tile is [rows, columns]")
        tile, target = self.register_tile, self.function.target
        widest = min(scratch.MAX_TILE_PANELS, target.sum_vectors) * LANES
        is_whole = tile.columns % LANES == 0 and 0 < tile.columns <= widest
        require(is_whole, f"a tile's columns are a multiple of {LANES}, up to {widest}")
        most = target.most_tile_rows(tile.panels)
        message = f"the registers of {target.name} hold {most} of {tile.columns} columns"
        require(tile.rows > 0, "its tile has no rows")
        require(tile.rows <= most, f"its tile has {tile.rows} rows, but {message}")

    def _check_depth_block(self) -> None:
        require(self.has_passes, f"{self.algorithm} takes its depth in one pass")
        step = self.microkernel.depth_step
        deepest = scratch.MAX_DEPTH * step
        fits = self.depth_block % LANES == 0 and 0 < self.depth_block <= deepest
        require(fits, f"its depth_block must be a multiple of {LANES}, up to {deepest}")
        is_whole = self.product.passes_end_with_words(self.depth_block, step)
        require(is_whole or self.packing is None, f"a pass would end inside a word of {step} steps")

    def _check_blocks(self) -> None:
        require(len(self.blocks) == 2, "its blocks are [rows, columns]")
        require(self.tile, "it needs a tile before its blocks")
        sizes = dims.static(self.block_sizes)
        require(sizes, "its sizes are symbolic, so its blocks are chosen at run time")
        assert sizes is not None
        for size, count, what in zip(sizes, self.blocks, ("rows", "strips of columns")):
            require(0 < count <= size, f"{size} {what} cannot make {count} blocks")
        rows, strips = map(ceildiv, sizes, self.blocks)
        columns = strips * self.register_tile.columns
        if self.algorithm in METHODS:
            fits = rows <= scratch.MAX_PATCHES and columns <= scratch.MAX_PATCH_COLUMNS
        else:
            require(self.deepest_pass, "it needs a depth_block before its blocks")
            is_one_pass = self.product.is_one_pass(self.deepest_pass)
            fits = rows <= self.most_rows and (is_one_pass or rows * columns <= scratch.SUMS_ROOM)
        message = f"a block of {rows} by {columns} would overrun the scratch memory"
        require(fits, message, "cut it into more blocks, or leave blocks out")


@kernel_op
class Pack(KernelOp):
    """A weight in the layout that its `kernel.contract` reads. It is made once, at load, and only
    this copy is on the device.

    The `layout` is `panels`, `bands` for a banded product, `terms` for Winograd's method,
    `pairs` for dot products of bf16, or `shifted` for a left operand that is shifted into bytes. It
    is stored as [matrices, panels, depth, 16] of `shape`, and takes `bytes`.
    """

    syntax = "$weight"
    weight = buffer()
    layout = Attr(Keyword("panels", "bands", "terms", "pairs", "shifted"))
    shape = Attr(INTS)
    bytes = Attr(INT)

    @staticmethod
    def of(weight: SSAValue, packing: Packing) -> Pack:
        return Pack.assemble([weight], _described(packing), [PackedType(weight.type.data)])  # type: ignore[attr-defined]

    @property
    def input_number(self) -> int:
        assert isinstance(self.weight, BlockArgument)
        return self.weight.index

    @property
    def packing(self) -> Packing:
        users = [use.operation for use in self.results[0].uses]
        packing = users[0].packing if len(users) == 1 and isinstance(users[0], Contract) else None
        require(packing, "its one user must be a kernel.contract that can read a packed weight")
        assert packing is not None
        return packing

    def check(self) -> None:
        is_weight = self.function.is_weight(self.weight) and self.parent_op() is self.function
        require(is_weight, "it packs only an argument that is among the weights of its kernel.func")
        require(self.weight.has_one_use(), "the weight is also read as it is")
        packed = PackedType(self.weight.type.data)
        require(list(self.result_types) == [packed], f"its result must be {packed}")

    def check_layout(self) -> None:
        """Its `kernel.contract` comes after it, and must be verified first."""
        expected = _described(self.packing)
        if self.attribute_values() != expected:
            wanted = "layout = {layout}, shape = {}, bytes = {bytes}".format(
                dims.format_shape(self.packing.panels.shape), **expected
            )
            raise GeError(f"it is not what its kernel.contract reads, which is {{{wanted}}}")


def _described(packing: Packing) -> dict[str, object]:
    layout = type(packing).__name__.lower()
    return {"layout": layout, "shape": packing.panels.shape, "bytes": packing.byte_size}
