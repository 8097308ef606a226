"""The ops. Importing them makes NumPy's functions work on tensors."""

import numpy as np

from autograd_mini.ops.numpy_api.ufuncs import LATE_UFUNCS


def register_scipys_ufuncs() -> None:
    from autograd_mini.ops import special  # noqa: F401


LATE_UFUNCS["scipy.special"] = register_scipys_ufuncs

# glibc gives the memory of large arrays back to the system, and the next step faults it in again.
# Freeing one block, whose pages are never touched, raises its threshold for that to about the top.
np.empty(31 * 2**20, np.uint8)
