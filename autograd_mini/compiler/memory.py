"""Arrays that start on a cache line, and their addresses."""

import ctypes
import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from autograd_mini.core.graph import Array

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
    block = Block(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, block, -pointer_to(block) % CACHE_LINE, strides)
