"""The ops. Importing them makes NumPy's functions work on tensors."""

from autograd_mini.ops import numpy_api

__all__ = ["numpy_api"]
