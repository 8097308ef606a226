"""The ops. Importing them makes NumPy's functions work on tensors."""

from autograd_mini.core.heap import keep_freed_memory
from autograd_mini.ops.numpy_api.ufuncs import LATE_UFUNCS


def register_scipys_ufuncs() -> None:
    from autograd_mini.ops import special  # noqa: F401


LATE_UFUNCS["scipy.special"] = register_scipys_ufuncs
keep_freed_memory()
