"""Memory that starts on a cache line, and a place in it for each of a plan's buffers."""

import ctypes
import math
from collections import defaultdict
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from autograd_mini.compiler.passes.strides import Buffer
from autograd_mini.core.arrays import Array

T = TypeVar("T")
CACHE_LINE = 64


class Block(np.ndarray[Any, Any]):
    """The base of an array from `allocate`.

    NumPy makes a view refer to the last array of its own type, so every view of such an array
    shows in that array's reference count.
    """


def immortal(item: T) -> T:
    """Never free `item`: a worker thread may still be using it while Python exits."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(item))
    return item


def pointer_to(array: Array) -> int:
    return int(array.ctypes.data)


def allocate(shape: tuple[int, ...], dtype: DTypeLike, strides: Any = None) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if strides:  # which may leave gaps
        size = max(size, *(n * stride for n, stride in zip(shape, strides, strict=True)))
    block = Block(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, block, -pointer_to(block) % CACHE_LINE, strides)


def room_for(buffer: Buffer) -> int:
    return -(-buffer.size * buffer.dtype.itemsize // CACHE_LINE) * CACHE_LINE


def lay_out(uses: list[list[Buffer]]) -> tuple[dict[Buffer, int], int]:
    """Each buffer's place, and the size of it all. A dead temporary's room is used again.

    `uses` has the buffers of each step. The work within a step may run in any order.
    """
    last_use = {buffer: index for index, used in enumerate(uses) for buffer in used}
    places: dict[Buffer, int] = {}
    free: dict[int, list[int]] = defaultdict(list)
    end = 0
    for index, used in enumerate(uses):
        own = [buffer for buffer in dict.fromkeys(used) if buffer.role != "outside"]
        for buffer in own:
            if buffer not in places:
                if buffer.role == "temporary" and free[room_for(buffer)]:
                    places[buffer] = free[room_for(buffer)].pop()
                else:
                    places[buffer], end = end, end + room_for(buffer)
        for buffer in own:
            if buffer.role == "temporary" and last_use[buffer] == index:
                free[room_for(buffer)].append(places[buffer])
    return places, end
