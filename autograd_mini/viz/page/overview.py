"""All of a tensor, as a heatmap of few enough cells."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Array, Shape
from autograd_mini.viz.formatting import number
from autograd_mini.viz.summary import Summary, count_not_finite

# A cell is one character: a shade on either side of ZERO, or one of the two after those.
SHADES, ZERO = 15, ord("P")
INFINITY, NAN = SHADES + 1, SHADES + 2
WIDEST = 168  # cells
LISTED = 72  # a tensor of more elements is not written out, unless they are integers


def row_axes(shape: Shape) -> int:
    """How many leading axes make the rows of the squarest matrix. A vector is one row."""

    def skew(count: int) -> float:
        return abs(math.log(math.prod(shape[:count]) / math.prod(shape[count:])))

    return min(range(1, len(shape)), key=skew, default=0)


def block_of(rows: int, columns: int, room: int) -> tuple[int, int]:
    """The rows and columns of one cell. The longer side shrinks first."""
    side = math.isqrt(room)
    height = min(rows, WIDEST, max(side, room // columns))
    width = min(columns, WIDEST, room // height)
    return -(-rows // height), -(-columns // width)


def by_rows(combine: np.ufunc, matrix: Array, size: int) -> Array:
    """Combine each `size` rows into one, and those that are left over into a last one."""
    whole = len(matrix) // size * size
    rows = combine.reduce(
        np.ascontiguousarray(matrix[:whole]).reshape(-1, size, matrix.shape[1]), 1
    )
    return np.vstack([rows, combine.reduce(matrix[whole:])]) if whole < len(matrix) else rows


def extremes(matrix: Array, block: tuple[int, int]) -> Array:
    """Of each block the element farthest from zero, so that no spike and no NaN is lost."""
    high = low = matrix
    for size in block:  # whole rows at a time, which is what NumPy does fastest
        high, low = by_rows(np.maximum, high, size).T, by_rows(np.minimum, low, size).T
    high, low = high.astype(float), low.astype(float)
    return np.where(-low > high, low, high)


def shaded(cells: Array, largest: float) -> str:
    """By the square root, which shows small elements beside large ones. Only zero is blank."""
    shades = np.copysign(np.ceil(np.sqrt(np.abs(cells) / (largest or 1)) * SHADES), cells)
    shades[np.isinf(cells)], shades[np.isnan(cells)] = INFINITY, NAN
    return str((shades + ZERO).astype(np.uint8).tobytes().decode())


def overview(array: Array | Summary, room: int) -> dict[str, Any] | None:
    """At most `room` cells, the range, and the count of what is not finite."""
    known = array.sample if isinstance(array, Summary) else np.asarray(array)
    if known is None or not known.size:
        return None
    axes, is_integer = row_axes(known.shape), known.dtype.kind in "iub"
    matrix = known.reshape(math.prod(known.shape[:axes]), -1)
    real = np.abs(matrix) if known.dtype.kind == "c" else matrix
    low, high, counts = real.min().item(), real.max().item(), (0, 0)
    if not math.isfinite(low) or not math.isfinite(high):
        finite, counts = real[np.isfinite(real)], count_not_finite(known)
        low, high = (finite.min().item(), finite.max().item()) if finite.size else (None, None)
    if isinstance(array, Summary):
        counts = array.nans, array.infinities
    largest = float(max(abs(low or 0), abs(high or 0)))
    cells = extremes(real, block := block_of(*matrix.shape, room))
    record = {
        "cells": shaded(cells, largest),
        "columns": cells.shape[1],
        "block": block,
        "shape": known.shape,
        "axes": axes,
        "largest": largest,
        "range": None if low is None else [number(low), number(high)],
        "nans": counts[0],
        "infinities": counts[1],
        "sampled": isinstance(array, Summary),
        "complex": known.dtype.kind == "c",
    }
    if known.size <= min(room, 1024) and block == (1, 1) and not isinstance(array, Summary):
        if is_integer or known.size <= room // 8:
            record["exact"] = matrix.astype(str).ravel().tolist()
        if "exact" in record and (is_integer or known.size <= LISTED):
            record["written"] = list(map(number, matrix.ravel().tolist()))
    return record
