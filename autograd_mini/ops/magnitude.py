"""The size of a plain array, for reports."""

import inspect
import math

import numpy as np

from autograd_mini.core.arrays import Array

vdot = inspect.unwrap(np.vdot)  # without NumPy's dispatch, which takes longer than a small sum


def norm(array: Array) -> float:
    """The Euclidean norm, also where the squares leave the range of the array's dtype."""
    flat = array.ravel("K")
    flat = np.abs(flat) if flat.dtype.kind == "c" else flat
    if flat.dtype.kind == "f" and 1e-30 < (squares := float(vdot(flat, flat))) < math.inf:
        return math.sqrt(squares)
    largest = float(np.abs(flat).max(initial=0))
    if not 0 < largest < math.inf:
        return largest
    return largest * float(np.linalg.norm(flat.astype(np.float64) / largest))
