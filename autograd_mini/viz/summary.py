"""What is left of an array that a picture cannot keep whole."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from autograd_mini.core.arrays import Array, Shape, Value, is_abstract
from autograd_mini.ops.magnitude import norm

SAMPLED = 2**10  # elements in a sample; an array of no more stays whole for good


class Summary(NamedTuple):
    """What is left of an array. All of it is exact, and None is what was not kept."""

    shape: Shape
    dtype: np.dtype[Any]
    norm: float | None = None
    sample: Array | None = None  # evenly spaced along each axis
    nans: int = 0
    infinities: int = 0


@functools.lru_cache(maxsize=1024)
def grid(shape: Shape) -> tuple[slice, ...]:
    """The key that takes a sample."""
    steps, sizes = [1] * len(shape), list(shape)
    while math.prod(sizes) > SAMPLED:
        axis = sizes.index(max(sizes))
        steps[axis] += 1 + steps[axis] // 8
        sizes[axis] = -(-shape[axis] // steps[axis])
    pairs = zip(shape, steps, strict=True)
    return tuple(slice((size - 1) % step // 2, None, step) for size, step in pairs)


def measure(array: Array) -> float:
    """The Euclidean norm, with no copy of what a broadcast repeats."""
    if array.size > SAMPLED and 0 in array.strides:
        once = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        if once.size < array.size:
            return measure(once) * math.sqrt(array.size / once.size)
    return norm(array)


def count_not_finite(array: Array) -> tuple[int, int]:
    """The number of NaN, and of infinities."""
    nans = int(np.count_nonzero(np.isnan(array)))
    return nans, array.size - int(np.count_nonzero(np.isfinite(array))) - nans


def summarize(array: Value) -> Value:
    if not isinstance(array, np.ndarray) or is_abstract(array):
        return array
    if array.size <= SAMPLED:
        return array if array.base is None else array.copy()
    size, sample = measure(array), array[grid(array.shape)].copy()
    counts = () if math.isfinite(size) else count_not_finite(array)
    return Summary(array.shape, array.dtype, size, sample, *counts)
