"""Sums of plain arrays. NumPy adds rows one by one, which is slow, and in float32 drifts."""

import math
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value

BLOCK = 64  # terms that are added in a row


def summed(x: Value, axis: tuple[int, ...], keepdims: Any = False) -> Value:
    if x.size <= BLOCK * BLOCK // 4 or x.dtype.char not in "fdF" or len(axis) == x.ndim:
        return np.add.reduce(x, axis, keepdims=keepdims)
    order = sorted(range(x.ndim), key=lambda each: -x.strides[each])
    terms, count = x.transpose(order), math.prod(x.shape[each] for each in axis)
    rest = [each for each in order if each not in axis]
    if terms.flags.c_contiguous and order[len(axis) :] == rest:
        total = sum_of_rows(terms.reshape(count, -1))
    elif terms.flags.c_contiguous and order[: len(rest)] == rest and count <= 4 * BLOCK:
        total = terms.reshape(-1, count) @ np.ones(count, x.dtype)
    elif terms.flags.c_contiguous and len(axis) == 1 and count <= 4 * BLOCK:
        after = math.prod(terms.shape[order.index(axis[0]) + 1 :])
        total = np.ones(count, x.dtype) @ terms.reshape(-1, count, after)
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
    whole = len(rows) - len(rows) % BLOCK
    if whole <= 2 * BLOCK:
        return np.ones(len(rows), rows.dtype) @ rows
    blocks = np.ones(BLOCK, rows.dtype) @ rows[:whole].reshape(BLOCK, -1)
    total = sum_of_rows(blocks.reshape(-1, rows.shape[1]))
    return total if whole == len(rows) else total + sum_of_rows(rows[whole:])
