"""What the engine needs to say about plain arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
# An array, a number or a tensor. NumPy's types cannot say that its functions give tensors back.
Value: TypeAlias = Any

NUMBERS = frozenset((float, int, bool, complex))  # Python's, which NumPy promotes weakly
ZEROS = bytes(32)


def abstract(value: Value) -> Array:
    """An array of that shape and dtype which takes no memory."""
    return np.ndarray(value.shape, value.dtype, ZEROS, 0, (0,) * value.ndim)


def is_abstract(array: Array) -> bool:
    return array.base is ZEROS  # type: ignore[comparison-overlap]


def read_only(value: Value) -> Value:
    """A view that cannot be written to, for code that might try."""
    if type(value) is np.ndarray:
        value = value.view()
        value.setflags(write=False)
    return value
