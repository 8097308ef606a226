"""NumPy's functions on tensors. Importing a module here enters its functions in the registry."""

from autograd_mini.ops.numpy_api import (  # noqa: F401
    creation,
    decompositions,
    einsum,
    elementwise,
    indexing,
    joining,
    linalg,
    products,
    queries,
    rearranging,
    reductions,
    shapes,
    signals,
    statistics,
    ufuncs,
    writing,
)
