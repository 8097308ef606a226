"""NumPy's functions on tensors. Importing a module here enters its functions in the registry."""

from autograd_mini.ops.numpy_api import (
    creation,
    einsum,
    elementwise,
    indexing,
    linalg,
    queries,
    rearranging,
    reductions,
    shapes,
    statistics,
    ufuncs,
    writing,
)

__all__ = [
    "creation", "einsum", "elementwise", "indexing", "linalg", "queries", "rearranging",
    "reductions", "shapes", "statistics", "ufuncs", "writing",
]  # fmt: skip
