"""A product's columns, which are the lanes of its sums, and the epilogue that finishes them."""

from ge_mlir.codegen.emit.entry import EntryBuilder
from ge_mlir.codegen.emit.scope import Body, Scope
from ge_mlir.codegen.llvm.builder import Value
from ge_mlir.core.hardware.targets import LANES
from ge_mlir.dialects.ascend.formula import Primitive
from ge_mlir.dialects.kernel.nest import Nest
from ge_mlir.dialects.kernel.product import Product


def first_column(product: Product, scope: Scope) -> Value | None:
    """Of the scope's group, if there are groups."""
    if product.group.extent == 1:
        return None
    return scope.coordinates[product.group] * scope.f.size(product.column_count)


def on_panel(product: Product, scope: Scope, panel: Value, body: Body) -> None:
    """Run `body` with the columns of one of the group's panels as its lanes."""
    start = panel * LANES
    if product.column_count % LANES == 0:
        scope.with_lanes(start + (first_column(product, scope) or 0), product.column.extent, body)
    else:
        scope.with_lanes(start, product.column_count, body, first_column(product, scope))


def epilogue_scope(product: Product, f: EntryBuilder) -> Scope:
    return Scope.outermost(f, Nest.of(product.stage, given=product.node), product.column)


def finish_sums(product: Product, scope: Scope, sums: Value, excess: Value | None = None) -> None:
    """Run the rest of the formula on a vector of finished sums, less `excess`, and store it."""
    scope.values[product.node] = sums - excess if excess else sums
    if excess:
        _take_off_biases(product, scope, sums, excess)
    scope.finish(product.stage)


def _take_off_biases(product: Product, scope: Scope, sums: Value, excess: Value) -> None:
    """A bias and the excess are joined outside the rows' loop."""
    for node in scope.nest.nodes:
        match node:
            case Primitive(name="add", args=(first, bias)):
                if first is product.node and bias in scope.values:
                    scope.values[node] = sums + (scope.values[bias] - excess)
