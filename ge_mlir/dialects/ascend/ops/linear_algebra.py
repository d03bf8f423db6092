"""Functions of square matrices. They compute in f64."""

from functools import cache

import numpy as np

from ge_mlir.core.types.checks import require_equal
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend.base import AscendOp, NotNative, Reader, TensorType, ascend_op, operand
from ge_mlir.dialects.ascend.formula import ZERO, Position, Scalar
from ge_mlir.dialects.ascend.rules import float_dtype, require

_MAX_EXPANDED = 5  # the minors double with each row


class SquareMatrixOp(AscendOp):
    x = operand()

    def infer(self) -> TensorType:
        float_dtype(self.x)
        shape = self.x.type.shape
        require(len(shape) >= 2, f"takes matrices, not {self.x.type.describe()}")
        require_equal(shape[-2], shape[-1], "takes square matrices, not {}", shape)
        return self.x.type


@ascend_op
class MatrixDeterminant(SquareMatrixOp):
    """The determinant of each matrix in the last two axes."""

    def infer(self) -> TensorType:
        return super().infer().having(self.x.type.shape[:-2])

    def compute(self, x: Array) -> Array:
        return np.asarray(np.linalg.det(x.astype(np.float64)))

    def element(self, position: Position, read: Reader) -> Scalar:
        """By minors, for which f64 has range and digits to spare if the entries are narrower."""
        order, dtype = self.x.type.shape[-1], self.x.type.dtype
        if dtype is DType.F64 or not (isinstance(order, int) and 0 < order <= _MAX_EXPANDED):
            raise NotNative(f"it is in f64, or its matrices may have over {_MAX_EXPANDED} rows")

        @cache
        def minor(columns: tuple[int, ...]) -> Scalar:
            """Of these columns in the last rows."""
            row = ZERO + (order - len(columns))
            terms = [read(self.x, (*position, row, ZERO + c)).to(DType.F64) for c in columns]
            if len(columns) == 1:
                return terms[0]
            total = terms[0] * minor(columns[1:])
            for place in range(1, len(columns)):
                term = terms[place] * minor(columns[:place] + columns[place + 1 :])
                total = total - term if place % 2 else total + term
            return total

        return minor(tuple(range(order))).to(dtype)


@ascend_op
class MatrixInverse(SquareMatrixOp):
    """The inverse of each matrix in the last two axes. A singular one is an error."""

    def compute(self, x: Array) -> Array:
        return np.linalg.inv(x.astype(np.float64))
