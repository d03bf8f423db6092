"""Weight-only quantisation: matrices and embeddings in 8 or 4 bits, and all else as it was."""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.core.types.formats import C0
from ge_mlir.core.types.weights import Weight
from ge_mlir.dialects.ascend import AscendOp, Value, ops
from ge_mlir.dialects.ascend.folding import constant_array
from ge_mlir.dialects.ascend.narrow import NarrowArrays
from ge_mlir.dialects.ascend.rules import constant_axis
from ge_mlir.dialects.support.locations import names_in
from ge_mlir.transforms.graph.cse import Cse
from ge_mlir.transforms.infra.driver import Rewriter, pattern
from ge_mlir.transforms.infra.matching import is_plain
from ge_mlir.transforms.infra.passes import Compilation, Pass
from ge_mlir.transforms.precision.rounding import GROUP_SIZE, CommonPart, common_part, rounded

_BITS = {"int8": 8, "int4": 4}


def _matrix(value: Value) -> Array | None:
    array = constant_array(value)
    if array is None or array.ndim < 2 or value.type.dtype.arithmetic is not DType.F32:
        return None
    return array.reshape(array.shape[-2:]) if set(array.shape[:-2]) <= {1} else None


class _Rounded(NamedTuple):
    """The matrix is the sum of the two."""

    arrays: NarrowArrays
    common: CommonPart | None


class _Quantizer:
    """Rounds equal matrices once, so that a tied embedding stays one weight."""

    def __init__(self, bits: int, kept_nodes: set[str]) -> None:
        self._bits, self._kept_nodes = bits, kept_nodes
        self._done: dict[Weight, _Rounded | None] = {}

    def narrow(self, matrix: Array, user: AscendOp) -> _Rounded | None:
        """`matrix` is [columns, depth]. A smaller one would be mostly padding."""
        columns, depth = matrix.shape
        is_kept = not self._kept_nodes.isdisjoint(names_in(user.location))
        if columns < C0 or depth < GROUP_SIZE or is_kept or not is_plain(user):
            return None
        if (key := Weight.of(matrix)) not in self._done:
            # In 8 bits the error is small enough, and in 16-bit floats a sum of two parts is not.
            is_worth_it = self._bits == 4 and matrix.dtype == DType.F32.numpy
            common = common_part(matrix) if is_worth_it else None
            arrays = rounded(matrix, self._bits, without=common)
            self._done[key] = _Rounded(arrays, common) if arrays else None
        return self._done[key]


def _product(op: ops.BatchMatMulV2, weight: _Rounded, b: Rewriter) -> Value:
    y = weight.arrays.constants(b).product(b, op.x1, op.bias, op.adj_x1)
    if common := weight.common:
        overlap = b(ops.BatchMatMulV2, op.x1, common.direction[:, None], adj_x1=op.adj_x1)
        y = b(ops.Add, y, b(ops.Mul, overlap, common.amounts))
    return b.reshape(y, op.y.type.shape)


def _rows(op: ops.GatherV2, weight: _Rounded, b: Rewriter) -> Value:
    dtype, from_end = op.y.type.dtype, op.negative_index_support
    y = weight.arrays.constants(b).columns(b, dtype, op.indices, from_end)
    if common := weight.common:
        amounts = b.unsqueeze(b.remake(op, x=common.amounts, axis=0).y, [-1])
        y = b(ops.Add, y, b(ops.Mul, amounts, common.direction))
    return y


@dataclass(frozen=True)
class QuantizeWeights(Pass):
    """Rounds matrix weights and embeddings as the option `weights` asks, in groups of 32."""

    name = "ge-quantize-weights"
    keeps_results = False

    def run(self, module: ModuleOp, compilation: Compilation) -> None:
        options = compilation.options
        if options.weights not in _BITS:
            return
        quantizer = _Quantizer(_BITS[options.weights], set(options.keep_dtype))

        @pattern(ops.BatchMatMulV2)
        def quantize_product(op: ops.BatchMatMulV2, b: Rewriter) -> Value | None:
            matrix = _matrix(op.x2)
            if matrix is None or op.half_to_float:
                return None
            weight = quantizer.narrow(matrix if op.adj_x2 else matrix.T, op)
            return _product(op, weight, b) if weight else b.decline()

        @pattern(ops.GatherV2)
        def quantize_embedding(op: ops.GatherV2, b: Rewriter) -> Value | None:
            matrix = _matrix(op.x)
            if matrix is None or op.x.type.rank != 2 or constant_axis(op.axis, 2) != 0:
                return None
            weight = quantizer.narrow(matrix, op)
            return _rows(op, weight, b) if weight else b.decline()

        compilation.rewrite(module, [quantize_product, quantize_embedding])
        Cse().run(module, compilation)
