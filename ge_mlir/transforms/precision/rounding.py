"""Rounding a matrix of floats to a few bits, a piece at a time, so that it is never all resident.

Scales are bf16. That has the range of f32, and its few digits cost nothing, as the steps are
chosen after the scale is rounded.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ge_mlir.core.io.files import release_pages
from ge_mlir.core.io.spill import spilled
from ge_mlir.core.types.dims import ceildiv
from ge_mlir.core.types.dtypes import Array, DType
from ge_mlir.dialects.ascend.narrow import NarrowArrays
from ge_mlir.dialects.ascend.ops.narrow_weights import WORD_BITS, pack_fields

GROUP_SIZE = 32
_PIECE = 1 << 16  # elements, which stay in the second cache
_LEAST_SCALE = np.finfo(np.float32).smallest_normal
_LARGEST_WEIGHT = 2.0**120  # so that no step of any scale overflows
_LEAST_COMMON_SHARE = 0.25  # of a matrix's squares
_PEAK_STEPS = {4: (8.0, 7.0, 7.5, 8.5), 8: (127.5,)}
"""How many steps a group's largest weight may be from zero. The first for 4 bits is Q4_0's."""


class CommonPart(NamedTuple):
    """`amounts[column] * direction`: what a matrix's columns share, as an embedding's rows do."""

    amounts: Array
    direction: Array


def _pieces(matrix: Array) -> Iterator[slice]:
    count = max(_PIECE // matrix.shape[1], 1)
    return (slice(first, first + count) for first in range(0, len(matrix), count))


def common_part(matrix: Array) -> CommonPart | None:
    """Each column's part along the mean of all, if that is worth a product of its own.

    What is left of a column is never longer than the column, so one of zeros stays exact.
    """
    with np.errstate(all="ignore"):  # a NaN fails the comparison
        total = sum(matrix[piece].astype(np.float32).sum(axis=0) for piece in _pieces(matrix))
        direction = np.asarray(total / np.linalg.norm(total))
        amounts, squares = np.empty(len(matrix), np.float32), np.float32(0)
        for piece in _pieces(matrix):
            values = matrix[piece].astype(np.float32)
            amounts[piece] = np.einsum("ij,j->i", values, direction)
            squares += np.einsum("ij,ij->", values, values)
        share = np.square(amounts).sum() / squares
    return CommonPart(amounts, direction) if share >= _LEAST_COMMON_SHARE else None


def rounded(matrix: Array, bits: int, without: CommonPart | None = None) -> NarrowArrays | None:
    """From [columns, depth]. None if a weight is not finite, or is close to overflowing."""
    columns, depth = matrix.shape
    groups = ceildiv(depth, GROUP_SIZE)
    words = np.empty((columns, groups, GROUP_SIZE * bits // WORD_BITS), np.uint32)
    scales = np.empty((columns, groups), DType.BF16.numpy)
    for piece in _pieces(matrix):
        rest = matrix[piece]
        if without:
            rest = rest - np.outer(without.amounts[piece], without.direction)
        padded = np.pad(rest, ((0, 0), (0, groups * GROUP_SIZE - depth)))
        # With a column for each group, NumPy's loops are long.
        values = padded.reshape(-1, GROUP_SIZE).T.astype(np.float32, order="C")
        low, high = values.min(axis=0), values.max(axis=0)
        peak = np.where(high > -low, high, low)
        if not (np.abs(peak) < _LARGEST_WEIGHT).all():
            return None
        scale = _best_scale(values, peak, bits)
        fields = _steps(values / scale.astype(np.float32), bits) + 2 ** (bits - 1)
        words[piece] = pack_fields(fields.astype(np.uint8).T, bits).reshape(words[piece].shape)
        scales[piece] = scale.reshape(-1, groups)
    release_pages(matrix)
    return NarrowArrays(spilled(words), spilled(scales), None, bits, depth)


def _steps(exact: Array, bits: int) -> Array:
    """It overwrites `exact`."""
    half = 2 ** (bits - 1)
    return np.asarray(np.clip(np.rint(exact, out=exact), -half, half - 1, out=exact))


def _best_scale(values: Array, peak: Array, bits: int) -> Array:
    """The peak goes to the negative end, which has one step more.

    Plain least squares would clip and shrink the large weights, which matter most. So each of a few
    ways to round gets the scale that is best when an error at the peak counts twice as much as one
    at zero, and the best of those wins, unless its plain error is above that of the first as it is.
    """

    def total(a: Array, b: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->j", a, b))

    def stored(share: Array) -> Array:
        scale = share * -peak
        return np.where(np.abs(scale) < _LEAST_SCALE, _LEAST_SCALE, scale).astype(DType.BF16.numpy)

    peak = np.where(np.abs(peak) < _LEAST_SCALE, _LEAST_SCALE, peak)
    unit = values / -peak
    importance = unit * unit + 1
    most_explained = np.zeros_like(peak)
    for number, peak_steps in enumerate(_PEAK_STEPS[bits]):
        steps = _steps(unit * np.float32(peak_steps), bits)
        # Errors are without the sum of the values' squares, which all have in common.
        squares, overlap = total(steps, steps), total(steps, unit)
        if number == 0:
            best = overlap / np.maximum(squares, 1)
            allowed = (squares / peak_steps - 2 * overlap) / peak_steps
        weighted = steps * importance
        weighted_overlap = total(weighted, unit)
        fitted = weighted_overlap / np.maximum(total(weighted, steps), 1)
        explained = fitted * weighted_overlap
        share = stored(fitted).astype(np.float32) / -peak
        wins = (explained > most_explained) & (share * (share * squares - 2 * overlap) <= allowed)
        best = np.where(wins, fitted, best)
        most_explained = np.where(wins, explained, most_explained)
    return stored(best)
