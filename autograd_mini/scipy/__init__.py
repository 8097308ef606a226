"""SciPy's functions that cannot dispatch to tensors, under SciPy's names and with its arguments.

Like NumPy's, they give a tensor if they get one, and an array otherwise.
"""

import importlib.util

if importlib.util.find_spec("scipy") is None:
    raise ImportError("this needs SciPy: pip install 'autograd-mini[scipy]'")

from autograd_mini.scipy import linalg, special, stats

__all__ = ["linalg", "special", "stats"]
