"""Sums of plain arrays. NumPy adds rows one by one, which is slow, and in float32 drifts."""

import functools
import math
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value, read_only

BLOCK = 64  # terms that are added in a row
LONG = 4 * BLOCK  # terms that need no blocks
PART = 2**18  # elements. OpenBLAS gives more to its threads, which costs more than it saves


@functools.lru_cache(maxsize=64)
def ones(count: int, dtype: Any) -> Value:
    return read_only(np.ones(count, dtype))


def summed(x: Value, axis: tuple[int, ...], keepdims: Any = False) -> Value:
    if x.size <= 2 * BLOCK or x.dtype.char not in "fdF" or len(axis) == x.ndim:
        return np.add.reduce(x, axis, keepdims=keepdims)
    if x.ndim == 2 and axis and x.shape[axis[0]] <= LONG and x.flags.c_contiguous:
        total = x.dot(ones(x.shape[1], x.dtype)) if axis[0] else ones(len(x), x.dtype).dot(x)
        return total.reshape((-1, 1) if axis[0] else (1, -1)) if keepdims else total
    if x.size <= BLOCK * BLOCK // 4:
        return np.add.reduce(x, axis, keepdims=keepdims)
    order = sorted(range(x.ndim), key=lambda each: -x.strides[each])
    terms, count = x.transpose(order), math.prod(x.shape[each] for each in axis)
    rest = [each for each in order if each not in axis]
    if terms.flags.c_contiguous and order[len(axis) :] == rest:
        total = sum_of_rows(terms.reshape(count, -1))
    elif terms.flags.c_contiguous and order[: len(rest)] == rest and count <= LONG:
        total = terms.reshape(-1, count) @ ones(count, x.dtype)
    elif terms.flags.c_contiguous and len(axis) == 1 and count <= LONG:
        after = math.prod(terms.shape[order.index(axis[0]) + 1 :])
        total = ones(count, x.dtype) @ terms.reshape(-1, count, after)
    else:
        drifts = count > BLOCK * BLOCK and order[-1] not in axis
        wide = np.result_type(x, np.float64) if drifts else None
        return np.add.reduce(x, axis, wide, keepdims=keepdims).astype(x.dtype, copy=False)
    total = total.reshape([x.shape[each] for each in rest])
    if rest != sorted(rest):
        total = total.transpose(np.argsort(rest))
    return (
        total.reshape([1 if a in axis else n for a, n in enumerate(x.shape)]) if keepdims else total
    )


def sum_of_rows(rows: Value) -> Value:
    if len(rows) <= LONG:
        return ones(len(rows), rows.dtype) @ rows
    parts = min(math.ceil(rows.size / PART), len(rows) // BLOCK)
    whole = len(rows) - len(rows) % (parts * BLOCK)
    blocks = ones(BLOCK, rows.dtype) @ rows[:whole].reshape(parts, BLOCK, -1)
    total = sum_of_rows(blocks.reshape(-1, rows.shape[1]))
    return total if whole == len(rows) else total + sum_of_rows(rows[whole:])
