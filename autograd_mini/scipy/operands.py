"""Arguments as arrays, or as tensors if they hold any."""

import numpy as np

from autograd_mini.core.arrays import NUMBERS, Value
from autograd_mini.core.tensor import as_tensor, lists_tensors


def operand(x: Value) -> Value:
    """Python's numbers stay, so that they promote no float32."""
    if lists_tensors(x):
        return as_tensor(x)
    return x if type(x) in NUMBERS or hasattr(type(x), "__array_function__") else np.asarray(x)


def floats(x: Value) -> Value:
    x = np.asarray(x) if type(x) in NUMBERS else operand(x)
    return x if x.dtype.kind in "fc" else x.astype(np.float64)
